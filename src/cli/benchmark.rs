//! The command that pgbench has: a run, or with `-i` the tables for one.

use super::Arguments;
use super::definition::{Command, Mode, Section};
use super::options::{connection, load, output, scripts, shard, tables};
use super::results::EXIT_FAILURE;
use crate::event::Failure;
use crate::experiment::{Live, Vacuum, load_tables};
use crate::init;
use crate::scenario::{Scenario, refuse};

pub const DEFAULT_SCRIPT: &str = "tpcb-like";

pub const COMMAND: Command = Command {
    name: "",
    summary: "a benchmarking tool for PostgreSQL",
    operands: "[DBNAME]",
    sections: &[
        Section {
            title: "Initialization options",
            options: &[
                tables::INITIALIZE.described(
                    "create and fill the standard tables, or those of the workload that -b names",
                ),
                tables::INIT_STEPS,
                tables::FILLFACTOR,
                tables::NO_VACUUM,
                tables::QUIET,
                tables::SCALE,
                tables::FOREIGN_KEYS,
                tables::INDEX_TABLESPACE,
                tables::PARTITION_METHOD,
                tables::PARTITIONS,
                tables::TABLESPACE,
                tables::UNLOGGED_TABLES,
            ],
        },
        Section {
            title: "Options to select what to run",
            options: &[
                scripts::BUILTIN,
                scripts::FILE,
                scripts::SKIP_SOME_UPDATES,
                scripts::SELECT_ONLY,
            ],
        },
        Section {
            title: "Benchmarking options",
            options: &[
                load::CLIENT,
                load::CONNECT,
                scripts::DEFINE,
                load::JOBS,
                output::LOG,
                load::LATENCY_LIMIT,
                load::PROTOCOL,
                tables::NO_VACUUM.described("neither vacuum nor empty the history before the run"),
                output::PROGRESS,
                output::REPORT_PER_COMMAND,
                output::REPORT_LATENCIES,
                load::RATE,
                tables::SCALE.described("the value of :scale in script files (default: 1)"),
                load::TRANSACTIONS,
                load::TIME,
                load::VACUUM_ALL,
                output::AGGREGATE_INTERVAL,
                load::EXIT_ON_ABORT,
                output::FAILURES_DETAILED,
                output::LOG_PREFIX,
                load::MAX_TRIES,
                output::PROGRESS_TIMESTAMP,
                load::RANDOM_SEED,
                output::SAMPLING_RATE,
                scripts::SHOW_SCRIPT,
                output::VERBOSE_ERRORS,
            ],
        },
        Section {
            title: "Common options",
            options: &[
                output::DEBUG,
                connection::DBNAME,
                connection::HOST,
                connection::PORT,
                connection::USERNAME,
            ],
        },
        Section {
            title: "Additions for results",
            options: &[
                output::PERCENTILES,
                output::JSON,
                output::HTML,
                output::THRESHOLD,
                output::OBSERVE,
            ],
        },
        Section {
            title: "Additions for running",
            options: &[
                load::WARMUP,
                load::RAMP,
                load::GRACE,
                load::RECONNECT,
                load::CONTINUE_ON_ERROR,
                scripts::DIALECT,
                connection::NO_SCRAM_CACHE,
            ],
        },
        Section {
            title: "Additions for servers and tables",
            options: &[
                connection::TEMP_SERVER,
                connection::SET,
                tables::NO_FREEZE,
                tables::NO_FILLFACTOR,
                tables::BATCH_SIZE,
            ],
        },
        shard::SECTION,
    ],
    run,
    failure_code: EXIT_FAILURE,
};

fn run(mut arguments: Arguments) -> Result<u8, Failure> {
    let benchmark = &mut arguments.benchmark;
    if !arguments.initialize {
        if benchmark.load.scripts.is_empty() {
            benchmark
                .load
                .scripts
                .add_builtin(scripts::builtin_named(DEFAULT_SCRIPT)?, 1)?;
        }
        benchmark.load.scripts.check(benchmark.load.protocol)?;
    }
    arguments.take_database(&COMMAND)?;
    arguments.check_server()?;
    match arguments.initialize {
        true => initialize(arguments),
        false => measure(arguments),
    }
}

pub fn check_tables(tables: &init::Options) -> Result<(), Failure> {
    let method_alone = tables.partition_method.is_some() && tables.partitions == 0;
    refuse([(
        method_alone,
        "--partition-method requires greater than zero --partitions",
    )])
}

/// Most options of `-i` shape pgbench's tables, and would do nothing for a workload's own.
fn check_own_tables(arguments: &Arguments) -> Result<(), Failure> {
    let (scripts, tables) = (&arguments.benchmark.load.scripts, &arguments.tables);
    let heeded = init::Options {
        scale: tables.scale,
        no_vacuum: tables.no_vacuum,
        quiet: tables.quiet,
        unlogged: tables.unlogged,
        ..init::Options::default()
    };
    refuse([(
        scripts.has_builtin() && !scripts.has_standard_builtin() && *tables != heeded,
        "of the initialization options, only -s, -n, -q and --unlogged-tables apply to this workload's tables",
    )])
}

fn initialize(mut arguments: Arguments) -> Result<u8, Failure> {
    let misplaced = arguments.modes.contains(&Mode::Benchmarking);
    refuse([(
        misplaced,
        "some of the specified options cannot be used in initialization (-i) mode",
    )])?;
    check_tables(&arguments.tables)?;
    check_own_tables(&arguments)?;
    arguments.tables.jobs = arguments.benchmark.load.jobs;
    let server = arguments.server(arguments.tables.jobs, "initialization")?;
    load_tables(
        &server.connector,
        &arguments.tables,
        &[&arguments.benchmark.load.scripts],
    )?;
    Ok(0)
}

fn measure(mut arguments: Arguments) -> Result<u8, Failure> {
    check_combinations(&arguments)?;
    arguments.check_files([])?;
    let benchmark = &mut arguments.benchmark;
    benchmark.vacuum = match (arguments.tables.no_vacuum, arguments.vacuum_all) {
        (true, _) => Vacuum::None,
        (false, true) => Vacuum::All,
        (false, false) => Vacuum::Usual,
    };
    benchmark.inspect = arguments.outputs.show_details();
    benchmark.banner = arguments.outputs.allow_text();
    benchmark.narrate = true;
    if arguments.use_temporary_server && benchmark.load.scripts.has_builtin() {
        // -s sizes the tables here, and is not an option that the run ignores.
        benchmark.load.scale = None;
    }

    let benchmark = &arguments.benchmark;
    let server = arguments.server(
        benchmark.load.clients + usize::from(benchmark.observe),
        "setup",
    )?;
    if arguments.use_temporary_server {
        arguments.load_tables(&server)?;
    }
    let mut live = Live::new(&benchmark.options(), arguments.progress_timestamp);
    let finished = benchmark.run(&server.connector, &mut live)?;
    Ok(arguments.outputs.conclude(&finished))
}

fn check_combinations(arguments: &Arguments) -> Result<(), Failure> {
    refuse([(
        arguments.modes.contains(&Mode::Initialization) && !arguments.use_temporary_server,
        "some of the specified options cannot be used in benchmarking mode",
    )])?;
    Scenario::benchmark(&arguments.benchmark.load)?;
    refuse([(
        arguments.progress_timestamp && arguments.benchmark.progress_s.is_none(),
        "--progress-timestamp is allowed only under --progress",
    )])?;
    check_own_tables(arguments)?;
    check_tables(&arguments.tables)
}
