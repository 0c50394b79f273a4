//! Data files, which `\feed` declares and `\next` reads.

mod block;
mod delimiter;
mod doubts;
mod format;
mod header;
mod piece;
mod rows;
mod table;
#[cfg(test)]
mod tests;
mod window;

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use sha2::{Digest, Sha256};

use super::copy::CopyFile;
use super::stream::{SEQUENCE, Stream};
use super::value::Kind;
use crate::base::event;
use crate::base::input_file::{self, SizeLimit};
pub use format::{ColumnType, Format};
use table::Table;

/// How much of a file that is not held in memory is read at a time.
const DIGESTED_BYTES: usize = 1 << 20;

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
    pub(super) fn columns(&self) -> &[Vec<u8>] {
        &self.table.columns
    }

    /// Columns that a bare `:name` may garble, each with a warning for SQL that has one.
    pub(super) fn unfit_to_paste(&self) -> impl Iterator<Item = (usize, String)> {
        let found = self.table.unfit_to_paste.iter();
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
    ) -> Option<impl Iterator<Item = (Kind, &[u8])> + use<'_>> {
        let rows = self.rows() as u64;
        let row = match self.order {
            Order::Sequential => stream.deal(self.counter, clients) % rows,
            Order::Random => stream.random.up_to(rows - 1),
            Order::Unique => stream.deal(self.counter, clients),
        };
        let Table { types, format, .. } = &*self.table;
        let cells = (row < rows).then(|| self.table.row(row as usize))?;
        Some(
            cells
                .zip(types)
                .map(|(cell, it)| match format.is_null(cell) {
                    true => (Kind::Null, cell),
                    false => (it.kind(), cell),
                }),
        )
    }
}

/// All the data files of a run.
#[derive(Clone, Debug, Default)]
pub struct Feeds {
    feeds: Vec<Feed>,
    /// Those of `\copyfile`.
    copied: Vec<Arc<CopyFile>>,
    /// It takes a second for each gigabyte, and every copy of a plan is asked for it.
    digest: Arc<OnceLock<String>>,
}

impl Feeds {
    /// Reads the file, unless a script of the run has. Adds doubts about it to `warnings`.
    pub(super) fn declare(
        &mut self,
        path: &Path,
        order: Order,
        format: &Format,
        warnings: &mut Vec<String>,
    ) -> Result<Feed, String> {
        let canonical = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let of_file = || self.feeds.iter().filter(|feed| feed.path == canonical);
        let read_alike = || of_file().filter(|feed| feed.table.format == *format);
        if let Some(feed) = read_alike().find(|feed| feed.order == order) {
            return Ok(feed.clone());
        }
        let table = match read_alike().next() {
            Some(feed) => feed.table.clone(),
            None => {
                let table = input_file::open(path, SizeLimit::DATA)
                    .map_err(|error| event::cause(&error))
                    .and_then(|file| Table::parse(file, format))
                    .map_err(|reason| about(path, &reason))?;
                warnings.extend(table.doubts.iter().map(|doubt| about(path, doubt)));
                Arc::new(table)
            }
        };
        let same_supply = of_file()
            .find(|feed| feed.order == order && feed.table.format.delimiter == format.delimiter);
        let counter = same_supply.map_or(SEQUENCE + 1 + self.feeds.len(), |feed| feed.counter);
        let feed = Feed {
            path: canonical,
            order,
            table,
            counter,
        };
        self.feeds.push(feed.clone());
        self.digest = Arc::default();
        Ok(feed)
    }

    /// Opens the file of a `\copyfile`, unless a script of the run has.
    pub(super) fn open_for_copy(&mut self, path: &Path) -> Result<Arc<CopyFile>, String> {
        let file = CopyFile::open(path).map_err(|reason| about(path, &reason))?;
        if let Some(known) = self.copied.iter().find(|known| known.path == file.path) {
            return Ok(known.clone());
        }
        let file = Arc::new(file);
        self.copied.push(file.clone());
        self.digest = Arc::default();
        Ok(file)
    }

    /// The counter and the file of each `unique` feed.
    pub(super) fn unique_ones(&self) -> impl Iterator<Item = (usize, &Path)> {
        let unique = self.feeds.iter().filter(|feed| feed.order == Order::Unique);
        unique.map(|feed| (feed.counter, &*feed.path))
    }

    pub fn files(&self) -> impl Iterator<Item = PathBuf> {
        let copied = self.copied.iter().map(|file| file.path.clone());
        (self.feeds.iter().map(|feed| feed.path.clone())).chain(copied)
    }

    /// Tells one set of data files from another; `None` if the scripts have none.
    pub fn digest(&self) -> Option<String> {
        self.files().next()?;
        Some(self.digest.get_or_init(|| self.compute_digest()).clone())
    }

    fn compute_digest(&self) -> String {
        let mut digest = Sha256::new();
        (self.feeds.iter()).for_each(|feed| feed.table.add_to(&mut digest));
        for file in &self.copied {
            let (mut offset, mut piece) = (0, Vec::new());
            // A file that cannot be read fails the run, which says why.
            while let Ok(count @ 1..) = file.read(offset, DIGESTED_BYTES, &mut piece) {
                digest.update(&piece);
                piece.clear();
                offset += count as u64;
            }
            digest.update(offset.to_be_bytes());
        }
        let hex = |byte: &u8| format!("{byte:02x}");
        digest.finalize()[..8].iter().map(hex).collect()
    }
}

fn about(path: &Path, text: &str) -> String {
    format!("data file \"{}\": {text}", path.display())
}
