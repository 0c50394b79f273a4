//! The scripts and variables that a user chose.

use std::cell::LazyCell;
use std::sync::Arc;

use bstr::BString;

use crate::client::Workload;
use crate::console::{self, Failure};
use crate::script::{
    self, AUTOMATIC_VARIABLES, Builtin, Dialect, Program, Source, Symbols, Variables,
};
use crate::wire::frontend::Protocol;

const MOST_SCRIPTS: usize = 128;

#[derive(Clone, Default)]
pub struct Scripts {
    symbols: Symbols,
    entries: Vec<Entry>,
    definitions: Vec<(BString, BString)>,
}

#[derive(Clone)]
struct Entry {
    program: Arc<Program>,
    weight: u32,
    text: String,
    builtin: bool,
}

impl Scripts {
    pub fn add_builtin(&mut self, builtin: &Builtin, weight: u32) -> Result<(), Failure> {
        self.compile(&builtin.source(), weight, Dialect::Modern, true)
    }

    pub fn add(&mut self, source: &Source, weight: u32, dialect: Dialect) -> Result<(), Failure> {
        self.compile(source, weight, dialect, false)
    }

    fn compile(
        &mut self,
        source: &Source,
        weight: u32,
        dialect: Dialect,
        builtin: bool,
    ) -> Result<(), Failure> {
        let program = script::compile(source, dialect, &mut self.symbols)
            .map_err(|error| error.to_failure(console::is_terminal(), console::uses_color()))?;
        if self.entries.len() == MOST_SCRIPTS {
            return Err(Failure::new(format!(
                "at most {MOST_SCRIPTS} SQL scripts are allowed"
            )));
        }
        program.warnings.iter().for_each(console::warning);
        let text = crate::text::decode(&source.text).unwrap_or_default();
        self.entries.push(Entry {
            program: Arc::new(program),
            weight,
            text: String::from_utf8_lossy(&text).into_owned(),
            builtin,
        });
        Ok(())
    }

    /// `-D`.
    pub fn define(&mut self, name: &[u8], value: &[u8]) -> Result<(), Failure> {
        if !script::is_variable_name(name) {
            return Err(Failure::new(
                [b"option: invalid variable name: \"", name, b"\""].concat(),
            ));
        }
        self.definitions.push((name.into(), value.into()));
        Ok(())
    }

    pub fn with_definitions_of(self, other: &Scripts) -> Scripts {
        Scripts {
            definitions: other.definitions.clone(),
            ..self
        }
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Built-in scripts take their scale from the tables.
    pub fn has_builtin(&self) -> bool {
        self.entries.iter().any(|entry| entry.builtin)
    }

    /// These scripts, with the other's `-D` in place of their own.
    pub fn with_variables_of(&self, other: &Scripts) -> Scripts {
        Scripts {
            definitions: other.definitions.clone(),
            ..self.clone()
        }
    }

    pub(super) fn names(&self) -> impl Iterator<Item = String> {
        self.entries.iter().map(|entry| entry.program.name.clone())
    }

    pub(super) fn weighted_texts(&self) -> impl Iterator<Item = (&String, u32)> {
        self.entries.iter().map(|entry| (&entry.text, entry.weight))
    }

    pub(super) fn definitions(&self) -> &[(BString, BString)] {
        &self.definitions
    }

    /// Refuses a set of scripts that could not be run in this protocol.
    pub fn check(&self, protocol: Protocol) -> Result<(), Failure> {
        if protocol != Protocol::Simple {
            for sql in self
                .entries
                .iter()
                .flat_map(|entry| entry.program.statements())
            {
                sql.check_parameters()?;
            }
        }
        match self.entries.iter().any(|entry| entry.weight > 0) {
            true => Ok(()),
            false => Err(Failure::new("total script weight must not be zero")),
        }
    }

    /// The workload, and the variables that its clients start with.
    pub(super) fn workload(&self, protocol: Protocol, scale: u32) -> (Workload, Variables) {
        let mut symbols = self.symbols.clone();
        let automatic @ [scale_slot, ..] =
            AUTOMATIC_VARIABLES.map(|name| symbols.intern(name.as_bytes()));
        let defined: Vec<_> = self
            .definitions
            .iter()
            .map(|(name, value)| (symbols.intern(name), value))
            .collect();
        let mut variables = Variables::new(&symbols);
        variables.set_int(scale_slot, scale.into());
        defined
            .into_iter()
            .for_each(|(slot, value)| variables.set_text(slot, value));
        let settable = LazyCell::new(|| {
            let mut slots =
                script::settable(self.entries.iter().map(|entry| &*entry.program), &symbols);
            slots.extend(automatic);
            slots
        });
        let programs = self.entries.iter().map(|entry| {
            let program = match entry.program.quotes_variables() {
                true => Arc::new(entry.program.settled(&settable, &variables)),
                false => entry.program.clone(),
            };
            (program, entry.weight)
        });
        let programs = programs.collect();
        (Workload::new(programs, symbols, protocol), variables)
    }
}
