//! Handing a finished run to the user: files, text, warnings, and the exit code.

use crate::console;
use crate::event::Failure;
use crate::experiment::Benchmark;
use crate::output_file::OutputFile;
use crate::record::warnings::TRANSACTIONS_CANCELLED;
use crate::record::{Outcome, Record};
use crate::report;
use crate::runner::Finished;
use crate::sys::signals;

pub const EXIT_FAILURE: u8 = 1;
pub const EXIT_ABORTED: u8 = 2;
const EXIT_THRESHOLD_MISSED: u8 = 3;

/// The files that were asked for.
#[derive(Default)]
pub struct Outputs {
    pub json: Option<OutputFile>,
    pub html: Option<OutputFile>,
}

impl Outputs {
    pub fn files(&self) -> impl Iterator<Item = &OutputFile> {
        self.json.iter().chain(&self.html)
    }

    /// Whether stdout is free for the text report.
    pub fn allow_text(&self) -> bool {
        self.files().all(|file| *file != OutputFile::Stdout)
    }

    /// Whether anyone will see provenance or warnings, which cost extra queries.
    pub fn show_details(&self) -> bool {
        self.files().next().is_some() || console::is_terminal()
    }

    /// Writes all that can be written, says what could not, and tells whether all could.
    pub fn deliver(&self, record: &Record, with_text: bool) -> bool {
        let json = self.json.as_ref().map(|file| file.write(&record.to_json()));
        let html = self
            .html
            .as_ref()
            .map(|file| file.write(report::html::of_run(record).as_bytes()));
        let text = (with_text && self.allow_text()).then(|| {
            let overview = console::stdout_is_terminal().then(|| report::overview(record));
            console::stdout(
                [
                    overview.unwrap_or_default().into_bytes(),
                    report::text(record),
                ]
                .concat(),
            )
        });
        let failures: Vec<Failure> = [json, html, text]
            .into_iter()
            .flatten()
            .filter_map(Result::err)
            .collect();
        failures.iter().for_each(console::failure);
        failures.is_empty()
    }

    /// Delivers a run that has just ended, and returns its exit code.
    pub fn conclude(&self, finished: &Finished) -> u8 {
        let record = &finished.record;
        console::clear_status();
        // Storms and cancelling are rbench's own, so a pipe may hear of those too.
        let all = console::is_terminal() || record.storm.is_some();
        print_warnings(record, |code| all || code == TRANSACTIONS_CANCELLED);
        // Last, since a parser of a terminal's text takes all that follows it for a part of it.
        let delivered = self.deliver(record, !finished.cut_short);
        match (record.outcome, signals::received()) {
            (Outcome::Interrupted, Some(signal)) => {
                console::error("Run was interrupted; the above results are incomplete.");
                signals::exit_code(signal)
            }
            (Outcome::Aborted, _) if finished.cut_short => EXIT_ABORTED,
            (Outcome::Completed, _) if !delivered || finished.log_failed => EXIT_FAILURE,
            _ => threshold_code(record),
        }
    }
}

/// Lets `--percentiles` and `--threshold` replace those of a saved result.
pub fn apply_options(record: &mut Record, asked: &Benchmark) {
    if asked.percentiles.is_some() {
        (record.options.percentiles).clone_from(&asked.percentiles);
    }
    if !asked.thresholds.is_empty() {
        let thresholds = asked.thresholds.iter();
        record.thresholds = thresholds
            .map(|threshold| threshold.check(record))
            .collect();
    }
}

pub fn print_warnings(record: &Record, shown: impl Fn(&str) -> bool) {
    for warning in record
        .warnings
        .iter()
        .filter(|warning| shown(&warning.code))
    {
        console::warning(format!("[{}] {}", warning.code, warning.message));
    }
}

/// Says why a result does not pass, if it does not, and returns the exit code that this makes.
pub fn threshold_code(record: &Record) -> u8 {
    let ending = match record.outcome {
        Outcome::Completed => None,
        Outcome::Aborted => Some("aborted"),
        Outcome::Interrupted => Some("interrupted"),
    };
    if let Some(ending) = ending {
        console::error(format!(
            "Run was {ending}; the above results are incomplete."
        ));
        return EXIT_ABORTED;
    }
    let missed = record.thresholds.iter().filter(|result| !result.met);
    let missed: Vec<&str> = missed.map(|result| result.threshold.as_str()).collect();
    if missed.is_empty() {
        return 0;
    }
    console::error(format!("threshold missed: {}", missed.join(", ")));
    EXIT_THRESHOLD_MISSED
}
