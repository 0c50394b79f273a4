//! Data files, which `\feed` declares and `\next` reads.

mod doubts;
mod layout;
mod rows;
mod table;
#[cfg(test)]
mod tests;

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use sha2::{Digest, Sha256};

use super::stream::{SEQUENCE, Stream};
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
    delimiter: Option<u8>,
    order: Order,
    table: Arc<Table>,
    /// Which of a client's counters is its place in the file.
    counter: usize,
}

impl Feed {
    pub(super) fn columns(&self) -> &[Vec<u8>] {
        &self.table.columns
    }

    /// Columns that hold a number with a comma, each with a warning for SQL that pastes it.
    pub(super) fn comma_numbers(&self) -> impl Iterator<Item = (usize, String)> {
        let found = self.table.comma_numbers.iter();
        found.map(|(column, doubt)| (*column, about(&self.path, doubt)))
    }

    pub fn rows(&self) -> usize {
        self.table.rows()
    }

    /// The cells of a client's next row, unless it has had all its unique ones.
    pub(super) fn next_row(
        &self,
        stream: &mut Stream,
        clients: u32,
    ) -> Option<impl Iterator<Item = &[u8]> + use<'_>> {
        let rows = self.rows() as u64;
        let row = match self.order {
            Order::Sequential => stream.deal(self.counter, clients) % rows,
            Order::Random => stream.random.up_to(rows - 1),
            Order::Unique => stream.deal(self.counter, clients),
        };
        (row < rows).then(|| self.table.row(row as usize))
    }
}

/// All the feeds of a run.
#[derive(Clone, Debug, Default)]
pub struct Feeds(Vec<Feed>);

impl Feeds {
    /// Reads the file, unless a script of the run has. Adds doubts about it to `warnings`.
    pub(super) fn declare(
        &mut self,
        path: &Path,
        order: Order,
        delimiter: Option<u8>,
        warnings: &mut Vec<String>,
    ) -> Result<Feed, String> {
        let canonical = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let is_same = |feed: &&Feed| feed.path == canonical && feed.delimiter == delimiter;
        if let Some(feed) = (self.0.iter().filter(is_same)).find(|feed| feed.order == order) {
            return Ok(feed.clone());
        }
        let table = match self.0.iter().find(is_same) {
            Some(feed) => feed.table.clone(),
            None => {
                let table = read(path)
                    .and_then(|bytes| Table::parse(&bytes, delimiter))
                    .map_err(|reason| about(path, &reason))?;
                warnings.extend(table.doubts.iter().map(|doubt| about(path, doubt)));
                Arc::new(table)
            }
        };
        let feed = Feed {
            path: canonical,
            delimiter,
            order,
            table,
            counter: SEQUENCE + 1 + self.0.len(),
        };
        self.0.push(feed.clone());
        Ok(feed)
    }

    pub fn files(&self) -> impl Iterator<Item = PathBuf> {
        self.0.iter().map(|feed| feed.path.clone())
    }

    /// Tells one set of data files from another; `None` if the scripts have none.
    pub fn digest(&self) -> Option<String> {
        let mut digest = Sha256::new();
        (self.0.iter()).for_each(|feed| feed.table.add_to(&mut digest));
        let hex = |byte: &u8| format!("{byte:02x}");
        (!self.0.is_empty()).then(|| digest.finalize()[..8].iter().map(hex).collect())
    }
}

fn about(path: &Path, text: &str) -> String {
    format!("data file \"{}\": {text}", path.display())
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
