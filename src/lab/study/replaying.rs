//! A round of `--replay`: one pass over the log, from the data as it was loaded.

use std::sync::Arc;

use super::explaining::ReplayPlans;
use super::preflight::TargetError;
use super::state::{EarlyEnd, Replaying, StudyDriver};
use crate::base::event::Failure;
use crate::base::stats::{ratio, seconds};
use crate::base::sys::clock;
use crate::import::replay::{
    Passes, QueryTally, Recording, Rehearsal, Setback, Tally, without_values,
};
use crate::model::study::{Fidelity, Query, QueryResult, QueryRun, Replay, Run};
use crate::postgres::net::Connector;

/// What a study knows of a recording before any pass.
pub fn described(
    recording: &Recording,
    focus: Option<usize>,
    targets: usize,
) -> (Replay, Vec<Query>) {
    let left_out = recording.left_out.iter();
    let replay = Replay {
        logs: recording.files.clone(),
        sessions: recording.sessions() as u64,
        statements: recording.calls,
        left_out: left_out
            .map(|(why, count)| (why.reason().to_owned(), *count))
            .collect(),
        lost: recording.lost_statements(),
        unreadable_lines: recording.unreadable_lines,
        focus,
        ..Replay::default()
    };
    let queries = recording.queries.iter().map(|query| Query {
        sql: query.text.clone(),
        describes_server: query.describes_server,
        results: vec![QueryResult::default(); targets],
        ..Query::default()
    });
    (replay, queries.collect())
}

impl StudyDriver<'_> {
    /// A pass in which a target fails counts for none.
    pub(super) fn replay_round(
        &mut self,
        recording: &Recording,
        round: usize,
        seed: u64,
    ) -> Result<(), EarlyEnd> {
        if self.replaying.is_none() {
            self.replaying = self.rehearse(recording)?;
            let lap_s = self.countdown.lap_s();
            self.study.cells[0].spent_s += lap_s;
            self.study.cells[0].spent_aside_s += lap_s;
            self.countdown.runs_begin();
        }
        let Some(mut replaying) = self.replaying.take() else {
            return Ok(());
        };
        let (started_at, limit) = (seconds(clock::epoch()), self.spec.answer_limit());
        let played = self.on_restored_servers(|targets, connectors| {
            if replaying.targets != targets {
                replaying.passes.forget_times();
                (replaying.targets, replaying.played) = (targets.to_vec(), 0);
            }
            replaying.passes.play(connectors, limit, seed)
        })?;
        if let Some(tallies) = played {
            replaying.played += 1;
            if let Some(replay) = &mut self.study.replay {
                replay.fidelity = fidelity(recording, &replaying.passes, &tallies[0]);
            }
            self.countdown.runs_ended(tallies.len());
            for (&target, tally) in replaying.targets.iter().zip(&tallies) {
                // The first pass had no earlier one to tell its noise by.
                let first = self.study.cells[0].results[target]
                    .runs
                    .last_mut()
                    .filter(|_| replaying.played == 2);
                for (run, tally) in first
                    .into_iter()
                    .flat_map(|it| &mut it.queries)
                    .zip(&tally.queries)
                {
                    run.ms = tally.earlier_ms as f32;
                }
                self.keep_pass(recording, target, tally, started_at);
            }
            self.collect_warnings();
            self.conditions.note(&mut self.study, &self.servers);
            self.study.cells[0].spent_s += self.countdown.lap_s();
            // A round's entry has neither the queries nor the runs of earlier rounds.
            match replaying.played {
                ..=2 => self.file.save(&mut self.study),
                _ => self.file.save_round(&mut self.study, 0, round),
            }
        }
        self.replaying = Some(replaying);
        Ok(())
    }

    fn rehearse(&mut self, recording: &Recording) -> Result<Option<Replaying>, EarlyEnd> {
        let (mut plans, answer_limit) = (ReplayPlans::new(recording), self.spec.answer_limit());
        let statements = recording.calls;
        self.caller.line(format!(
            "rehearsing {statements} statements, and getting their plans..."
        ));
        let rehearsed = self.on_restored_servers(|targets, connectors| {
            let rehearsal = Rehearsal {
                recording,
                connectors,
                kept_rows: 0,
                answer_limit,
            };
            Ok(Replaying {
                passes: rehearsal.run(|_, players| plans.watch(players))?,
                targets: targets.to_vec(),
                played: 0,
            })
        })?;
        if let Some((replaying, replay)) = rehearsed.as_ref().zip(self.study.replay.as_mut()) {
            replay.mapped_ids = replaying.passes.ties;
            for (query, plans) in self.study.queries.iter_mut().zip(plans.finish()) {
                for (&target, plan) in replaying.targets.iter().zip(plans) {
                    query.results[target].plan = plan;
                }
            }
        }
        Ok(rehearsed)
    }

    /// `work` gets the targets that take part, and their connectors. `None` if one of them fails.
    fn on_restored_servers<T>(
        &mut self,
        work: impl FnOnce(&[usize], &[Arc<Connector>]) -> Result<T, Setback>,
    ) -> Result<Option<T>, EarlyEnd> {
        let targets = self.active_targets(0);
        let ready = self.participants(0, 0, &targets)?;
        let connectors = Vec::from_iter(ready.into_iter().map(|it| it.connector));
        if connectors.len() < targets.len().max(2) {
            return Ok(None);
        }
        if targets
            .iter()
            .any(|&target| !self.servers[target].is_restored())
        {
            let failure = Failure::new(
                "a replay needs a copy of each target's data, and one could not be made",
            );
            return Err(EarlyEnd::Refused(failure.hint("Each build needs twice its data's room, and 1 GB more; --data-dir can name a place.")));
        }
        let outcome = work(&targets, &connectors);
        self.caller.check()?;
        let done = match outcome {
            Ok(done) => Some(done),
            Err((None, failure)) => return Err(EarlyEnd::Refused(failure)),
            Err((Some(index), failure)) => {
                self.fail(&[0], targets[index], failure);
                None
            }
        };
        for target in self.active_targets(0) {
            let stopped = self.servers[target].stop().map_err(TargetError::Server);
            self.unless_failed(stopped, &[0], target)?;
        }
        Ok(done.filter(|_| self.active_targets(0) == targets))
    }

    fn keep_pass(&mut self, recording: &Recording, target: usize, tally: &Tally, started_at: f64) {
        let study = &mut self.study;
        for (query, tally) in study.queries.iter_mut().zip(&tally.queries) {
            let result = &mut query.results[target];
            (result.rows, result.failed) = (tally.rows, tally.failed);
            result.error = tally.error.as_ref().map(without_values);
            if target == 0 {
                (query.calls, query.rows, query.failed) = (tally.calls, tally.rows, tally.failed);
            }
        }
        let mut invalid = study
            .replay
            .iter()
            .filter(|_| target == 0)
            .flat_map(Replay::flaws)
            .collect::<Vec<_>>();
        invalid.retain(|flaw| !study.design.expected.contains(&flaw.code));
        let of_query = |tally: &QueryTally| QueryRun {
            ms: tally.ms as f32,
            rows: tally.rows,
            failed: tally.failed,
            digest: tally.digest as u16,
        };
        let calls = recording.calls as f64;
        study.cells[0].results[target].runs.push(Run {
            started_at,
            elapsed_s: tally.ms / 1e3,
            tps: ratio(calls, tally.ms / 1e3),
            metric: tally.ms / calls,
            succeeded: recording.calls,
            queries: tally.queries.iter().map(of_query).collect(),
            invalid,
            ..Run::default()
        });
        self.countdown.run_ended(&self.study, 0, target);
    }
}

fn fidelity(recording: &Recording, passes: &Passes, tally: &Tally) -> Fidelity {
    let each = recording.queries.iter().zip(&tally.queries);
    let shown = each
        .filter(|(query, _)| !query.is_poll && !query.hides_write)
        .map(|(_, tally)| tally.writes);
    let writes = shown.chain([passes.hidden_writes]);
    // A query that fails at once takes no time in the replay, but the log may tell what it took.
    let has_durations = recording.queries.iter().any(|it| it.logged_ms > 0.0);
    let (mut all_ms, mut failed_ms) = (0.0, 0.0);
    for (query, tally) in recording.queries.iter().zip(&tally.queries) {
        let ms = if has_durations {
            query.logged_ms
        } else {
            tally.ms
        };
        all_ms += ms;
        failed_ms += ms * ratio(tally.failed as f64, tally.calls as f64);
    }
    Fidelity {
        failed_time_share: ratio(failed_ms, all_ms),
        untimed: tally.queries.iter().map(|it| it.untimed).sum(),
        failed: tally.queries.iter().map(|it| it.failed).sum(),
        writes: writes.clone().map(|it| it.count).sum(),
        writes_without_rows: writes.map(|it| it.without_rows).sum(),
    }
}
