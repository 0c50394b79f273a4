//! `rbench storm`: connections that arrive whatever the server's speed.

use std::sync::Arc;
use std::time::Duration;

use super::Benchmark;
use super::bystanders::BystanderPlan;
use crate::console;
use crate::event::Failure;
use crate::net::Connector;
use crate::record::{
    Options, Outcome, Provenance, Search, SearchStep, Shape, StormOptions, warnings,
};
use crate::runner::{Finished, Watcher};
use crate::scenario::{Load, StormLoad};
use crate::sys::{resources, signals};

/// Descriptors kept for the standard streams, the workers' own, and look-ups.
const SPARE_DESCRIPTORS: usize = 32;
const LARGEST_POOL: usize = 1_000_000;

/// The search stops once the highest rate that passed is this close to the lowest that did not.
const SEARCH_PRECISION: f64 = 1.1;
const MOST_STEPS: usize = 20;
/// Lets the previous step's backends exit.
const PAUSE_BETWEEN_STEPS: Duration = Duration::from_millis(300);

pub struct StormRun {
    /// The scripts, the duration, the jobs and the thresholds.
    pub benchmark: Benchmark,
    pub storm: StormLoad,
}

impl StormRun {
    pub fn options(&self) -> Options {
        self.benchmark.options()
    }

    fn storm_options(&self) -> StormOptions {
        let storm = &self.storm;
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

    fn bystanders(&self) -> Option<BystanderPlan> {
        let (storm, own) = (&self.benchmark.load, &self.storm.bystanders);
        let load = Load {
            scripts: own.scripts_beside(storm),
            clients: own.clients,
            protocol: storm.protocol,
            rate: own.rate,
            duration_s: Some(1e9),
            warmup_s: 0.2,
            grace_s: Some(own.settle_s),
            continue_on_error: true,
            reconnect: true,
            seed: storm.seed.wrapping_add(1),
            scale: storm.scale,
            verbose_errors: storm.verbose_errors,
            ..Load::default()
        };
        (own.clients > 0).then(|| BystanderPlan {
            benchmark: Benchmark {
                load,
                vacuum: super::Vacuum::None,
                ..Benchmark::default()
            },
            settle_s: own.settle_s,
        })
    }

    /// A wrong password or database fails here, on the one control connection.
    pub fn run(
        &self,
        connector: &Arc<Connector>,
        watcher: &mut dyn Watcher,
    ) -> Result<Finished, Failure> {
        let Some(sharding) = &self.benchmark.sharding else {
            return self.run_own_part(connector, watcher);
        };
        let part = |own: &Benchmark, watcher: &mut dyn Watcher| {
            let own = StormRun {
                benchmark: own.clone(),
                storm: self.storm.clone(),
            };
            own.run_own_part(connector, watcher)
        };
        sharding.take_part(
            &self.benchmark,
            Some(&self.storm_options()),
            connector,
            watcher,
            part,
        )
    }

    fn run_own_part(
        &self,
        connector: &Arc<Connector>,
        watcher: &mut dyn Watcher,
    ) -> Result<Finished, Failure> {
        let provenance = self.benchmark.prepare(connector)?;
        let Some(bystanders) = &self.bystanders() else {
            return self.blow(self.storm.shape, connector, provenance, watcher);
        };
        let (mut finished, seen) = bystanders.around(connector, |starter| {
            self.blow(
                self.storm.shape,
                connector,
                provenance,
                &mut (Some(starter), watcher),
            )
        })?;
        if let Some(storm) = &mut finished.record.storm {
            storm.bystanders = Some(seen);
        }
        finished.record.warnings = warnings::find(&finished.record);
        if signals::received().is_some() {
            finished.record.outcome = Outcome::Interrupted;
        }
        Ok(finished)
    }

    /// Doubles or halves the rate from `first` until the limit is enclosed, then bisects.
    pub fn find_limit(&self, first: f64, connector: &Arc<Connector>) -> Result<Finished, Failure> {
        let provenance = self.benchmark.prepare(connector)?;
        let mut search = Search {
            limit: None,
            steps: Vec::new(),
        };
        let (mut rate, mut lowest_miss, mut best) = (first, None, None);
        let last = loop {
            let finished = self.blow(
                Shape::Rate {
                    from: rate,
                    to: rate,
                },
                connector,
                provenance.clone(),
                &mut (),
            )?;
            if finished.record.outcome != Outcome::Completed {
                break finished;
            }
            let step = judge(rate, &finished);
            console::line(format!(
                "{rate} connections a second: {}",
                if step.passed { "passed" } else { "missed" }
            ));
            *(if step.passed {
                &mut search.limit
            } else {
                &mut lowest_miss
            }) = Some(rate);
            let next = next_rate(
                search.limit,
                lowest_miss,
                self.benchmark.load.duration_s.unwrap_or(1.0),
            );
            let passed = step.passed;
            search.steps.push(step);
            let Some(next) = next.filter(|_| search.steps.len() < MOST_STEPS) else {
                best.take_if(|_| passed);
                break finished;
            };
            if passed {
                best = Some(finished);
            }
            rate = next;
            std::thread::sleep(PAUSE_BETWEEN_STEPS);
        };
        let outcome = last.record.outcome;
        let mut shown = best.unwrap_or(last);
        shown.record.outcome = outcome;
        if let Some(storm) = &mut shown.record.storm {
            storm.search = Some(search);
        }
        Ok(shown)
    }

    fn blow(
        &self,
        shape: Shape,
        connector: &Arc<Connector>,
        provenance: Provenance,
        watcher: &mut dyn Watcher,
    ) -> Result<Finished, Failure> {
        let storm = StormOptions {
            shape,
            ..self.storm_options()
        };
        let mut benchmark = self.benchmark.clone();
        let (part, wanted, room) = (benchmark.part(), self.pool_size(&storm), self.room()?);
        benchmark.load = Load {
            // Shards number their clients from a total that no one machine's limits may change.
            clients: if part.count > 1 {
                wanted
            } else {
                wanted.min(room)
            },
            connect_per_transaction: true,
            continue_on_error: true,
            ..benchmark.load
        };
        // What aborts a client here is a fault of the script, which every arrival would repeat.
        benchmark.load.exit_on_abort = true;
        let mut plan = benchmark.plan(connector, provenance.scale);
        let storm = part.part_of_storm(&storm);
        plan.clients.end = plan.clients.end.min(plan.clients.start + room);
        plan.options.jobs = (plan.options.jobs.min(storm.max_in_flight)).min(plan.clients.len());
        plan.storm = Some(storm);
        plan.options.transactions = None;
        let finished = benchmark.execute(&plan, provenance, watcher)?;
        Ok(Finished {
            cut_short: false,
            ..finished
        })
    }

    /// How many connections the whole storm can need to have open at once.
    fn pool_size(&self, storm: &StormOptions) -> usize {
        let (options, shards) = (&self.benchmark.load, self.benchmark.part().count);
        let peak = match storm.shape {
            Shape::Rate { from, to } => Shape::Rate {
                from: from.max(to),
                to: from.max(to),
            },
            burst => burst,
        };
        // Twice the average and some, which a Poisson count will not exceed.
        let generous = |length_s: f64| match storm.shape {
            Shape::Rate { .. } => {
                2.0 * peak.arrivals_within(length_s) + 50.0 * (options.jobs * shards) as f64
            }
            Shape::Burst { .. } => peak.arrivals_within(length_s),
        };
        let cap = storm.max_in_flight as f64;
        let holding = if storm.hold_s > 0.0 {
            cap + 2.0 * generous(storm.hold_s)
        } else {
            0.0
        };
        let wanted = (cap + holding).min(generous(options.duration_s.unwrap_or(0.0))) as usize;
        wanted.clamp(shards, shards * LARGEST_POOL)
    }

    /// How many connections this process has descriptors for.
    fn room(&self) -> Result<usize, Failure> {
        let ceiling = resources::descriptor_ceiling()
            .map_err(|error| Failure::io("getrlimit failed", &error))?;
        let others = self.storm.bystanders.clients;
        let spare = SPARE_DESCRIPTORS + others + 4 * self.benchmark.load.jobs;
        Ok((ceiling as usize)
            .saturating_sub(spare)
            .clamp(1, LARGEST_POOL))
    }
}

fn judge(rate: f64, finished: &Finished) -> SearchStep {
    let record = &finished.record;
    let warned = |codes: &[&str]| {
        record
            .warnings
            .iter()
            .any(|warning| codes.contains(&warning.code.as_str()))
    };
    let delivered = !warned(&[warnings::RATE_NOT_REACHED]);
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
