//! The options of `compare` and `sweep`.

use std::path::{Path, PathBuf};

use super::{lists, plan_file};
use crate::cli::Arguments;
use crate::cli::definition::{Opt, Section, Stop, set};
use crate::cli::options::{connection, load, output, scripts, tables};
use crate::cli::report::{read_text, unreadable};
use crate::cli::value::Value;
use crate::conninfo;
use crate::event::Failure;
use crate::experiment::study::{Load, Sql};
use crate::output_file::OutputFile;
use crate::record::study::Metric;
use crate::report::study::Style;
use crate::scenario::Scripts;

const MOST_ROUNDS: i64 = 10_000;

#[derive(Default)]
pub struct StudyArguments {
    pub targets: Vec<Named>,
    pub settings: Vec<Scoped<(String, String)>>,
    pub setup: Vec<Scoped<Sql>>,
    pub reset: Vec<Sql>,
    pub loads: Option<Vec<Load>>,
    pub variations: Vec<Variation>,
    /// The keys that an option gave one value, each with whether that was in a plan file.
    fixed: Vec<(String, bool)>,
    pub rounds: Option<usize>,
    pub warmup_s: Option<f64>,
    pub tolerance_percent: Option<f64>,
    pub metric: Option<Metric>,
    pub no_observe: bool,
    pub resume: bool,
    pub csv: Option<OutputFile>,
    pub style: Option<Style>,
    /// A plan file's, which any on the command line replace.
    pub planned_scripts: Scripts,
    /// While a plan file is read: where its paths start from.
    pub plan_directory: Option<PathBuf>,
    /// The plan, setup and reset files.
    pub files_read: Vec<PathBuf>,
}

pub struct Named {
    pub name: String,
    pub location: Location,
    /// The command line may move a plan file's target.
    is_from_plan: bool,
}

pub enum Location {
    Build(PathBuf),
    Server(String),
}

/// For the target of that name, or for all.
pub type Scoped<T> = (Option<String>, T);

pub struct Variation {
    pub key: String,
    pub values: Vec<String>,
    pub directory: PathBuf,
    pub is_from_plan: bool,
}

impl StudyArguments {
    /// No shell expands a `~` in a plan, and not all do after `NAME=`.
    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        match (name.as_ref().strip_prefix("~"), std::env::home_dir()) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => self.plan_directory.clone().unwrap_or_default().join(name),
        }
    }

    pub fn add_target(&mut self, name: String, location: Location) -> Result<(), Failure> {
        // A connection string without a name in front would otherwise have its start taken for one.
        if name.trim().is_empty()
            || name.contains([':', '='])
            || name.contains(char::is_control)
            || conninfo::is_keyword(name.trim())
        {
            return Err(Failure::new("a target has no name, or one that cannot be used")
                .detail("A name has no \":\", \"=\" or control character, and is not a connection keyword such as \"host\".")
                .hint("Write, for example, --server \"old=host=db1 port=5432\" or --build new=/usr/local/pgsql."));
        }
        // An unset shell variable must not send the load to the default server.
        if matches!(&location, Location::Server(conninfo) if conninfo.trim().is_empty()) {
            return Err(Failure::new(format!(
                "target \"{name}\" has an empty connection string"
            )));
        }
        let target = Named {
            name,
            location,
            is_from_plan: self.plan_directory.is_some(),
        };
        match self
            .targets
            .iter_mut()
            .find(|known| known.name == target.name)
        {
            None => self.targets.push(target),
            Some(known) if known.is_from_plan && !target.is_from_plan => *known = target,
            Some(known) => {
                return Err(Failure::new(format!(
                    "two targets are named \"{}\"",
                    known.name
                )));
            }
        }
        Ok(())
    }

    pub fn add_setting(&mut self, target: Option<String>, name: &str, value: String) {
        if target.is_none() {
            self.fix(&setting_name(name));
        }
        self.settings.push((target, (setting_name(name), value)));
    }

    fn fix(&mut self, key: &str) {
        self.fixed
            .push((key.to_owned(), self.plan_directory.is_some()));
    }

    /// Whether a plan file, or else the command line, gave this key one value.
    pub fn is_fixed(&self, key: &str, in_plan: bool) -> bool {
        (self.fixed.iter()).any(|fixed| fixed.0 == key && fixed.1 == in_plan)
    }

    pub fn vary(&mut self, key: &str, values: Vec<String>) -> Result<(), Failure> {
        let variation = Variation {
            key: setting_name(key),
            values,
            directory: self.path(""),
            is_from_plan: self.plan_directory.is_some(),
        };
        match self
            .variations
            .iter_mut()
            .find(|known| known.key == variation.key)
        {
            None => self.variations.push(variation),
            Some(known) if known.is_from_plan && !variation.is_from_plan => *known = variation,
            Some(_) => return Err(Failure::new(format!("\"{key}\" is varied twice"))),
        }
        Ok(())
    }

    pub fn read_sql(&mut self, file: &str) -> Result<Sql, Failure> {
        let path = self.path(file).into_os_string();
        self.files_read.push(path.clone().into());
        let text = String::from_utf8(read_text(&path)?);
        Ok(Sql {
            text: text.map_err(|_| unreadable(&path, "it is not in UTF-8"))?,
            file: file.to_owned(),
        })
    }
}

/// As the server reads it.
fn setting_name(name: &str) -> String {
    name.trim().to_ascii_lowercase().replace('-', "_")
}

/// Splits `[NAME:]REST`.
fn scoped(text: &str) -> Scoped<&str> {
    match text.split_once(':') {
        Some((target, rest)) => (Some(target.to_owned()), rest),
        None => (None, text),
    }
}

/// The value is not shown in a refusal: it may be a connection string.
fn add_target(
    arguments: &mut Arguments,
    value: &Value,
    location: fn(&StudyArguments, String) -> Location,
) -> Result<(), Stop> {
    let (name, place) = value.assignment().unwrap_or_default();
    let location = location(&arguments.study, place);
    Ok(arguments.study.add_target(name, location)?)
}

pub const PLAN: Opt = Opt::valued(
    "plan",
    "FILE",
    "read targets and options from a TOML file; the command line overrides it",
    |a, v| plan_file::apply(a, v.os()),
);

const BUILD: Opt = Opt::valued(
    "build",
    "NAME=BINDIR",
    "a target whose server rbench creates, loads and removes; the first target is the baseline",
    |a, v| add_target(a, v, |study, bindir| Location::Build(study.path(bindir))),
);

const SERVER: Opt = Opt::valued(
    "server",
    "NAME=CONNINFO",
    "a target that is running",
    |a, v| add_target(a, v, |_, conninfo| Location::Server(conninfo)),
);

const SET: Opt = Opt::valued(
    "set",
    "[NAME:]SETTING=VALUE",
    "a setting of all targets, or of one; a running server takes only those of a session",
    |a, v| {
        let (name, value) = v.assignment()?;
        let (target, name) = scoped(&name);
        a.study.add_setting(target, name, value);
        Ok(())
    },
);

const SETUP: Opt = Opt::valued(
    "setup",
    "[NAME:]FILE",
    "SQL to run on all targets, or on one, once the tables are loaded",
    |a, v| {
        let text = v.text();
        let (target, file) = scoped(&text);
        let sql = a.study.read_sql(file)?;
        a.study.setup.push((target, sql));
        Ok(())
    },
);

const RESET: Opt = Opt::valued(
    "reset",
    "FILE",
    "SQL to run on a target between its runs",
    |a, v| {
        let sql = a.study.read_sql(&v.text())?;
        a.study.reset.push(sql);
        Ok(())
    },
);

pub const CLIENTS: Opt = Opt::valued(
    "client",
    "LIST",
    "client counts, as in 1,8,16..128:8 or 1..64:x2; 400/20 is 400 clients in 20 jobs (default: 1)",
    |a, v| {
        let loads = lists::loads(&v.text()).map_err(|reason| v.invalid(reason))?;
        set(&mut a.study.loads, Some(loads))
    },
)
.short('c');

const VARY: Opt = Opt::valued(
    "vary",
    "KEY=V1,V2",
    "measure with each value of workload, protocol, scale, tables (logged, unlogged), rate or a server setting",
    |a, v| {
        let (key, values) = v.assignment()?;
        let values = values.split(',').map(|value| value.trim().to_owned());
        Ok(a.study.vary(&key, values.collect())?)
    },
);

const ROUNDS: Opt = Opt::valued(
    "rounds",
    "NUM",
    "how often each target runs each cell (default: 10 to compare, 3 to sweep)",
    |a, v| set(&mut a.study.rounds, Some(v.integer(1..=MOST_ROUNDS)?)),
);

const TIME: Opt = Opt::valued(
    "time",
    "DURATION",
    "the length of one run, as in 500ms, 30 or 5min (default: 5s)",
    |a, v| match v.duration()? {
        ..0.001 => Err(v.invalid("a run must last at least 1ms").into()),
        seconds => set(&mut a.benchmark.load.duration_s, Some(seconds)),
    },
)
.short('T');

const WARMUP: Opt = Opt {
    help: "run this long before each run, uncounted (default: a fifth of -T)",
    apply: |a, v| set(&mut a.study.warmup_s, Some(v.duration()?)),
    ..load::WARMUP
};

const TOLERANCE: Opt = Opt::valued(
    "tolerance",
    "PERCENT",
    "the largest change that does not matter (default: 5)",
    |a, v| match v.text().trim_end_matches('%').trim().parse() {
        Ok(percent @ 0.0..100.0) => set(&mut a.study.tolerance_percent, Some(percent)),
        _ => Err(v
            .invalid(format!(
                "\"{}\" is not a percentage from 0 to below 100",
                v.text()
            ))
            .into()),
    },
);

const METRIC: Opt = Opt::valued(
    "metric",
    "METRIC",
    "compare by tps, or by a latency percentile such as p99 (default: tps, and p90 under -R)",
    |a, v| {
        set(
            &mut a.study.metric,
            Some(v.text().parse().map_err(|reason| v.invalid(reason))?),
        )
    },
);

const OBSERVE: Opt = Opt {
    help: "",
    apply: |a, _| set(&mut a.study.no_observe, false),
    ..output::OBSERVE
};

const NO_OBSERVE: Opt = Opt::flag(
    "no-observe",
    "do not sample the servers' wait events and counters",
    |a, _| set(&mut a.study.no_observe, true),
);

const RESUME: Opt = Opt::flag(
    "resume",
    "go on with a study that was stopped, or give a finished one more --rounds",
    |a, _| set(&mut a.study.resume, true),
);

pub const FORMAT: Opt = Opt::valued(
    "format",
    "FORMAT",
    "print a comparison or a sweep as text or markdown",
    |a, v| match v.bytes() {
        b"text" => set(&mut a.study.style, Some(Style::Plain)),
        b"markdown" => set(&mut a.study.style, Some(Style::Markdown)),
        _ => Err(v
            .invalid(format!("\"{}\" is neither text nor markdown", v.text()))
            .into()),
    },
);

pub const CSV: Opt = Opt::valued(
    "csv",
    "FILE",
    "write a row for each cell and target",
    |a, v| set(&mut a.study.csv, Some(OutputFile::named(v.os()))),
);

/// An option that gives one value to a key of `--vary`.
macro_rules! fixing {
    ($key:literal, $option:expr) => {
        Opt {
            apply: |a, v| {
                a.study.fix($key);
                ($option.apply)(a, v)
            },
            ..$option
        }
    };
}

/// What a plan file may say, besides its targets, settings and variations.
pub const PLANNABLE: [Section; 4] = [
    Section {
        title: "Cells",
        options: &[
            CLIENTS,
            VARY,
            scripts::BUILTIN,
            scripts::FILE,
            scripts::SKIP_SOME_UPDATES,
            scripts::SELECT_ONLY,
            scripts::DEFINE,
            scripts::DIALECT,
        ],
    },
    Section {
        title: "Method",
        options: &[
            ROUNDS,
            TIME,
            WARMUP,
            TOLERANCE,
            METRIC,
            SETUP,
            RESET,
            tables::NO_VACUUM.described("neither vacuum nor empty the history between runs"),
            OBSERVE,
            NO_OBSERVE,
        ],
    },
    Section {
        title: "Each run",
        options: &[
            load::JOBS.described("how many threads share the clients (default: 1)"),
            fixing!("protocol", load::PROTOCOL),
            load::CONNECT,
            fixing!("rate", load::RATE),
            load::LATENCY_LIMIT,
            output::REPORT_PER_COMMAND.described("give each command's latency"),
            load::MAX_TRIES,
            load::CONTINUE_ON_ERROR,
            load::GRACE.described("this long after -T, cancel what still runs (default: 1min)"),
            load::RANDOM_SEED,
            connection::NO_SCRAM_CACHE,
        ],
    },
    Section {
        title: "Tables",
        options: &[
            fixing!("scale", tables::SCALE),
            tables::INIT_STEPS,
            tables::FILLFACTOR,
            tables::FOREIGN_KEYS,
            tables::PARTITIONS,
            tables::PARTITION_METHOD,
            fixing!("tables", tables::UNLOGGED_TABLES),
            tables::TABLESPACE,
            tables::INDEX_TABLESPACE,
            tables::NO_FREEZE,
            tables::NO_FILLFACTOR,
            tables::BATCH_SIZE,
        ],
    },
];

pub const SECTIONS: &[Section] = &[
    Section {
        title: "Targets",
        options: &[
            BUILD,
            SERVER,
            SET,
            tables::INITIALIZE
                .described("drop and load the workloads' tables on running servers too"),
            PLAN,
        ],
    },
    Section { ..PLANNABLE[0] },
    Section { ..PLANNABLE[1] },
    Section { ..PLANNABLE[2] },
    Section { ..PLANNABLE[3] },
    Section {
        title: "Results",
        options: &[FORMAT, CSV, output::JSON, output::HTML, RESUME],
    },
    Section {
        title: "What a connection string leaves out",
        options: &[
            connection::HOST,
            connection::PORT,
            connection::USERNAME,
            connection::DBNAME.described("the database of a sweep that names no target"),
        ],
    },
];
