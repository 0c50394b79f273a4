//! How far a study has come, and how long the rest will take.

use std::time::Instant;

use super::rounds::runs_left;
use crate::event::{Caller, Event};
use crate::record::study::Study;
use crate::text::counted;

pub struct Countdown<'a> {
    caller: &'a Caller,
    /// Loading is left out of the pace, since most stages need none.
    run_began: Instant,
    spent_s: f64,
    done: usize,
}

/// Such as `40 s`, `12 min` or `3.5 h`.
pub fn roughly(seconds: f64) -> String {
    match seconds {
        ..120.0 => format!("{} s", seconds.ceil()),
        ..7200.0 => format!("{:.0} min", seconds / 60.0),
        _ => format!("{:.1} h", seconds / 3600.0),
    }
}

fn all_runs_left(study: &Study) -> usize {
    study.cells.iter().map(|cell| runs_left(study, cell)).sum()
}

impl<'a> Countdown<'a> {
    /// Says how long the study will take.
    pub fn start(study: &Study, caller: &'a Caller) -> Self {
        let (design, runs) = (&study.design, all_runs_left(study));
        caller.line(format!(
            "{} x {} x {}: {} to go, about {} plus loading and resetting",
            counted(study.cells.len(), "cell"),
            counted(study.targets.len(), "target"),
            counted(design.rounds, "round"),
            counted(runs, "run"),
            roughly(runs as f64 * (design.warmup_s + design.duration_s))
        ));
        Countdown {
            caller,
            run_began: Instant::now(),
            spent_s: 0.0,
            done: 0,
        }
    }

    pub fn runs_begin(&mut self) {
        self.run_began = Instant::now();
    }

    pub fn run_ended(&mut self, study: &Study, cell: usize, target: usize) {
        self.done += 1;
        self.spent_s += self.run_began.elapsed().as_secs_f64();
        self.runs_begin();
        let cell = &study.cells[cell];
        let whole = cell.whole_rounds().unwrap_or(usize::MAX);
        let ahead = cell.results.iter().filter(|r| r.runs.len() > whole);
        let left = all_runs_left(study).saturating_sub(ahead.count());
        let runs = &cell.results[target].runs;
        self.caller.tell(Event::StepDone(format!(
            "run {} of {}, {} left: {}, round {}, {}: {:.1} tps",
            self.done,
            self.done + left,
            roughly(self.spent_s / self.done as f64 * left as f64),
            cell.name(),
            runs.len(),
            study.targets[target].name,
            runs.last().map_or(0.0, |run| run.tps),
        )));
    }
}
