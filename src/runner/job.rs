//! A job is what pgbench calls a thread: some clients, with the random streams, the schedule
//! and the log file that they share. Several jobs may run on one real thread.

use super::Plan;
use super::arrivals::Arrivals;
use super::log::TransactionLog;
use super::worker::Visitors;
use crate::client::{Client, Seeding};
use crate::record::shard::Shard;
use crate::script::Random;
use crate::stats::{Micros, NEVER};

const STREAMS_PER_JOB: usize = 3;

pub(super) struct Job {
    pub number: usize,
    /// Until a worker takes them.
    pub clients: Vec<Client>,
    pub script_choice: Random,
    pub sampling: Random,
    pub schedule: Option<Schedule>,
    pub visitors: Option<Visitors>,
    pub log: Option<TransactionLog>,
    /// When the latest of its clients ended.
    pub last_retired: Micros,
}

/// Poisson arrivals, which never wait for the server.
pub(super) struct Schedule {
    random: Random,
    mean_gap: f64,
    /// The gap if one client had only its own share of the job's rate, and how many have started.
    gap_of_one: f64,
    ramped_up: u32,
    /// The latest slot that was handed out.
    pub latest: Micros,
}

impl Schedule {
    #[inline]
    pub fn next_slot(&mut self) -> Micros {
        self.latest = self
            .latest
            .saturating_add(self.random.poisson_gap(self.mean_gap));
        self.latest
    }

    /// In a ramp, each client brings its share of the rate with it.
    pub fn ramp_up(&mut self) {
        self.ramped_up += 1;
        self.mean_gap = self.gap_of_one / f64::from(self.ramped_up);
    }

    /// How many slots up to `end` nobody has taken, on average: there may be too many to draw.
    pub fn backlog(&self, end: Micros) -> u64 {
        (end.saturating_sub(self.latest).max(0) as f64 / self.mean_gap) as u64
    }
}

/// Makes the clients and the jobs, seeding them in pgbench's order. A shard draws the whole run's
/// seeds, and keeps its own.
pub(super) fn cast(plan: &Plan) -> Vec<Job> {
    let options = &plan.own_options();
    let (seeding, mut seeds) = Seeding::new(
        plan.seed,
        plan.options.clients,
        &plan.workload.symbols,
        &plan.variables,
    );
    let mut clients = client_ids(plan).into_iter().map(|id| seeding.client(id));

    // The shards before this one have at most a job for each client, so no stream is used twice.
    for _ in 0..plan.clients.start * STREAMS_PER_JOB {
        seeds.next_u64();
    }
    let mean_gap = options.rate.map(|rate| 1e6 / rate * options.jobs as f64);
    let job = |number: usize| {
        let [script_choice, throttle, sampling] =
            [(); STREAMS_PER_JOB].map(|()| Random::seeded(seeds.next_u64()));
        let share = clients.len().div_ceil(options.jobs - number);
        Job {
            number,
            clients: clients.by_ref().take(share).collect(),
            script_choice,
            sampling,
            visitors: plan.storm.as_ref().map(|storm| {
                let arrivals = Arrivals::new(
                    storm.shape,
                    options.duration_s,
                    (number, options.jobs),
                    throttle.clone(),
                );
                Visitors::new(
                    arrivals,
                    (storm.max_in_flight + options.jobs - 1 - number) / options.jobs,
                )
            }),
            schedule: mean_gap.map(|mean_gap| Schedule {
                random: throttle,
                mean_gap,
                gap_of_one: mean_gap * share as f64,
                ramped_up: 0,
                latest: NEVER,
            }),
            log: None,
            last_retired: 0,
        }
    };
    (0..options.jobs).map(job).collect()
}

/// This process's clients, the first job's first.
///
/// A storm may use only the first few of each job's places. Their ids are dealt out in turn, so
/// that those few have the lowest, and with them the first rows of a `unique` feed.
fn client_ids(plan: &Plan) -> Vec<usize> {
    if plan.storm.is_none() {
        return plan.clients.clone().collect();
    }
    let (shard, jobs) = (plan.shard.unwrap_or(Shard::WHOLE), plan.options.jobs);
    let places = (0..jobs).flat_map(|job| (job..plan.clients.len()).step_by(jobs));
    places
        .map(|place| place * shard.count + shard.index)
        .collect()
}
