//! What refers to what: by the catalog where it knows, and else by the usual ways to name columns.

use std::collections::BTreeSet;

use super::draft::Draft;
use super::names::{singular, snake};
use crate::import::catalog::Catalog;
use crate::import::sql::Slot;

pub struct Schema<'a> {
    pub catalog: &'a Catalog,
    /// The log's tables, each as [`stem`] writes it.
    stems: BTreeSet<String>,
    columns: BTreeSet<(String, String)>,
}

fn squashed(name: &str) -> String {
    name.replace('_', "")
}

fn stem(table: &str) -> String {
    squashed(&singular(table))
}

impl<'a> Schema<'a> {
    pub fn new(catalog: &'a Catalog, drafts: &[Draft]) -> Self {
        let templates = || drafts.iter().flat_map(|draft| &draft.templates);
        let slots = templates().flat_map(|template| &template.slots);
        Schema {
            catalog,
            stems: templates()
                .flat_map(|it| &it.tables)
                .map(|table| stem(table))
                .collect(),
            columns: slots
                .map(|slot| (slot.table.clone(), slot.column.clone()))
                .collect(),
        }
    }

    /// The column that most likely identifies a table's rows.
    pub fn id_column(&self, table: &str) -> String {
        let indexes = self
            .catalog
            .tables
            .get(table)
            .into_iter()
            .flat_map(|it| &it.unique);
        let known = indexes
            .filter(|index| index.len() == 1)
            .map(|index| index[0].clone());
        let usual = ["id".to_owned(), format!("{}_id", singular(table))];
        let seen = usual
            .into_iter()
            .filter(|it| self.columns.contains(&(table.to_owned(), it.clone())));
        known.chain(seen).next().unwrap_or_else(|| "id".to_owned())
    }

    /// Whether a slot is for that column, or for one that refers to it.
    pub fn refers(&self, slot: &Slot, table: &str, column: &str) -> bool {
        if (&*slot.table, &*slot.column) == (table, column) {
            return true;
        }
        let own = self.catalog.column(&slot.table, &slot.column);
        if let Some((target, target_column)) = own.and_then(|it| it.references.as_ref()) {
            return (&**target, &**target_column) == (table, column);
        }
        let (name, column) = (squashed(&snake(&slot.column)), squashed(&snake(column)));
        match name.strip_suffix(&column).filter(|_| !column.is_empty()) {
            Some("") => column.starts_with(&stem(table)),
            Some(start) => self.names_table(start, &stem(table)),
            None => false,
        }
    }

    /// `order` names `shop_order`, and so does `parent_shop_order`, unless it is a table itself.
    fn names_table(&self, word: &str, table: &str) -> bool {
        word == table
            || word.len().min(table.len()) > 2
                && !self.stems.contains(word)
                && (table.ends_with(word) || word.ends_with(table))
    }

    /// Whether a column's name is that of another table and one more word, as `country_code` is.
    pub fn names_other_table(&self, slot: &Slot) -> bool {
        let (name, own) = (snake(&slot.column), stem(&slot.table));
        let start = name.rsplit_once('_').map(|(start, _)| squashed(start));
        let mut others = self.stems.iter().filter(|it| **it != own);
        start.is_some_and(|start| {
            !own.ends_with(&start) && others.any(|it| self.names_table(&start, it))
        })
    }
}
