//! The types in which a plan writes an option.

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::definition::Opt;
use crate::cli::plan_syntax::{Flag, List};

type Uses = Result<Vec<Option<String>>, toml::de::Error>;

/// How an option is read from a plan.
pub struct KeyRule {
    pub option: &'static Opt,
    pub uses: fn(toml::Value) -> Uses,
    pub has_action: bool,
}

pub fn uses<T: Written + DeserializeOwned>(value: toml::Value) -> Uses {
    value.try_into().map(T::uses)
}

/// A list that is one value, such as a study's client counts.
#[derive(Deserialize)]
pub struct Joined(List);

/// For an option whose value may be left out.
#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a string")]
pub enum FlagOr<T> {
    Flag(Flag),
    Value(T),
}

pub trait Written {
    /// The value of each use of the option. A flag has none.
    fn uses(self) -> Vec<Option<String>>;
}

impl Written for Flag {
    fn uses(self) -> Vec<Option<String>> {
        Vec::from_iter(self.0.then_some(None))
    }
}

impl Written for String {
    fn uses(self) -> Vec<Option<String>> {
        vec![Some(self)]
    }
}

impl Written for List {
    fn uses(self) -> Vec<Option<String>> {
        self.items().into_iter().map(Some).collect()
    }
}

impl Written for Joined {
    fn uses(self) -> Vec<Option<String>> {
        self.0.items().join(",").uses()
    }
}

impl<T: Written> Written for FlagOr<T> {
    fn uses(self) -> Vec<Option<String>> {
        match self {
            FlagOr::Flag(flag) => flag.uses(),
            FlagOr::Value(value) => value.uses(),
        }
    }
}
