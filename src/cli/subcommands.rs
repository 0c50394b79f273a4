use super::command::Command;
use super::{check, merge, report, storm, study};

/// Recognised only as the first argument, and never under the name `pgbench`.
pub const SUBCOMMANDS: &[&Command] = &[
    &storm::COMMAND,
    &study::COMPARE,
    &study::SWEEP,
    &check::COMMAND,
    &report::COMMAND,
    &merge::COMMAND,
];
