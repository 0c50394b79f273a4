//! `rbench storm`.

use std::path::Path;
use std::time::Duration;

use super::Arguments;
use super::definition::{Command, Mode, Opt, Section, set};
use super::options::{connection, load, output, scripts, shard, tables};
use super::results::EXIT_FAILURE;
use super::value::{INT_MAX, Value};
use crate::event::Failure;
use crate::experiment::{Benchmark, Live, StormRun, Vacuum};
use crate::record::{Shape, Threshold};
use crate::scenario::{Scenario, StormLoad, refuse};
use crate::script::{Dialect, Source};

const DEFAULT_DURATION_S: f64 = 10.0;
const DEFAULT_STEP_S: f64 = 3.0;
const FIRST_SEARCHED_RATE: f64 = 50.0;
/// Refusals are quick and have no latency, so a search needs a bound on them too.
const DEFAULT_FAILURE_THRESHOLD: &str = "failures<1%";

#[derive(Default)]
pub struct StormArguments {
    burst: Option<u64>,
    every_s: Option<f64>,
    rates: Option<(f64, f64)>,
    /// Its shape is made from the three above.
    pub(super) load: StormLoad,
    find_limit: bool,
}

const SHAPE: &[Opt] = &[
    Opt::valued("burst", "NUM", "open NUM connections at once", |a, v| {
        set(&mut a.storm.burst, Some(v.positive()?))
    }),
    Opt::valued(
        "every",
        "DURATION",
        "repeat the burst until -T is over",
        |a, v| set(&mut a.storm.every_s, Some(v.positive_duration()?)),
    ),
    Opt::valued(
        "connect-rate",
        "RATE[..RATE]",
        "connections a second, at random moments; with two rates, a ramp over -T",
        |a, v| set(&mut a.storm.rates, Some(rates(v)?)),
    ),
    Opt::valued(
        "time",
        "DURATION",
        "how long the storm lasts (default: 10s), or a step of --find-limit (3s)",
        |a, v| {
            set(
                &mut a.benchmark.load.duration_s,
                Some(v.positive_duration()?),
            )
        },
    )
    .short('T'),
    Opt::flag(
        "find-limit",
        "search for the highest rate that meets every --threshold, starting from --connect-rate",
        |a, _| set(&mut a.storm.find_limit, true),
    ),
    Opt::valued(
        "max-in-flight",
        "NUM",
        "hold arrivals back while NUM are unfinished (default: 10000)",
        |a, v| set(&mut a.storm.load.max_in_flight, v.positive()?),
    ),
    load::JOBS.described("how many threads share the storm (default: 1)"),
    load::RANDOM_SEED,
];

const EACH_CONNECTION: &[Opt] = &[
    scripts::FILE.described("run the script in a file once, instead of SELECT 1"),
    scripts::BUILTIN,
    scripts::SELECT_ONLY,
    scripts::SKIP_SOME_UPDATES,
    scripts::DEFINE,
    scripts::DIALECT,
    load::PROTOCOL,
    Opt::valued(
        "hold",
        "DURATION",
        "stay connected this long after the script",
        |a, v| set(&mut a.storm.load.hold_s, v.duration()?),
    ),
    Opt::flag(
        "drop-socket",
        "leave by closing the socket, without saying goodbye",
        |a, _| set(&mut a.storm.load.drop_socket, true),
    ),
    Opt::valued(
        "retries",
        "NUM",
        "try a failed connection up to NUM more times",
        |a, v| set(&mut a.storm.load.retries, v.integer(0..=INT_MAX)?),
    ),
    Opt::valued(
        "backoff",
        "DURATION",
        "the pause before the first retry (default: 100ms); it doubles, with jitter",
        |a, v| set(&mut a.storm.load.backoff_s, v.duration()?),
    ),
    Opt::valued(
        "timeout",
        "DURATION",
        "give up on connecting, or on a reply, after this long (default: 30s)",
        |a, v| set(&mut a.storm.load.timeout_s, v.positive_duration()?),
    ),
    Opt::valued(
        "source-address",
        "ADDRESS[,...]",
        "connect from these local addresses in turn, for more ports; repeatable",
        |a, v| {
            for item in v.text().split(',') {
                let address = item
                    .trim()
                    .parse()
                    .map_err(|_| v.invalid(format!("\"{item}\" is not an IP address")))?;
                a.connect.source_addresses.push(address);
            }
            Ok(())
        },
    ),
];

const BYSTANDERS: &[Opt] = &[
    Opt::valued(
        "bystanders",
        "NUM",
        "keep NUM clients at work, and report what the storm does to them",
        |a, v| {
            set(
                &mut a.storm.load.bystanders.clients,
                v.integer(0..=INT_MAX)?,
            )
        },
    ),
    Opt::valued(
        "bystander-file",
        "FILENAME",
        "their script (default: the storm's)",
        |a, v| {
            Ok(a.storm.load.bystanders.scripts.add(
                &scripts::read_script(Path::new(v.os()))?,
                1,
                a.dialect,
                &crate::console::caller(),
            )?)
        },
    ),
    Opt::valued("bystander-builtin", "NAME", "or a built-in one", |a, v| {
        Ok(a.storm
            .load
            .bystanders
            .scripts
            .add_builtin(scripts::builtin_named(&v.text())?, 1)?)
    }),
    Opt::valued(
        "bystander-rate",
        "NUM",
        "their transactions a second (default: as many as they can)",
        |a, v| {
            let rate = rate(&v.text()).filter(|&rate| rate > 0.0);
            set(
                &mut a.storm.load.bystanders.rate,
                Some(rate.ok_or_else(|| v.invalid(format!("\"{}\" is not a rate", v.text())))?),
            )
        },
    ),
    Opt::valued(
        "settle",
        "DURATION",
        "watch them this long before and after the storm (default: 1s)",
        |a, v| {
            set(
                &mut a.storm.load.bystanders.settle_s,
                v.positive_duration()?,
            )
        },
    ),
];

pub const COMMAND: Command = Command {
    name: "storm",
    summary: "open connections whatever the server's speed, and see what they cost",
    operands: "[DBNAME]",
    sections: &[
        Section {
            title: "The storm",
            options: SHAPE,
        },
        Section {
            title: "Each connection",
            options: EACH_CONNECTION,
        },
        Section {
            title: "Bystanders",
            options: BYSTANDERS,
        },
        Section {
            title: "Results",
            options: &[
                output::PERCENTILES.described("the percentiles to show (default: 50,90,99,99.9)"),
                output::THRESHOLD,
                output::JSON,
                output::HTML,
                output::OBSERVE,
                output::PROGRESS,
                output::VERBOSE_ERRORS,
            ],
        },
        Section {
            title: "The server",
            options: &[
                connection::DBNAME,
                connection::HOST,
                connection::PORT,
                connection::USERNAME,
                connection::NO_SCRAM_CACHE,
                connection::TEMP_SERVER,
                connection::SET,
                tables::SCALE.described("the temporary server's scale, and :scale in script files"),
                tables::UNLOGGED_TABLES,
                tables::NO_VACUUM.described(""),
            ],
        },
        Section {
            title: "Several machines",
            ..shard::SECTION
        },
    ],
    run,
    failure_code: EXIT_FAILURE,
};

fn rate(text: &str) -> Option<f64> {
    text.trim()
        .parse()
        .ok()
        .filter(|rate| (0.0..=1e9).contains(rate))
}

fn rates(value: &Value) -> Result<(f64, f64), Failure> {
    let text = value.text();
    let (from, to) = text.split_once("..").unwrap_or((&text, &text));
    let rates = rate(from)
        .zip(rate(to))
        .filter(|(from, to)| from + to > 0.0);
    rates.ok_or_else(|| {
        value.invalid(format!(
            "\"{text}\" is not a rate such as 200, or a ramp such as 10..500"
        ))
    })
}

fn run(mut arguments: Arguments) -> Result<u8, Failure> {
    arguments.take_database(&COMMAND)?;
    arguments.check_server()?;
    let shape = shape(&arguments)?;
    arguments.check_files([])?;
    let needs_tables = !(arguments.benchmark.load.scripts.is_empty()
        && arguments.storm.load.bystanders.scripts.is_empty());
    let run = describe_run(&arguments, shape)?;
    arguments.connect.default_timeout = Some(Duration::from_secs_f64(run.storm.timeout_s));

    // The storm is meant to meet max_connections, so only the bystanders get room made for them.
    let server = arguments.server(arguments.storm.load.bystanders.clients, "setup")?;
    if arguments.use_temporary_server && needs_tables {
        arguments.load_tables(&server)?;
    }
    let finished = match shape {
        Shape::Rate { from, .. } if arguments.storm.find_limit => {
            run.find_limit(from, &server.connector)?
        }
        _ => run.run(&server.connector, &mut Live::new(&run.options(), false))?,
    };
    Ok(arguments.outputs.conclude(&finished))
}

fn shape(arguments: &Arguments) -> Result<Shape, Failure> {
    let StormArguments {
        burst,
        every_s,
        rates,
        find_limit,
        ..
    } = arguments.storm;
    let bystanders = arguments.storm.load.bystanders.clients;
    let bystander_options = arguments.storm.load.bystanders.rate.is_some()
        || !arguments.storm.load.bystanders.scripts.is_empty();
    refuse([
        (
            burst.is_some() && rates.is_some(),
            "specify either --burst or --connect-rate, not both",
        ),
        (
            every_s.is_some() && burst.is_none(),
            "--every is allowed only with --burst",
        ),
        (
            find_limit && (burst.is_some() || rates.is_some_and(|(from, to)| from != to)),
            "--find-limit tries steady rates, not a burst or a ramp",
        ),
        (
            find_limit && arguments.benchmark.thresholds.is_empty(),
            "--find-limit needs a --threshold, such as 'p99<50ms'",
        ),
        (
            find_limit && bystanders > 0,
            "--find-limit cannot be used with --bystanders",
        ),
        (
            arguments.benchmark.sharding.is_some() && (find_limit || bystanders > 0),
            "--shard cannot be used with --find-limit or --bystanders",
        ),
        (
            bystander_options && bystanders == 0,
            "options for bystanders are allowed only with --bystanders",
        ),
        (
            arguments.modes.contains(&Mode::Initialization) && !arguments.use_temporary_server,
            "--unlogged-tables is allowed only with --temp-server",
        ),
    ])?;
    match (
        burst,
        rates.or(find_limit.then_some((FIRST_SEARCHED_RATE, FIRST_SEARCHED_RATE))),
    ) {
        (Some(size), _) => Ok(Shape::Burst { size, every_s }),
        (None, Some((from, to))) => Ok(Shape::Rate { from, to }),
        (None, None) => Err(COMMAND.suggest_help(Failure::new(
            "a storm needs --burst, --connect-rate or --find-limit",
        ))),
    }
}

fn describe_run(arguments: &Arguments, shape: Shape) -> Result<StormRun, Failure> {
    let storm = &arguments.storm;
    let mut benchmark = Benchmark {
        vacuum: Vacuum::None,
        inspect: arguments.outputs.show_details(),
        ..arguments.benchmark.clone()
    };
    if benchmark.load.scripts.is_empty() {
        let source = Source {
            name: "SELECT 1".into(),
            text: b"SELECT 1;".into(),
            path: None,
        };
        benchmark
            .load
            .scripts
            .add(&source, 1, Dialect::Modern, &crate::console::caller())?;
    }
    benchmark.load.scripts.check(benchmark.load.protocol)?;
    if !matches!(shape, Shape::Burst { every_s: None, .. }) {
        benchmark
            .load
            .duration_s
            .get_or_insert(if storm.find_limit {
                DEFAULT_STEP_S
            } else {
                DEFAULT_DURATION_S
            });
    }
    if storm.find_limit && !benchmark.thresholds.iter().any(Threshold::bounds_failures) {
        benchmark
            .thresholds
            .extend(DEFAULT_FAILURE_THRESHOLD.parse());
    }
    let storm = StormLoad {
        shape,
        ..storm.load.clone()
    };
    Scenario::storm(&benchmark.load, &storm)?;
    Ok(StormRun { benchmark, storm })
}
