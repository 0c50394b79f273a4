//! Where a target lost or gained its time: in which scripts and statements, and on which tables.

use std::collections::BTreeSet;

use super::caveats::PairedResults;
use super::{
    Causes, Comparison, POOLER, PlanComparison, Run, ScanGrowth, Script, ScriptTiming, TimeGrowth,
    Trend,
};
use crate::base::stats::paired::is_beyond_chance;
use crate::base::stats::ratio;
use crate::model::record::{TableScans, WaitGrowth};
use std::mem::swap;

/// Anything is named only if it can have this share of all the time that was lost.
const NOTABLE_SHARE: f64 = 0.1;
/// And if its loss would be chance no more often than this, or it lost in every round.
const RISK: f64 = 0.01;
/// A table is named only if it is read more by this factor.
const NOTABLE_FACTOR: f64 = 1.2;
/// And by this many rows and scans a transaction.
const NOTABLE_READS: f64 = 0.1;

/// Many times what a server takes to read a cached row, in a sequential scan or in a catalog.
const MOST_MS_PER_READ: f64 = 0.02;
/// Likewise through a table's index, where each row may be on another page.
const MOST_MS_PER_INDEX_READ: f64 = 0.1;
/// Sampling cannot tell a server's times apart that are closer than this factor.
const LIKE_SERVER_TIME: f64 = 1.5;

impl Causes {
    fn reversed(mut self) -> Causes {
        for time in &mut self.times {
            swap(&mut time.before_ms, &mut time.after_ms);
            time.added_ms = -time.added_ms;
        }
        (self.waits.iter_mut()).for_each(|it| swap(&mut it.before_ms, &mut it.after_ms));
        (self.tables.iter_mut()).for_each(|it| swap(&mut it.before, &mut it.after));
        (self.counters.iter_mut()).for_each(|it| swap(&mut it.before, &mut it.after));
        self
    }
}

impl PairedResults<'_> {
    /// Adds the causes and the plans, if the whole or a part is slower or faster.
    pub(super) fn explain(&self, comparison: &mut Comparison) {
        if comparison.has(Trend::Loss) {
            let grown = self.grown(comparison, Trend::Loss);
            (comparison.grown_times, comparison.grown_waits) = (grown.times, grown.waits);
            (comparison.grown_tables, comparison.grown_counters) = (grown.tables, grown.counters);
        }
        if comparison.has(Trend::Gain) {
            // A gain is the loss of going back.
            let back = PairedResults {
                baseline: self.candidate,
                candidate: self.baseline,
                ..*self
            };
            comparison.shrunk = back.grown(comparison, Trend::Gain).reversed();
        }
        if self.candidate.plans.is_empty() {
            return;
        }
        let compared = |(script, statement): (String, String)| {
            let before = self.baseline.plan_of(&script, &statement)?;
            let plan_changed = (self.candidate.plan_of(&script, &statement)?).differs_from(before);
            Some(PlanComparison {
                script,
                statement,
                plan_changed,
            })
        };
        let changed = comparison.changed_statements(self.scripts).into_iter();
        comparison.plans = changed.filter_map(compared).collect();
    }

    /// What grew on the candidate, and can account for a real share of its loss.
    fn grown(&self, comparison: &Comparison, trend: Trend) -> Causes {
        let (baseline, candidate) = (self.baseline, self.candidate);
        let times = self.grown_times(comparison, trend, self.scripts);
        let spent = baseline.statements_ms().zip(candidate.statements_ms());
        let lost_ms = spent.map_or(0.0, |(before, after)| after - before);
        // Where clients queue for a core or a pool, each waits for what the others added too.
        let least_work_ms = NOTABLE_SHARE * lost_ms / self.cell.clients.max(1) as f64;
        if let Some(pooler) = self.grown_pooler_time(least_work_ms) {
            return Causes {
                times,
                waits: vec![pooler],
                ..Causes::default()
            };
        }
        // The server's samples do not see a pool's queue.
        let least_wait_ms = match candidate.is_pooled {
            true => least_work_ms,
            false => NOTABLE_SHARE * lost_ms,
        };
        let mut waits = candidate.waits_grown_since(baseline);
        waits.retain(|wait| wait.after_ms - wait.before_ms >= least_wait_ms);
        let mut counters = candidate.counters_grown_since(baseline);
        counters.retain(|counter| counter.most_ms() >= least_work_ms);
        let tables = self.grown_tables(least_work_ms);
        Causes {
            times,
            waits,
            tables,
            counters,
        }
    }

    /// `None` unless the candidate lost its time outside the server, and has a pooler there.
    fn grown_pooler_time(&self, least_work_ms: f64) -> Option<WaitGrowth> {
        let (baseline, candidate) = (self.baseline, self.candidate);
        let inside = [baseline.server_ms()?, candidate.server_ms()?];
        let before_ms = (baseline.statements_ms()? - inside[0]).max(0.0);
        let after_ms = (candidate.statements_ms()? - inside[1]).max(0.0);
        // The sampler needs a place in the pool, so behind a pool of one it finds nobody at work.
        let is_seen = inside[1] > 0.0 || !baseline.is_pooled;
        let is_server_alike = inside[1] <= LIKE_SERVER_TIME * inside[0] + least_work_ms;
        let is_most =
            least_work_ms > 0.0 && after_ms - before_ms > (inside[1] - inside[0]).max(0.0);
        (candidate.is_pooled && is_seen && is_server_alike && is_most).then(|| WaitGrowth {
            event: POOLER.to_owned(),
            before_ms,
            after_ms,
        })
    }

    /// Each script is followed by its statements. The largest losses come first.
    fn grown_times(
        &self,
        comparison: &Comparison,
        trend: Trend,
        scripts: &[&Script],
    ) -> Vec<TimeGrowth> {
        let by_loss = |a: &TimeGrowth, b: &TimeGrowth| b.added_ms.total_cmp(&a.added_ms);
        let mut grown: Vec<(TimeGrowth, usize)> = Vec::new();
        for (index, script) in scripts.iter().enumerate() {
            let whole = |t: &ScriptTiming| t.statements.iter().map(|s| s.latency.total_ms()).sum();
            grown.extend((self.grown_time(index, script, whole)).map(|growth| (growth, index)));
        }
        let [before, after] = [self.baseline, self.candidate].map(|result| result.connecting_ms());
        let connecting_ms = before.zip(after).map_or(0.0, |(a, b)| (b - a).max(0.0));
        let lost_ms = connecting_ms + grown.iter().map(|(g, _)| g.added_ms).sum::<f64>();
        grown.retain(|(growth, _)| {
            growth.added_ms >= NOTABLE_SHARE * lost_ms
                || (comparison.parts_that_went(trend)).any(|part| part.script == growth.script)
        });
        grown.sort_by(|a, b| by_loss(&a.0, &b.0));
        let with_statements = grown.into_iter().flat_map(|(whole, index)| {
            let each = scripts[index].statements().into_iter();
            let each = each.filter_map(|(command, name)| {
                let spent = |timing: &ScriptTiming| timing.statement(command).total_ms();
                let growth = self.grown_time(index, scripts[index], spent)?;
                (growth.added_ms >= NOTABLE_SHARE * whole.added_ms).then_some(TimeGrowth {
                    statement: Some(name),
                    ..growth
                })
            });
            let mut statements: Vec<TimeGrowth> = each.collect();
            statements.sort_by(by_loss);
            [whole].into_iter().chain(statements)
        });
        with_statements.collect()
    }

    /// `None` unless it grew beyond its noise. `spent_ms` is the time in a whole run.
    fn grown_time(
        &self,
        index: usize,
        script: &Script,
        spent_ms: impl Fn(&ScriptTiming) -> f64,
    ) -> Option<TimeGrowth> {
        let each_ms = |run: &Run| {
            let timing = run.scripts.get(index).filter(|timing| timing.ran > 0)?;
            Some(spent_ms(timing) / timing.ran as f64)
        };
        let rounds: Vec<(f64, f64)> = (self.rounds())
            .filter_map(|(a, b)| each_ms(a).zip(each_ms(b)))
            .collect();
        let losses: Vec<f64> = rounds.iter().map(|(a, b)| b - a).collect();
        let mean = |sum: f64| ratio(sum, rounds.len() as f64);
        let before_ms = mean(rounds.iter().map(|round| round.0).sum());
        let after_ms = mean(rounds.iter().map(|round| round.1).sum());
        let is_real = losses.iter().all(|&loss| loss > 0.0) || is_beyond_chance(&losses, RISK);

        let runs = || self.rounds().flat_map(|(a, b)| [a, b]);
        let own = runs().filter_map(|run| run.scripts.get(index));
        let all = runs().flat_map(|run| &run.scripts);
        let ran = |timing: &ScriptTiming| timing.ran as f64;
        let share = ratio(own.map(ran).sum(), all.map(ran).sum());
        (after_ms > before_ms && is_real).then(|| TimeGrowth {
            script: script.name.clone(),
            statement: None,
            before_ms,
            after_ms,
            added_ms: share * (after_ms - before_ms),
        })
    }

    /// The most added reads come first.
    fn grown_tables(&self, least_ms: f64) -> Vec<ScanGrowth> {
        fn tables(run: &Run) -> impl Iterator<Item = &String> {
            let seen = run.observation.iter().flat_map(|seen| &seen.tables);
            seen.flat_map(|tables| tables.keys())
        }
        let names: BTreeSet<&String> = self
            .candidate
            .counted_runs()
            .iter()
            .flat_map(tables)
            .collect();
        let growths = names
            .into_iter()
            .filter_map(|name| self.grown_table(name, least_ms));
        let mut grown: Vec<ScanGrowth> = growths.collect();
        let added = |growth: &ScanGrowth| growth.after.reads() - growth.before.reads();
        grown.sort_by(|a, b| added(b).total_cmp(&added(a)));
        grown
    }

    fn grown_table(&self, name: &str, least_ms: f64) -> Option<ScanGrowth> {
        // A run's scans of the table, and the transactions that they cover.
        let counted = |run: &Run| {
            let seen = run.observation.as_ref()?;
            let scans = seen.tables.as_ref()?.get(name).copied().unwrap_or_default();
            Some((
                scans,
                run.succeeded as f64 + seen.warmup_transactions as f64,
            ))
        };
        let rounds: Vec<[(TableScans, f64); 2]> = (self.baseline.counted_runs().iter())
            .zip(self.candidate.counted_runs())
            .filter_map(|(a, b)| Some([counted(a)?, counted(b)?]))
            .collect();
        let rose = |[(before, earlier), (after, later)]: &[(TableScans, f64); 2]| {
            ratio(after.reads(), *later) > ratio(before.reads(), *earlier)
        };
        let [before, after] = [0, 1].map(|side| {
            let transactions = rounds.iter().map(|round| round[side].1).sum();
            let scans = rounds.iter().map(|round| round[side].0);
            let sum = scans.fold(TableScans::default(), |sum, s| sum.zip(s, |a, b| a + b));
            sum.zip(sum, |count, _| ratio(count, transactions))
        });
        let added = after.zip(before, |after, before| after - before);
        let most_ms = match name.starts_with("pg_catalog.") {
            // Connecting and observing read catalogs once a run, which weighs more on each of
            // fewer transactions, and the server may count late. So for those only a rise of the
            // total counts, and only as much of it as every round has.
            true => {
                let rises = (rounds.iter()).map(|[a, b]| ratio(b.0.reads() - a.0.reads(), b.1));
                MOST_MS_PER_READ * rises.fold(added.reads(), f64::min)
            }
            false => {
                MOST_MS_PER_READ * (added.seq_scans + added.seq_rows).max(0.0)
                    + MOST_MS_PER_INDEX_READ * (added.index_scans + added.index_rows).max(0.0)
            }
        };
        let is_notable = most_ms > least_ms.max(0.0)
            && after.reads() > NOTABLE_FACTOR * before.reads()
            && after.reads() - before.reads() >= NOTABLE_READS;
        (is_notable && rounds.iter().all(rose)).then(|| ScanGrowth {
            table: name.to_owned(),
            before,
            after,
        })
    }
}
