//! `rbench report`: a saved result, shown again.

use std::ffi::OsStr;
use std::fs;
use std::io::Read;

use super::Arguments;
use super::definition::{Command, Section};
use super::options::output;
use super::results::{self, EXIT_FAILURE};
use super::study::{self, Reports};
use crate::event::Failure;
use crate::record::Record;
use crate::record::study::Study;
use crate::report::study::Style;
use crate::scenario::refuse;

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
            study::CSV,
            study::FORMAT,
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
    arguments.check_files([name.into()])?;
    let json = read_text(name)?;
    let unreadable = |reason| unreadable(name, reason);
    match Study::find_in(&json) {
        Some(study) => show_study(&Study::from_json(study).map_err(unreadable)?, &arguments),
        None => show_run(Record::only_one_in(&json).map_err(unreadable)?, arguments),
    }
}

fn show_study(study: &Study, arguments: &Arguments) -> Result<u8, Failure> {
    let asked = &arguments.benchmark;
    refuse([(
        asked.percentiles.is_some() || !asked.thresholds.is_empty(),
        "--percentiles and --threshold are for a single run, not a comparison or a sweep",
    )])?;
    let delivered = Reports::asked_in(arguments)?.deliver(study);
    Ok(if delivered { 0 } else { EXIT_FAILURE })
}

fn show_run(mut record: Record, arguments: Arguments) -> Result<u8, Failure> {
    refuse([(
        arguments.study.csv.is_some() || arguments.study.style == Some(Style::Markdown),
        "--csv and --format=markdown are for a comparison or a sweep, not a single run",
    )])?;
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
    Failure::new(match name.to_str() {
        Some("-") => format!("could not read standard input: {reason}"),
        _ => format!("could not read file \"{}\": {reason}", name.display()),
    })
}

/// A file's text, however an editor or a shell saved it. `-` is stdin.
pub fn read_text(name: &OsStr) -> Result<Vec<u8>, Failure> {
    /// Many times the largest result, and an end to reading a device by mistake.
    const MOST_BYTES: u64 = 1 << 30;
    let mut bytes = Vec::new();
    let read = match name.to_str() {
        Some("-") => std::io::stdin().take(MOST_BYTES).read_to_end(&mut bytes),
        _ => fs::File::open(name).and_then(|file| file.take(MOST_BYTES).read_to_end(&mut bytes)),
    };
    read.map_err(|error| unreadable(name, crate::event::cause(&error)))?;
    crate::text::decode(&bytes).map_err(|error| unreadable(name, error))
}
