//! What is and is not done to a running server.

use serde_json::json;

use super::*;
use crate::support::{Endpoint, PgBouncer, PoolMode, Server};

#[test]
fn tables_are_replaced_only_when_asked_and_differences_in_data_are_shown() {
    let db = Server::builder().start();
    db.query("CREATE DATABASE other");
    let other = Endpoint {
        database: "other".into(),
        ..db.endpoint()
    };
    let tables = |kind, rows| {
        format!("CREATE {kind} TABLE pgbench_branches AS SELECT generate_series(1, {rows}) AS bid")
    };
    db.query(&tables("", 7));
    other.query(&tables("UNLOGGED", 90));
    let sweep = |options| {
        let sweep = quick("sweep").script("SELECT count(*) FROM pgbench_branches;");
        sweep
            .words("--rounds 1")
            .words(options)
            .arg(server("a", &db))
    };
    for options in [
        "--vary scale=1,2",
        "--vary tables=logged,unlogged",
        "--partitions 2",
    ] {
        sweep(options).run().exits(1).stderr_has("Add -i");
    }

    let study = saved(sweep("-s 3").arg(server("b", &other)).run().succeeds());
    assert_eq!(difference(&study, "scale"), Some(&json!(["7", "90"])));
    assert_eq!(
        difference(&study, "pgbench_branches"),
        Some(&json!(["logged", "unlogged"]))
    );
    assert_eq!(db.count("SELECT count(*) FROM pgbench_branches"), 7);

    sweep("-i -I dt --unlogged-tables").run().succeeds();
    assert_eq!(
        db.query("SELECT relpersistence FROM pg_class WHERE relname = 'pgbench_branches'"),
        "u"
    );
}

#[test]
fn each_workload_gets_the_tables_that_it_needs() {
    let db = Server::builder().start();
    let out = quick("sweep")
        .on(&db)
        .file("own.sql", "SELECT FROM pgbench_branches;")
        .words("-i -I dt --rounds 1 --no-observe --vary workload=queue,own.sql")
        .run();
    assert_eq!(run_counts(&saved(out.succeeds())), [[1], [1]]);
}

#[test]
fn a_run_that_wrote_is_followed_by_vacuum_and_a_checkpoint() {
    let db = Server::builder().set("log_statement", "all").start();
    db.query("CREATE TABLE pgbench_history (n int); CREATE TABLE own AS SELECT 0 AS n; CREATE TABLE idle ()");
    let sweep = |script| {
        let before = db.log().len();
        quick("sweep")
            .on(&db)
            .script(script)
            .words("--rounds 2")
            .run()
            .succeeds();
        let log = db.log().split_off(before);
        let statements = [
            "vacuum analyze own",
            "vacuum analyze idle",
            "statement: checkpoint\n",
        ];
        statements.map(|statement| log.matches(statement).count())
    };
    assert_eq!(sweep("SELECT n FROM own;"), [0, 0, 1]);
    assert_eq!(
        sweep("UPDATE own SET n = n + 1;\nINSERT INTO pgbench_history VALUES (1);"),
        [2, 0, 3]
    );
    assert_eq!(db.count("SELECT count(*) FROM pgbench_history"), 0);
}

#[test]
fn no_run_draws_the_keys_of_another_on_the_same_data() {
    let db = Server::builder().start();
    db.query("CREATE TABLE drawn (key bigint PRIMARY KEY)");
    let out = quick("sweep")
        .args([server("a", &db), server("b", &db)])
        .script("\\set key random(1, 4000000000000000000)\nINSERT INTO drawn VALUES (:key);")
        .words("-c 1,2 --rounds 2 -T 30ms -n --no-observe")
        .run();
    assert_eq!(run_counts(&saved(out.succeeds())), [[2, 2]; 2]);
}

#[test]
fn limits_are_checked_before_any_run_and_missing_privileges_only_warn() {
    let db = Server::builder().start();
    db.query("CREATE ROLE plain LOGIN");
    let plain = db.as_user("plain");
    let compare = |options| compare_in(&plain).script("SELECT 1;").words(options).run();
    compare("-c 1,37")
        .exits(128)
        .stderr_has("38 connections are needed")
        .lacks("runs to go");
    compare("--set b:shared_buffers=1GB")
        .exits(128)
        .stderr_has("cannot set \"shared_buffers\"");
    compare("--vary fsync=on,off")
        .exits(128)
        .stderr_has("cannot set \"fsync\"");

    let out = quick("sweep")
        .on(&plain)
        .script("SELECT 1;")
        .words("--rounds 1")
        .run();
    out.succeeds()
        .stdout_has("[not-reset] server: \"checkpoint\" was refused");
}

#[test]
fn a_pooler_may_have_more_clients_than_its_server() {
    let db = Server::builder().set("max_connections", 12).start();
    let Some(pooler) =
        PgBouncer::start_with(&db, PoolMode::Transaction, "default_pool_size = 4", "")
    else {
        return;
    };
    let out = quick("sweep")
        .on(&pooler)
        .script("SELECT 1;")
        .words("-c 20 --rounds 2")
        .run();
    assert_eq!(run_counts(&saved(out.succeeds())), [[2]]);
}

#[test]
fn one_failed_cell_loses_no_other_and_settings_arrive_as_typed() {
    let db = Server::builder().start();
    let out = quick("sweep")
        .on(&db)
        .env("PGOPTIONS", "-c t.kept=yes")
        .script(r"SELECT 1 / (current_setting('t.kept') || current_setting('t.text') || :n = 'yes a\b -c 7')::int;")
        .args(["--set", r"t.text= a\b -c "])
        .words("-D n=7 --vary work_mem=1MB,lots,2MB --vary protocol=simple,prepared --rounds 1")
        .run();
    out.exits(2).stdout_has("Measured 4 of 6 cells in full.");
    let study = saved(&out);
    assert_eq!(run_counts(&study), [[1], [1], [0], [0], [1], [1]]);
    let error = study["cells"][2]["results"][0]["error"].as_str().unwrap();
    assert!(error.contains("\"lots\""), "{error}");
}

#[test]
fn a_lock_held_by_another_session_does_not_stall_a_study() {
    let db = crate::support::Database::with_tables();
    let hold = "BEGIN; SELECT FROM pgbench_history; SELECT pg_sleep(600);";
    let holder = rbench().on(&db).script(hold).words("-n -t 1").spawn();
    let held = "SELECT count(*) FROM pg_locks WHERE relation = 'pgbench_history'::regclass \
        AND database = (SELECT oid FROM pg_database WHERE datname = current_database())";
    crate::support::wait_until("the lock is held", || db.count(held) > 0);
    let out = quick("sweep")
        .on(&db)
        .words("-S --rounds 1 --grace 1s")
        .run();
    out.succeeds().stdout_has("truncate pgbench_history");
    holder.signal(crate::support::Signal::SIGINT);
    holder.wait().exits(130);
}

#[test]
fn a_run_that_ends_for_want_of_unique_rows_fails_its_cell() {
    let db = crate::support::Database::empty();
    let script = "\\feed f 'f.csv' unique\n\\next f\nSELECT :id;";
    let sweep = quick("sweep").on(&db).script(script).words("-T 10");
    let out = sweep.file("f.csv", "id,x\n1,a\n2,b\n").run();
    out.exits(2).stdout_has("unique feed ran out");
}

#[test]
fn a_slow_log_in_takes_nothing_from_a_run() {
    use crate::support::{Mock, Phase};
    let slow = Mock::builder().delay(Phase::Authentication, std::time::Duration::from_millis(400));
    let mock = slow.start();
    let sweep = quick("sweep").on(&mock).script("SELECT 1;");
    let out = sweep.words("-T 300ms --rounds 1 --no-observe").run();
    assert_eq!(run_counts(&saved(out.succeeds())), [[1]]);
}

#[test]
fn targets_that_are_one_server_are_warned_of() {
    let a = crate::support::Database::empty();
    let compare = |options| compare_in(&a).script("SELECT 1;").words(options).run();
    compare("--rounds 2").stdout_has("[same-server] a and b are one database");
    compare("--rounds 2 --set b:work_mem=1MB").lacks("same-server");
}

#[test]
fn a_server_that_another_replaces_in_mid_study_is_warned_of() {
    use crate::support::{Mock, Reply};
    let has_run = std::sync::atomic::AtomicBool::new(false);
    let mock = Mock::answering(move |query| {
        let is_work = query.sql.contains("'work'");
        let has_run = has_run.fetch_or(is_work, std::sync::atomic::Ordering::SeqCst);
        match query.sql.contains("pg_postmaster_start_time") {
            true => Reply::rows(&["start"], &[&[if has_run { "2" } else { "1" }]]),
            false => Reply::rows(&["none"], &[]),
        }
    });
    let sweep = quick("sweep").on(&mock).script("SELECT 'work';");
    (sweep.words("--rounds 1").run().succeeds())
        .stdout_has("[server-changed] server: its server was");
}
