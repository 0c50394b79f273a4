//! What is reported, and where to.

use crate::cli::definition::{Mode::Benchmarking, Opt, set};
use crate::output_file::OutputFile;
use crate::report::DEFAULT_PERCENTILES;

pub const LOG: Opt = Opt::flag(
    "log",
    "write a line for each transaction to a file",
    |a, _| set(&mut a.benchmark.load.logging, true),
)
.short('l')
.only_in(Benchmarking);

pub const LOG_PREFIX: Opt = Opt::valued(
    "log-prefix",
    "PREFIX",
    "how log files' names begin (default: pgbench_log)",
    |a, v| set(&mut a.benchmark.load.log.prefix, Some(v.os().into())),
)
.only_in(Benchmarking);

pub const AGGREGATE_INTERVAL: Opt = Opt::valued(
    "aggregate-interval",
    "NUM",
    "log one line of sums for every NUM seconds",
    |a, v| {
        set(
            &mut a.benchmark.load.log.aggregate_interval_s,
            Some(v.positive()?),
        )
    },
)
.only_in(Benchmarking);

pub const SAMPLING_RATE: Opt = Opt::valued(
    "sampling-rate",
    "NUM",
    "log only this share of transactions, such as 0.01",
    |a, v| match v.leading_float() {
        rate if rate > 0.0 && rate <= 1.0 => {
            set(&mut a.benchmark.load.log.sampling_rate, Some(rate))
        }
        _ => Err(v.refused("invalid sampling rate").into()),
    },
)
.only_in(Benchmarking);

pub const PROGRESS: Opt = Opt::valued(
    "progress",
    "NUM",
    "print a progress line every NUM seconds",
    |a, v| set(&mut a.benchmark.progress_s, Some(v.positive()?)),
)
.short('P')
.only_in(Benchmarking);

pub const PROGRESS_TIMESTAMP: Opt = Opt::flag(
    "progress-timestamp",
    "date progress lines in seconds since 1970",
    |a, _| set(&mut a.progress_timestamp, true),
)
.only_in(Benchmarking);

pub const REPORT_PER_COMMAND: Opt = Opt::flag(
    "report-per-command",
    "give each command's latency, failures and retries",
    |a, _| set(&mut a.benchmark.load.report_per_command, true),
)
.short('r')
.only_in(Benchmarking);

/// The name that `-r` had through pgbench 14.
pub const REPORT_LATENCIES: Opt = Opt {
    long: "report-latencies",
    short: None,
    help: "",
    ..REPORT_PER_COMMAND
};

pub const FAILURES_DETAILED: Opt = Opt::flag(
    "failures-detailed",
    "count failures by their cause",
    |a, _| set(&mut a.benchmark.load.log.failures_detailed, true),
)
.only_in(Benchmarking);

pub const VERBOSE_ERRORS: Opt = Opt::flag(
    "verbose-errors",
    "print the errors that a client survives too",
    |a, _| set(&mut a.benchmark.load.verbose_errors, true),
)
.only_in(Benchmarking);

pub const DEBUG: Opt = Opt::flag("debug", "trace every command of every client", |a, _| {
    set(&mut a.benchmark.load.debug, true)
});

pub const PERCENTILES: Opt = Opt::optional(
    "percentiles",
    "LIST",
    "add latency percentiles (default: 50,90,99,99.9) and the maximum",
    |a, v| {
        let percentile = |item: &str| {
            let number = item.trim().trim_start_matches('p').parse::<f64>().ok();
            let valid = number.filter(|&number| number > 0.0 && number <= 100.0);
            valid.ok_or_else(|| {
                v.invalid(format!(
                    "\"{item}\" is not a percentile above 0 and up to 100"
                ))
            })
        };
        let list = match v.is_given() {
            true => v
                .text()
                .split(',')
                .map(percentile)
                .collect::<Result<_, _>>()?,
            false => DEFAULT_PERCENTILES.to_vec(),
        };
        set(&mut a.benchmark.percentiles, Some(list))
    },
)
.only_in(Benchmarking);

pub const JSON: Opt = Opt::valued(
    "json",
    "FILE",
    "write the whole result as JSON; - is stdout, in place of the text",
    |a, v| set(&mut a.outputs.json, Some(OutputFile::named(v.os()))),
)
.only_in(Benchmarking);

pub const THRESHOLD: Opt = Opt::valued(
    "threshold",
    "CONDITION",
    "exit with 3 unless it holds, as in 'p99<5ms', 'tps>1000' or 'failures<1%'; repeatable",
    |a, v| {
        let threshold = v
            .text()
            .parse()
            .map_err(|reason| v.invalid(format!("\"{}\": {reason}", v.text())))?;
        a.benchmark.thresholds.push(threshold);
        Ok(())
    },
)
.only_in(Benchmarking);

pub const HTML: Opt = Opt::valued(
    "html",
    "FILE",
    "write a report with charts, as one page that works offline",
    |a, v| set(&mut a.outputs.html, Some(OutputFile::named(v.os()))),
)
.only_in(Benchmarking);

pub const OBSERVE: Opt = Opt::flag(
    "observe",
    "sample the server's wait events and counters, over one more connection",
    |a, _| set(&mut a.benchmark.observe, true),
)
.only_in(Benchmarking);
