//! What is planted in a real server is found.

use super::{observation, observed, top_wait};
use crate::support::{
    Database, PgBouncer, PoolMode, Server, Target, Version, number_at, wait_until,
};

/// Of several clients, one sleeps with the lock and the others wait for it.
const CONTENDED: &str =
    "BEGIN;\nLOCK TABLE t;\nINSERT INTO t VALUES (1);\nSELECT pg_sleep(0.05) FROM t LIMIT 1;\nEND;";
const INSERT: &str = "INSERT INTO t VALUES (1);";
const CREATE: &str = "CREATE TABLE t (n int)";

fn finds_a_lock_and_counts_exactly(version: Version, lock: &str, gaps: &[&str]) {
    let Some(server) = Server::builder_for(version).map(|builder| builder.start()) else {
        return;
    };
    server.query(CREATE);
    let output = observed(&server, CONTENDED, "-c 5 -T 1 --warmup 0.3").run();
    output.succeeds().stdout_has(&format!("\n  {lock} "));
    let seen = observation(&output);
    let (state, sessions) = top_wait(&seen);
    assert!(state == lock && (2.0..=4.0).contains(&sessions), "{seen:#}");

    let rows = server.count("SELECT count(*) FROM t") as f64;
    assert_eq!(number_at(&seen, "counters.rows_inserted"), rows);
    let transactions = output.processed() as f64 + number_at(&seen, "warmup_transactions");
    assert_eq!(transactions, rows);
    let scans = ["seq_scans", "seq_rows", "index_scans"];
    let scans = scans.map(|count| number_at(&seen, &format!("tables.t.{count}")));
    assert_eq!(scans, [rows, rows, 0.0]);
    assert!(number_at(&seen, "counters.wal_bytes") > 50.0 * rows);
    assert_eq!(seen["locks_only"], version == Version::Pg95);
    assert_eq!(seen["checkpoints"], serde_json::json!([]));
    assert_eq!(seen["unavailable"], serde_json::json!(gaps));
    assert!(!server.log().contains("ERROR"), "{}", server.log());
}

const NO_WAL_VIEW: &str = "WAL counters, WAL writes and syncs: new in PostgreSQL 14";
const NO_IO_VIEW: &str = "I/O counters: new in PostgreSQL 16";

#[test]
fn on_version_18() {
    finds_a_lock_and_counts_exactly(Version::Pg18, "Lock:relation", &[]);
}

#[test]
fn on_version_13() {
    finds_a_lock_and_counts_exactly(Version::Pg13, "Lock:relation", &[NO_WAL_VIEW, NO_IO_VIEW]);
}

#[test]
fn on_version_9_5() {
    let no_events = "waits other than for locks: before PostgreSQL 10 they count as CPU";
    finds_a_lock_and_counts_exactly(Version::Pg95, "Lock", &[no_events, NO_WAL_VIEW, NO_IO_VIEW]);
}

#[test]
fn a_wal_bottleneck_is_named() {
    // The delay is spent holding the WAL's write lock, like a slow disk's flush.
    let slow_flush = Server::builder()
        .set("fsync", "on")
        .set("commit_delay", 50_000);
    let server = slow_flush.set("commit_siblings", 0).start();
    server.query(CREATE);
    let output = observed(&server, INSERT, "-c 6 -T 1").run();
    let seen = observation(output.succeeds());
    assert_eq!(top_wait(&seen).0, "LWLock:WALWrite", "{seen:#}");
}

#[test]
fn a_checkpoint_is_dated() {
    let server = Server::builder().start();
    server.query(CREATE);
    let script = "SELECT pg_sleep(1.4);\nINSERT INTO t VALUES (1);\nCHECKPOINT;";
    let output = observed(&server, script, "-t 1").run();
    let seen = observation(output.succeeds().stdout_has("checkpoints ran at about"));
    assert_eq!(seen["checkpoints"].as_array().unwrap().len(), 1, "{seen:#}");
    assert!(number_at(&seen, "checkpoints.0.end_s") >= 1.4, "{seen:#}");
    assert_eq!(seen["counters"]["checkpoints_requested"], 1.0);
}

#[test]
fn neither_idle_sessions_nor_the_observer_nor_the_warm_up_count() {
    let db = Database::empty();
    db.query("CREATE SEQUENCE turn");
    // Only the first transaction sleeps in the server, and the warm-up outlasts it.
    let script = "SELECT pg_sleep(0.3) WHERE nextval('turn') = 1;\n\\sleep 1200 ms";
    let output = observed(&db, script, "-c 3 -T 1 --warmup 1").run();
    let seen = observation(output.succeeds());
    assert!(number_at(&seen, "samples") >= 2.0);
    assert!(seen["waits"]["Timeout:PgSleep"].is_null(), "{seen:#}");
    let waits = seen["waits"].as_object().unwrap().values();
    assert!(
        waits.map(|n| n.as_f64().unwrap()).sum::<f64>() < 0.7,
        "{seen:#}"
    );
}

#[test]
fn other_databases_are_kept_apart_and_other_roles_are_said_to_be_hidden() {
    let server = Server::builder().start();
    server.query("CREATE ROLE plain LOGIN;\nCREATE DATABASE other;");
    let neighbour = observed(&server, "SELECT pg_sleep(60);", "-t 1 other").spawn();
    wait_until("the neighbour sleeps", || {
        server.count("SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'") == 1
    });
    let script = "SELECT pg_advisory_xact_lock(1), pg_sleep(0.3);";
    let seen = observation(observed(&server, script, "-c 3 -t 1").run().succeeds());
    assert_eq!(
        seen["background_waits"]["other database Timeout:PgSleep"],
        1.0
    );
    assert!(number_at(&seen, "waits.Timeout:PgSleep") <= 1.0, "{seen:#}");

    let output = observed(&server.as_user("plain"), script, "-c 3 -t 1").run();
    let seen = observation(output.succeeds().stdout_has("pg_read_all_stats"));
    assert!(number_at(&seen, "waits.Lock:advisory") > 0.0, "{seen:#}");
    assert_eq!(seen["background_waits"], serde_json::json!({}));
    assert!(number_at(&seen, "counters.blocks_hit") > 0.0);
    drop(neighbour);
}

#[test]
fn counters_that_were_reset_are_withheld() {
    let db = Database::empty();
    let output = observed(&db, "SELECT pg_stat_reset();", "-t 1").run();
    output
        .succeeds()
        .stdout_has("database counters: the statistics were reset");
    let counters = &observation(&output)["counters"];
    assert!(counters["blocks_hit"].is_null() && counters["wal_bytes"].is_number());
}

#[test]
fn a_pooler_is_seen_through_and_keeps_its_one_connection_for_the_client() {
    let db = Database::empty();
    let Some(pooler) = PgBouncer::start(&db, PoolMode::Transaction) else {
        return;
    };
    let output = observed(&pooler, "SELECT pg_sleep(0.5);", "-c 2 -t 1").run();
    output
        .succeeds()
        .stdout_has("the last second of the counters");
    assert_eq!(top_wait(&observation(&output)).0, "Timeout:PgSleep");

    let narrow = PgBouncer::start_with(&db, PoolMode::Session, "default_pool_size = 1", "");
    let output = observed(&narrow.unwrap(), "SELECT 1;", "-t 5").run();
    assert_eq!(output.succeeds().processed(), 5);
}

#[test]
fn a_full_session_pool_is_said_to_starve_the_sampling() {
    let db = Database::empty();
    let runs = ["-t 50", "-T 2"].map(|length| {
        let pooler = PgBouncer::start_with(&db, PoolMode::Session, "default_pool_size = 2", "")?;
        let run = observed(&pooler, "SELECT pg_sleep(0.01);", "-c 2 --warmup 0.2");
        Some((run.words(length).spawn(), pooler))
    });
    for (running, _pooler) in runs.into_iter().flatten() {
        let output = running.wait();
        output
            .succeeds()
            .stdout_has("not observed: wait events: sampling was starved, as the pooler")
            .lacks("busy sessions");
        assert_eq!(observation(&output)["samples"], 0);
    }
}

#[test]
fn on_version_18_io_is_counted_in_blocks_and_new_wal_segments_are_left_out() {
    let Some(mut server) = Server::builder_for(Version::Pg18).map(|builder| builder.start()) else {
        return;
    };
    server.query("CREATE TABLE big AS SELECT generate_series(1, 200000) AS n; VACUUM big");
    let blocks = server.count("SELECT pg_relation_size('big') / 8192") as f64;
    server.restart();
    let wal_writes = |context| {
        let writes = "SELECT sum(writes) FROM pg_stat_io WHERE object = 'wal' AND context";
        server.count(&format!("{writes} = '{context}'")) as f64
    };
    let before = ["init", "normal"].map(wal_writes);
    let script = "CREATE TABLE twin AS SELECT * FROM big;\n\
        SELECT pg_logical_emit_message(true, '', ''), pg_switch_wal();\n\
        SELECT pg_logical_emit_message(true, '', '');";
    let seen = observation(observed(&server, script, "-t 1").run().succeeds());
    for counter in ["counters.io_reads", "counters.io_extends"] {
        assert!(number_at(&seen, counter) >= blocks, "{blocks} {seen:#}");
    }
    assert!(wal_writes("init") > before[0]);
    assert!(number_at(&seen, "counters.wal_writes") <= wal_writes("normal") - before[1]);
}
