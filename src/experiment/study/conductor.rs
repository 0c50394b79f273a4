//! The order of a study's runs, and what becomes of each.

use std::sync::Arc;

use super::facts::{self, Facts};
use super::host::Host;
use super::journal::SaveFile;
use super::plan::{CellSpec, Place, by_stage};
use super::progress::Progress;
use super::{active_targets, connect, one_line};
use crate::console;
use crate::event::Failure;
use crate::experiment::Benchmark;
use crate::net::Connector;
use crate::record::study::{CellResult, Kind, Metric, Run, Study};
use crate::record::{Outcome, Record};
use crate::stats::paired::{shuffled, turns};
use crate::sys::signals;

const EMPTY_RUNS_REPEATED: usize = 3;

struct Interrupted;

pub struct Conductor<'a> {
    pub study: &'a mut Study,
    pub journal: &'a mut SaveFile,
    pub cells: &'a [CellSpec],
    pub hosts: Vec<Host<'a>>,
    pub progress: Progress,
    /// Where the runs' random numbers come from.
    pub key_seed: u64,
}

fn heed_signals() -> Result<(), Interrupted> {
    signals::received().map_or(Ok(()), |_| Err(Interrupted))
}

/// Also returns what the run said on stderr.
fn run_and_listen(
    benchmark: &Benchmark,
    connector: &Arc<Connector>,
) -> Result<(Record, String), Failure> {
    let (finished, said) = console::capture(|| benchmark.run(connector, &mut ()));
    if !said.is_empty() {
        console::raw(&said);
    }
    Ok((finished?.record, said))
}

/// A short run can be over before a busy machine lets its clients begin, which says nothing about
/// the server. After a warm-up, though, it may be the server that held them.
fn sent_nothing(record: &Record) -> bool {
    let run = Run::of(record, Metric::Tps);
    record.outcome == Outcome::Completed
        && record.options.warmup_s == 0.0
        && record.measured.clients_out_of_rows == 0
        && run.succeeded + run.unserved == 0
}

/// The report must say why a cell failed: by the end of a long study, stderr has scrolled away.
fn first_error(said: &str) -> Option<&str> {
    let (_, line) = said.lines().find_map(|line| line.split_once("error: "))?;
    let of_server = ["ERROR:", "FATAL:", "PANIC:"]
        .into_iter()
        .find_map(|level| line.find(level));
    Some(&line[of_server.unwrap_or(0)..])
}

impl Conductor<'_> {
    pub fn run(mut self) {
        let stages = by_stage(self.cells);
        let ended = stages.iter().try_for_each(|cells| self.run_stage(cells));
        let mut results = self.study.cells.iter().flat_map(|cell| &cell.results);
        self.study.outcome = match ended {
            Err(Interrupted) => Outcome::Interrupted,
            Ok(()) if results.any(|result| result.error.is_some()) => Outcome::Aborted,
            Ok(()) => Outcome::Completed,
        };
        self.save();
        console::clear_status();
    }

    /// Each round visits all the stage's cells, so that drift does not bend a curve.
    fn run_stage(&mut self, cells: &[usize]) -> Result<(), Interrupted> {
        let rounds = self.study.design.rounds;
        let mut results = cells
            .iter()
            .flat_map(|&cell| &self.study.cells[cell].results);
        if results.all(|result| result.runs.len() >= rounds && result.error.is_none()) {
            return Ok(());
        }
        self.enter(cells)?;
        self.progress.runs_begin();
        for round in 0..rounds {
            let seed = self.study.design.seed.wrapping_add(round as u64);
            for position in shuffled(cells.len(), seed) {
                self.run_round(cells[position], round)?;
            }
        }
        Ok(())
    }

    /// Brings every target to the stage of these cells, and notes how they differ.
    fn enter(&mut self, cells: &[usize]) -> Result<(), Interrupted> {
        let stage = &self.cells[cells[0]].stage;
        let texts = (cells.iter())
            .flat_map(|&cell| self.cells[cell].benchmark.load.scripts.weighted_texts());
        let scripts = texts
            .map(|(text, _)| text.to_lowercase())
            .collect::<String>();
        let mut facts: Vec<Option<Facts>> = Vec::new();
        let mut failures = Vec::new();
        for (target, host) in self.hosts.iter_mut().enumerate() {
            if self.study.kind == Kind::Compare && matches!(facts[..], [None, ..]) {
                facts.push(None);
                continue;
            }
            let control = host.enter(stage).and_then(|connector| connect(&connector));
            heed_signals()?;
            let settings = &host.contender.settings;
            let gathered =
                control.map(|mut control| Facts::gather(&mut control, settings, &scripts));
            facts.push(
                gathered
                    .map_err(|failure| failures.push((target, failure)))
                    .ok(),
            );
        }
        let differences = facts::differences(&facts);
        for &cell in cells {
            let cell = &mut self.study.cells[cell];
            // On resuming, a target that is back needs partners for the rounds that it missed.
            let mut results = cell.results.iter().zip(&facts);
            if results.any(|(result, facts)| result.error.is_some() && facts.is_some()) {
                cell.results.fill(CellResult::default());
            }
            if cell.results.iter().all(|result| result.runs.is_empty()) {
                cell.differences.clone_from(&differences);
            }
        }
        for (target, failure) in failures {
            self.fail(cells, target, &failure);
        }
        Ok(())
    }

    fn run_round(&mut self, cell: usize, round: usize) -> Result<(), Interrupted> {
        let seed = self.study.design.seed;
        let mut records = Vec::new();
        // Far apart, so that no two cells share an order.
        let own_seed = seed.wrapping_add((cell as u64) << 32);
        // A round is finished whoever fails in it, or a broken baseline could go unnoticed.
        let active = active_targets(self.study.kind, &self.study.cells[cell]);
        let mut order = turns(self.hosts.len(), round, own_seed);
        let results = &self.study.cells[cell].results;
        order.retain(|&target| active.contains(&target) && results[target].runs.len() == round);
        for &target in &order {
            let measured = self.measure(cell, target, self.seed_of_run(cell, round, target));
            let mut outcome = match measured {
                Ok(record) => {
                    let run = Run::of(&record, self.cells[cell].metric);
                    self.study.cells[cell].results[target].runs.push(run);
                    self.progress.run_ended(self.study, cell, target);
                    records.push((target, record));
                    Ok(())
                }
                Err(failure) => heed_signals().map(|()| Err(failure))?,
            };
            outcome = outcome.and_then(|()| self.hosts[target].settle());
            if let (Err(failure), Ok(())) = (outcome, heed_signals()) {
                self.fail(&[cell], target, &failure);
                self.hosts[target].recover();
            }
            // Only whole rounds are pooled, since a resumed study repeats any other.
            if order.last() == Some(&target) {
                for (target, record) in records.drain(..) {
                    self.study.cells[cell].results[target].pool(&record);
                }
            }
            self.save();
            heed_signals()?;
        }
        Ok(())
    }

    /// No run draws the keys of an earlier one on the same data: it would find their pages cached,
    /// or their rows inserted. Builds, which share nothing, draw alike for a steadier ratio.
    fn seed_of_run(&self, cell: usize, round: usize, target: usize) -> u64 {
        let sharer = match self.hosts[target].contender.place {
            Place::Build(_) => 0,
            Place::Server(_) => target,
        };
        let run = (cell as u64) << 40 | (sharer as u64) << 20 | round as u64;
        self.key_seed.wrapping_add(run)
    }

    fn measure(&mut self, cell: usize, target: usize, seed: u64) -> Result<Record, Failure> {
        let plan = &self.cells[cell];
        let benchmark = Benchmark {
            load: crate::scenario::Load {
                seed,
                ..plan.benchmark.load.clone()
            },
            ..plan.benchmark.clone()
        };
        let connector = self.hosts[target].ready(&plan.stage)?;
        let (mut record, mut said) = run_and_listen(&benchmark, &connector)?;
        for _ in 0..EMPTY_RUNS_REPEATED {
            if !sent_nothing(&record) {
                break;
            }
            (record, said) = run_and_listen(&benchmark, &connector)?;
        }
        let measured = &record.measured;
        let codes: Vec<&str> = measured.errors.keys().map(String::as_str).collect();
        let codes = match codes[..] {
            [] => String::new(),
            _ => format!(" (SQLSTATE {})", codes.join(", ")),
        };
        match record.outcome {
            Outcome::Completed if measured.clients_out_of_rows > 0 => Err(Failure::new(
                "a unique feed ran out of rows before the run was over",
            )),
            Outcome::Completed if measured.transactions.succeeded > 0 => Ok(record),
            Outcome::Completed => Err(Failure::new(format!(
                "no transaction succeeded in a run{codes}"
            ))),
            Outcome::Aborted => Err(Failure::new(match first_error(&said) {
                Some(error) => format!("a client aborted: {error}"),
                None => format!("a client aborted{codes}"),
            })),
            Outcome::Interrupted => Err(Failure::new("the run was interrupted")),
        }
    }

    fn fail(&mut self, cells: &[usize], target: usize, failure: &Failure) {
        let name = &self.study.targets[target].name;
        let place = match cells {
            [only] => format!(" at {}", self.study.cells[*only].name()),
            _ => String::new(),
        };
        console::failure(
            &failure
                .clone()
                .suggesting("--build", "--temp-server")
                .then(format!("target \"{name}\" failed{place}")),
        );
        for &cell in cells {
            let result = &mut self.study.cells[cell].results[target];
            // Cells that were finished before a pause lose nothing.
            if cells.len() == 1 || result.runs.len() < self.study.design.rounds {
                result.error = Some(one_line(failure));
            }
        }
    }

    fn save(&mut self) {
        for warning in self.hosts.iter().flat_map(Host::warnings) {
            if !self.study.warnings.contains(&warning) {
                self.study.warnings.push(warning);
            }
        }
        self.study.judge();
        self.journal.save(self.study);
    }
}
