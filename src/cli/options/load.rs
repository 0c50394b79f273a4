//! How many clients run, how fast, for how long, and what they do about errors.

use crate::cli::definition::{Mode::Benchmarking, Opt, set};
use crate::console;
use crate::event::Failure;
use crate::experiment::Benchmark;
use crate::runner::too_few_descriptors;
use crate::sys::{clock, resources};
use crate::wire::frontend::Protocol;

pub const CLIENT: Opt = Opt::valued(
    "client",
    "NUM",
    "how many clients run at once (default: 1)",
    |a, v| {
        let clients: usize = v.positive()?;
        let limit = resources::descriptor_ceiling()
            .map_err(|error| Failure::io("getrlimit failed", &error))?;
        let own = (a.shard.shard).map_or(clients, |shard| shard.part_of(clients).len());
        let with_standard_streams = own as u64 + 3;
        if with_standard_streams > limit {
            return Err(too_few_descriptors(with_standard_streams, limit).into());
        }
        set(&mut a.benchmark.load.clients, clients)
    },
)
.short('c')
.only_in(Benchmarking);

pub const CONNECT: Opt = Opt::flag("connect", "connect anew for every transaction", |a, _| {
    set(&mut a.benchmark.load.connect_per_transaction, true)
})
.short('C')
.only_in(Benchmarking);

pub const JOBS: Opt = Opt::valued(
    "jobs",
    "NUM",
    "how many threads share the clients (default: 1); with -i, how many connections load",
    |a, v| set(&mut a.benchmark.load.jobs, v.positive()?),
)
.short('j');

pub const LATENCY_LIMIT: Opt = Opt::valued(
    "latency-limit",
    "NUM",
    "count transactions over NUM ms as late; with -R, skip those that would start so late",
    |a, v| match v.leading_float() {
        limit if limit > 0.0 => set(
            &mut a.benchmark.load.latency_limit_ms,
            whole_microseconds(limit),
        ),
        _ => Err(v.refused("invalid latency limit").into()),
    },
)
.short('L')
.only_in(Benchmarking);

/// pgbench keeps the limit in whole microseconds, and takes 0 for none.
fn whole_microseconds(milliseconds: f64) -> Option<f64> {
    Some((milliseconds * 1e3) as i64)
        .filter(|&micros| micros > 0)
        .map(|micros| micros as f64 / 1e3)
}

pub const PROTOCOL: Opt = Opt::valued(
    "protocol",
    "MODE",
    "send statements as simple (the default), extended or prepared",
    |a, v| {
        let protocol =
            Protocol::from_name(&v.text()).ok_or_else(|| v.refused("invalid query mode (-M)"))?;
        set(&mut a.benchmark.load.protocol, protocol)
    },
)
.short('M')
.only_in(Benchmarking);

pub const RATE: Opt = Opt::valued(
    "rate",
    "NUM",
    "start NUM transactions a second, on a random schedule",
    |a, v| match v.leading_float() {
        rate if rate > 0.0 => set(
            &mut a.benchmark.load.rate,
            Some(rate).filter(|rate| rate.is_finite()),
        ),
        _ => Err(v.refused("invalid rate limit").into()),
    },
)
.short('R')
.only_in(Benchmarking);

pub const TRANSACTIONS: Opt = Opt::valued(
    "transactions",
    "NUM",
    "end after NUM transactions a client (default: 10)",
    |a, v| set(&mut a.benchmark.load.transactions, Some(v.positive()?)),
)
.short('t')
.only_in(Benchmarking);

pub const TIME: Opt = Opt::valued("time", "NUM", "end after NUM seconds", |a, v| {
    set(
        &mut a.benchmark.load.duration_s,
        Some(v.positive::<u32>()?.into()),
    )
})
.short('T')
.only_in(Benchmarking);

pub const VACUUM_ALL: Opt = Opt::flag(
    "vacuum-all",
    "vacuum the accounts too before the run",
    |a, _| set(&mut a.vacuum_all, true),
)
.short('v')
.only_in(Benchmarking);

pub const EXIT_ON_ABORT: Opt = Opt::flag(
    "exit-on-abort",
    "stop everything as soon as one client aborts",
    |a, _| set(&mut a.benchmark.load.exit_on_abort, true),
)
.only_in(Benchmarking);

pub const MAX_TRIES: Opt = Opt::valued(
    "max-tries",
    "NUM",
    "tries for a transaction that meets serialization failures or deadlocks (default: 1; 0 is unlimited)",
    |a, v| {
        let tries = u32::try_from(v.leading_int()).map_err(|_| v.refused("invalid number of maximum tries"))?;
        set(&mut a.benchmark.load.max_tries, tries)
    },
)
.only_in(Benchmarking);

pub const RANDOM_SEED: Opt = Opt::valued(
    "random-seed",
    "SEED",
    "an integer, \"time\" (the default) or \"rand\"",
    |a, v| Ok(seed(&mut a.benchmark, &v.text(), "--random-seed option")?),
)
.only_in(Benchmarking);

pub const CONTINUE_ON_ERROR: Opt = Opt::flag(
    "continue-on-error",
    "let an SQL error fail the transaction, not the client",
    |a, _| set(&mut a.benchmark.load.continue_on_error, true),
)
.only_in(Benchmarking);

pub const WARMUP: Opt = Opt::valued(
    "warmup",
    "DURATION",
    "run this long first, uncounted; as in 500ms, 2s or 5min",
    |a, v| set(&mut a.benchmark.load.warmup_s, v.duration()?),
)
.only_in(Benchmarking);

pub const RAMP: Opt = Opt::valued(
    "ramp",
    "DURATION",
    "start the clients one by one over this time",
    |a, v| set(&mut a.benchmark.load.ramp_s, v.duration()?),
)
.only_in(Benchmarking);

pub const GRACE: Opt = Opt::valued(
    "grace",
    "DURATION",
    "this long after -T, cancel what still runs and report",
    |a, v| set(&mut a.benchmark.load.grace_s, Some(v.duration()?)),
)
.only_in(Benchmarking);

pub const RECONNECT: Opt = Opt::flag(
    "reconnect",
    "bring back clients that lose the server, and report the outages",
    |a, _| set(&mut a.benchmark.load.reconnect, true),
)
.only_in(Benchmarking);

pub fn seed_from_environment(benchmark: &mut Benchmark) -> Result<(), Failure> {
    benchmark.load.seed = clock::now() as u64;
    match std::env::var_os("PGBENCH_RANDOM_SEED") {
        Some(text) => seed(
            benchmark,
            &text.to_string_lossy(),
            "PGBENCH_RANDOM_SEED environment variable",
        ),
        None => Ok(()),
    }
}

fn seed(benchmark: &mut Benchmark, text: &str, source: &str) -> Result<(), Failure> {
    let seed = match text {
        "time" => clock::now() as u64,
        "rand" => rand::random(),
        _ => c_unsigned(text).ok_or_else(|| {
            Failure::new(format!("unrecognized random seed option \"{text}\""))
                .detail("Expecting an unsigned integer, \"time\" or \"rand\".")
                .then(format!("error while setting random seed from {source}"))
        })?,
    };
    console::info(format!("setting random seed to {seed}"));
    (benchmark.load.seed, benchmark.seed_is_fixed) = (seed, c_unsigned(text).is_some());
    Ok(())
}

/// As `strtoul` reads it: a minus sign wraps around, and overflow saturates.
fn c_unsigned(text: &str) -> Option<u64> {
    let text = text.trim_ascii_start();
    let digits = text.strip_prefix(['-', '+']).unwrap_or(text);
    let negate = |number: u64| {
        if text.starts_with('-') {
            number.wrapping_neg()
        } else {
            number
        }
    };
    let is_number = !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
    is_number.then(|| digits.parse().map_or(u64::MAX, negate))
}
