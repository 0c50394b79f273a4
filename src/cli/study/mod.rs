//! `rbench compare` and `rbench sweep`.

mod lists;
mod options;
mod plan_file;
mod planning;
mod reports;

use std::panic::{AssertUnwindSafe, catch_unwind};

pub use options::{CSV, FORMAT, PLAN, StudyArguments};
pub use reports::Reports;

use super::Arguments;
use super::definition::Command;
use crate::console;
use crate::event::Failure;
use crate::experiment::study;
use crate::record::Outcome;
use crate::record::study::{Kind, Study, Verdict};
use crate::sys::signals;

/// What `git bisect run` takes for a bad commit, one to skip, and a reason to stop.
const EXIT_SLOWER: u8 = 1;
const EXIT_CANNOT_TELL: u8 = 125;
const EXIT_BROKEN: u8 = 128;

pub const COMPARE: Command = Command {
    name: "compare",
    summary: "tell whether a build or a server is slower than another, and why",
    operands: "",
    sections: options::SECTIONS,
    run: |arguments| {
        // A panic's own exit code would make `git bisect run` call the commit bad.
        let compare = AssertUnwindSafe(|| run(&COMPARE, Kind::Compare, arguments));
        catch_unwind(compare).unwrap_or(Ok(EXIT_BROKEN))
    },
    failure_code: EXIT_BROKEN,
};

pub const SWEEP: Command = Command {
    name: "sweep",
    summary: "measure over client counts, workloads, scales and settings",
    operands: "[DBNAME]",
    sections: options::SECTIONS,
    run: |arguments| run(&SWEEP, Kind::Sweep, arguments),
    failure_code: super::results::EXIT_FAILURE,
};

fn run(command: &Command, kind: Kind, mut arguments: Arguments) -> Result<u8, Failure> {
    let reports = Reports::asked_in(&arguments)?;
    let resume = arguments.study.resume;
    if kind == Kind::Sweep && arguments.study.targets.is_empty() {
        arguments.take_database(command)?;
    } else if arguments.target.dbname.is_some() {
        return Err(Failure::new(
            "-d is only for a sweep without --build or --server",
        ));
    }
    command.no_more_operands(&arguments.operands)?;
    let plan = planning::plan(command, kind, arguments)?;
    let (study, journal) = study::run(&plan, reports.json.as_ref(), resume, &console::caller())?;
    let delivered = reports.deliver(&study);
    if let (Outcome::Interrupted, Some(signal)) = (study.outcome, signals::received()) {
        console::error("The study was interrupted; the above results are incomplete.");
        return Ok(signals::exit_code(signal));
    }
    if !delivered {
        return Ok(command.failure_code);
    }
    let code = exit_code(&study);
    if code == EXIT_CANNOT_TELL {
        suggest_more_rounds(&study, journal.is_kept());
    }
    journal.close(&study, &console::caller());
    Ok(code)
}

fn suggest_more_rounds(study: &Study, can_resume: bool) {
    let open = study.comparisons().filter(|c| !c.regression_excluded);
    let Some(more) = open.filter_map(|c| c.more_rounds).max() else {
        return;
    };
    let rounds = study.design.rounds + more;
    console::hint(match can_resume {
        true => format!("To go on, repeat the command with --resume --rounds={rounds}."),
        false => format!(
            "Try --rounds={rounds}. With --json, --resume can add rounds to a finished study."
        ),
    });
}

fn exit_code(study: &Study) -> u8 {
    match study.kind {
        Kind::Sweep if study.outcome == Outcome::Completed => 0,
        Kind::Sweep => super::results::EXIT_ABORTED,
        Kind::Compare if study.baseline_failed() => EXIT_BROKEN,
        Kind::Compare if study.verdict == Some(Verdict::Slower) => EXIT_SLOWER,
        Kind::Compare if study.comparisons().all(|c| c.regression_excluded) => 0,
        Kind::Compare => EXIT_CANNOT_TELL,
    }
}
