//! The script language: text in, a [`Program`] out, and the means to evaluate it.
//!
//! `parse` runs the grammars, `compile` links commands into a program, and `eval` runs expressions.

mod builtin;
mod compile;
mod diagnostic;
mod eval;
mod number;
mod parse;
mod program;
mod random;
mod sql;
#[cfg(test)]
mod tests;
mod value;
mod variables;

pub use builtin::{BUILTINS, Builtin, find_builtin};
pub use compile::{Dialect, MAX_SCRIPT_BYTES, Source, compile};
pub use eval::{EvalError, Evaluator, Expr};
pub use program::{Command, Op, Program, ShellCommand, Sleep};
pub use random::Random;
pub use sql::{Capture, Sql};
pub use variables::{Slot, Symbols, Variables, is_variable_name};
