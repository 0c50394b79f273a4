//! `rbench check`: scripts, examined without a server.

use std::path::Path;

use super::Arguments;
use super::definition::{Command, Opt, Section, set};
use super::options::{load, scripts, tables};
use super::results::EXIT_FAILURE;
use crate::console;
use crate::event::Failure;
use crate::script::Severity;
use crate::text::counted;

#[derive(Default)]
pub struct CheckArguments {
    shown: u64,
}

const SHOW: Opt = Opt::valued(
    "show",
    "NUM",
    "print the SQL of this many sample transactions, taking the files in turn",
    |a, v| set(&mut a.check.shown, v.positive()?),
);

pub const COMMAND: Command = Command {
    name: "check",
    summary: "find the mistakes in scripts, without a server",
    operands: "FILE...",
    sections: &[Section {
        title: "Options",
        options: &[
            SHOW,
            scripts::DEFINE,
            tables::SCALE.described("the value of :scale (default: 1)"),
            load::RANDOM_SEED,
            scripts::DIALECT,
        ],
    }],
    run,
    failure_code: EXIT_FAILURE,
};

fn run(arguments: Arguments) -> Result<u8, Failure> {
    if arguments.operands.is_empty() {
        return Err(COMMAND.suggest_help(Failure::new("no script file was given")));
    }
    let (mut sources, mut errors, mut warnings) = (Vec::new(), 0, 0);
    for name in &arguments.operands {
        match scripts::read_script(Path::new(name)) {
            Ok(source) => sources.push(source),
            Err(failure) => {
                console::failure(&failure);
                errors += 1;
            }
        }
    }
    let shown = if errors == 0 {
        arguments.check.shown
    } else {
        0
    };
    let (load, caller) = (&arguments.benchmark.load, console::caller());
    let review = crate::experiment::check(
        load,
        &sources,
        arguments.dialect,
        shown,
        console::stdout,
        &caller,
    )?;
    for finding in review.findings(console::uses_color()) {
        match finding.severity {
            Severity::Error => {
                console::error(finding.headline);
                errors += 1;
            }
            Severity::Warning => {
                console::warning(finding.headline);
                warnings += 1;
            }
        }
        console::raw(finding.excerpt);
    }
    let files = counted(arguments.operands.len(), "file");
    console::info(format!(
        "{}, {} in {files}",
        counted(errors, "error"),
        counted(warnings, "warning")
    ));
    Ok(if errors == 0 { 0 } else { EXIT_FAILURE })
}
