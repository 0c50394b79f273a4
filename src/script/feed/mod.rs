//! Data files, which `\feed` declares and `\next` reads.

mod table;
#[cfg(test)]
mod tests;

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use sha2::{Digest, Sha256};

use super::stream::{SEQUENCE, Stream};
use super::value::Kind;
use super::{Slot, Symbols, Variables};
use table::Table;

/// Also an end to reading a device by mistake.
const MAX_FILE_BYTES: u64 = 1 << 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// Row after row, and then from the top again.
    Sequential,
    Random,
    /// Row after row, once.
    Unique,
}

/// A file and an order. Scripts that declare the same two take their rows from one supply.
#[derive(Clone, Debug)]
pub struct Feed {
    path: PathBuf,
    order: Order,
    table: Arc<Table>,
    /// Which of a client's counters is its place in the file.
    counter: usize,
}

impl Feed {
    /// Reads the file, unless a script of the run has. Adds doubts about it to `warnings`.
    pub(super) fn declare(
        path: &Path,
        order: Order,
        symbols: &mut Symbols,
        warnings: &mut Vec<String>,
    ) -> Result<Feed, String> {
        let about = |text: String| format!("data file \"{}\": {text}", path.display());
        let canonical = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let same_file = || symbols.feeds.iter().filter(|feed| feed.path == canonical);
        if let Some(feed) = same_file().find(|feed| feed.order == order) {
            return Ok(feed.clone());
        }
        let table = match same_file().next() {
            Some(feed) => feed.table.clone(),
            None => {
                let table = read(path)
                    .and_then(|bytes| Table::parse(&bytes))
                    .map_err(about)?;
                warnings.extend(table.doubts.iter().cloned().map(about));
                Arc::new(table)
            }
        };
        let feed = Feed {
            path: canonical,
            order,
            table,
            counter: SEQUENCE + 1 + symbols.feeds.len(),
        };
        symbols.feeds.push(feed.clone());
        Ok(feed)
    }

    pub(super) fn columns(&self) -> &[Vec<u8>] {
        &self.table.columns
    }

    pub fn rows(&self) -> usize {
        self.table.rows()
    }
}

impl Symbols {
    pub fn feed_files(&self) -> impl Iterator<Item = PathBuf> {
        self.feeds.iter().map(|feed| feed.path.clone())
    }

    /// Tells one set of data files from another; `None` if the scripts have none.
    pub fn digest_of_feeds(&self) -> Option<String> {
        let mut digest = Sha256::new();
        (self.feeds.iter()).for_each(|feed| feed.table.add_to(&mut digest));
        let hex = |byte: &u8| format!("{byte:02x}");
        (!self.feeds.is_empty()).then(|| digest.finalize()[..8].iter().map(hex).collect())
    }
}

fn read(path: &Path) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| crate::event::cause(&error))?;
    match bytes.len() as u64 > MAX_FILE_BYTES {
        true => Err(format!("it is larger than {} GiB", MAX_FILE_BYTES >> 30)),
        false => Ok(bytes),
    }
}

/// A `\next`.
#[derive(Clone, Debug)]
pub struct Next {
    pub feed: Feed,
    /// The variable of each column.
    pub(super) slots: Vec<Slot>,
}

impl Next {
    /// Sets the variables from the client's next row. False if it has had all its unique rows.
    pub fn take_row(&self, variables: &mut Variables, stream: &mut Stream, clients: u32) -> bool {
        let Feed {
            order,
            table,
            counter,
            ..
        } = &self.feed;
        let rows = table.rows() as u64;
        let row = match order {
            Order::Sequential => stream.deal(*counter, clients) % rows,
            Order::Random => stream.random.up_to(rows - 1),
            Order::Unique => stream.deal(*counter, clients),
        };
        if row >= rows {
            return false;
        }
        for (slot, cell) in self.slots.iter().zip(table.row(row as usize)) {
            variables.set_textual(*slot, Kind::Untyped, cell);
        }
        true
    }
}
