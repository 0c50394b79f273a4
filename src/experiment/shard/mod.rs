//! One process's part in a run that several share.

mod meeting;
mod server_clock;

use std::sync::Arc;
use std::time::Duration;

use sha2::{Digest, Sha256};

use super::{Benchmark, Vacuum, shown_value};
use crate::admin::Control;
use crate::console;
use crate::event::Failure;
use crate::net::Connector;
use crate::record::StormOptions;
use crate::record::shard::{Machine, Shard, ShardFacts, Whole};
use crate::runner::{Finished, Moment, Watcher};
use crate::stats::{Micros, SECOND, seconds};
use crate::sys::{clock, resources, signals};
use meeting::Meeting;
use server_clock::ServerClock;

/// The workers learn the start this long ahead, and keep it with their own timers.
const NOTICE: Micros = SECOND / 2;
/// A start further off than this is a mistake, such as milliseconds for seconds.
const FURTHEST_START: Micros = 86_400 * SECOND;

/// `--shard` and its companions.
#[derive(Clone, Debug)]
pub struct Sharding {
    pub shard: Shard,
    /// Tells this run from others that meet in the same database.
    pub run: String,
    /// By the server's clock. Without it, the shards meet.
    pub start_at: Option<Micros>,
    /// How long each wait for the others may last.
    pub patience: Duration,
}

impl Sharding {
    /// Runs `part` with the benchmark as this shard has it, and a watcher that appoints the start.
    pub(super) fn take_part(
        &self,
        benchmark: &Benchmark,
        storm: Option<&StormOptions>,
        connector: &Arc<Connector>,
        watcher: &mut dyn Watcher,
        part: impl FnOnce(&Benchmark, &mut dyn Watcher) -> Result<Finished, Failure>,
    ) -> Result<Finished, Failure> {
        let whole = Whole {
            clients: storm.is_none().then_some(benchmark.load.clients),
            rate: benchmark.load.rate,
            storm: storm.cloned(),
            jobs: storm.map(|_| benchmark.load.jobs),
            feeds: benchmark.load.scripts.digest_of_feeds(),
            thresholds: (benchmark.thresholds.iter().map(ToString::to_string)).collect(),
        };
        let (start, seed) = self.agree(benchmark, &whole, connector)?;
        let leads = self.shard.index == 0;
        let own = Benchmark {
            load: crate::scenario::Load {
                seed,
                ..benchmark.load.clone()
            },
            vacuum: if leads {
                benchmark.vacuum
            } else {
                Vacuum::None
            },
            observe: leads && benchmark.observe,
            thresholds: Vec::new(),
            ..benchmark.clone()
        };
        console::info(format!("shard {}, with random seed {seed}", self.shard));

        let mut watchers = (Some(start), watcher);
        let mut finished = part(&own, &mut watchers)?;
        finished.record.shard = watchers.0.map(|start| ShardFacts {
            shard: self.shard,
            run: self.run.clone(),
            start_at: seconds(start.at),
            machine: Machine {
                host: resources::host_name(),
                clock_offset_ms: start.clock.offset as f64 / 1e3,
                clock_uncertainty_ms: start.clock.uncertainty as f64 / 1e3,
            },
            whole,
            warmup_transactions: start.warmup_transactions,
        });
        Ok(finished)
    }

    /// Finds the others, unless the start is given. Returns the run's seed too.
    fn agree(
        &self,
        benchmark: &Benchmark,
        whole: &Whole,
        connector: &Arc<Connector>,
    ) -> Result<(Start, u64), Failure> {
        let mut control = super::benchmark::connect_for_setup(connector)?;
        control.set_quiet(true);
        control.set_timeout(Some(self.patience.max(Duration::from_secs(10))));
        let clock = ServerClock::read(&mut control)?;
        let fixed_seed = benchmark.seed_is_fixed.then_some(benchmark.load.seed);
        let (meeting, at, seed) = match self.start_at {
            Some(at) => {
                check_start(clock.local(at))?;
                (None, at, fixed_seed.unwrap_or(at as u64))
            }
            None => {
                let terms = terms(self.shard.count, benchmark, whole, fixed_seed);
                let (meeting, seed) = Meeting::join(control, self, terms, benchmark.load.seed)?;
                (Some(meeting), 0, seed)
            }
        };
        Ok((
            Start {
                meeting,
                at,
                clock,
                warmup_transactions: 0,
            },
            seed,
        ))
    }
}

/// A digest of all that the shards of one run must have in common.
fn terms(count: usize, benchmark: &Benchmark, whole: &Whole, seed: Option<u64>) -> u32 {
    let scripts: Vec<_> = benchmark.load.scripts.weighted_texts().collect();
    let variables: Vec<_> = (benchmark.load.scripts.definitions().iter())
        .map(|(name, value)| (name, shown_value(&name.to_string(), &value.to_string())))
        .collect();
    let options = benchmark.options().common_to_shards();
    let (version, scale) = (env!("CARGO_PKG_VERSION"), benchmark.load.scale);
    let all = (
        version, count, whole, options, scale, seed, scripts, variables,
    );
    digest(&format!("{all:?}"))
}

fn digest(text: &str) -> u32 {
    let hash = Sha256::digest(text);
    u32::from_be_bytes([hash[0], hash[1], hash[2], hash[3]])
}

/// Refuses a start that cannot be kept: a late shard would make every figure of the run wrong.
fn check_start(start: Micros) -> Result<(), Failure> {
    match start - clock::now() {
        ahead @ ..0 => Err(Failure::new(format!(
            "this shard is not ready until {:.3} s after the start, by the server's clock",
            seconds(-ahead)
        ))
        .hint("A start must leave time for every shard to connect, and for shard 0 to vacuum.")),
        FURTHEST_START.. => Err(Failure::new("--start-at is more than a day away")
            .hint("It counts seconds since 1970, as date +%s does.")),
        _ => Ok(()),
    }
}

/// Holds the connected clients back until the instant at which all shards start.
struct Start {
    /// Until it has appointed `at`.
    meeting: Option<Meeting>,
    at: Micros,
    clock: ServerClock,
    warmup_transactions: u64,
}

impl Watcher for Start {
    fn connected(&mut self) -> Result<Option<Micros>, Failure> {
        if let Some(meeting) = self.meeting.take() {
            (self.at, self.clock) = meeting.appoint_start()?;
        }
        let start = self.clock.local(self.at);
        check_start(start)?;
        while clock::now() < start - NOTICE {
            pause(signals::POLL_INTERVAL)?;
        }
        Ok(Some(start))
    }

    fn tick(&mut self, moment: &Moment) {
        if moment.tick < 0 {
            self.warmup_transactions += moment.interval.transactions.succeeded;
        }
    }
}

fn pause(length: Duration) -> Result<(), Failure> {
    std::thread::sleep(length);
    match signals::received() {
        Some(_) => Err(Failure::new("interrupted while waiting for the start")),
        None => Ok(()),
    }
}

/// The rows of a query whose columns are all integers.
fn integers(control: &mut Control, sql: &str) -> Result<Vec<Vec<i64>>, Failure> {
    let rows = control.query(sql).map_err(|error| error.to_failure(sql))?;
    let integer = |field: Option<String>| field?.parse().ok();
    let rows = rows
        .into_iter()
        .map(|row| row.into_iter().map(integer).collect());
    let rows: Option<_> = rows.collect();
    rows.ok_or_else(|| unexpected_answer(sql))
}

fn integer(control: &mut Control, sql: &str) -> Result<i64, Failure> {
    let first = integers(control, sql)?.into_iter().flatten().next();
    first.ok_or_else(|| unexpected_answer(sql))
}

fn unexpected_answer(sql: &str) -> Failure {
    Failure::new("the server's answer is not a number").detail(format!("Query was: {sql}"))
}
