//! `--temp-server`. Each initdb takes a second, so one run answers several questions.

#[cfg(all(target_os = "linux", not(feature = "portable")))]
mod cores;
mod imitation;
mod keeping;

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use nix::sys::signal::kill;
use nix::unistd::{Pid, geteuid};
use regex::bytes::{Captures, Regex};
use serde_json::Value;
use tempfile::TempDir;

use crate::support::{
    Cmd, Endpoint, Installation, Output, Running, Signal, Target, Version, check_schema, program,
    rbench, scratch_dir, wait_until, write_program,
};

/// A directory to use as TMPDIR.
struct Tmp {
    path: PathBuf,
    _parent: TempDir,
}

/// A temporary server that is up.
struct Live {
    pid: Pid,
    sockets: PathBuf,
}

impl Tmp {
    fn new() -> Tmp {
        Tmp::named("t", 0o1777)
    }

    fn named(name: &str, mode: u32) -> Tmp {
        let parent = scratch_dir();
        let path = parent.path().join(name);
        fs::create_dir(&path).unwrap();
        fs::set_permissions(&path, Permissions::from_mode(mode)).unwrap();
        Tmp {
            path,
            _parent: parent,
        }
    }

    fn rbench(&self, bindir: &Path) -> Cmd {
        rbench()
            .env("TMPDIR", &self.path)
            .arg(format!("--temp-server={}", bindir.display()))
    }

    fn entries(&self) -> Vec<PathBuf> {
        fs::read_dir(&self.path)
            .unwrap()
            .map(|entry| entry.unwrap().path())
            .collect()
    }

    /// Starts a long run, and waits for its first transaction.
    fn start(&self, command: Cmd) -> (Running, Live) {
        let script = "\\shell touch started\nSELECT pg_sleep(0.05);";
        let mut running = command.script(script).words("-n -I d -T 600").spawn();
        let started = running.dir().join("started");
        wait_until("the run has started", || {
            started.exists() || running.has_ended()
        });
        assert!(started.exists(), "{}", running.wait());
        let lock = fs::read_to_string(self.entries()[0].join("data/postmaster.pid")).unwrap();
        let lines: Vec<_> = lock.lines().collect();
        let pid = Pid::from_raw(lines[0].parse().unwrap());
        (
            running,
            Live {
                pid,
                sockets: lines[4].into(),
            },
        )
    }

    #[track_caller]
    fn assert_empty(&self) {
        assert_eq!(self.entries(), [] as [PathBuf; 0]);
    }
}

impl Live {
    /// An orphan that has exited stays a zombie until something reaps it.
    fn has_ended(&self) -> bool {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.pid));
        kill(self.pid, None).is_err() || stat.is_ok_and(|stat| stat.contains(") Z "))
    }
}

impl Target for Live {
    fn endpoint(&self) -> Endpoint {
        Endpoint::new(self.sockets.to_str().unwrap(), 5432)
    }
}

fn bindir() -> &'static Path {
    Installation::any().bindir()
}

fn study(command: Cmd) -> (Output, Value) {
    let out = command.words("--warmup 0 --json study.json").run();
    let json = serde_json::from_str(&out.file("study.json")).unwrap();
    check_schema(&json, "study.schema.json");
    (out, json)
}

#[test]
fn runs_on_each_version_whatever_the_environment() {
    for (version, major) in [(Version::Pg18, 18), (Version::Pg13, 13), (Version::Pg95, 9)] {
        let Some(installation) = Installation::of(version) else {
            continue;
        };
        let tmp = Tmp::new();
        let check = format!(
            "SELECT 1 / (current_setting('server_version_num')::int / 10000 = {major})::int, \
                    1 / (SELECT count(*) = 100000 FROM pgbench_accounts)::int, \
                    1 / (relpersistence = 'u')::int \
             FROM pg_class WHERE relname = 'pgbench_accounts';"
        );
        let mut command = tmp.rbench(installation.bindir()).script(check);
        for name in [
            "PGDATA",
            "PGPORT",
            "PGUSER",
            "PGSERVICE",
            "PGSSLMODE",
            "PGTZ",
            "LC_ALL",
        ] {
            command = command.env(name, "nonsense");
        }
        if version == Version::Pg13 {
            command = command.as_ordinary_user();
        }
        let out = command.words("--unlogged-tables -t 2").run();
        assert_eq!(out.succeeds().processed(), 2);
        tmp.assert_empty();
    }
}

#[test]
fn is_private_takes_settings_and_outlives_ctrl_c_until_the_report() {
    let tmp = Tmp::new();
    let text = "it's $(touch x) `y` \"z\" \\ #; -c fsync=off";
    let command = tmp
        .rbench(bindir())
        .on_terminal()
        .words("-c 101 --set work_mem=7MB --set");
    let (running, server) = tmp.start(command.arg(format!("our.note={text}")));

    assert_eq!(server.query("show our.note"), text);
    assert_eq!(
        server.query("show work_mem; show fsync; show listen_addresses"),
        "7MB\non"
    );
    assert!(server.count("show max_connections") > 101);
    for directory in [&tmp.entries()[0], &server.sockets] {
        let metadata = directory.metadata().unwrap();
        assert_eq!(metadata.mode() & 0o777, 0o700);
        assert_ne!(metadata.uid(), 0);
    }

    running.type_text("\x03");
    let out = running.wait();
    out.exits(130)
        .stdout_has("actually processed")
        .lacks("terminating connection");
    assert!(server.has_ended());
    tmp.assert_empty();
}

#[test]
fn is_removed_after_sigkill_from_an_awkward_tmpdir() {
    let tmp = Tmp::named(&format!("a, \"b\" $c 'é' {}", "long".repeat(40)), 0o1777);
    let (running, server) = tmp.start(tmp.rbench(bindir()).as_ordinary_user());
    assert_eq!(server.sockets.metadata().unwrap().mode() & 0o777, 0o700);
    running.signal(Signal::SIGKILL);
    wait_until("the server is gone", || {
        server.has_ended() && !server.sockets.exists() && tmp.entries().is_empty()
    });
}

#[test]
fn is_removed_after_a_second_signal_even_if_frozen() {
    let tmp = Tmp::new();
    let (running, server) = tmp.start(tmp.rbench(bindir()));
    kill(server.pid, Signal::SIGSTOP).unwrap();
    running.signal(Signal::SIGINT);
    running.signal(Signal::SIGTERM);
    assert!(matches!(running.wait().code, Some(130 | 143)));
    wait_until("the server is gone", || {
        server.has_ended() && tmp.entries().is_empty()
    });
}

#[test]
fn is_removed_when_initdb_is_cut_short() {
    for signal in [Signal::SIGTERM, Signal::SIGKILL] {
        let tmp = Tmp::new();
        let running = tmp.rbench(bindir()).words("-T 600").spawn();
        wait_until("initdb is at work", || {
            tmp.entries().iter().any(|d| d.join("data").exists())
        });
        running.signal(signal);
        let out = running.wait();
        if signal == Signal::SIGTERM {
            out.exits(143);
            tmp.assert_empty();
        }
        wait_until("the directory is gone", || tmp.entries().is_empty());
    }
}

#[test]
fn a_bad_setting_is_refused_in_the_servers_words() {
    let tmp = Tmp::new();
    let out = tmp
        .rbench(bindir())
        .words("--set shared_buffers=plenty")
        .run();
    out.exits(1)
        .stderr_has("could not start the temporary server");
    out.stderr_has("invalid value for parameter \"shared_buffers\": \"plenty\"");
    tmp.assert_empty();
}

/// Copies a conda environment, and writes the new prefix into its programs as conda would.
fn install_copy(prefix: &Path, copy: &Path) {
    program("cp")
        .arg("-R")
        .args([prefix, copy])
        .run()
        .succeeds();
    let old = regex::escape(prefix.to_str().unwrap());
    let padded_path = Regex::new(&format!(r"{old}([^\x00]*)\x00{{128,}}")).unwrap();
    for name in ["initdb", "postgres", "pg_config"] {
        let path = copy.join("bin").join(name);
        let original = fs::read(&path).unwrap();
        let moved = padded_path.replace_all(&original, |found: &Captures| {
            let mut new = [copy.as_os_str().as_encoded_bytes(), &found[1]].concat();
            new.resize(found[0].len(), 0);
            new
        });
        write_program(&path, moved);
    }
}

/// Only under root does the server run as someone who cannot enter these directories.
#[test]
fn works_from_directories_that_only_the_caller_can_enter() {
    let Some(installation) = Installation::of(Version::Pg13) else {
        return;
    };
    let tmp = Tmp::named("private", 0o700);
    let home = Tmp::named("home", 0o700);
    let prefix = installation.bindir().parent().unwrap();
    let copy = home.path.join("pg");
    if prefix.join("conda-meta").is_dir() {
        install_copy(prefix, &copy);
    } else {
        symlink(prefix, &copy).unwrap();
    }

    let command = tmp.rbench(&copy).script("DO 'BEGIN END';");
    let out = command
        .words("-n -I d -t 1 --set timezone=Europe/Paris")
        .run();
    assert_eq!(out.succeeds().processed(), 1);
    assert_eq!(
        out.stderr.contains("goes under /tmp"),
        geteuid().is_root(),
        "{out}"
    );
    tmp.assert_empty();
}

#[test]
fn finds_the_programs_on_path_or_through_pg_config() {
    let fake = Tmp::named("bin", 0o755);
    let links = Tmp::named("links", 0o755);
    let config = Tmp::named("config", 0o755);
    let scripts = [
        (
            fake.path.join("postgres"),
            "echo postgres PostgreSQL 18.0".to_owned(),
        ),
        (
            fake.path.join("initdb"),
            "echo this is the one; [ $1 = --version ]".to_owned(),
        ),
        (
            config.path.join("pg_config"),
            format!("echo {}", fake.path.display()),
        ),
    ];
    for (path, body) in scripts {
        write_program(&path, format!("#!/bin/sh\n{body}\n"));
    }
    symlink(fake.path.join("initdb"), links.path.join("initdb")).unwrap();

    for directory in [&fake, &links, &config] {
        let out = rbench()
            .env("PATH", &directory.path)
            .arg("--temp-server")
            .run();
        out.exits(1)
            .stderr_has("could not create the temporary server");
        out.stderr_has("this is the one");
    }

    // A `postgres` beside the link is the one to be measured.
    let own = "#!/bin/sh\necho postgres PostgreSQL 18.77\n";
    write_program(&links.path.join("postgres"), own);
    let out = rbench().env("PATH", &links.path).arg("--temp-server").run();
    out.stderr_has("PostgreSQL 18.77");
}

#[test]
fn a_wrong_place_is_named() {
    let tmp = Tmp::new();
    let out = tmp.rbench(&tmp.path).run();
    out.exits(1)
        .stderr_has("could not find initdb and postgres in");

    let out = tmp
        .rbench(bindir())
        .env("TMPDIR", tmp.path.join("missing"))
        .run();
    out.exits(1)
        .stderr_has("could not create a directory in")
        .stderr_has("TMPDIR");
}
