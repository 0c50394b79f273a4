//! What each round begins with, and the order of the cells' rounds.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use super::builds::build;
use super::*;
use crate::support::{Installation, Server, number_at, warning_codes};

const QUICK_LOAD: &str = "-I dt --set fsync=off";

fn two_builds() -> Cmd {
    let builds = ["a", "b"].map(|name| build(name, Installation::any()));
    quick("compare").args(builds).words(QUICK_LOAD)
}

#[test]
fn every_run_of_a_build_begins_with_the_loaded_data() {
    let script = "\\setup
        SELECT 1 / (count(*) = 2 AND (SELECT last_value FROM t_n_seq) = 2)::int FROM t;
        CREATE TABLE made_in_a_run ();
        \\endsetup
        INSERT INTO t DEFAULT VALUES;";
    for (slice, is_ordinary_user) in [("auto", false), ("off", true)] {
        let mut compare = (two_builds().script(script))
            .file(
                "setup.sql",
                "CREATE TABLE t (n serial); INSERT INTO t DEFAULT VALUES;",
            )
            .file("reset.sql", "INSERT INTO t DEFAULT VALUES;")
            .words("--setup setup.sql --reset reset.sql --vary protocol=simple,prepared")
            .words(format!("-T 100ms --rounds 2 --slice {slice}"));
        if is_ordinary_user {
            compare = compare.as_ordinary_user();
        }
        let out = compare.run();
        let study = saved(&out);
        assert_eq!(run_counts(&study), [[2, 2]; 2], "{out}");
        assert_eq!(study["cells"][0]["method"]["is_restored"], true);
    }
}

#[test]
fn if_one_build_cannot_be_copied_none_is_restored() {
    let space = crate::support::scratch_dir();
    std::fs::set_permissions(space.path(), PermissionsExt::from_mode(0o777)).unwrap();
    let path = space.path().join("space");
    let path = path.display();
    let setup = format!(
        "COPY (SELECT) TO PROGRAM 'mkdir {path}';\nCREATE TABLESPACE far LOCATION '{path}';"
    );
    let out = (two_builds().script("SELECT txid_current();"))
        .file("setup.sql", setup)
        .words("--setup b:setup.sql --rounds 2")
        .run();
    let study = saved(&out);
    assert_eq!(run_counts(&study), [[2, 2]], "{out}");
    assert_eq!(study["cells"][0]["method"]["is_restored"], Value::Null);
    assert!(warning_codes(&study).contains(&"not-reset"), "{out}");
}

#[test]
fn each_cell_of_a_sweep_has_a_round_before_any_has_its_next() {
    let db = Server::builder().start();
    let on_build = quick("sweep")
        .arg(build("pg", Installation::any()))
        .words(QUICK_LOAD);
    let sweeps = [
        on_build.words("--vary shared_buffers=16MB,32MB --vary scale=1,2"),
        quick("sweep")
            .arg(server("pg", &db))
            .words("--vary work_mem=1MB,2MB,3MB,4MB"),
    ];
    for sweep in sweeps {
        let out = sweep
            .script("SELECT pg_sleep(0.005);")
            .words("-c 1,2 --rounds 2")
            .run();
        let study = saved(out.succeeds());
        let starts = |round: usize| {
            let path = format!("results.0.runs.{round}.started_at");
            list(&study["cells"])
                .iter()
                .map(move |cell| number_at(cell, &path))
        };
        assert!(
            starts(0).all(|first| starts(1).all(|second| first < second)),
            "{out}"
        );
        let rows = out
            .stdout
            .lines()
            .filter(|line| line.matches(" ±").count() == 2);
        assert!(rows.count() >= 4, "{out}");
    }
}

/// An installation whose server is a copy in `parent`. conda's programs know where the rest is.
fn copy_in(parent: &Path) -> tempfile::TempDir {
    let (root, real) = (
        tempfile::tempdir_in(parent).unwrap(),
        Installation::any().bindir(),
    );
    let script = format!(
        "mkdir bin && cp '{0}/postgres' '{0}/initdb' bin && ln -s '{0}/../lib' '{0}/../share' . && chmod -R a+rX .",
        real.display()
    );
    let mut shell = Command::new("sh");
    assert!(
        shell
            .args(["-c", &script])
            .current_dir(&root)
            .status()
            .unwrap()
            .success()
    );
    root
}

#[cfg(not(feature = "portable"))]
#[test]
fn the_interval_allows_for_code_that_cannot_be_moved_in_memory() {
    for (parent, lasting_percent) in [("/var/tmp", 0.0), ("/dev/shm", 2.0)] {
        let copies = [copy_in("/var/tmp".as_ref()), copy_in(parent.as_ref())];
        let builds = ["a", "b"].into_iter().zip(&copies);
        let builds = builds.map(|(name, copy)| format!("--build={name}={}", copy.path().display()));
        let compare = quick("compare").args(builds).words(QUICK_LOAD);
        let out = compare.script("SELECT 1;").words("--rounds 2").run();
        assert_eq!(
            saved(&out)["design"]["lasting_percent"],
            lasting_percent,
            "{out}"
        );
        assert_eq!(out.stdout.contains("% wider"), lasting_percent > 0.0);
    }
}

#[test]
fn other_rows_in_one_statement_leave_a_change_in_another_standing() {
    let db = Server::builder().start();
    let compare = |settings: &str| {
        let script = "SELECT pg_sleep(current_setting('t.nap')::float8);
            SELECT pg_sleep(current_setting('t.each')::float8) FROM generate_series(1, current_setting('t.rows')::int);";
        let compare = compare_in(&db)
            .script(script)
            .words("-r --rounds 5 --set t.nap=0.02 --set t.each=0");
        compare
            .words("--set t.rows=30 --set b:t.rows=90")
            .words(settings)
            .run()
    };
    let slower = compare("--set b:t.nap=0.2");
    let study = saved(slower.exits(1));
    let statements = list(&comparison(&study)["statements"]).iter();
    let verdicts = Vec::from_iter(statements.map(|it| it["verdict"].as_str().unwrap()));
    assert_eq!(verdicts, ["slower", "inconclusive"], "{slower}");
    compare("--set a:t.nap=0.2").succeeds().stdout_has("faster");
    let by_rows = compare("--set t.nap=0 --set t.each=0.001");
    by_rows.exits(125).stdout_has("cannot be judged");
}
