//! How far a study has come, and how long the rest will take.

use std::time::Instant;

use super::remaining::{is_open, runs_left};
use super::spec::{CellSpec, Spec, TargetSpec, grouped};
use crate::base::event::{Caller, Event, each_second};
use crate::base::text::{counted, figure, roughly};
use crate::model::record::Figure;
use crate::model::study::Study;

/// A rough time on a small machine.
const RESTART_S: f64 = 0.2;
/// Beyond this many lines, a study prints one per second at most, however short its runs are.
const FIRST_LINES: f64 = 40.0;

pub struct Countdown<'a> {
    caller: &'a Caller,
    /// Loading is left out of the pace, since most stages need none.
    run_began: Instant,
    lap_began: Instant,
    spent_s: f64,
    done: usize,
    /// Runs that took turns with the latest, and whose time is therefore spent already.
    unreported: usize,
    lines: usize,
    /// The estimate of the time left at `run_began`. Fixed work and `--reset` allow none at first.
    left_s: Option<f64>,
    has_budget: bool,
}

/// The expected time of each round's restarts.
fn restarts_s(spec: &Spec, cells: &[CellSpec]) -> f64 {
    let all = Vec::from_iter(0..cells.len());
    let stages = grouped(&all, |cell| &cells[cell].stage);
    let builds = spec.targets.iter().filter(|it| it.is_build()).count();
    (builds * stages.len()) as f64 * RESTART_S
}

fn all_runs_left(study: &Study) -> usize {
    study.cells.iter().map(|cell| runs_left(study, cell)).sum()
}

impl<'a> Countdown<'a> {
    /// Says how long the study will take.
    pub fn start(spec: &Spec, study: &Study, cells: &[CellSpec], caller: &'a Caller) -> Self {
        let (design, runs) = (&study.design, all_runs_left(study));
        let size = format!(
            "{} x {}",
            counted(study.cells.len(), "cell"),
            counted(study.targets.len(), "target")
        );
        let has_work = runs > 0 || study.cells.iter().any(|cell| is_open(spec, study, cell));
        // A line of SQL or of a dump can take any time, so loading has no estimate.
        let loads = |it: &TargetSpec| spec.initialize || it.is_build() || !it.setup.is_empty();
        let has_loading = has_work && spec.targets.iter().any(loads);
        let rounds = runs as f64 / (study.cells.len() * study.targets.len()) as f64;
        let runs_s = runs as f64 * (design.warmup_s + design.duration_s);
        let least_s = runs_s + rounds * restarts_s(spec, cells);
        let left_s = least_s.max(study.budget_left_s() * f64::from(has_work));
        let time = roughly(left_s);
        let is_fixed = design.transactions.is_some() || spec.replay.is_some();
        let fewest = format!("{size} x {}", counted(design.rounds, "round"));
        let plan = match design.budget_s {
            // Nobody knows how long fixed work takes, and its fewest rounds may outlast the budget.
            None if is_fixed => fewest,
            Some(_) if is_fixed => format!("{fewest}, and more while a budget of {time} lasts"),
            Some(_) if study.stops_when_decided() => {
                format!("{size}: until each cell has a verdict, at most about {time}")
            }
            Some(_) => format!("{size}: about {time}"),
            None => format!("{fewest}: {} to go, about {time}", counted(runs, "run")),
        };
        let loading = if has_loading {
            ", once the data is loaded"
        } else {
            ""
        };
        let profile = if spec.profile {
            "; the profile follows"
        } else {
            ""
        };
        let reset = match is_fixed || spec.reset.is_empty() {
            true => "",
            false => ", plus the time of --reset",
        };
        caller.line(format!("{plan}{reset}{loading}{profile}"));
        Countdown {
            caller,
            run_began: Instant::now(),
            lap_began: Instant::now(),
            spent_s: 0.0,
            done: 0,
            unreported: 0,
            lines: 0,
            left_s: (!is_fixed && spec.reset.is_empty()).then_some(left_s),
            has_budget: design.budget_s.is_some(),
        }
    }

    /// Counts down on a terminal's status line during a run.
    pub fn during<T>(&self, run: impl FnOnce() -> T) -> T {
        let began = Instant::now();
        let show = || {
            self.caller.status(self.status(began.elapsed().as_secs()));
        };
        each_second(self.caller, show, run)
    }

    fn status(&self, run_s: u64) -> String {
        let left_s = (self.left_s).map(|left_s| left_s - self.run_began.elapsed().as_secs_f64());
        let bound = if self.has_budget { "at most" } else { "about" };
        match left_s.filter(|left_s| *left_s >= 1.0) {
            Some(left_s) => format!("measuring for {run_s} s, {bound} {} left", roughly(left_s)),
            None => format!("measuring for {run_s} s"),
        }
    }

    pub fn runs_begin(&mut self) {
        (self.run_began, self.lap_began) = (Instant::now(), Instant::now());
    }

    /// The time since the last call, or since the runs began.
    pub fn lap_s(&mut self) -> f64 {
        let began = std::mem::replace(&mut self.lap_began, Instant::now());
        (self.lap_began - began).as_secs_f64()
    }

    /// So many runs have ended together, and each will be passed to [`Self::run_ended`].
    pub fn runs_ended(&mut self, count: usize) {
        self.unreported = count;
    }

    /// Shows a new estimate, for the profile's runs.
    pub fn profile_run_begins(&mut self, left_s: Option<f64>) {
        (self.run_began, self.left_s, self.has_budget) = (Instant::now(), left_s, false);
        let left = left_s.map(|left_s| format!(", about {} left", roughly(left_s)));
        (self.caller).status(format!("profiling{}", left.unwrap_or_default()));
    }

    pub fn run_ended(&mut self, study: &Study, cell: usize, target: usize) {
        self.done += 1;
        self.unreported = self.unreported.saturating_sub(1);
        self.spent_s += self.run_began.elapsed().as_secs_f64();
        self.run_began = Instant::now();
        if self.lines as f64 >= FIRST_LINES + self.spent_s {
            return;
        }
        self.lines += 1;
        let cell = &study.cells[cell];
        let whole = cell.whole_rounds().unwrap_or(usize::MAX);
        let ahead = cell.results.iter().filter(|r| r.runs.len() > whole);
        let left = all_runs_left(study).saturating_sub(ahead.count());
        let run_s = self.spent_s / (self.done + self.unreported) as f64;
        let runs_s = run_s * left.saturating_sub(self.unreported) as f64;
        let left_s = runs_s.max(study.budget_left_s());
        self.left_s = Some(left_s);
        let progress = match self.has_budget {
            true => format!(", at most {}", roughly(left_s)),
            false => format!(" of {}, {}", self.done + left, roughly(left_s)),
        };
        let runs = &cell.results[target].runs;
        let speed = match (runs.last(), cell.metric) {
            (Some(run), _) if study.replay.is_some() => format!("{} s", figure(run.elapsed_s)),
            (Some(run), Figure::Mean | Figure::Cost(_)) => {
                format!("{} {}", figure(run.metric), cell.metric.unit())
            }
            (run, _) => format!("{:.1} tps", run.map_or(0.0, |run| run.tps)),
        };
        self.caller.tell(Event::StepDone(format!(
            "run {}{progress} left: {}, round {}, {}: {speed}",
            self.done,
            study
                .replay
                .as_ref()
                .map_or(cell.name(), |_| "the log".to_owned()),
            runs.len(),
            study.targets[target].name,
        )));
    }
}
