//! The drivers of `rbench storm`: one storm, and the search for the highest rate.

use std::sync::Arc;
use std::time::Duration;

use super::benchmark::{Benchmark, Update};
use super::bystanders::{self, Recovery};
use super::run::{Finished, Prepared};
use crate::event::{Cancelled, Failure};
use crate::net::Connector;
use crate::record::{
    Options, Outcome, Record, RunKind, Search, SearchStep, Shape, Storm, StormOptions, warnings,
};
use crate::scenario::{Scenario, StormLoad};

/// The search stops once the highest rate that passed is this close to the lowest that did not.
const SEARCH_PRECISION: f64 = 1.1;
/// A step is missed if serving its arrivals takes this many times its duration.
const LONGEST_SERVING: f64 = 1.5;
const MOST_STEPS: usize = 20;
/// Lets the previous step's backends exit.
const PAUSE_BETWEEN_STEPS: Duration = Duration::from_millis(300);

pub struct StormRun {
    /// The scripts, the duration, the jobs and the thresholds.
    pub benchmark: Benchmark,
    pub storm: StormLoad,
}

impl StormRun {
    /// What was asked, as a result stores it.
    pub fn options(&self) -> Options {
        Options {
            transactions: None,
            connect_per_transaction: true,
            continue_on_error: true,
            ..self.benchmark.options()
        }
    }

    /// A wrong password or database fails here, on the one control connection.
    pub fn run(
        &self,
        connector: &Arc<Connector>,
        show: impl FnMut(Update),
    ) -> Result<Finished, Failure> {
        let mut prepared =
            (self.benchmark).prepare(Some(stored(&self.storm)), connector, |_| {})?;
        self.measure(&mut prepared, &self.storm, connector, show)
    }

    fn measure(
        &self,
        prepared: &mut Prepared,
        storm: &StormLoad,
        connector: &Arc<Connector>,
        show: impl FnMut(Update),
    ) -> Result<Finished, Failure> {
        let mut scenario = Scenario::storm(&prepared.load(), storm)?.on(connector);
        if let Some(group) = scenario.groups.get_mut(1) {
            group.scale = bystanders::scale(group, self.benchmark.load.scale, connector)?;
        }
        let mut recovery = Recovery::new(&storm.bystanders);
        let (mut finished, others) =
            prepared.measure(&scenario, show, |event| recovery.follow(event))?;
        let record = &mut finished.record;
        record.kind = RunKind::Storm;
        record.options = Options {
            clients: record.options.clients,
            jobs: record.options.jobs,
            ..self.options()
        };
        let seen = others.into_iter().flatten().next();
        record.storm = Some(Storm {
            options: self.benchmark.load.part().part_of_storm(&stored(storm)),
            bystanders: seen.map(|seen| recovery.summary(seen, connector.caller())),
            search: None,
        });
        prepared.judge(record);
        Ok(finished)
    }

    /// Doubles or halves the rate from `first` until the limit is enclosed, then bisects.
    pub fn find_limit(&self, first: f64, connector: &Arc<Connector>) -> Result<Finished, Failure> {
        let mut prepared = self.benchmark.prepare(None, connector, |_| {})?;
        let step_s = self.benchmark.load.duration_s.unwrap_or(1.0);
        let (mut limit, mut lowest_miss, mut steps) = (None, None, Vec::new());
        let (mut rate, mut shown, caller) = (first, None, connector.caller());
        let outcome = loop {
            let storm = StormLoad {
                shape: Shape::Rate {
                    from: rate,
                    to: rate,
                },
                ..self.storm.clone()
            };
            let finished = match self.measure(&mut prepared, &storm, connector, |_| {}) {
                Err(_) if caller.check().is_err() => break Outcome::Interrupted,
                finished => finished?,
            };
            let (outcome, step) = (finished.record.outcome, judge(rate, &finished.record));
            // The result is that of the highest rate that passed, or else of the last.
            if limit.is_none() || step.passed && outcome == Outcome::Completed {
                shown = Some(finished);
            }
            if outcome != Outcome::Completed {
                break outcome;
            }
            let (bound, word) = match step.passed {
                true => (&mut limit, "passed"),
                false => (&mut lowest_miss, "missed"),
            };
            *bound = Some(rate);
            caller.line(format!("{rate} connections a second: {word}"));
            steps.push(step);
            match next_rate(limit, lowest_miss, step_s) {
                Some(next) if steps.len() < MOST_STEPS => rate = next,
                _ => break outcome,
            }
            std::thread::sleep(PAUSE_BETWEEN_STEPS);
        };
        let mut shown = shown.ok_or(Cancelled)?;
        shown.record.outcome = outcome;
        if let Some(storm) = &mut shown.record.storm {
            storm.search = Some(Search { limit, steps });
        }
        Ok(shown)
    }
}

fn stored(storm: &StormLoad) -> StormOptions {
    StormOptions {
        shape: storm.shape,
        hold_s: storm.hold_s,
        drop_socket: storm.drop_socket,
        retries: storm.retries,
        backoff_s: storm.backoff_s,
        timeout_s: storm.timeout_s,
        max_in_flight: storm.max_in_flight,
    }
}

fn judge(rate: f64, record: &Record) -> SearchStep {
    let warned = |codes: &[&str]| {
        record
            .warnings
            .iter()
            .any(|warning| codes.contains(&warning.code.as_str()))
    };
    // A short step can meet a generous threshold while its queue grows without bound.
    let serving_s = record.elapsed_s - record.measured.shortest_transaction_s(false);
    let kept_up = serving_s <= LONGEST_SERVING * record.options.duration_s.unwrap_or(0.0).max(1.0);
    let delivered = kept_up && !warned(&[warnings::RATE_NOT_REACHED]);
    SearchStep {
        rate,
        passed: delivered && record.thresholds.iter().all(|result| result.met),
        limited_by_client: warned(&warnings::CLIENT_LIMITS),
        established: record.measured.connections.established,
        failed: record.measured.transactions.failed + record.measured.transactions.unknown,
        thresholds: record.thresholds.clone(),
    }
}

/// `None` when the search is over.
fn next_rate(highest_pass: Option<f64>, lowest_miss: Option<f64>, step_s: f64) -> Option<f64> {
    /// Fewer arrivals than this in a step would decide nothing.
    const FEWEST_ARRIVALS: f64 = 3.0;
    let rate = match (highest_pass, lowest_miss) {
        (Some(pass), Some(miss)) => {
            (miss > pass * SEARCH_PRECISION).then(|| (pass * miss).sqrt())?
        }
        (Some(pass), None) => pass * 2.0,
        (None, miss) => Some(miss? / 2.0).filter(|rate| rate * step_s >= FEWEST_ARRIVALS)?,
    };
    // Three digits are all that a noisy limit deserves.
    format!("{rate:.2e}").parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn search(first: f64, limit: f64) -> Vec<f64> {
        let (mut pass, mut miss) = (None, None);
        let rates = std::iter::successors(Some(first), |&rate| {
            *(if rate <= limit { &mut pass } else { &mut miss }) = Some(rate);
            next_rate(pass, miss, 1.0)
        });
        rates.collect()
    }

    #[test]
    fn the_search_encloses_the_limit_from_either_side() {
        assert_eq!(
            search(50.0, 330.0),
            [50.0, 100.0, 200.0, 400.0, 283.0, 336.0, 308.0]
        );
        assert_eq!(search(50.0, 20.0), [50.0, 25.0, 12.5, 17.7, 21.0, 19.3]);
        assert_eq!(search(16.0, 0.0), [16.0, 8.0, 4.0]);
    }
}
