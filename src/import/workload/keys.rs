//! The columns whose values a workload makes as it runs.

use std::hash::BuildHasher;

use foldhash::HashSet;
use foldhash::quality::FixedState;

use super::names::{Names, joined, singular, snake};
use crate::import::log::Micros;
use crate::import::sql::TableName;

pub struct Key {
    pub table: TableName,
    pub column: String,
    /// Such as `order_id`. The variables for it add a prefix.
    pub name: String,
    /// When the server made one in the samples, and how many of the log's each stands for.
    pub returns: Vec<(Micros, f64)>,
    /// The first of those whose value the log shows.
    pub first_returned: Option<(Micros, i64)>,
    /// Hashes of those that the application made, and whether the log had more.
    pub logged: HashSet<u64>,
    pub is_sampled: bool,
    /// Whether scripts count on from the table's highest value.
    pub needs_highest: bool,
    /// Whether each client remembers the last that it made.
    pub needs_latest: bool,
    /// The tables that use each key once. A client keeps a queue of unused keys for each.
    pub consumers: Vec<String>,
}

#[derive(Default)]
pub struct Keys {
    pub all: Vec<Key>,
    names: Names,
}

pub fn hash_of(value: &[u8]) -> u64 {
    FixedState::default().hash_one(value)
}

impl Key {
    /// The variable that holds the queue of a consumer.
    pub fn queue(&self, consumer: usize) -> String {
        match consumer {
            0 => format!("unused_{}", self.name),
            _ => format!("unused{}_{}", consumer + 1, self.name),
        }
    }

    pub fn is_remembered(&self) -> bool {
        self.needs_latest || !self.consumers.is_empty()
    }

    pub fn consumer(&mut self, table: String) -> usize {
        let known = self.consumers.iter().position(|it| *it == table);
        known.unwrap_or_else(|| {
            self.consumers.push(table);
            self.consumers.len() - 1
        })
    }
}

impl Keys {
    pub fn index_of(&mut self, table: &TableName, column: &str) -> usize {
        let known = self
            .all
            .iter()
            .position(|it| it.table.name == table.name && it.column == column);
        known.unwrap_or_else(|| {
            let (row, own) = (singular(&table.name), snake(column));
            let name = if own.starts_with(&row) {
                own
            } else {
                joined([&row, &own])
            };
            self.all.push(Key {
                table: table.clone(),
                column: column.to_owned(),
                name: self.names.take(if name.is_empty() { "key" } else { &name }),
                returns: Vec::new(),
                first_returned: None,
                logged: HashSet::default(),
                is_sampled: false,
                needs_highest: false,
                needs_latest: false,
                consumers: Vec::new(),
            });
            self.all.len() - 1
        })
    }
}
