//! The order of a study's runs, and what becomes of each.

use bstr::ByteSlice;

use super::check::check;
use super::connection::one_line;
use super::countdown::Countdown;
use super::facts::Facts;
use super::preflight::Fault;
use super::rounds::{active_targets, runs_left, set_aside_unpaired};
use super::save_file::SaveFile;
use super::spec::{CellSpec, Place, Spec, by_stage};
use super::target::{TargetServer, tables_of};
use super::{digests, facts, pinning, turn};
use crate::event::{Caller, Cancelled, Event, Failure};
use crate::output_file::OutputFile;
use crate::record::study::{
    Cell, CellResult, Design, Difference, FORMAT_VERSION, Kind, Metric, Origin, Run, Study,
};
use crate::record::{Outcome, Record, Warning};
use crate::scenario::Scenario;
use crate::stats::paired::{shuffled, turns};
use crate::stats::seconds;
use crate::sys::clock;

/// Why a study ends early.
enum Stop {
    Cancelled,
    Refused(Failure),
}

impl From<Cancelled> for Stop {
    fn from(_: Cancelled) -> Self {
        Stop::Cancelled
    }
}

struct Driver<'a> {
    study: Study,
    file: SaveFile,
    cells: &'a [CellSpec],
    servers: Vec<TargetServer<'a>>,
    countdown: Countdown<'a>,
    /// Where the runs' random numbers come from.
    key_seed: u64,
    caller: &'a Caller,
}

/// Fails if the study cannot be run as it was asked. The file holds it until it is closed.
pub fn run(
    spec: &Spec,
    json: Option<&OutputFile>,
    resume: bool,
    caller: &Caller,
) -> Result<(Study, SaveFile), Failure> {
    check(spec)?;
    let mut cells = spec.cells();
    for CellSpec { benchmark, .. } in &cells {
        Scenario::benchmark(&benchmark.load)?;
    }
    let servers = (spec.targets.iter()).map(|target| TargetServer::new(spec, target, caller));
    let mut servers: Vec<_> = servers.collect::<Result<_, _>>()?;
    if let (Kind::Compare, Err(failure)) = (spec.kind, &servers[0].installation) {
        let name = &spec.targets[0].name;
        return Err((failure.clone()).then(format!("the baseline, \"{name}\", cannot be used")));
    }
    let mut study = unmeasured(spec, &servers, &cells);
    let file = SaveFile::new(json, &study);
    let mut key_seed = study.design.seed;
    if resume {
        study = file.resume(&study)?;
        for (index, server) in servers.iter_mut().enumerate() {
            let mut results = study.cells.iter().map(|cell| &cell.results[index]);
            server.was_set_up = results.any(|r| !r.runs.is_empty() || !r.server_state.is_empty());
        }
        // A round that is repeated must not repeat its keys.
        key_seed ^= clock::epoch() as u64;
    } else {
        file.spare_unfinished_work()?;
    }
    pinning::apply(
        &study.design.pinning,
        spec,
        &mut cells,
        &mut servers,
        caller,
    )?;
    let mut driver = Driver {
        countdown: Countdown::start(&study, caller),
        study,
        file,
        cells: &cells,
        servers,
        key_seed,
        caller,
    };
    let ended = (by_stage(&cells).iter()).try_for_each(|stage| driver.run_stage(stage));
    driver.finish(ended)
}

fn unmeasured(spec: &Spec, servers: &[TargetServer], cells: &[CellSpec]) -> Study {
    let cell = |cell: &CellSpec| Cell {
        factors: cell.factors.clone(),
        clients: cell.benchmark.load.clients,
        jobs: cell.benchmark.load.jobs,
        metric: cell.metric,
        scripts: cell.benchmark.load.scripts.names().collect(),
        results: vec![CellResult::default(); servers.len()],
        ..Cell::default()
    };
    let options = &spec.benchmark.load;
    Study {
        format_version: FORMAT_VERSION,
        kind: spec.kind,
        outcome: Outcome::Interrupted,
        started_at: seconds(clock::epoch()),
        provenance: Origin {
            rbench_version: env!("CARGO_PKG_VERSION").to_owned(),
            command: spec.benchmark.command.clone(),
        },
        design: Design {
            rounds: spec.rounds,
            duration_s: options.duration_s.unwrap_or_default(),
            warmup_s: options.warmup_s,
            tolerance_percent: spec.tolerance_percent,
            extensions: 0,
            seed: spec.benchmark.load.seed,
            settings: spec.shared_settings(),
            reset: spec.reset.iter().map(|sql| sql.file.clone()).collect(),
            pinning: pinning::choose(spec),
            digests: digests::of_parts(spec, servers, cells),
        },
        targets: servers.iter().map(|s| s.description.clone()).collect(),
        cells: cells.iter().map(cell).collect(),
        ..Study::default()
    }
}

impl Driver<'_> {
    /// Each round visits all the stage's cells, so that drift does not bend a curve.
    fn run_stage(&mut self, cells: &[usize]) -> Result<(), Stop> {
        let mut unfinished = cells.to_vec();
        unfinished.retain(|&cell| runs_left(&self.study, &self.study.cells[cell]) > 0);
        if unfinished.is_empty() {
            return Ok(());
        }
        self.enter(&unfinished)?;
        self.countdown.runs_begin();
        for round in 0..self.study.design.rounds {
            let seed = self.study.design.seed.wrapping_add(round as u64);
            for position in shuffled(cells.len(), seed) {
                self.run_round(cells[position], round)?;
            }
        }
        Ok(())
    }

    /// Brings every target to the stage of these cells, and notes how they differ.
    fn enter(&mut self, cells: &[usize]) -> Result<(), Stop> {
        let stage = &self.cells[cells[0]].stage;
        let mut facts = Vec::new();
        for target in 0..self.servers.len() {
            // Without its baseline, a comparison has no use for the others.
            if self.study.kind == Kind::Compare && matches!(facts[..], [None, ..]) {
                facts.push(None);
                continue;
            }
            let server = &mut self.servers[target];
            let entered = (server.enter(stage)).and_then(|connector| Ok(server.facts(&connector)?));
            facts.push(self.unless_failed(entered, cells, target)?);
        }
        for &cell in cells {
            self.note_facts(cell, &facts).map_err(Stop::Refused)?;
        }
        let differences = facts::differences(&facts);
        self.warn_of_mistakes(&differences);
        for &cell in cells {
            let has_work = runs_left(&self.study, &self.study.cells[cell]) > 0;
            let cell = &mut self.study.cells[cell];
            if has_work {
                set_aside_unpaired(cell);
            }
            if cell.results.iter().all(|result| result.runs.is_empty()) {
                cell.differences.clone_from(&differences);
            }
        }
        Ok(())
    }

    /// Fails if the cell has rounds from when a running server was different.
    fn note_facts(&mut self, cell: usize, facts: &[Option<Facts>]) -> Result<(), Failure> {
        let workload = tables_of(&[&self.cells[cell].benchmark.load.scripts]);
        let cell = &mut self.study.cells[cell];
        let has_rounds = cell.whole_rounds() > Some(0);
        for ((result, facts), server) in cell.results.iter_mut().zip(facts).zip(&self.servers) {
            let Some(facts) = facts else { continue };
            let earlier = std::mem::replace(&mut result.table_sizes, facts.table_sizes(&workload));
            // Runs may have added to a table, but one that was emptied since must show.
            for (table, before) in earlier.into_iter().filter(|_| has_rounds) {
                let size = result.table_sizes.entry(table).or_insert(before);
                *size = std::cmp::min_by_key(before, *size, |size| size.rows);
            }
            // A build's server is made anew from the plan.
            if let Place::Server(_) = server.target.place {
                let state = facts.state(&workload);
                if has_rounds {
                    (self.file).check_state(&server.target.name, &result.server_state, &state)?;
                }
                result.server_state = state;
            }
        }
        Ok(())
    }

    /// Such as a mistyped port, or a load that was forgotten.
    fn warn_of_mistakes(&mut self, differences: &[Difference]) {
        for (index, server) in self.servers.iter().enumerate().skip(1) {
            let [baseline, name] = [0, index].map(|target| &self.servers[target].target.name);
            if let [table, ..] = facts::emptied_tables(differences, [0, index])[..] {
                let message = format!(
                    "Table {table} seems empty on only one of {baseline} and {name}. If the workload reads it, they do different work."
                );
                self.study.warn(Warning::new("empty-table", message));
            }
            let is_alike = differences.iter().all(|d| d.values[0] == d.values[index]);
            if is_alike && server.is_directly_on_same_database(&self.servers[0]) {
                let message = format!(
                    "{baseline} and {name} are one database on one server, with the same user and settings."
                );
                self.study.warn(Warning::new("same-server", message));
            }
        }
    }

    fn run_round(&mut self, cell: usize, round: usize) -> Result<(), Stop> {
        let active = active_targets(self.study.kind, &self.study.cells[cell]);
        if active.is_empty() || self.study.cells[cell].whole_rounds() != Some(round) {
            return Ok(());
        }
        // Far apart, so that no two cells share an order.
        let seed = self.study.design.seed.wrapping_add((cell as u64) << 32);
        let mut order = turns(self.servers.len(), round, seed);
        // A round is finished whoever fails in it, or a broken baseline could go unnoticed.
        order.retain(|target| active.contains(target));
        let mut records = Vec::new();
        for &target in &order {
            self.caller.check()?;
            let measured = self.measure(cell, round, target);
            let Some(record) = self.unless_failed(measured, &[cell], target)? else {
                self.servers[target].recover();
                continue;
            };
            let run = Run::of(&record, self.cells[cell].metric);
            self.study.cells[cell].results[target].runs.push(run);
            self.study.note_workload(cell, &record);
            records.push((target, record));
            let settled = self.servers[target].settle();
            self.countdown.run_ended(&self.study, cell, target);
            if let (Err(failure), Ok(())) = (settled, self.caller.check()) {
                self.fail(&[cell], target, failure);
                self.servers[target].recover();
            }
        }
        // Only whole rounds are pooled, since a resumed study repeats any other.
        for (target, record) in records {
            self.study.cells[cell].results[target].pool(&record);
        }
        self.collect_warnings();
        (self.file).save_round(&mut self.study, cell, round, self.caller);
        Ok(())
    }

    fn measure(&mut self, cell: usize, round: usize, target: usize) -> Result<Record, Fault> {
        // No run draws the keys of an earlier one on the same data: it would find their pages
        // cached, or their rows inserted. Builds share nothing, and draw alike for a steadier ratio.
        let sharer = match self.servers[target].target.place {
            Place::Build(_) => 0,
            Place::Server(_) => target,
        };
        let run = (cell as u64) << 40 | (sharer as u64) << 20 | round as u64;
        let mut benchmark = self.cells[cell].benchmark.clone();
        if let Some(watcher) = &mut benchmark.load.watcher {
            watcher.target.clone_from(&self.servers[target].target.name);
        }
        benchmark.load.seed = self.key_seed.wrapping_add(run);
        let connector = self.servers[target].ready(&self.cells[cell].stage)?;
        let record = turn::measure(&benchmark, &connector)?;
        if self.cells[cell].metric == Metric::Cpu && record.server_cpu.is_none() {
            let failure = Failure::new("a run took too little of the server's CPU to measure");
            return Err(Fault::Spec(failure.hint("Raise -T.")));
        }
        Ok(record)
    }

    /// Takes a target whose server failed out of these cells.
    fn unless_failed<T>(
        &mut self,
        outcome: Result<T, Fault>,
        cells: &[usize],
        target: usize,
    ) -> Result<Option<T>, Stop> {
        match outcome {
            Ok(value) => Ok(Some(value)),
            Err(Fault::Spec(failure)) => Err(Stop::Refused(failure)),
            Err(Fault::Server(failure)) => {
                self.caller.check()?;
                self.fail(cells, target, failure);
                Ok(None)
            }
        }
    }

    fn fail(&mut self, cells: &[usize], target: usize, failure: Failure) {
        for &cell in cells {
            self.study.cells[cell].results[target].error = Some(as_sentences(&failure));
        }
        let name = &self.study.targets[target].name;
        let place = match cells {
            [only] => format!(" at {}", self.study.cells[*only].name()),
            _ => String::new(),
        };
        let failure = failure.then(format!("target \"{name}\" failed{place}"));
        self.caller.tell(Event::Failed(failure));
    }

    fn collect_warnings(&mut self) {
        for warning in self.servers.iter().flat_map(TargetServer::warnings) {
            self.study.warn(warning);
        }
    }

    fn finish(mut self, ended: Result<(), Stop>) -> Result<(Study, SaveFile), Failure> {
        self.caller.status("");
        self.collect_warnings();
        let mut results = self.study.cells.iter().flat_map(|cell| &cell.results);
        self.study.outcome = match ended {
            Err(Stop::Refused(failure)) => {
                return Err(self.file.abandon(&mut self.study, failure, self.caller));
            }
            Err(Stop::Cancelled) => Outcome::Interrupted,
            Ok(()) if results.any(|result| result.error.is_some()) => Outcome::Aborted,
            Ok(()) => Outcome::Completed,
        };
        self.file.save(&mut self.study, self.caller);
        Ok((self.study, self.file))
    }
}

/// On one line, and without the advice that is meant for a single run's terminal.
fn as_sentences(failure: &Failure) -> String {
    let lines = failure.lines(false).flat_map(|(_, text)| text.lines());
    let lines = lines.map(|line| one_line(&line.as_bstr()));
    let joined = lines.reduce(|text, line| match text.ends_with(['.', '?', ':']) {
        true => format!("{text} {line}"),
        false => format!("{text}. {line}"),
    });
    joined.unwrap_or_default()
}
