//! `rbench report`: a saved result, shown again.

use std::ffi::OsStr;
use std::io::Read;

use super::Arguments;
use super::definition::{Command, Section};
use super::options::output;
use super::results::{self, EXIT_FAILURE};
use crate::console::Failure;
use crate::record::Record;

pub const COMMAND: Command = Command {
    name: "report",
    summary: "show a result that --json saved",
    operands: "FILE",
    sections: &[Section {
        title: "Options",
        options: &[
            output::PERCENTILES,
            output::THRESHOLD,
            output::JSON,
            output::HTML,
        ],
    }],
    run,
    failure_code: EXIT_FAILURE,
};

fn run(arguments: Arguments) -> Result<u8, Failure> {
    let Some((name, others)) = arguments.operands.split_first() else {
        return Err(COMMAND.suggest_help(Failure::new("no result file was given")));
    };
    COMMAND.no_more_operands(others)?;
    arguments.outputs.check()?;
    let mut record =
        Record::from_json(&read_text(name)?).map_err(|reason| unreadable(name, reason))?;
    let asked = arguments.benchmark;
    results::apply_options(&mut record, &asked);
    let delivered = arguments.outputs.deliver(&record, true);
    results::print_warnings(&record, |_| true);
    Ok(match (delivered, asked.thresholds.is_empty()) {
        (false, _) => EXIT_FAILURE,
        (true, true) => 0,
        (true, false) => results::threshold_code(&record),
    })
}

pub fn unreadable(name: &OsStr, reason: impl std::fmt::Display) -> Failure {
    Failure::new(format!(
        "could not read file \"{}\": {reason}",
        name.display()
    ))
}

/// A file's text, however an editor or a shell saved it. `-` is stdin.
pub fn read_text(name: &OsStr) -> Result<Vec<u8>, Failure> {
    /// Many times the largest result, and an end to reading a device by mistake.
    const MOST_BYTES: u64 = 1 << 30;
    let mut bytes = Vec::new();
    let read = match name.to_str() {
        Some("-") => std::io::stdin().take(MOST_BYTES).read_to_end(&mut bytes),
        _ => {
            std::fs::File::open(name).and_then(|file| file.take(MOST_BYTES).read_to_end(&mut bytes))
        }
    };
    read.map_err(|error| unreadable(name, crate::console::cause(&error)))?;
    let text = crate::text::decode(&bytes).map_err(|error| unreadable(name, error))?;
    Ok(text.into_owned())
}
