//! Where a cluster goes, how it is made, and what stays of it.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::time::SystemTime;

use nix::sys::signal::kill;

use super::imitation::wrapped;
use super::{Tmp, bindir, study};
use crate::support::{
    Endpoint, Installation, Signal, Target, Version, program, rbench, wait_until,
};

/// Fails unless the condition holds.
fn asserting(condition: &str) -> String {
    format!("SELECT 1 / ({condition})::int;")
}

#[test]
fn kept_data_is_used_as_it_was_loaded_until_the_build_or_the_tables_change() {
    let (tmp, store, build) = (Tmp::new(), Tmp::new(), wrapped(bindir(), "", ""));
    let untouched = asserting("(SELECT sum(bbalance) FROM pgbench_branches) = 0");
    let script = untouched + "\nUPDATE pgbench_branches SET bbalance = 1;";
    let loads = |options: &str| {
        let run = tmp.rbench(&build.path).script(&script);
        let run = run.arg(format!("--keep-data={}", store.path.display()));
        let out = run.words("-n -t 1 -I tg").words(options).run();
        assert_eq!(out.succeeds().processed(), 1);
        (
            out.stderr.contains("generating data"),
            store.entries().len(),
        )
    };
    assert_eq!(loads(""), (true, 1));
    assert_eq!(loads("--set shared_buffers=20MB"), (false, 1));
    let postgres = fs::File::open(build.path.join("postgres")).unwrap();
    postgres.set_modified(SystemTime::now()).unwrap();
    assert_eq!(loads(""), (true, 1));
    assert_eq!(loads("--unlogged-tables"), (true, 2));
    tmp.assert_empty();
}

#[test]
fn builds_share_kept_data_and_each_gets_its_own_place_and_set_up() {
    let (near, far, store) = (Tmp::new(), Tmp::new(), Tmp::new());
    let sweep = rbench().arg("sweep").env("XDG_CACHE_HOME", &store.path);
    let (out, json) = study(
        sweep
            .args(["a", "b"].map(|name| format!("--build={name}={}", bindir().display())))
            .arg(format!("--data-dir={}", near.path.display()))
            .arg(format!("--data-dir=b:{}", far.path.display()))
            .file("setup.sql", "CREATE TABLE own ();")
            .script(asserting(&format!(
                "SELECT count(*) = 0 FROM own, pgbench_branches \
                 HAVING current_setting('data_directory') LIKE CASE current_setting('work_mem') \
                    WHEN '9MB' THEN '{}/%' ELSE '{}/%' END",
                far.path.display(),
                near.path.display()
            )))
            .words("--keep-data --setup setup.sql --set b:work_mem=9MB -I dt -T 30ms --rounds 1"),
    );
    let times = |words| out.succeeds().stderr.matches(words).count();
    assert_eq!([times(": loading"), times(": copying")], [1, 2], "{out}");
    assert_eq!(json["targets"][1]["data_dir"], far.path.to_str().unwrap());
    assert!(store.path.join("rbench/data").is_dir());
    near.assert_empty();
    far.assert_empty();
}

#[test]
fn a_kept_cluster_starts_by_the_printed_command_and_has_the_runs_work() {
    let tmp = Tmp::new();
    let run = tmp
        .rbench(bindir())
        .arg("--initdb=--wal-segsize=2 -E 'LATIN1'");
    let run = run.script("INSERT INTO pgbench_history (tid) VALUES (1);");
    let out = run.words("--keep-cluster -n -I t -t 7").run();
    let [kept] = &tmp.entries()[..] else {
        panic!("{out}")
    };
    let log = fs::read_to_string(kept.join("server.log")).unwrap();
    assert!(log.contains("database system is shut down"), "{log}");

    let owner = kept.metadata().unwrap();
    let as_owner = |line: &str| {
        let (uid, gid) = (owner.uid(), owner.gid());
        let shell = program("sh").args(["-c", line]);
        let shell = shell.adjust(move |command| _ = command.uid(uid).gid(gid));
        shell.run()
    };
    let printed = |start: &str| {
        let mut lines = out.succeeds().stderr.lines().map(str::trim);
        lines.find(|line| line.starts_with(start)).unwrap()
    };
    as_owner(printed("(cd ")).succeeds();
    let server = Endpoint::new(printed("psql -h ").split(' ').nth(2).unwrap(), 5432);
    let found = server.query(
        "select count(*), current_setting('wal_segment_size'), current_setting('server_encoding') \
         from pgbench_history",
    );
    as_owner(&printed("(cd ").replace("restart", "stop -m immediate")).succeeds();
    assert_eq!(found, "7|2MB|LATIN1");
}

#[test]
fn checksums_are_made_equal_unless_asked_for_and_the_conditions_are_recorded() {
    let (Some(old), Some(new)) = (
        Installation::of(Version::Pg13),
        Installation::of(Version::Pg18),
    ) else {
        return;
    };
    let sweep = |options: &str, wanted: &str| {
        let builds = [("old", old), ("new", new)];
        let builds = builds.map(|(name, it)| format!("--build={name}={}", it.bindir().display()));
        let script = asserting(&format!("current_setting('data_checksums') = '{wanted}'"));
        let sweep = rbench().arg("sweep").args(builds).script(script);
        study(
            sweep
                .words("-I d -T 30ms --rounds 1 --no-observe")
                .words(options),
        )
    };
    let (out, json) = sweep("", "off");
    out.succeeds()
        .stdout_has("data checksums: off on all builds");
    let compilation = &json["targets"][1]["compilation"];
    assert!(
        compilation["configure"]
            .as_str()
            .unwrap()
            .contains("--prefix")
    );
    assert_eq!(compilation["assertions"], false);
    let kernel = nix::sys::utsname::uname().unwrap();
    out.stdout_has(kernel.release().to_str().unwrap());
    if cfg!(all(target_os = "linux", not(feature = "portable"))) {
        assert!(json["machine"]["traffic"]["other_cpu_s"].is_number());
    }

    let (out, _) = sweep("--initdb old:-k", "on");
    out.succeeds().stdout_has("initdb: -k on old");
}

const CRASH: &str = "COPY (SELECT 1) TO PROGRAM 'kill -KILL $PPID';";

#[test]
fn a_crash_is_quoted_from_the_log_which_outlives_the_server() {
    let tmp = Tmp::new();
    let out = tmp.rbench(bindir()).script(CRASH).words("-n -I d").run();
    out.exits(2).stderr_has("was terminated by signal 9");
    let [log] = &tmp.entries()[..] else {
        panic!("{out}")
    };
    out.stderr_has(&format!("The log is kept in \"{}\"", log.display()));
    assert!(fs::read_to_string(log).unwrap().contains("kill -KILL"));
}

#[test]
fn a_postmaster_that_is_killed_is_reported() {
    let tmp = Tmp::new();
    let (running, server) = tmp.start(tmp.rbench(bindir()));
    kill(server.pid, Signal::SIGKILL).unwrap();
    wait_until("the server is gone", || server.has_ended());
    running.signal(Signal::SIGINT);
    let out = running.wait();
    out.stderr_has("the server ended by itself (signal: 9");
}

#[cfg(all(target_os = "linux", not(feature = "portable")))]
#[test]
fn a_ram_disk_is_warned_of() {
    let sweep = rbench().arg("sweep").script("SELECT 1;");
    let sweep = sweep.arg(format!("--build=a={}", bindir().display()));
    let (out, json) = study(sweep.words("--data-dir /dev/shm -I d -T 30ms --rounds 1"));
    out.succeeds().stdout_has("/dev/shm");
    assert!(crate::support::warning_codes(&json).contains(&"ram-disk"));
}

#[test]
fn options_that_cannot_work_are_refused_before_any_work() {
    let tmp = Tmp::new();
    let build = format!("sweep --build a={}", bindir().display());
    for (options, message) in [
        (
            "--temp-server --initdb=--waldir=/x".into(),
            "\"--waldir\" cannot be used",
        ),
        (
            "--temp-server --initdb=-E'x".into(),
            "a quote is not closed",
        ),
        (
            "--temp-server --initdb=checksums".into(),
            "begin with an option",
        ),
        (
            "--temp-server --data-dir missing".into(),
            "\"missing\" is not a directory",
        ),
        (
            "--temp-server --keep-data=/dev/null/x".into(),
            "could not keep the data in",
        ),
        (
            "--temp-server --keep-data=x -i".into(),
            "cannot be used with -i",
        ),
        (
            "--keep-cluster -h /nonexistent".into(),
            "only with --temp-server",
        ),
        (
            "sweep --keep-data=x -h /nonexistent".into(),
            "needs a --build",
        ),
        (format!("{build} --initdb b:-k"), "no build has that name"),
    ] {
        let path = format!("{}:/usr/bin:/bin", bindir().display());
        let command = rbench().env("PATH", path).env("TMPDIR", &tmp.path);
        command.words(options).run().exits(1).stderr_has(message);
    }
    tmp.assert_empty();
}

/// The postmaster goes on serving, and waits for this process when it is told to stop.
const FREEZE_WAL_WRITER: &str = "\
    COPY (SELECT pid FROM pg_stat_activity WHERE backend_type = 'walwriter') \
    TO PROGRAM 'read pid && kill -STOP $pid';";

#[test]
fn a_server_that_will_not_stop_is_given_up_on() {
    let [studied, kept] = [Tmp::new(), Tmp::new()];
    let sweep = rbench().arg("sweep").env("TMPDIR", &studied.path);
    let sweep = sweep.arg(format!("--build=b={}", bindir().display()));
    let sweep = sweep.script(FREEZE_WAL_WRITER);
    let sweep = sweep.words("-I d -T 50ms --rounds 2 --grace 1s").spawn();

    let (running, server) = kept.start(kept.rbench(bindir()).arg("--keep-cluster"));
    kill(server.pid, Signal::SIGSTOP).unwrap();
    running.signal(Signal::SIGINT);
    (running.wait().exits(130))
        .stderr_has("gave up after 20 s of waiting for the temporary server to stop")
        .stderr_has("kept a cluster");

    (sweep.wait()).stderr_has("gave up after 30 s of waiting for the temporary server to stop");
    studied.assert_empty();
}
