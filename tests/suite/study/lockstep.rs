//! `-t`: fixed work, and the costs of a transaction besides its time.

use super::builds::build;
use super::*;
use crate::support::{Installation, Server, number_at};

fn fixed(options: &str) -> Cmd {
    rbench().words("compare --json study.json").words(options)
}

fn on_builds(options: &str) -> Cmd {
    let builds = ["a", "b"].map(|name| build(name, Installation::any()));
    fixed(options).args(builds).words("-I dt --set fsync=off")
}

fn metric(study: &Value, cell: usize, target: usize) -> f64 {
    number_at(
        study,
        &format!("cells.{cell}.results.{target}.metric.value"),
    )
}

#[test]
fn targets_run_the_same_transactions_of_each_case_and_take_turns_after_each() {
    let db = Server::builder().start();
    db.query("CREATE TABLE log (n serial, target text, name text, value bigint)");
    let script = |name| {
        format!(
            "\\set v random(1, 1000000000)\nINSERT INTO log (target, name, value) VALUES (current_setting('t.name'), '{name}', :v);"
        )
    };
    let out =
        fixed("-t 3 --rounds 2 -f x.sql@9 -f y.sql --set t.name=a --set b:t.name=b --warmup 20ms")
            .args([server("a", &db), server("b", &db)])
            .file("x.sql", script("x"))
            .file("y.sql", script("y"))
            .run();
    let study = saved(&out);
    assert_eq!(run_counts(&study), [[2, 2]; 2], "{out}");
    for cell in list(&study["cells"]) {
        assert_eq!(cell["metric"], "mean");
        assert_eq!(cell["results"][1]["latency_ms"]["count"], 6);
    }
    let pairs = "SELECT bool_and(targets = 2 AND work = 1), count(*) = count(DISTINCT value), count(*) > 12 FROM (
        SELECT count(DISTINCT target) targets, count(DISTINCT (name, value)) work, min(value) AS value FROM log GROUP BY (n - 1) / 2) t";
    assert_eq!(db.query(pairs), "t|t|t");
    out.stdout_has("case")
        .stdout_has("a ms")
        .stdout_has("2 rounds of 3 transactions");
}

#[test]
fn reset_prepares_each_transaction_and_is_in_none_of_its_figures() {
    let script =
        "WITH d AS (DELETE FROM t RETURNING 1) SELECT count(*) AS n FROM d \\gset\n\\assert :n = 2";
    let reset = "INSERT INTO t VALUES (1), (2); SELECT pg_sleep(0.1);
        SELECT pg_logical_emit_message(true, '', repeat('x', 1000000));";
    let out =
        on_builds("-t 2 --rounds 2 --setup setup.sql --reset reset.sql --metric wal --csv out.csv")
            .file("setup.sql", "CREATE TABLE t (n int)")
            .file("reset.sql", reset)
            .script(script)
            .run();
    let study = saved(&out);
    assert_eq!(run_counts(&study), [[2, 2]], "{out}");
    assert!((100.0..20_000.0).contains(&metric(&study, 0, 1)), "{out}");
    assert!(number_at(&study, "cells.0.results.1.latency_ms.min") < 100.0);
    assert!(
        out.file("out.csv")
            .contains(",wal_bytes,buffers,temp_bytes,peak_memory_bytes")
    );
}

#[test]
fn without_a_count_reset_follows_the_warm_up() {
    let db = Server::builder().start();
    db.query("CREATE TABLE t (n int)");
    let script = "DELETE FROM t; SELECT pg_sleep(0.01);";
    let compare = compare_in(&db)
        .script(script)
        .file("reset.sql", "DELETE FROM t; INSERT INTO t VALUES (1)");
    let out = compare
        .words("--reset reset.sql --warmup 50ms --rounds 2")
        .run();
    for run in list(&saved(&out)["cells"][0]["results"][1]["runs"]) {
        let deleted = number_at(run, "rows.0") * number_at(run, "succeeded");
        assert_eq!(deleted.round(), 1.0, "{out}");
    }
}

#[test]
fn a_slower_vacuum_is_slower_and_a_copy_has_its_rates() {
    let fill = "TRUNCATE t; INSERT INTO t SELECT generate_series(1, 20000); DELETE FROM t WHERE n % 2 = 0;";
    let out =
        on_builds("-t 1 --setup setup.sql --reset fill.sql -f vacuum.sql -f copy.sql --rounds 4")
            .words("--set b:vacuum_cost_delay=50 --set b:vacuum_cost_limit=40")
            .file(
                "setup.sql",
                "CREATE TABLE t (n int) WITH (autovacuum_enabled = off)",
            )
            .file("fill.sql", fill)
            .file("vacuum.sql", "VACUUM t;")
            .file("copy.sql", "COPY t TO STDOUT;")
            .run();
    let study = saved(out.exits(1));
    assert!(metric(&study, 0, 1) > metric(&study, 0, 0) + 100.0, "{out}");
    assert_eq!(
        study["cells"][1]["results"][0]["runs"][0]["copied"]["rows"],
        10_000
    );
    out.stdout_has("COPY, rows per second")
        .stdout_has("COPY, MB per second");
}

#[cfg(not(feature = "portable"))]
#[test]
fn a_cold_transaction_reads_its_table_from_the_disk() {
    let out = on_builds("-t 2 --rounds 2 --cold --setup setup.sql --data-dir /var/tmp")
        .file(
            "setup.sql",
            "CREATE TABLE t WITH (fillfactor = 10) AS SELECT generate_series(1, 22000) n",
        )
        .script("SELECT count(*) FROM t;")
        .as_ordinary_user()
        .run();
    for run in list(&saved(&out)["cells"][0]["results"][1]["runs"]) {
        assert!(number_at(run, "disk_read_bytes") > 2.0 * 8e6, "{out}");
        assert!(number_at(run, "observation.counters.blocks_read") >= 2_000.0);
    }
    out.stdout_has("Read from the disk per transaction");
}

#[cfg(not(feature = "portable"))]
#[test]
fn a_sort_that_spills_takes_temporary_files_in_place_of_memory() {
    let sort = |options| {
        let compare = on_builds("-t 1 --rounds 3 --set a:work_mem=200MB --set b:work_mem=1MB");
        let script = "SELECT n FROM generate_series(1, 400000) n ORDER BY -n OFFSET 399999;";
        compare.script(script).words(options).run()
    };
    let temp = sort("--metric temp");
    assert!(!temp.stdout.contains(" x"), "{temp}");
    temp.exits(1)
        .stdout_has("temp bytes from 0 to ")
        .stdout_has("temporary files, kB")
        .stdout_has("peak memory of a run");
    let memory = saved(&sort("--metric memory"));
    assert!(metric(&memory, 0, 0) > metric(&memory, 0, 1) + 20e6);
}

#[test]
fn what_fixed_work_cannot_do_is_refused() {
    let db = Server::builder().start();
    for (options, problem) in [
        ("-t 1 -T 1", "either a number of transactions"),
        ("-t 1 -R 10", "-R and --slice do not apply"),
        ("-t 1 --cold", "every target to be a build"),
        ("-t 1 --metric wal", "needs a server for each target"),
        ("--metric memory", "every target to be a build"),
        (
            "--metric buffers --no-observe",
            "--no-observe leaves unread",
        ),
    ] {
        let compare = fixed(options).args([server("a", &db), server("b", &db)]);
        compare
            .script("SELECT 1;")
            .run()
            .exits(128)
            .stderr_has(problem);
    }
}

#[test]
fn a_transaction_that_times_out_fails_only_its_target() {
    let db = Server::builder().start();
    let out = fixed("-t 1 --rounds 2 --set t.nap=0 --set b:t.nap=1000 --timeout 300ms")
        .args([server("a", &db), server("b", &db)])
        .script(NAP)
        .run();
    out.exits(125).stdout_has("Target b failed");
}

#[test]
fn each_case_of_each_round_finds_the_pages_as_they_were_loaded() {
    let setup = "CREATE TABLE t (n int PRIMARY KEY) WITH (autovacuum_enabled = off);
        INSERT INTO t SELECT generate_series(1, 50000); DELETE FROM t WHERE n % 2 = 0;";
    let out = on_builds("-t 1 --rounds 2 --setup setup.sql -f x.sql -f y.sql --metric wal")
        .file("setup.sql", setup)
        .file("x.sql", "VACUUM t;")
        .file("y.sql", "VACUUM t;")
        .run();
    let study = saved(&out);
    let results = list(&study["cells"])
        .iter()
        .flat_map(|it| list(&it["results"]));
    let wal = Vec::from_iter(
        results
            .flat_map(|it| list(&it["runs"]))
            .map(|run| number_at(run, "metric")),
    );
    assert!(
        wal.len() == 8 && wal.iter().all(|bytes| (bytes / wal[0] - 1.0).abs() < 0.05),
        "{wal:?}"
    );
    assert!(wal[0] > 1e6, "{wal:?}");
}

#[test]
fn costs_are_the_workloads_and_not_those_of_connecting_or_observing() {
    let compare =
        on_builds("-t 1 --rounds 2 --setup setup.sql --metric buffers --set b:work_mem=64kB");
    let out = (compare.file(
        "setup.sql",
        "CREATE TABLE t (n int); INSERT INTO t SELECT generate_series(1, 2260)",
    ))
    .script("SELECT count(*) FROM t;")
    .run();
    let study = saved(&out);
    assert_eq!(
        [0, 1].map(|target| metric(&study, 0, target).round()),
        [10.0; 2]
    );
    assert_eq!(
        number_at(
            &study,
            "cells.0.results.1.runs.0.observation.counters.temp_bytes"
        ),
        0.0
    );
}

#[test]
fn one_failure_on_the_candidate_alone_is_different_work() {
    let db = Server::builder().start();
    let script =
        "\\set n :n + 1\nSELECT pg_sleep(0.02), 1 / (:n <> current_setting('t.bad')::int)::int;";
    let out = fixed("-t 4 --rounds 2 -D n=0 --continue-on-error --set t.bad=0 --set b:t.bad=2")
        .args([server("a", &db), server("b", &db)])
        .script(script)
        .run();
    let caveat = comparison(&saved(out.exits(125)))["caveat"].to_string();
    assert!(caveat.contains("25.0% of the candidate's"), "{out}");
}

#[test]
fn many_short_runs_do_not_flood_the_progress_lines() {
    let db = crate::support::Database::empty();
    let out = fixed("-t 1 --rounds 60 --no-observe")
        .args([server("a", &db), server("b", &db)])
        .script("SELECT 1;")
        .run();
    let lines = out
        .stderr
        .lines()
        .filter(|it| it.starts_with("run "))
        .count() as u64;
    assert!((40..=41 + out.elapsed.as_secs()).contains(&lines), "{out}");
}
