//! The script language: text in, a [`Program`] out, and the means to evaluate it.
//!
//! `parse` runs the grammars, `compile` links commands into a program, and `eval` runs expressions.

mod blocks;
mod builtin;
mod colons;
mod compile;
mod copy;
mod diagnostic;
mod eval;
mod feed;
mod include;
pub mod lexer;
mod list;
mod listing;
mod name;
mod next;
mod number;
mod parse;
mod program;
mod quoting;
mod random;
mod review;
mod setters;
mod sql;
mod stream;
mod supplies;
#[cfg(test)]
mod tests;
mod value;
mod variables;

pub use builtin::{BUILTINS, Builtin, Dataset, find_builtin};
pub use compile::{Dialect, Source, compile};
pub use copy::{CopyFile, Copying};
pub use eval::{EvalError, Evaluator, Expr, Field};
pub use include::MAX_SCRIPT_BYTES;
pub use name::is_variable_name;
pub use next::Next;
pub use program::{Command, Op, Preamble, Program, ShellCommand, Sleep};
pub use quoting::Quoting;
pub use random::Random;
pub use review::{Review, Severity};
pub use setters::settable;
pub use sql::{Capture, CaptureKind, MAX_PARAMETERS, Sql};
pub use stream::{Setting, Stream};
pub use supplies::divide_supplies;
pub use variables::{AUTOMATIC_VARIABLES, Slot, Symbols, Variables};
