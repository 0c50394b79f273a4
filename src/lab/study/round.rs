//! One round of one cell: measuring the targets, and keeping what they did.

use super::meters::ServerUsage;
use super::preflight::TargetError;
use crate::base::stats::ratio;

use crate::model::record::warnings::Code;

use super::slices::Participant;
use super::timed_runs::Measured;

use super::state::{EarlyEnd, StudyDriver};
use super::target::{TargetServer, any_is_shared};
use super::whole_run;
use crate::base::event::Failure;
use crate::base::stats::paired::turns;
use crate::model::record::{Figure, Flaw, Invalidity, Record};
use crate::model::study::{Comparison, Kind, Run, Slicing};

/// Numbers for the runs that are not measured rounds, so that each draws keys of its own.
pub(super) const TRIAL: usize = 1 << 19;
const COUNTER_RUN: usize = TRIAL + 1;
pub(super) const PLAIN_RUN: usize = COUNTER_RUN + 1;
pub const FIRST_PROFILED_ROUND: usize = PLAIN_RUN + 1;

impl StudyDriver<'_> {
    /// `neighbours` cells, this one included, have a round before the servers restart.
    pub(super) fn run_round(&mut self, cell: usize, neighbours: usize) -> Result<(), EarlyEnd> {
        let Some(round) = self.study.cells[cell].whole_rounds() else {
            return Ok(());
        };
        if self.study.cells[cell].method.is_none() {
            self.choose_method(cell, neighbours)?;
        }
        // Far apart, so that no two cells share an order.
        let seed = self.study.design.seed.wrapping_add((cell as u64) << 32);
        let mut order = turns(self.servers.len(), round, seed);
        // A round is finished whoever fails in it, or a broken baseline could go unnoticed.
        let active = self.active_targets(cell);
        order.retain(|target| active.contains(target));
        let mut records = Vec::new();
        let seed = seed.wrapping_add((round as u64) << 48);
        if let Some(recording) = &self.spec.replay {
            return self.replay_round(recording, round, seed);
        }
        let (steps, slice_s) = (
            self.study.design.transactions,
            self.study.cells[cell].slice_s(),
        );
        // In whole runs, a target is made ready only when its turn has come.
        let together = if steps.is_some() || slice_s.is_some() {
            order.len()
        } else {
            1
        };
        for targets in order.chunks(together.max(1)) {
            let mut participants = self.participants(cell, round, targets)?;
            let targets = Vec::from_iter(participants.iter().map(|it| it.target));
            let whole = |it: &Participant| whole_run::measure(&it.benchmark, &it.connector);
            let outcomes = match (steps, slice_s) {
                (Some(steps), _) => self.measure_in_lockstep(cell, &participants, steps, seed),
                (_, Some(slice_s)) => self.measure_in_slices(&mut participants, slice_s, seed),
                _ => participants
                    .into_iter()
                    .map(|it| self.measure_whole(it, whole))
                    .collect(),
            };
            // A whole run that ended before the signal is kept.
            if together > 1 {
                self.caller.check()?;
            }
            self.countdown.runs_ended(outcomes.len());
            for (target, outcome) in targets.into_iter().zip(outcomes) {
                records.extend(self.keep(cell, target, outcome)?);
            }
        }
        // Only whole rounds are pooled, since a resumed study repeats any other.
        for (target, record) in records {
            self.study.cells[cell].results[target].pool(&record);
        }
        self.collect_warnings();
        self.conditions.note(&mut self.study, &self.servers);
        self.study.cells[cell].spent_s += self.countdown.lap_s();
        self.file.save_round(&mut self.study, cell, round);
        Ok(())
    }

    /// Rounds have no counters under `--no-observe`, or in slices on a shared server. Counters
    /// explain a slower or faster target, and tell whether tables that differ are read.
    pub(super) fn take_counters(&mut self, cell: usize) -> Result<(), EarlyEnd> {
        let measured = &self.study.cells[cell];
        let active = self.active_targets(cell);
        let lacks_counters = self.spec.benchmark.plan.procedure.observe
            && self.study.design.slicing == Slicing::Auto
            && measured.slice_s().is_some()
            && any_is_shared(&self.servers_of(&active));
        let mut comparisons = measured.results.iter().flat_map(|r| &r.comparison);
        let needs_explaining = lacks_counters && comparisons.any(Comparison::has_change);
        if active.len() < 2 || !(needs_explaining || measured.needs_table_scans()) {
            return Ok(());
        }
        for mut participant in self.participants(cell, COUNTER_RUN, &active)? {
            participant.benchmark.plan.procedure.observe = true;
            let run = || whole_run::measure(&participant.benchmark, &participant.connector);
            let outcome = self
                .reset_for_fixed_work(&participant)
                .and_then(|()| self.countdown.during(run));
            let settled = outcome.and_then(|record| {
                let run = Run::of(&record, Figure::Tps);
                self.study.cells[cell].results[participant.target].counter_run = Some(run);
                self.servers[participant.target].settle()
            });
            self.note_settling(cell, participant.target, settled);
            self.caller.check()?;
        }
        Ok(())
    }

    /// Of those targets that are ready. The others have failed.
    pub(super) fn participants(
        &mut self,
        cell: usize,
        round: usize,
        order: &[usize],
    ) -> Result<Vec<Participant>, EarlyEnd> {
        let mut participants = Vec::new();
        for &target in order {
            self.caller.check()?;
            let ready = self.servers[target].ready(&self.cells[cell].stage);
            let Some(connector) = self.unless_failed(ready, &[cell], target)? else {
                self.servers[target].recover();
                continue;
            };
            let mut benchmark = self.cells[cell].benchmark.clone();
            if let Some(watcher) = &mut benchmark.watcher {
                watcher.target.clone_from(&self.servers[target].target.name);
            }
            benchmark.plan.seed = self.key_seed(cell, round, target);
            if let (Some(method), None) = (
                &self.study.cells[cell].method,
                self.study.design.transactions,
            ) {
                if !benchmark.plan.has_named_phases() {
                    benchmark.plan.phases[0].duration_s = Some(method.duration_s);
                }
                benchmark.plan.warmup_s = method.warmup_s;
            }
            participants.push(Participant {
                target,
                benchmark,
                connector,
                shares_server: self.servers[target].shares_server_with(&self.servers_of(order)),
            });
        }
        Ok(participants)
    }

    /// No run draws the keys of an earlier one on the same data: it would find their pages cached,
    /// or their rows inserted. Builds share nothing, and draw alike for a steadier ratio. Fixed
    /// work is the same on every target.
    pub(super) fn key_seed(&self, cell: usize, round: usize, target: usize) -> u64 {
        let sharer = match self.servers[target].target.is_build()
            || self.study.design.transactions.is_some()
        {
            true => 0,
            false => target,
        };
        let is_second_try = !self.study.cells[cell].results[0].unpaired_runs.is_empty();
        let run = (cell as u64) << 40 | (sharer as u64) << 20 | round as u64;
        (self.key_seed).wrapping_add(u64::from(is_second_try) << 60 | run)
    }

    pub(super) fn servers_of(&self, targets: &[usize]) -> Vec<&TargetServer<'_>> {
        targets.iter().map(|&index| &self.servers[index]).collect()
    }

    /// Adds a target's run to the cell's rounds.
    fn keep(
        &mut self,
        cell: usize,
        target: usize,
        outcome: Measured,
    ) -> Result<Option<(usize, Record)>, EarlyEnd> {
        let Some((run, record)) = self.conclude_run(cell, target, outcome)? else {
            return Ok(None);
        };
        self.study.cells[cell].results[target].runs.push(run);
        self.countdown.run_ended(&self.study, cell, target);
        Ok(Some((target, record)))
    }

    /// Clears up after a target's run. `None` if the run failed.
    pub(super) fn conclude_run(
        &mut self,
        cell: usize,
        target: usize,
        outcome: Measured,
    ) -> Result<Option<(Run, Record)>, EarlyEnd> {
        let outcome = outcome.map_err(TargetError::Server);
        let Some((record, usage)) = self.unless_failed(outcome, &[cell], target)? else {
            self.servers[target].recover();
            return Ok(None);
        };
        let mut run = run_of(&record, usage, self.cells[cell].metric).map_err(EarlyEnd::Refused)?;
        self.study.note_workload(cell, &record);
        let server = &mut self.servers[target];
        let settled = server.settle();
        let has_moved = record.warnings.iter().any(|it| it.is(Code::ClientsMoved));
        let code = Flaw::ServerChanged;
        let counts =
            self.study.kind == Kind::Compare && !self.spec.benchmark.expected.contains(&code);
        if counts && (server.has_changed || has_moved) {
            let message = "its server was restarted or replaced during the study".to_owned();
            run.invalid.insert(0, Invalidity { code, message });
        }
        run.vacuum_refused = server.has_refused_vacuum();
        self.note_settling(cell, target, settled);
        Ok(Some((run, record)))
    }

    pub(super) fn note_settling(
        &mut self,
        cell: usize,
        target: usize,
        settled: Result<(), Failure>,
    ) {
        if let (Err(failure), Ok(())) = (settled, self.caller.check()) {
            self.fail(&[cell], target, failure);
            self.servers[target].recover();
        }
    }
}

/// Fails if the run lacks the metric.
fn run_of(record: &Record, usage: ServerUsage, metric: Figure) -> Result<Run, Failure> {
    let mut run = Run::of(record, metric);
    usage.add_to(&mut run);
    match metric {
        Figure::ServerCpu if record.server_cpu.is_none() => {
            let failure = Failure::new("a run took too little of the server's CPU to measure");
            return Err(failure.hint("Raise -T or -t."));
        }
        Figure::Cost(cost) => {
            run.metric = run.cost_as_metric(cost).ok_or_else(|| {
                let why = record.observation.iter().flat_map(|it| &it.unavailable);
                let failure =
                    Failure::new(format!("the server gave no figure for --metric {metric}"));
                why.fold(failure, |failure, gap| failure.detail(gap.as_str()))
            })?;
        }
        // The wait is part of the turns' time, which is a little longer than the latency.
        Figure::Mean => run.metric *= 1.0 - ratio(run.core_wait_s, run.elapsed_s),
        _ => {}
    }
    Ok(run)
}
