//! `--profile`: after the verdicts, some more rounds under perf.

use std::collections::BTreeSet;
use std::time::Instant;

use super::preflight::TargetError;
use crate::base::stats::ratio;

use super::round::FIRST_PROFILED_ROUND;
use super::spec::{Place, Spec};
use super::state::{EarlyEnd, StudyDriver};
use super::target::TargetServer;
use crate::base::event::{Caller, Failure};
use crate::base::stats::paired::turns;
use crate::engine::driver::profiler::Profiler;
use crate::model::profile::{Profile, ProfileChange, Samples};
use crate::model::study::{Cell, Kind, Study, Verdict};

/// A function's noise is how it varies between these, each with new processes.
const ROUNDS_TO_COMPARE: usize = 6;
const ROUNDS_TO_SWEEP: usize = 2;
/// A round is as long as the study's runs, within these limits.
const SHORTEST_ROUND_S: f64 = 0.25;
const LONGEST_ROUND_S: f64 = 1.0;
/// A server that gets little CPU has longer rounds, until it has this many samples for each second
/// that was planned. More rounds would each cost a restart, and perf's reading of symbols.
const SAMPLES_A_SECOND: f64 = 2_000.0;
const MOST_STRETCH: f64 = 4.0;

/// None, or one for each target. Fails with what is missing; a target that is down says so later.
pub fn profilers(
    spec: &Spec,
    servers: &[TargetServer],
    caller: &Caller,
) -> Result<Vec<Option<Profiler>>, Failure> {
    let profiler = |server: &TargetServer| match (&server.installation, &server.target.place) {
        (Ok(Some(installation)), _) => Profiler::for_build(installation.bindir(), caller).map(Some),
        (Ok(None), Place::Server(_)) => {
            Profiler::for_server(&server.connector_with(Vec::new())?).map(Some)
        }
        _ => Ok(None),
    };
    let profiled = servers.iter().filter(|_| spec.profile);
    let profilers: Vec<_> = profiled.map(profiler).collect::<Result<_, _>>()?;
    let warnings = profilers.iter().flatten().flat_map(|it| &it.warnings);
    let messages: BTreeSet<_> = warnings.map(|it| it.message.as_str()).collect();
    messages.into_iter().for_each(|text| caller.warn(text));
    Ok(profilers)
}

/// Of a comparison, each candidate's worst cell and its largest gain. Of a sweep, each curve's most
/// clients.
fn chosen_cells(study: &Study) -> Vec<usize> {
    let cells = || study.cells.iter().enumerate();
    let extremes = |target: usize| {
        let judged = cells().filter_map(|(index, cell)| {
            let comparison = cell.results[target].comparison.as_ref()?;
            let size = comparison.difference_percent?.value.abs();
            Some((comparison.verdict, size, index))
        });
        let mut judged: Vec<_> = judged.collect();
        judged.sort_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
        let gain = judged.iter().rfind(|it| it.0 == Some(Verdict::Faster));
        [judged.last(), gain].map(|it| Some(it?.2))
    };
    let busiest = |first: &Cell| {
        let curve = cells().filter(|(_, cell)| cell.factors == first.factors);
        curve
            .max_by_key(|(_, cell)| cell.clients)
            .map(|(index, _)| index)
    };
    let mut chosen: Vec<usize> = match study.kind {
        Kind::Compare => (1..study.targets.len())
            .flat_map(extremes)
            .flatten()
            .collect(),
        Kind::Sweep => study.cells.iter().filter_map(busiest).collect(),
    };
    chosen.sort_unstable();
    chosen.dedup();
    chosen
}

impl StudyDriver<'_> {
    /// What goes wrong here is a warning, and leaves the verdicts as they are.
    pub(super) fn profile(&mut self, profilers: &[Option<Profiler>]) -> Result<(), EarlyEnd> {
        if profilers.is_empty() {
            return Ok(());
        }
        Profiler::forget_failures(&mut self.study.warnings);
        for warning in profilers.iter().flatten().flat_map(|it| &it.warnings) {
            self.study.warn(warning.clone());
        }
        self.study.judge();
        self.file.save(&mut self.study);
        for cell in chosen_cells(&self.study) {
            if let Err(TargetError::Server(failure) | TargetError::Spec(failure)) =
                self.profile_cell(cell, profilers)
            {
                self.caller.check()?;
                self.study.warn(Profiler::failed(&failure, self.caller));
            }
        }
        Ok(())
    }

    fn profile_cell(
        &mut self,
        cell: usize,
        profilers: &[Option<Profiler>],
    ) -> Result<(), TargetError> {
        let (spec, measured) = (&self.cells[cell], &self.study.cells[cell]);
        let active = self.active_targets(cell);
        let latencies = measured.results.iter().map(|it| it.latency_ms.mean_ms());
        let usual_s = (self.study.design.duration_s).clamp(SHORTEST_ROUND_S, LONGEST_ROUND_S);
        let latency_ms = latencies.fold(0.0, f64::max);
        let count =
            (self.study.design.transactions).map(|count| match self.spec.prepares_transactions() {
                true => 1,
                false => count.max(ratio(1e3 * usual_s, latency_ms) as u64),
            });
        let planned_s = count.map_or(Profiler::needed_s(latency_ms).max(usual_s), |count| {
            count as f64 * latency_ms / 1e3
        });
        let mut duration_s = planned_s;
        let rounds = match self.study.kind {
            Kind::Compare => ROUNDS_TO_COMPARE,
            Kind::Sweep => ROUNDS_TO_SWEEP,
        };
        let name = measured.name();
        (self.caller).line(format!(
            "profiling {name}: {rounds} rounds of {planned_s:.1} s or more for each target..."
        ));
        let sampled = active.iter().filter(|&&it| profilers[it].is_some());
        let (began, runs) = (Instant::now(), rounds * sampled.count());
        let mut samples: Vec<Vec<Samples>> = vec![Vec::new(); self.servers.len()];
        for round in 0..rounds {
            for target in turns(self.servers.len(), round, self.study.design.seed) {
                let (Some(profiler), true) = (&profilers[target], active.contains(&target)) else {
                    continue;
                };
                let done: usize = samples.iter().map(Vec::len).sum();
                let run_s = ratio(began.elapsed().as_secs_f64(), done as f64).max(duration_s);
                let left_s = (done > 0).then_some(run_s * (runs - done) as f64);
                self.countdown.profile_run_begins(left_s);
                let mut benchmark = spec.benchmark.clone();
                benchmark.plan.seed = self.key_seed(cell, FIRST_PROFILED_ROUND + round, target);
                let server = &mut self.servers[target];
                server.stop_if_used()?;
                let connector = server.ready(&spec.stage)?;
                if count.is_some() {
                    server.prepare_transaction(&spec.stage, &connector)?;
                }
                let sampled = self.countdown.during(|| match count {
                    Some(count) => {
                        profiler.sample_transactions(&benchmark, count, planned_s, &connector)
                    }
                    None => profiler.sample(&benchmark, duration_s, &connector),
                });
                samples[target].push(sampled?);
                server.settle()?;
            }
            let counts = samples.iter().filter_map(|own| Some(own.last()?.count()));
            let share = counts.min().unwrap_or(0).max(1) as f64 / (SAMPLES_A_SECOND * usual_s);
            duration_s =
                (duration_s / share).clamp(planned_s, planned_s.max(MOST_STRETCH * usual_s));
        }
        for (target, own) in samples.iter().enumerate().filter(|it| !it.1.is_empty()) {
            let mut profile = Profile::of(own);
            if self.study.kind == Kind::Compare && target > 0 {
                profile.change = ProfileChange::between(&samples[0], own);
            }
            self.study.cells[cell].results[target].profile = Some(profile);
        }
        Ok(())
    }
}
