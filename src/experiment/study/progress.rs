//! How far a study has come, on stderr.

use std::time::Instant;

use crate::console;
use crate::record::study::{Cell, Study};
use crate::text::counted;

pub struct Progress {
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

fn runs_left(study: &Study) -> usize {
    let left = |cell: &Cell| -> usize {
        let active = super::active_targets(study.kind, cell).into_iter();
        active
            .map(|target| {
                study
                    .design
                    .rounds
                    .saturating_sub(cell.results[target].runs.len())
            })
            .sum()
    };
    study.cells.iter().map(left).sum()
}

impl Progress {
    /// Says how long the study will take.
    pub fn start(study: &Study) -> Self {
        let (design, runs) = (&study.design, runs_left(study));
        console::line(format!(
            "{} x {} x {}: {} to go, about {} plus loading and resetting",
            counted(study.cells.len(), "cell"),
            counted(study.targets.len(), "target"),
            counted(design.rounds, "round"),
            counted(runs, "run"),
            roughly(runs as f64 * (design.warmup_s + design.duration_s))
        ));
        Progress {
            run_began: Instant::now(),
            spent_s: 0.0,
            done: 0,
        }
    }

    pub fn runs_begin(&mut self) {
        self.run_began = Instant::now();
    }

    /// A terminal gets one line that changes, and a log a line for each run.
    pub fn run_ended(&mut self, study: &Study, cell: usize, target: usize) {
        self.done += 1;
        self.spent_s += self.run_began.elapsed().as_secs_f64();
        self.runs_begin();
        let (cell, left) = (&study.cells[cell], runs_left(study));
        let runs = &cell.results[target].runs;
        let pace = self.spent_s / self.done as f64;
        let line = format!(
            "run {} of {}, {} left: {}, round {}, {}: {:.1} tps",
            self.done,
            self.done + left,
            roughly(pace * left as f64),
            cell.name(),
            runs.len(),
            study.targets[target].name,
            runs.last().map_or(0.0, |run| run.tps),
        );
        match console::can_redraw() {
            true => console::status(&line),
            false => console::line(line),
        }
    }
}
