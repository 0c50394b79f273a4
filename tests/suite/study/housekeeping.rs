//! What is done to a running server between runs, and how long it is waited for.

use super::*;
use crate::support::{
    Database, Mock, PgBouncer, PoolMode, Reply, Running, Server, Signal, Version, wait_until,
};

#[test]
fn only_the_workloads_tables_are_touched() {
    let db = Server::builder().set("log_statement", "all").start();
    db.query(
        "CREATE TABLE customer_orders (n int);
         CREATE TABLE pgbench_history AS SELECT 1 AS n;
         CREATE TABLE own (customer_orders int) PARTITION BY RANGE (customer_orders);
         CREATE TABLE own_part PARTITION OF own DEFAULT;",
    );
    let out = quick("sweep")
        .on(&db)
        .script("INSERT INTO own (customer_orders) VALUES (1);")
        // It stands in for another application.
        .file(
            "other.sql",
            "INSERT INTO customer_orders VALUES (1); SELECT pg_stat_force_next_flush()",
        )
        .words("--rounds 2 --reset other.sql")
        .run();
    out.succeeds().stdout_has("left alone: customer_orders");
    let log = db.log();
    assert_eq!(log.matches("vacuum analyze own_part").count(), 2);
    assert_eq!(log.matches("vacuum analyze customer_orders").count(), 0);
    assert_eq!(db.count("SELECT count(*) FROM pgbench_history"), 1);
}

#[test]
fn a_role_that_owns_no_table_is_told_that_none_was_vacuumed() {
    for version in [Version::Pg18, Version::Pg95] {
        let Some(db) = Server::builder_for(version).map(|builder| builder.start()) else {
            continue;
        };
        db.query(
            "CREATE ROLE plain LOGIN;
             CREATE TABLE granted AS SELECT 0 AS n; GRANT SELECT, UPDATE ON granted TO plain;
             CREATE TABLE owned AS SELECT 0 AS n; ALTER TABLE owned OWNER TO plain;",
        );
        let out = quick("sweep")
            .on(&db.as_user("plain"))
            .script("UPDATE granted SET n = n + 1;\nUPDATE owned SET n = n + 1;")
            .words("--rounds 1 --no-observe")
            .run();
        let warnings = saved(out.succeeds())["warnings"].to_string();
        out.stdout_has("[not-reset] server: \"vacuum analyze granted\" was refused");
        assert!(!warnings.contains("analyze owned"), "{warnings}");
    }
}

#[test]
fn a_standby_has_nothing_to_reset() {
    let mut db = Server::builder().start();
    db.query("CREATE TABLE pgbench_history (); CREATE TABLE pgbench_branches ()");
    db.stop();
    db.write_file("standby.signal", "");
    db.start();
    let sweep = quick("sweep").on(&db).words("--rounds 2");
    let out = sweep.script("SELECT FROM pgbench_branches;").run();
    let study = saved(out.succeeds().lacks("not-reset"));
    let seen = &study["cells"][0]["results"][0]["runs"][0]["observation"];
    assert_eq!(seen["counters"]["rollbacks"], 0.0, "{seen:#}");
    assert!(!db.log().contains("ERROR"), "{}", db.log());
}

#[test]
fn on_an_old_server_a_run_is_not_charged_for_the_checkpoint_before_it() {
    let Some(db) = Server::builder_for(Version::Pg95).map(|builder| builder.start()) else {
        return;
    };
    db.query("CREATE TABLE t (n int)");
    let sweep = quick("sweep").on(&db).script("INSERT INTO t VALUES (1);");
    let study = saved(sweep.words("--rounds 2").run().succeeds());
    for run in list(&study["cells"][0]["results"][0]["runs"]) {
        let counters = &run["observation"]["counters"];
        assert_eq!(counters["checkpoints_requested"], 0.0, "{counters:#}");
        assert_eq!(
            counters["rows_inserted"].as_f64(),
            run["succeeded"].as_f64()
        );
    }
}

fn hold_lock(db: &Database, table: &str) -> Running {
    let hold = format!("BEGIN;\nLOCK {table};\nSELECT pg_sleep(600);");
    let holder = rbench().on(db).script(hold).words("-n -t 1").spawn();
    let held = "SELECT count(*) FROM pg_stat_activity \
        WHERE datname = current_database() AND wait_event = 'PgSleep'";
    wait_until("the lock is held", || db.count(held) > 0);
    holder
}

#[test]
fn a_lock_on_the_branches_is_given_up_on_and_named() {
    let db = Database::empty();
    db.query("CREATE TABLE pgbench_branches ()");
    let holder = hold_lock(&db, "pgbench_branches");
    let pooler = PgBouncer::start(&db, PoolMode::Transaction);
    let paths = pooler.iter().map(Target::endpoint).chain([db.endpoint()]);
    let compare = |path| compare_in(&path).words("--grace 1s").spawn();
    for running in paths.map(compare).collect::<Vec<_>>() {
        let out = running.wait();
        out.exits(128)
            .stderr_has("gave up after 3 s of waiting for the size of pgbench_branches")
            .stdout_has("\"vacuum analyze pgbench_branches\" was refused");
    }
    holder.signal(Signal::SIGINT);
    holder.wait().exits(130);
}

#[test]
fn a_candidate_that_freezes_between_runs_is_given_up_on() {
    let healthy = Mock::answering(|_| Reply::ok());
    let freezing_at = |words: &'static str| {
        let mock = Mock::answering(move |query| match query.sql.contains(words) {
            true => Reply::silence(),
            false => Reply::ok(),
        });
        let compare = quick("compare").args([server("a", &healthy), server("b", &mock)]);
        let compare = compare.script("SELECT 1;").words("--grace 1s --no-observe");
        (compare.spawn(), mock)
    };
    let stalls = [
        ("max_connections", "3 s of waiting for its free connections"),
        ("txid_snapshot", "3 s of waiting for its state"),
    ];
    for ((running, _mock), message) in stalls.map(|(words, message)| (freezing_at(words), message))
    {
        running.wait().exits(125).stderr_has(message);
    }
}

#[test]
fn a_signal_ends_the_wait_for_a_set_up_file() {
    let db = Database::empty();
    let sweep = quick("sweep").on(&db).script("SELECT 1;");
    let sweep = sweep.file("slow.sql", "SELECT pg_sleep(600)");
    let running = sweep.words("--setup slow.sql").spawn();
    running.wait_for("server: running \"slow.sql\"...");
    running.signal(Signal::SIGINT);
    running.wait().exits(130).lacks("failed");
}
