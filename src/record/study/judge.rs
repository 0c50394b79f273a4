//! From runs to estimates and verdicts.

use super::caveats::Pair;
use super::cell::NOTABLE_SHARE;
use super::figures::percentage;
use super::{Comparison, Estimate, Kind, Metric, Run, Study, Verdict, shapes};
use crate::record::Warning;
use crate::stats::paired::LogSample;
use crate::text::counted;

/// The chance that an interval misses the truth, or that any of those that hold together does.
const RISK: f64 = 0.05;
const TRANSACTIONS_FAILED: &str = "transactions-failed";

/// To call any cell slower or faster is to pick it from all, so that needs the risk divided among
/// them. To pass, every cell must pass, so one cell's luck decides nothing and each has all of it.
#[derive(Clone, Copy)]
struct Risks {
    to_differ: f64,
    to_pass: f64,
}

impl Study {
    /// Derives all findings anew from the runs.
    pub fn judge(&mut self) {
        let comparisons = self.cells.len() * (self.targets.len() - 1);
        // Each extension is one more look at the data. With half the risk of the one before,
        // all looks together err to either side no more than the first does to both.
        let to_pass = RISK / 2f64.powi(self.design.extensions as i32);
        let risks = Risks {
            to_differ: to_pass / comparisons.max(1) as f64,
            to_pass,
        };
        let part_risks = self.part_risks(to_pass);
        for cell in &mut self.cells {
            // A run without its partners is in no change, so it is in no figure beside one.
            let paired = cell.whole_rounds().unwrap_or(usize::MAX).max(1);
            for result in &mut cell.results {
                let runs = &result.runs[..paired.min(result.runs.len())];
                result.tps = estimate(runs, |run| run.tps);
                result.metric = estimate(runs, |run| run.metric);
            }
            let commands = cell.commands(&self.scripts);
            for target in 1..cell.results.len() {
                let pair = Pair {
                    cell,
                    baseline: &cell.results[0],
                    candidate: &cell.results[target],
                    commands: &commands,
                    design: &self.design,
                    tolerance: self.design.tolerance_percent / 100.0,
                };
                let mut comparison = pair.compare(self.kind, risks);
                if self.kind == Kind::Compare {
                    let scripts = cell.scripts_among(&self.scripts);
                    pair.judge_parts(&mut comparison, &scripts, part_risks);
                    pair.explain(&mut comparison, &scripts);
                }
                cell.results[target].comparison = Some(comparison);
            }
        }
        self.verdict = self.comparisons().filter_map(|c| c.verdict).max();
        self.anomalies = shapes::anomalies(self, RISK);
        (self.warnings).retain(|warning| warning.code != TRANSACTIONS_FAILED);
        for target in 0..self.targets.len() {
            self.warnings.extend(self.failures_of(target));
        }
    }

    /// Equal failures withhold no verdict, yet may mean that the script is broken on all targets.
    fn failures_of(&self, target: usize) -> Option<Warning> {
        let shares = (self.cells.iter()).map(|c| (c, c.results[target].share(|run| run.failed)));
        let failing: Vec<_> = shares.filter(|cell| cell.1 >= NOTABLE_SHARE).collect();
        let (cell, worst) = failing.iter().max_by(|a, b| a.1.total_cmp(&b.1))?;
        let others = match failing.len() - 1 {
            0 => String::new(),
            others => format!(", and 1% or more in {}", counted(others, "more cell")),
        };
        let message = format!(
            "{}: {} of the transactions failed at {}{others}. Only those that succeeded count in tps. \
             A single run with --verbose-errors shows the errors.",
            self.targets[target].name,
            percentage(*worst)?,
            cell.name()
        );
        Some(Warning::new(TRANSACTIONS_FAILED, message))
    }
}

fn estimate(runs: &[Run], figure: impl Fn(&Run) -> f64) -> Option<Estimate> {
    let sample = LogSample::of(runs.iter().map(figure))?;
    Some(Estimate {
        value: sample.geometric_mean(),
        interval: sample.interval(RISK),
    })
}

impl Pair<'_> {
    fn compare(&self, kind: Kind, risks: Risks) -> Comparison {
        let ratios = LogSample::of(self.rounds().map(|(a, b)| b.metric / a.metric));
        let [wide, narrow] = [risks.to_differ, risks.to_pass].map(|risk| ratios?.interval(risk));
        let passes = narrow.is_some_and(|bounds| self.excludes_regression(bounds));
        let (verdict, interval) = match wide.map(|bounds| self.verdict(bounds)) {
            Some(verdict @ (Verdict::Slower | Verdict::Faster)) => (verdict, wide),
            _ if kind == Kind::Sweep || !passes => (Verdict::Inconclusive, wide),
            _ => match narrow.map(|bounds| self.verdict(bounds)) {
                Some(Verdict::Equivalent) => (Verdict::Equivalent, narrow),
                // Only the wide interval may call it faster, so the narrow one must not seem to.
                Some(Verdict::Faster) if wide.is_some_and(|b| self.excludes_regression(b)) => {
                    (Verdict::Inconclusive, wide)
                }
                _ => (Verdict::Inconclusive, narrow),
            },
        };
        let caveat = self.caveat(verdict);
        let stands = (caveat.as_ref()).is_none_or(|c| c.flatters && verdict == Verdict::Slower);
        let as_percent = |ratio: f64| 100.0 * (ratio - 1.0);
        let mut comparison = Comparison {
            verdict: (kind == Kind::Compare).then_some(Verdict::Inconclusive),
            difference_percent: ratios.map(|ratios| Estimate {
                value: as_percent(ratios.geometric_mean()),
                interval: interval.map(|bounds| bounds.map(as_percent)),
            }),
            rounds: self.rounds().len(),
            caveat: caveat.map(|caveat| caveat.text),
            ..Comparison::default()
        };
        if kind == Kind::Sweep || !stands {
            return comparison;
        }
        (comparison.verdict, comparison.regression_excluded) = (Some(verdict), passes);
        if verdict == Verdict::Inconclusive {
            comparison.more_rounds = ratios.and_then(|r| self.more_rounds(r, passes, risks));
        }
        comparison
    }

    /// Until a cell that has not passed does so or is slower, or one that has passed gets a verdict.
    fn more_rounds(&self, ratios: LogSample, has_passed: bool, risks: Risks) -> Option<usize> {
        let differs = |bounds| matches!(self.verdict(bounds), Verdict::Slower | Verdict::Faster);
        let passes = |bounds| match has_passed {
            true => self.verdict(bounds) == Verdict::Equivalent,
            false => self.excludes_regression(bounds),
        };
        let either = [
            ratios.more_rounds(risks.to_differ / 2.0, differs),
            ratios.more_rounds(risks.to_pass / 2.0, passes),
        ];
        either.into_iter().flatten().min()
    }

    /// The worst and the best change that an interval of ratios allows; positive is better.
    fn gains(&self, [low, high]: [f64; 2]) -> [f64; 2] {
        match self.cell.metric {
            Metric::Tps => [low - 1.0, high - 1.0],
            Metric::Latency(_) | Metric::Cpu => [1.0 - high, 1.0 - low],
        }
    }

    fn excludes_regression(&self, ratios: [f64; 2]) -> bool {
        self.gains(ratios)[0] >= -self.tolerance
    }

    fn verdict(&self, ratios: [f64; 2]) -> Verdict {
        let ([worst, best], tolerance) = (self.gains(ratios), self.tolerance);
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
}
