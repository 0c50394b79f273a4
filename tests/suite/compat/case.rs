//! Running one case in both programs, and comparing all that they do.

use std::sync::LazyLock;

use regex::Regex;

use crate::support::{
    Cmd, Database, Mock, Output, Proxy, Recording, Target, mask_timings, pgbench,
    rbench_as_pgbench, wire,
};

pub const MODES: [&str; 3] = ["simple", "extended", "prepared"];

/// Lets a script raise an error or a notice in any query mode.
const FUNCTIONS: &str = "
CREATE FUNCTION fail(code text) RETURNS int LANGUAGE plpgsql AS
  $$ BEGIN RAISE 'planted failure' USING ERRCODE = code, DETAIL = 'a detail', HINT = 'a hint'; END $$;
CREATE FUNCTION notice(words text) RETURNS int LANGUAGE plpgsql AS
  $$ BEGIN RAISE NOTICE '%', words USING DETAIL = 'a detail'; RAISE WARNING 'and a warning'; RETURN 1; END $$;
";

#[derive(Clone, Default)]
pub struct Case {
    args: Vec<String>,
    files: Vec<(String, String)>,
    env: Vec<(&'static str, &'static str)>,
    setup: Option<&'static str>,
    mock: Option<fn() -> Mock>,
    shows: Vec<String>,
    interleaved: bool,
    timed: bool,
}

/// A run with these arguments, in which `''` is an empty one.
pub fn run(args: &str) -> Case {
    Case::default().with(args)
}

/// One seeded transaction of this script, unless `with` says otherwise.
pub fn script(text: &str) -> Case {
    run("-n -t 1 --random-seed=2024 -f script.sql").file("script.sql", text)
}

impl Case {
    pub fn with(mut self, args: &str) -> Self {
        self.args
            .extend(args.split_whitespace().map(|word| word.replace("''", "")));
        self
    }

    pub fn arg(mut self, arg: &str) -> Self {
        self.args.push(arg.into());
        self
    }

    pub fn file(mut self, name: &str, text: &str) -> Self {
        self.files.push((name.into(), text.into()));
        self
    }

    pub fn env(mut self, name: &'static str, value: &'static str) -> Self {
        self.env.push((name, value));
        self
    }

    /// SQL to run before each program.
    pub fn after(self, sql: &'static str) -> Self {
        Self {
            setup: Some(sql),
            ..self
        }
    }

    pub fn on_mock(self, start: fn() -> Mock) -> Self {
        Self {
            mock: Some(start),
            ..self
        }
    }

    /// Something that pgbench must print, which proves that the case provokes what it is meant to.
    /// A case without it must exit 0.
    pub fn shows(mut self, text: &str) -> Self {
        self.shows.push(text.into());
        self
    }

    /// Several clients write to stderr or to one log, so the order of lines is not compared.
    pub fn interleaved(self) -> Self {
        Self {
            interleaved: true,
            ..self
        }
    }

    /// The clock decides how much is done, so no figure is compared, and no traffic.
    pub fn timed(self) -> Self {
        Self {
            timed: true,
            ..self
        }
    }

    pub fn in_modes(self, modes: &'static [&str]) -> impl Iterator<Item = Self> {
        modes
            .iter()
            .map(move |mode| self.clone().with("-M").with(mode))
    }

    pub fn in_all_modes(self) -> impl Iterator<Item = Self> {
        self.in_modes(&MODES)
    }

    fn observe(&self, mut command: Cmd, db: &Database, proxy: &Proxy) -> (Output, Observation) {
        if let Some(sql) = self.setup {
            db.query(sql);
        }
        let mock = self.mock.map(|start| start());
        let endpoint = mock
            .as_ref()
            .map_or_else(|| proxy.endpoint(), Mock::endpoint);
        command = command.on(&endpoint).args(&self.args);
        command = self
            .files
            .iter()
            .fold(command, |command, (name, text)| command.file(name, text));
        command = self
            .env
            .iter()
            .fold(command, |command, (name, value)| command.env(name, value));
        let program = command.program().display().to_string();
        let output = command.run();
        let traffic = mock.map_or_else(
            || describe_traffic(proxy.take(), &output),
            |mock| mock.queries(),
        );
        let stderr = output
            .stderr
            .replace(&format!("port {}", endpoint.port), "port #");
        // getopt calls the program by its whole path.
        let stderr = without_pid(&stderr, &output).replace(&program, "PROGRAM");
        let observation = [
            ("exit code", vec![format!("{:?}", output.code)]),
            ("stdout", self.lines(&output.stdout)),
            (
                "stderr",
                self.in_order(comparable_stderr(self.lines(&stderr))),
            ),
            ("logs", self.logs(&output)),
            ("traffic", if self.timed { Vec::new() } else { traffic }),
        ];
        (output, observation)
    }

    fn lines(&self, text: &str) -> Vec<String> {
        static FIGURE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r" *-?\d+").unwrap());
        static TIME_USED: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"[\d.]+% of the maximum time").unwrap());
        let mut text = mask_timings(&TIME_USED.replace_all(text, "#% of the maximum time"));
        if self.timed {
            text = FIGURE.replace_all(&text, " #").into_owned();
        }
        text.split_inclusive('\n').map(String::from).collect()
    }

    fn in_order(&self, mut lines: Vec<String>) -> Vec<String> {
        if self.interleaved {
            lines.sort();
        }
        if self.timed {
            lines.dedup();
        }
        lines
    }

    fn logs(&self, output: &Output) -> Vec<String> {
        let mut lines = Vec::new();
        for (name, text) in output.files("") {
            if name.contains(&format!(".{}", output.pid)) {
                lines.push(without_pid(&name, output));
                lines.extend(self.in_order(self.lines(&self.mask_log(&text))));
            }
        }
        lines
    }

    /// A transaction's fields are client, number, latency, script, seconds, microseconds,
    /// then lag under -R, then retries.
    fn mask_log(&self, text: &str) -> String {
        let paced = self.args.iter().any(|arg| arg == "-R");
        let mask = |(index, field): (usize, &str)| {
            let is_time = matches!(index, 2 | 4 | 5) || (index == 6 && paced);
            if is_time {
                field.replace(|c: char| c.is_ascii_digit(), "")
            } else {
                field.into()
            }
        };
        let line = |line: &str| {
            line.split(' ')
                .enumerate()
                .map(mask)
                .collect::<Vec<_>>()
                .join("|")
        };
        text.split_inclusive('\n').map(line).collect()
    }

    /// Says how the two programs differ, if they do.
    fn difference(&self, reference: Cmd, db: &Database, proxy: &Proxy) -> Option<String> {
        let (output, expected) = self.observe(reference, db, proxy);
        let printed = |text: &String| output.stdout.contains(text) || output.stderr.contains(text);
        if !self.shows.iter().all(printed) || (self.shows.is_empty() && output.code != Some(0)) {
            return Some(format!(
                "{self}\n  the case is wrong, expecting {:?} of\n{output}",
                self.shows
            ));
        }
        let (_, actual) = self.observe(rbench_as_pgbench(), db, proxy);
        let differences: String = std::iter::zip(expected, actual)
            .filter_map(|((aspect, expected), (_, actual))| {
                first_difference(aspect, &expected, &actual)
            })
            .collect();
        (!differences.is_empty()).then(|| format!("{self}{differences}"))
    }
}

impl std::fmt::Display for Case {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{:.200}", format!("pgbench {}", self.args.join(" ")))?;
        self.env
            .iter()
            .try_for_each(|(name, value)| write!(f, "\n  {name}={value}"))?;
        self.files
            .iter()
            .try_for_each(|(name, text)| write!(f, "\n  {name}: {:.300}", format!("{text:?}")))
    }
}

type Observation = [(&'static str, Vec<String>); 5];

fn without_pid(text: &str, output: &Output) -> String {
    text.replace(&format!("log.{}", output.pid), "log.PID")
}

fn comparable_stderr(mut lines: Vec<String>) -> Vec<String> {
    // rbench has more built-in scripts than pgbench's three.
    let pgbench_has = |line: &str| {
        ["tpcb-like:", "simple-update:", "select-only:"]
            .iter()
            .any(|name| line.contains(name))
    };
    lines.retain(|line| {
        !(line.starts_with(' ') && line.contains(": <builtin")) || pgbench_has(line)
    });
    // How often --debug says this depends on how the answer is cut into packets.
    lines.dedup_by(|next, line| next == line && line.ends_with(" receiving\n"));
    lines
}

/// Connections are made in no fixed order, so they are sorted by what they say.
fn describe_traffic(mut recordings: Vec<Recording>, output: &Output) -> Vec<String> {
    // When its set-up fails pgbench just exits, whereas rbench says goodbye to the server.
    if let (Some(1), [control]) = (output.code, &mut recordings[..])
        && let Some(before) = control.bytes.strip_suffix(&wire::message(b'X', b"")[..])
    {
        control.bytes = before.to_vec();
    }
    recordings.sort_by(|a, b| a.bytes.cmp(&b.bytes));
    let describe = |recording: &Recording| {
        let end = format!("{} bytes in all", recording.bytes.len());
        [
            vec![format!("connect {:?}", recording.parameters())],
            recording.messages(),
            vec![end],
        ]
        .concat()
    };
    recordings.iter().flat_map(describe).collect()
}

fn first_difference(aspect: &str, expected: &[String], actual: &[String]) -> Option<String> {
    let at =
        (0..expected.len().max(actual.len())).find(|&at| expected.get(at) != actual.get(at))?;
    let [expected, actual] =
        [expected, actual].map(|lines| format!("{:?}", &lines[at..lines.len().min(at + 3)]));
    Some(format!(
        "\n  {aspect}, from line {}:\n    pgbench {expected:.500}\n    rbench  {actual:.500}",
        at + 1
    ))
}

/// Compares exit code, stdout, stderr, log files, and each connection's bytes, in an empty database.
#[track_caller]
pub fn agree(cases: impl IntoIterator<Item = Case>) {
    agree_in(&Database::empty(), cases);
}

#[track_caller]
pub fn agree_in(db: &Database, cases: impl IntoIterator<Item = Case>) {
    db.query(FUNCTIONS);
    let proxy = Proxy::start(db);
    let mut differences = Vec::new();
    for case in cases {
        let Some(reference) = pgbench() else { return };
        differences.extend(case.difference(reference, db, &proxy));
    }
    assert!(
        differences.is_empty(),
        "{} cases differ:\n\n{}",
        differences.len(),
        differences.join("\n\n")
    );
}
