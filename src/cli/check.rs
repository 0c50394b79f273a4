//! `rbench check`.

use super::definition::Command;

#[derive(Default)]
pub struct CheckArguments {}

pub const COMMAND: Command = Command {
    name: "check",
    ..super::report::COMMAND
};
