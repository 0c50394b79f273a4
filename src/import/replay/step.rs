//! One thing that one session does in a replay.

use bstr::BString;
use serde::{Deserialize, Serialize};

use crate::postgres::wire::frontend::{self, Protocol};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Step {
    /// From 0, in the log's order.
    pub number: u64,
    /// From 0, in the order of their first steps.
    pub session: u32,
    pub action: Action,
    pub ends_session: bool,
    /// For the logged ids that first stand in this step.
    pub ties: Vec<Tie>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Action {
    Run(Call),
    /// What failed in the log fails again, so that its transaction ends as it did. An INSERT is run
    /// first, since even one that fails draws from a sequence.
    Fail(Option<Call>),
    /// For a COMMIT that failed.
    RollBack,
    /// One prepared statement, or all.
    Deallocate(Option<BString>),
    /// For a statement that is left out, and for a disconnection.
    Nothing,
}

/// One execution of one statement.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Call {
    /// Its index among the distinct queries.
    pub query: u32,
    pub sql: BString,
    pub protocol: Protocol,
    /// Of a prepared statement.
    pub name: BString,
    pub parameters: Vec<Option<BString>>,
    /// The OIDs of the first parameters' types. The server infers those that are 0 or missing.
    pub types: Vec<u32>,
    /// Whether the session's next statement shares its implicit transaction, as in a pipeline.
    pub is_continued: bool,
}

impl Step {
    /// What it measures.
    pub fn call(&self) -> Option<&Call> {
        match &self.action {
            Action::Run(call) => Some(call),
            _ => None,
        }
    }
}

impl Call {
    /// Its SQL and its parameters.
    pub fn texts(&self) -> impl Iterator<Item = &BString> {
        std::iter::once(&self.sql).chain(self.parameters.iter().flatten())
    }

    /// Appends Parse, as the unnamed statement or under a name, with `prefix` before the SQL.
    pub fn parse(&self, name: &[u8], prefix: &str, out: &mut Vec<u8>) {
        frontend::parse_typed(out, name, &[prefix.as_bytes(), &self.sql], &self.types);
    }

    /// Appends Bind, Describe and Execute.
    pub fn execute(&self, name: &[u8], out: &mut Vec<u8>) {
        frontend::execute(out, name, &self.parameters, |value, out| {
            value.as_ref().map(|it| out.extend_from_slice(it)).is_some()
        });
    }
}

/// A logged id stands for one that an earlier step returned.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Tie {
    pub logged: u128,
    pub step: u64,
    /// Among the UUIDs of that step's result.
    pub index: usize,
}
