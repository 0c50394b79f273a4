//! From runs to estimates and verdicts.

use super::{CellResult, Comparison, Design, Estimate, Kind, Metric, Run, Study, Verdict, shapes};
use crate::stats::paired::LogSample;
use crate::stats::ratio;

/// The chance that any of a study's comparisons has an interval that misses the truth.
pub(super) const RISK: f64 = 0.05;
/// Targets whose shares of unserved transactions are further apart did different work.
const TOLERATED_UNSERVED: f64 = 0.01;

impl Study {
    /// Derives all findings anew from the runs.
    pub fn judge(&mut self) {
        let comparisons = self.cells.len() * (self.targets.len() - 1);
        // Each extension is one more look at the data. With half the risk of the one before,
        // all looks together err to either side no more than the first does to both.
        let risk = RISK / comparisons.max(1) as f64 / 2f64.powi(self.design.extensions as i32);
        for cell in &mut self.cells {
            // A run without its partners is in no change, so it is in no figure beside one.
            let paired = cell.whole_rounds().unwrap_or(usize::MAX).max(1);
            for result in &mut cell.results {
                let runs = &result.runs[..paired.min(result.runs.len())];
                result.tps = estimate(runs, |run| run.tps);
                result.metric = estimate(runs, |run| run.metric);
            }
            let (baseline, candidates) = cell.results.split_at_mut(1);
            for candidate in candidates {
                let pair = Pair {
                    baseline: &baseline[0],
                    candidate,
                    metric: cell.metric,
                    design: &self.design,
                };
                candidate.comparison = Some(pair.compare(self.kind, risk));
            }
        }
        self.verdict = self.comparisons().filter_map(|c| c.verdict).max();
        self.anomalies = shapes::anomalies(self);
    }

    pub fn comparisons(&self) -> impl Iterator<Item = &Comparison> {
        let results = self.cells.iter().flat_map(|cell| &cell.results);
        results.filter_map(|result| result.comparison.as_ref())
    }

    pub fn baseline_failed(&self) -> bool {
        (self.cells.iter()).any(|cell| cell.results[0].error.is_some())
    }
}

fn estimate(runs: &[Run], figure: impl Fn(&Run) -> f64) -> Option<Estimate> {
    let sample = LogSample::of(runs.iter().map(figure))?;
    Some(Estimate {
        value: sample.geometric_mean(),
        interval: sample.interval(RISK),
    })
}

struct Pair<'a> {
    baseline: &'a CellResult,
    candidate: &'a CellResult,
    metric: Metric,
    design: &'a Design,
}

impl Pair<'_> {
    fn compare(&self, kind: Kind, risk: f64) -> Comparison {
        let rounds = self.baseline.runs.iter().zip(&self.candidate.runs);
        let ratios = LogSample::of(rounds.clone().map(|(a, b)| b.metric / a.metric));
        let interval = ratios.and_then(|ratios| ratios.interval(risk));
        let as_percent = |ratio: f64| 100.0 * (ratio - 1.0);
        let mut comparison = Comparison {
            verdict: None,
            difference_percent: ratios.map(|ratios| Estimate {
                value: as_percent(ratios.geometric_mean()),
                interval: interval.map(|bounds| bounds.map(as_percent)),
            }),
            rounds: rounds.len(),
            regression_excluded: false,
            more_rounds: None,
            caveat: None,
            grown_waits: Vec::new(),
            grown_counters: Vec::new(),
        };
        let by_interval = interval.map_or(Verdict::Inconclusive, |bounds| self.verdict(bounds));
        comparison.caveat = self.caveat(by_interval, comparison.rounds);
        if kind == Kind::Sweep {
            return comparison;
        }
        if comparison.caveat.is_some() {
            comparison.verdict = Some(Verdict::Inconclusive);
            return comparison;
        }
        comparison.verdict = Some(by_interval);
        comparison.regression_excluded =
            interval.is_some_and(|bounds| self.gains(bounds)[0] >= -self.tolerance());
        match by_interval {
            Verdict::Slower => {
                comparison.grown_waits = self.candidate.waits_grown_since(self.baseline);
                comparison.grown_counters = self.candidate.counters_grown_since(self.baseline);
            }
            Verdict::Inconclusive => {
                let settles = |bounds| self.verdict(bounds) != Verdict::Inconclusive;
                comparison.more_rounds = ratios.and_then(|r| r.more_rounds(risk / 2.0, settles));
            }
            Verdict::Faster | Verdict::Equivalent => {}
        }
        comparison
    }

    fn tolerance(&self) -> f64 {
        self.design.tolerance_percent / 100.0
    }

    /// The worst and the best change that an interval of ratios allows; positive is better.
    fn gains(&self, [low, high]: [f64; 2]) -> [f64; 2] {
        match self.metric {
            Metric::Tps => [low - 1.0, high - 1.0],
            Metric::Latency(_) => [1.0 - high, 1.0 - low],
        }
    }

    fn verdict(&self, ratios: [f64; 2]) -> Verdict {
        let ([worst, best], tolerance) = (self.gains(ratios), self.tolerance());
        if best < -tolerance {
            Verdict::Slower
        } else if worst > tolerance {
            Verdict::Faster
        } else if worst >= -tolerance && best <= tolerance {
            Verdict::Equivalent
        } else {
            Verdict::Inconclusive
        }
    }

    fn caveat(&self, verdict: Verdict, rounds: usize) -> Option<String> {
        if self.baseline.error.is_some() {
            return Some("the baseline failed".to_owned());
        }
        if self.candidate.error.is_some() {
            return Some("it failed".to_owned());
        }
        // Stopping when the numbers please would make any verdict likely.
        if rounds < self.design.rounds {
            return Some(format!("{rounds} of {} rounds ran", self.design.rounds));
        }
        let [before, after] = [self.baseline, self.candidate].map(unserved_share);
        let misleading = match verdict {
            Verdict::Faster => after > before,
            // Latency is of successes alone, so a baseline that sheds load looks better than it is.
            Verdict::Slower => self.metric != Metric::Tps && before > after + TOLERATED_UNSERVED,
            Verdict::Equivalent | Verdict::Inconclusive => after > before + TOLERATED_UNSERVED,
        };
        misleading.then(|| {
            format!(
                "{:.3}% of its transactions failed or were skipped, and {:.3}% of the baseline's",
                100.0 * after,
                100.0 * before
            )
        })
    }
}

fn unserved_share(result: &CellResult) -> f64 {
    let (succeeded, unserved) = result.transactions();
    ratio(unserved as f64, succeeded as f64 + unserved as f64)
}
