//! `rbench compare` and `rbench sweep`.

use super::definition::Command;

#[derive(Default)]
pub struct StudyArguments {}

pub const COMPARE: Command = Command {
    name: "compare",
    ..super::report::COMMAND
};
pub const SWEEP: Command = Command {
    name: "sweep",
    ..super::report::COMMAND
};
