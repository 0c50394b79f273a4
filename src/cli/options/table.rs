//! Every option, once: its spelling, its help, its type and its parser.

use std::ffi::OsString;
use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;

use bstr::BString;

use super::baseline::SavedRun;
use super::cells::{self, Variation};
use super::definition::{Field, Mode, Opt, Stop, Takes, options, written};
use super::parse::{self, Seed, flag, output_file, text};
use super::scripts::{self, Chosen};
use super::shard::{self, ShardChoice};
use super::targets::{self, NamedTarget, Scoped, SqlFile};
use super::value::{Value, path_from};
use super::written::{FlagOr, Joined, KeyRule, uses};
use crate::base::event::Failure;
use crate::base::output_file::OutputFile;
use crate::base::stats::Micros;
use crate::cli::plan_syntax::{Flag, List};
use crate::engine::init::PartitionMethod;
use crate::engine::scenario::Watcher;
use crate::import;
use crate::lab::setup::SetupFile;
use crate::lab::study::Clients;
use crate::model::plan::Phase;
use crate::model::plan::Variable;
use crate::model::record::Cores;
use crate::model::record::Figure;
use crate::model::record::Flaw;
use crate::model::record::Threshold;
use crate::model::study::{self, Slicing};
use crate::postgres::wire::frontend::Protocol;
use crate::report::Format;
use crate::script::Dialect;

type Action = fn(&mut Options, &Value) -> Result<(), Stop>;

options! {
    /// What a command line or a plan gives. Defaults are left to the command that uses it.
    pub struct Options {
        pub operands: Vec<OsString>,
        /// Without passwords.
        pub command_line: Vec<String>,
        /// Plans, and their scripts.
        pub files_read: Vec<PathBuf>,
        pub scripts: Chosen,
        pub bystander_scripts: Chosen,
        /// Whether the command keeps a journal beside its `--json` file.
pub can_resume: bool,
/// Whether a plan was made from a log.
pub is_imported: bool,
/// Whether the command line has anything that pgbench lacks.
pub is_extended: bool,
pub observe: Option<bool>,
        pub targets: Vec<NamedTarget>,
        pub variations: Vec<Variation>,
        /// Once `--prometheus` is being served.
        pub watcher: Option<Watcher>,
        pub groups: Option<Vec<GroupTable>>,
        pub phases: Option<Vec<Phase>>,
    }

    // The server.
    in Any {
        /// database to use, or a connection string or URI
        -d dbname("DBNAME"): Option<BString> = |v| Ok(v.bytes().into());
        /// the server's host, or the directory of its socket
        -h host("HOSTNAME"): Option<String> = text;
        /// the server's port
        -p port("PORT"): Option<String> = text;
        /// role to connect as
        -U username("USERNAME"): Option<BString> = |v| Ok(v.bytes().into());
        /// derive SCRAM keys anew for every connection, as libpq does
        no_scram_cache: bool = flag;
        /// create a temporary server, load it, run, and remove it; BINDIR holds PostgreSQL's
        /// programs
        temp_server["BINDIR"]: Option<Option<PathBuf>> = |v| Ok(v.raw.clone().map(Into::into));
        /// a setting of the temporary server; repeatable
        set("NAME=VALUE"): Vec<Scoped<(String, String)>> = targets::setting;
        /// options for the temporary server's initdb, as in --initdb="-k --wal-segsize=64"
        initdb("OPTIONS"): Vec<Scoped<Vec<String>>> = targets::initdb;
        /// put the temporary server's data in DIR (default: TMPDIR)
        data_dir("DIR"): Vec<Scoped<PathBuf>> = targets::data_dir;
        /// keep a copy of the loaded tables in DIR, and start from it next time (default:
        /// ~/.cache/rbench/data)
        keep_data["DIR"]: Option<PathBuf> = targets::kept_data;
        /// keep the temporary server's files and log after the run
        keep_cluster: bool = flag;
        /// let an imported plan write to a running server
        allow_writes: bool = flag;
/// keep the temporary server on these cores, as in 0-3,8
        pin_server("LIST"): Option<Option<Cores>> = parse::cores;
        /// keep the clients' threads on these cores
        pin_clients("LIST"): Option<Option<Cores>> = parse::cores;
    }

    // Both for loading tables and for running.
    in Any {
        /// drop, create and fill the standard tables, or those of the workload that -b names
        -i initialize: bool = flag;
        /// leave out the vacuum step
        -n no_vacuum: bool = flag;
        /// size of the tables, in units of 100,000 accounts
        -s scale("NUM"): Option<u32> = Value::positive;
        /// how many threads share the clients (default: 1); with -i, how many connections load
        -j jobs("NUM"): Option<usize> = Value::positive;
        /// trace every command of every client
        debug: bool = flag;
        /// run a built-in script, with weight W among the others (default: 1); "-b list" names them
        -b builtin("NAME[@W]") => Options::add_builtin;
        /// print a built-in script and exit
        show_script("NAME") => |_, v| scripts::show(v);
        /// read scripts as legacy (pgbench 9.5: one command per line) or modern (default: detect)
        dialect("DIALECT"): Option<Dialect> =
            |v| v.either(("legacy", Dialect::Legacy), ("modern", Dialect::Modern));
    }

    // How the tables are made.
    in Initialization {
        /// the steps of -i (default: dtgvp): d drop, t create, g fill from the client, G fill on
        /// the server, v vacuum, p primary keys, f foreign keys
        -I init_steps("STEPS"): Option<String> = parse::init_steps;
        /// how full to pack the tables' pages, 10 to 100
        -F fillfactor("NUM"): Option<u32> = |v| v.integer(10..=100);
        /// report loading only every five seconds
        -q quiet: bool = flag;
        /// add foreign keys after the other steps
        foreign_keys: bool = flag;
        /// where the tables go
        tablespace("TABLESPACE"): Option<String> = text;
        /// where the indexes go
        index_tablespace("TABLESPACE"): Option<String> = text;
        /// split the accounts over this many partitions
        partitions("NUM"): Option<u32> = Value::count;
        /// range (the default) or hash
        partition_method("METHOD"): Option<PartitionMethod> = parse::partition_method;
        /// make tables that write no WAL
        unlogged_tables: bool = flag;
        /// load without COPY's FREEZE option
        no_freeze: bool = flag;
        /// create the tables without a fillfactor clause
        no_fillfactor: bool = flag;
        /// commit the load after every NUM rows
        batch_size("NUM"): Option<u64> = Value::positive;
    }

    // What the clients run.
    in Benchmarking {
        /// run the script in a file, with weight W (default: 1)
        -f file("FILENAME[@W]") => |o, v| scripts::add_file(&mut o.scripts, v, o.dialect);
        /// short for "-b simple-update"
        -N skip_some_updates => |o, _| scripts::add_builtin(&mut o.scripts, "simple-update");
        /// short for "-b select-only"
        -S select_only => |o, _| scripts::add_builtin(&mut o.scripts, "select-only");
        /// give a script variable its first value
        -D define("VARNAME=VALUE"): Vec<Variable> = scripts::variable;
        /// send statements as simple (the default), extended or prepared
        -M protocol("MODE"): Option<Protocol> = parse::protocol;
        /// an integer, "time" (the default) or "rand"
        random_seed("SEED"): Option<Seed> = |v| parse::seed(&v.text(), "--random-seed option");
        /// vacuum the accounts too before the run
        -v vacuum_all: bool = flag;
    }

    // How many clients run, how fast, and for how long.
    in Benchmarking {
        /// how many clients run at once (default: 1)
        -c client("NUM") as Joined: Option<Vec<Clients>> = cells::clients;
        /// connect anew for every transaction
        -C connect: bool = flag;
        /// connect anew after every NUM transactions, outside their latency
        reconnect_every("NUM"): Option<u64> = Value::positive;
        /// start NUM transactions per second in total, at random moments
        -R rate("NUM"): Option<Option<f64>> = parse::rate => Options::vary_rate;
        /// count transactions over NUM ms as late; with -R, skip those that would start later than
        /// that
        -L latency_limit("NUM"): Option<Option<f64>> = parse::latency_limit;
        /// end after NUM transactions per client (default: 10)
        -t transactions("NUM"): Option<u64> = Value::positive;
        /// end after NUM seconds, or after a duration such as 500ms or 5min
        -T time("NUM"): Option<f64> = parse::run_length;
        /// run this long before measuring
        warmup("DURATION"): Option<f64> = Value::duration;
        /// start the clients one by one over this time
        ramp("DURATION"): Option<f64> = Value::duration;
        /// cancel transactions that still run this long after -T
        grace("DURATION"): Option<f64> = Value::duration;
        /// never poll for replies, even on an idle core
        no_busy_wait: bool = flag;
    }

    // What they do about errors.
    in Benchmarking {
        /// tries for a transaction that meets a serialization failure or a deadlock (default: 1; 0
        /// is unlimited)
        max_tries("NUM"): Option<u32> = parse::max_tries;
        /// let an SQL error fail the transaction, not the client
        continue_on_error: bool = flag;
        /// reconnect clients that lose the server, and report the outages
        reconnect: bool = flag;
        /// stop everything as soon as one client aborts
        exit_on_abort: bool = flag;
        /// also print the errors that do not abort a client
        verbose_errors: bool = flag;
    }

    // What is reported, and where to.
    in Benchmarking {
        /// print a progress line every NUM seconds
        -P progress("NUM"): Option<u32> = Value::positive;
        /// show the time of progress lines in seconds since 1970
        progress_timestamp: bool = flag;
        /// give each command's latency, failures and retries
        -r report_per_command: bool = flag;
        // The name that -r had through pgbench 14.
        report_latencies: bool = flag;
        /// count failures by their cause
        failures_detailed: bool = flag;
        /// add latency percentiles (default: 50,90,99,99.9) and the maximum
        percentiles["LIST"] as FlagOr<Joined>: Option<Vec<f64>> = parse::percentiles;
        /// exit with 3 unless CONDITION holds, as in 'p99<5ms', 'tps>1000' or
        /// 'checkout:failures<1%'; repeatable
        threshold("CONDITION"): Vec<Threshold> = parse::threshold;
        /// accept these flaws as intended: cut-short, not-recovered, commits-lost, mostly-failed,
        /// no-rows, unlike-baseline, server-changed, other-results, stalls or slower-script
        expect("FLAW[,...]"): Vec<Vec<Flaw>> = parse::flaws;
        /// sample the server's wait events and counters, over one more connection
        observe => |o, _| { o.observe = Some(true); Ok(()) };
        /// do not sample the servers' wait events and counters
        no_observe => |o, _| { o.observe = Some(false); Ok(()) };
        /// after the run, profile a local server with Linux perf
        profile: bool = flag;
        /// write the profile as folded stacks, for other tools
        stacks("FILE"): Option<OutputFile> = output_file;
        /// write the whole result as JSON; - writes it to stdout instead of the report
        json("FILE"): Option<OutputFile> = output_file;
        /// write a report with charts, as one page that works offline
        html("FILE"): Option<OutputFile> = output_file;
        /// show the changes from a result that --json saved, and allow thresholds such as
        /// 'p99<baseline+10%'
        baseline("FILE"): Option<SavedRun> = SavedRun::read;
        /// serve Prometheus metrics at /metrics while running (default host: 127.0.0.1)
        prometheus("[HOST:]PORT"): Option<SocketAddr> = parse::listening_address;
        /// write a line for each transaction to a file
        -l log: bool = flag;
        /// how log files' names begin (default: pgbench_log)
        log_prefix("PREFIX"): Option<OsString> = |v| Ok(v.os().into());
        /// log one summary line for every NUM seconds
        aggregate_interval("NUM"): Option<u32> = Value::positive;
        /// log only this share of transactions, such as 0.01
        sampling_rate("NUM"): Option<f64> = parse::sampling_rate;
    }

    // Capacity and failover.
    in Benchmarking {
        /// search for the highest rate that meets every --threshold; each step lasts -T (default:
        /// 5s)
        find_limit: bool = flag;
        /// commit numbered marks to a table of rbench's own, to detect commits that a failover
        /// loses
        audit: bool = flag;
        /// with --audit, measure this standby's lag; repeatable
        replica("CONNINFO"): Vec<String> = text;
        /// what -R does with transactions that fell due in an outage: catch-up (the default) or
        /// drop
        backlog("POLICY"): Option<bool> = |v| v.either(("catch-up", false), ("drop", true));
    }

    // One run over several processes.
    in Benchmarking {
        /// run part I (from 0) of N of the whole load; "auto" asks Kubernetes, Slurm or MPI
        shard("I/N"): Option<ShardChoice> = ShardChoice::parse;
        /// start at this time by the server's clock, instead of waiting for the other shards
        start_at("EPOCH_SECONDS"): Option<Micros> = shard::start_time;
        /// how long to wait for the other shards (default: 5min)
        shard_timeout("DURATION"): Option<f64> = Value::positive_duration;
        /// a name that keeps this run's shards apart from another's
        shard_run("NAME"): Option<String> = text;
    }

    // Storms.
    in Any {
        /// open NUM connections at once
        burst("NUM"): Option<u64> = Value::positive;
        /// repeat the burst until -T is over
        every("DURATION"): Option<f64> = Value::positive_duration;
        /// connections per second, at random moments; with two rates, a ramp over -T
        connect_rate("RATE[..RATE]"): Option<(f64, f64)> = parse::connect_rate;
        /// delay new connections while NUM are unfinished (default: 10000)
        max_in_flight("NUM"): Option<usize> = Value::positive;
        /// stay connected this long after the script
        hold("DURATION"): Option<f64> = Value::duration;
        /// close the socket without a Terminate message
        drop_socket: bool = flag;
        /// after a failure to connect, try to connect up to NUM more times
        retries("NUM"): Option<u32> = Value::count;
        /// the pause before the first of those tries (default: 100ms); it doubles, with jitter
        backoff("DURATION"): Option<f64> = Value::duration;
        /// give up on connecting, or on a reply, after this long (default: never, or 30s in a storm)
        timeout("DURATION"): Option<f64> = Value::positive_duration;
        /// connect from these local addresses in turn, for more ports; repeatable
        source_address("ADDRESS[,...]"): Vec<Vec<IpAddr>> = parse::addresses;
        /// keep NUM other clients at work, and report how the storm affects them
        bystanders("NUM"): Option<usize> = Value::count;
        /// the bystanders' script (default: the storm's)
        bystander_file("FILENAME") =>
            |o, v| Ok(scripts::compile(&mut o.bystander_scripts, v.os().as_ref(), 1, o.dialect)?);
        /// a built-in script for the bystanders
        bystander_builtin("NAME") =>
            |o, v| scripts::add_builtin(&mut o.bystander_scripts, &v.text());
        /// the bystanders' transactions per second (default: unlimited)
        bystander_rate("NUM"): Option<f64> = parse::bystander_rate;
        /// measure the bystanders this long before and after the storm (default: 1s)
        settle("DURATION"): Option<f64> = Value::positive_duration;
    }

    // Comparisons and sweeps.
    in Any {
        /// read options, groups and phases from a TOML file; the command line overrides it
        plan("FILE") => |o, v| { o.files_read.push(v.os().into()); Ok(()) };
        /// a target whose server rbench creates, loads and removes; the first target is the
        /// baseline
        build("NAME=BINDIR") => |o, v| Ok(o.add_target(NamedTarget::build(v)?)?);
        /// a target that is a running server
        server("NAME=CONNINFO") => |o, v| Ok(o.add_target(NamedTarget::server(v)?)?);
        /// SQL or a dump to load on all targets, or on one, after the standard tables
        setup("[NAME:]FILE"): Vec<Scoped<SqlFile<SetupFile>>> = SqlFile::scoped;
        /// replay this server log instead of scripts, on the dump that --setup names; repeatable,
        /// and - is stdin
        replay("LOG"): Vec<PathBuf> = |v| Ok(path_from(v.directory(), v.os()));
/// with -t, restart a build before each transaction, with its data out of the page cache
        cold: bool = flag;
        /// SQL that prepares a target for each run, and again after the warm-up;
        /// with -t, for each transaction
        reset("FILE"): Vec<SqlFile> = |v| SqlFile::read(v.directory(), &v.text());
        /// measure with each value of workload, protocol, scale, tables (logged, unlogged), rate
        /// or a server setting
        vary("KEY=V1,V2") => |o, v| Ok(o.add_variation(Variation::parse(v)?)?);
        /// the time limit for all rounds together; the fewest rounds always run (default: 150s per
        /// target and cell, or the time of 15 rounds if that is longer)
        budget("DURATION"): Option<f64> = Value::positive_duration;
        /// the length of a target's turn, or off for whole runs (default: auto)
        slice("DURATION"): Option<Slicing> = parse::slicing;
        /// run this many rounds of each cell; with --budget, at least this many (default: until
        /// there is a verdict; 3 in a sweep)
        rounds("NUM"): Option<usize> = |v| v.integer(1..=10_000);
        /// the largest change that does not matter (default: 5)
        tolerance("PERCENT"): Option<f64> = parse::tolerance;
        /// what to compare: tps, mean, a percentile such as p99, or the server's cpu, wal, buffers,
        /// temp or memory (default: tps; p90 with -R; mean with -t)
        metric("METRIC"): Option<Figure> = |v| study::metric::parse(&v.text()).map_err(|reason| v.invalid(reason));
        // Overrides a plan's `expect = "slower-script"`. Help leaves it out, since it is the default.
        fail_on_script: bool = flag;
        /// continue a study that was stopped, or extend a finished one with more --budget or
        /// --rounds
        resume: bool = flag;
        /// print the report as text or markdown
        format("FORMAT"): Option<Format> =
            |v| v.either(("text", Format::Plain), ("markdown", Format::Markdown));
        /// show every cell in full, and not only the overview
        every_cell: bool = flag;
        /// write a row for each cell and target
        csv("FILE"): Option<OutputFile> = output_file;
    }

    // `import`.
    in Any {
        /// where to write the scripts, their feeds and plan.toml; it must be new or empty
        output("DIR"): Option<PathBuf> = parse::directory;
        /// the server's log_line_prefix, if it is not a usual one
        log_line_prefix("PREFIX"): Option<import::Prefix> =
            |v| import::Prefix::new(&v.text()).map_err(|reason| v.invalid(reason));
        /// keep only the statements that read
        read_only: bool = flag;
        /// use only the log's statements from this database; repeatable
        database("NAME"): Vec<String> = text;
        /// use only the log's statements from this role; repeatable
        user("NAME"): Vec<String> = text;
        /// use only the log's statements from this application_name; repeatable
        application("NAME"): Vec<String> = text;
        /// leave out a database, user or application, as in user=monitor; repeatable
        exclude("KIND=NAME"): Vec<(import::NameKind, String)> = |v| import::NameKind::with_name(&v.text())
            .ok_or_else(|| v.is_not("database=NAME, user=NAME or application=NAME"));
        /// use the log from this time on, as in "2025-01-31 12:00"
        since("TIME"): Option<import::Micros> = parse::log_time;
        /// use the log up to this time
        until("TIME"): Option<import::Micros> = parse::log_time;
    }

    // Revisions, and the search among them.
    in Any {
        /// the Git repository, which is only read (default: the current directory)
        repo("DIR"): Option<PathBuf> = |v| Ok(path_from(v.directory(), v.os()));
        /// a shell command that builds a checkout and installs it into $RBENCH_PREFIX (default:
        /// build PostgreSQL, optimised and with symbols)
        make("COMMAND"): Option<String> = text;
        /// where builds and their logs are kept (default: ~/.cache/rbench/builds)
        build_cache("DIR"): Option<PathBuf> = |v| Ok(path_from(v.directory(), v.os()));
        /// a target that is built from a revision, such as a branch or a tag
        rev("NAME=REV") => |o, v| Ok(o.add_target(NamedTarget::revision(v)?)?);
        /// the faster revision
        good("REV"): Option<String> = text;
        /// the slower revision; either may be the newer
        bad("REV"): Option<String> = text;
    }

    // `check` and `merge`.
    in Any {
        /// print the SQL of this many sample transactions, taking the files in turn
        show("NUM"): Option<u64> = Value::positive;
        /// merge even if shards are missing; the result is then not valid
        partial: bool = flag;
    }
}

/// A plan's `[[group]]`, as it was written.
pub struct GroupTable {
    pub name: String,
    pub server: Option<String>,
    pub own: Options,
}

impl Options {
    fn add_builtin(&mut self, value: &Value) -> Result<(), Stop> {
        let (builtin, weight) = scripts::weighted_builtin(value)?;
        // With -i, a workload that has tables of its own names those to load.
        if builtin.dataset.is_none() {
            self.modes.push(Mode::Benchmarking);
        }
        Ok((self.scripts.get_or_insert_default()).add_builtin(builtin, weight)?)
    }

    /// In a study, a list or a range of rates is short for `--vary rate`.
    fn vary_rate(&mut self, value: &Value) -> Result<(), Stop> {
        if let Some(variation) = Variation::of_rates(value) {
            self.rate = None;
            self.add_variation(variation)?;
        }
        Ok(())
    }

    pub fn add_target(&mut self, target: NamedTarget) -> Result<(), Failure> {
        let name = &target.name;
        if self.targets.iter().any(|known| known.name == *name) {
            return Err(Failure::new(format!("two targets are named \"{name}\"")));
        }
        self.targets.push(target);
        Ok(())
    }

    pub fn add_variation(&mut self, variation: Variation) -> Result<(), Failure> {
        let key = &variation.key;
        if self.varies(key) {
            return Err(Failure::new(format!("\"{key}\" is varied twice")));
        }
        self.variations.push(variation);
        Ok(())
    }

    pub fn varies(&self, key: &str) -> bool {
        self.variations.iter().any(|varied| varied.key == key)
    }

    /// Whether an option gives one value to this key of `--vary`.
    pub fn fixes(&self, key: &str) -> bool {
        match key {
            "workload" => self.scripts.is_some(),
            "protocol" => self.protocol.is_some(),
            "rate" => self.rate.is_some(),
            "scale" => self.scale.is_some(),
            "tables" => self.unlogged_tables,
            _ => (self.set.iter()).any(|(target, (name, _))| target.is_none() && name == key),
        }
    }
}
