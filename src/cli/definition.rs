//! The terms in which commands and options are defined, once, for parsing and for help alike.

use super::Arguments;
use super::value::Value;
use crate::console;
use crate::event::Failure;

pub struct Command {
    /// Empty for the command that pgbench has.
    pub name: &'static str,
    pub summary: &'static str,
    /// What follows the options in the usage line.
    pub operands: &'static str,
    pub sections: &'static [Section],
    /// Returns the exit code.
    pub run: fn(Arguments) -> Result<u8, Failure>,
    /// The exit code for bad usage, and for whatever else keeps the command from its work.
    pub failure_code: u8,
}

impl Command {
    pub fn is_subcommand(&self) -> bool {
        !self.name.is_empty()
    }

    pub fn options(&self) -> impl Iterator<Item = &'static Opt> + Clone + use<> {
        self.sections.iter().flat_map(|section| section.options)
    }

    /// Ends a complaint about the command line, as pgbench does.
    pub fn suggest_help(&self, failure: Failure) -> Failure {
        failure.hint(format!(
            "Try \"{} --help\" for more information.",
            self.invocation()
        ))
    }

    pub fn invocation(&self) -> String {
        format!("{} {}", console::program_name(), self.name)
            .trim_end()
            .to_owned()
    }

    /// Refuses operands that a command has no use for.
    pub fn no_more_operands(&self, operands: &[std::ffi::OsString]) -> Result<(), Failure> {
        let Some(first) = operands.first() else {
            return Ok(());
        };
        let first = crate::conninfo::redact(&first.to_string_lossy());
        Err(self.suggest_help(Failure::new(format!(
            "too many command-line arguments (first is \"{first}\")"
        ))))
    }
}

pub struct Section {
    pub title: &'static str,
    pub options: &'static [Opt],
}

/// Why parsing ended early.
pub enum Stop {
    Failed(Failure),
    /// An option such as `--show-script` was all that was asked.
    Answered,
}

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        Stop::Failed(failure)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Takes {
    Nothing,
    /// A value, which help calls by this name.
    Value(&'static str),
    /// A value only as `--name=VALUE`.
    OptionalValue(&'static str),
}

/// The mode of the main command that an option belongs to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Any,
    Initialization,
    Benchmarking,
}

type Apply = fn(&mut Arguments, &Value) -> Result<(), Stop>;

#[derive(Clone, Copy)]
pub struct Opt {
    pub long: &'static str,
    pub short: Option<char>,
    pub takes: Takes,
    /// Empty for an option that help leaves out.
    pub help: &'static str,
    pub mode: Mode,
    pub apply: Apply,
}

impl Opt {
    pub const fn flag(long: &'static str, help: &'static str, apply: Apply) -> Self {
        Opt {
            long,
            short: None,
            takes: Takes::Nothing,
            help,
            mode: Mode::Any,
            apply,
        }
    }

    pub const fn valued(
        long: &'static str,
        value: &'static str,
        help: &'static str,
        apply: Apply,
    ) -> Self {
        Opt {
            takes: Takes::Value(value),
            ..Opt::flag(long, help, apply)
        }
    }

    pub const fn optional(
        long: &'static str,
        value: &'static str,
        help: &'static str,
        apply: Apply,
    ) -> Self {
        Opt {
            takes: Takes::OptionalValue(value),
            ..Opt::flag(long, help, apply)
        }
    }

    pub const fn short(self, letter: char) -> Self {
        Opt {
            short: Some(letter),
            ..self
        }
    }

    pub const fn only_in(self, mode: Mode) -> Self {
        Opt { mode, ..self }
    }

    /// The same option, as another section or command describes it.
    pub const fn described(self, help: &'static str) -> Self {
        Opt { help, ..self }
    }
}

/// Stores an option's value: the body of most [`Opt`]s.
pub fn set<T>(place: &mut T, value: T) -> Result<(), Stop> {
    *place = value;
    Ok(())
}
