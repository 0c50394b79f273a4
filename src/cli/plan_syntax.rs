//! The liberties that a plan takes with TOML, and the place in it that a failure is about.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::OsStr;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use toml::Spanned;
use toml::de::{DeTable, DeValue, ValueDeserializer};

use crate::base::event::Failure;
use crate::base::text::{describe_lookalike, line_at};

/// The lists of tables, each of which has tables of its own.
pub const LISTS: [&str; 3] = ["target", "group", "phase"];
const NO_FLAG: &str = "must be true or false";

/// A table whose keys the user chooses.
pub type Named<T> = BTreeMap<Spanned<String>, Spanned<T>>;

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a string")]
pub enum List {
    One(String),
    Many(Vec<String>),
}

impl List {
    pub fn items(self) -> Vec<String> {
        match self {
            List::One(item) => vec![item],
            List::Many(items) => items,
        }
    }
}

impl From<List> for toml::Value {
    fn from(list: List) -> Self {
        match list {
            List::One(item) => item.into(),
            List::Many(items) => items.into(),
        }
    }
}

#[derive(Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct Flag(pub bool);

impl TryFrom<toml::Value> for Flag {
    type Error = &'static str;

    fn try_from(value: toml::Value) -> Result<Self, Self::Error> {
        let truth = value.as_str().and_then(|text| text.parse().ok());
        truth.map(Flag).ok_or(NO_FLAG)
    }
}

#[derive(Default)]
pub struct Document<'a> {
    text: &'a str,
    /// The key of the value that starts at each offset.
    keys: BTreeMap<usize, String>,
    /// The offset of the value being read, which a failure is about.
    position: Cell<usize>,
}

impl<'a> Document<'a> {
    pub fn parse(&mut self, text: &'a str) -> Result<DeTable<'a>, Failure> {
        self.text = text;
        let parsed = DeTable::parse(text).map_err(|error| self.refusal(&error));
        let mut table = parsed?.into_inner();
        for (key, item) in table.iter_mut() {
            self.simplify(key.get_ref(), item);
            if LISTS.contains(&key.get_ref().as_ref()) && !item.get_ref().is_array() {
                *item.get_mut() = DeValue::Array([item.clone()].into_iter().collect());
            }
        }
        Ok(table)
    }

    /// Keeps numbers as they are spelt, which serde would not: to a setting, 2.0 is not 2.
    fn simplify(&mut self, key: &str, item: &mut Spanned<DeValue>) {
        self.keys.insert(item.span().start, key.to_owned());
        let text = match item.get_mut() {
            DeValue::Integer(number) => number.to_string(),
            DeValue::Float(number) => number.to_string(),
            DeValue::Boolean(truth) => truth.to_string(),
            DeValue::Array(items) => return items.iter_mut().for_each(|it| self.simplify(key, it)),
            DeValue::Table(table) => {
                if !LISTS.contains(&key) {
                    *table = undotted(std::mem::take(table));
                }
                return (table.iter_mut()).for_each(|(key, it)| self.simplify(key.get_ref(), it));
            }
            _ => return,
        };
        *item.get_mut() = DeValue::String(text.into());
    }

    pub fn deserialize<T: DeserializeOwned>(&self, item: Spanned<DeValue>) -> Result<T, Failure> {
        self.point_to(&item);
        T::deserialize(ValueDeserializer::from(item)).map_err(|error| self.refusal(&error))
    }

    /// The error's own rendering quotes the line, and serde's the value. Either may be a password.
    pub fn refusal(&self, error: &toml::de::Error) -> Failure {
        let position = error.span().map_or(self.position.get(), |span| span.start);
        self.position.set(position);
        Failure::new(match (error.message(), self.keys.get(&position)) {
            (NO_FLAG, Some(key)) => format!("{} {NO_FLAG}", usual_spelling(key)),
            (text, _) if text.ends_with("expected a string") => {
                "expected a string, a number, true or false".into()
            }
            (text, _) if text.starts_with("invalid type") => "expected a table".into(),
            (text, _) => text.into(),
        })
    }

    pub fn point_to<T>(&self, item: &Spanned<T>) {
        self.position.set(item.span().start);
    }

    /// The value, which failures are about from now on.
    pub fn enter<T>(&self, item: Spanned<T>) -> T {
        self.point_to(&item);
        item.into_inner()
    }

    pub fn items(&self, list: Option<Spanned<List>>) -> Vec<String> {
        list.map_or(Vec::new(), |list| self.enter(list).items())
    }

    pub fn place(&self, name: &OsStr) -> String {
        let position = self.position.get();
        let line = line_at(self.text.as_bytes(), position.min(self.text.len()));
        let mut place = format!("In plan \"{}\", line {line}.", name.display());
        if let Some(key) = self.keys.get(&position) {
            place += &format!(" The key is \"{key}\".");
        }
        let text = self.text.lines().nth(line - 1).unwrap_or_default();
        if let Some(character) = describe_lookalike(text.as_bytes()) {
            place += &format!(" The line holds {character}.");
        }
        place
    }
}

pub fn usual_spelling(key: &str) -> String {
    match key {
        "clients" => "client".to_owned(),
        // Its name in the plans of release 0.1.
        "metrics" => "prometheus".to_owned(),
        _ => key.replace('-', "_"),
    }
}

/// TOML reads `auto_explain.log_analyze` as a table in a table.
pub fn undotted(table: DeTable) -> DeTable {
    let mut flat = DeTable::new();
    for (key, mut item) in table {
        let DeValue::Table(inner) = item.get_mut() else {
            flat.insert(key, item);
            continue;
        };
        for (name, item) in undotted(std::mem::take(inner)) {
            let dotted = Spanned::new(key.span(), format!("{key}.{name}").into());
            flat.insert(dotted, item);
        }
    }
    flat
}

/// A table's entries as they were written.
pub fn in_order<K, V>(
    table: impl IntoIterator<Item = (Spanned<K>, Spanned<V>)>,
) -> Vec<(Spanned<K>, Spanned<V>)> {
    let mut entries: Vec<_> = table.into_iter().collect();
    entries.sort_by_key(|(key, value)| (key.span().start, value.span().start));
    entries
}
