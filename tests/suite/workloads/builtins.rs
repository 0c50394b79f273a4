//! The workloads that have tables of their own.

use super::MODES;
use crate::support::{Database, Output, Server, Target, number_at, rbench};

const CONSISTENCY: &str = include_str!("../../../scripts/tpcc/consistency.sql");

fn loaded(options: &str) -> Database {
    let db = Database::empty();
    rbench().on(&db).arg("-i").words(options).run().succeeds();
    db
}

/// Runs without a failure, and returns how often each script succeeded.
/// With a job for each client, the seed alone decides which scripts run.
fn run(db: &Database, options: &str) -> Vec<i64> {
    let output = rbench()
        .on(db)
        .words("-n -c 4 -j 4 --random-seed=1 --json=-")
        .words(options)
        .run();
    let result = output.succeeds().result("-");
    assert_eq!(number_at(&result, "transactions.failed"), 0.0, "{output}");
    let scripts = result["scripts"].as_array().unwrap().iter();
    let counts: Vec<_> = scripts
        .map(|script| number_at(script, "transactions.succeeded") as i64)
        .collect();
    assert!(!counts.contains(&0), "{options}: {counts:?}");
    counts
}

fn broken_conditions(db: &Database) -> Vec<String> {
    let rows = db.query(CONSISTENCY);
    assert_eq!(rows.lines().count(), 12);
    let broken = rows.lines().filter(|row| !row.ends_with("|0"));
    broken.map(str::to_owned).collect()
}

#[test]
fn tpcc_stays_consistent() {
    let db = loaded("-b tpcc --unlogged-tables");
    let (mut orders, mut payments) = (30_000, 30_000);
    for mode in MODES {
        let counts = run(&db, &format!("-b tpcc -t 50 -M {mode}"));
        orders += counts[0];
        payments += counts[1];
    }
    assert_eq!(db.count("SELECT count(*) FROM tpcc_order"), orders);
    assert_eq!(db.count("SELECT count(*) FROM tpcc_history"), payments);
    // Rows of a transaction that was rolled back are counted here too.
    let inserted = "SELECT n_tup_ins FROM pg_stat_user_tables WHERE relname = 'tpcc_order'";
    crate::support::wait_until("a rolled back order shows", || db.count(inserted) > orders);
    assert_eq!(broken_conditions(&db), [""; 0]);

    db.query("UPDATE tpcc_district SET d_ytd = d_ytd + 1 WHERE d_id = 1");
    assert_eq!(broken_conditions(&db), ["1|1", "9|1"]);
}

#[test]
fn ycsb_keeps_its_records_whole() {
    let db = loaded("-b ycsb-a -s 2");
    let mut records = 20_000;
    for letter in 'a'..='f' {
        for mode in ["simple", "prepared"] {
            let counts = run(&db, &format!("-b ycsb-{letter} -t 25 -M {mode}"));
            if matches!(letter, 'd' | 'e') {
                records += counts[1];
            }
        }
    }
    let whole = "SELECT count(*) FROM ycsb_record \
        WHERE cardinality(fields) = 10 AND length(array_to_string(fields, '')) = 1000";
    assert_eq!(db.count(whole), records);
    let changed = "SELECT count(*) FROM ycsb_record WHERE id BETWEEN 10001 AND 20000 AND fields::text ~ '[G-Z]'";
    assert!(
        db.count(changed) > 0,
        "the scale was not read from the tables"
    );
}

#[test]
fn the_queue_does_each_job_once() {
    let db = loaded("-b queue");
    let (mut waiting, mut done) = (10_000, 0);
    for mode in MODES {
        let counts = run(&db, &format!("-b queue -t 50 -M {mode}"));
        waiting += counts[0] - counts[1];
        done += counts[1];
    }
    assert_eq!(db.count("SELECT count(*) FROM queue_job"), waiting);
    assert_eq!(db.count("SELECT count(*) FROM queue_done"), done);

    db.query("TRUNCATE queue_job");
    let dequeue = include_str!("../../../scripts/queue/dequeue.sql");
    super::running(&db, dequeue, "-t 1").run().succeeds();
}

#[test]
fn missing_tables_and_options_without_effect_are_explained() {
    let db = Database::empty();
    let run = |options| rbench().on(&db).words(options).run();
    run("-b tpcc")
        .exits(1)
        .stderr_has("connection options, or try --temp-server.")
        .stderr_has("the tpcc tables are not loaded")
        .stderr_has("-i");
    let sweep = rbench()
        .arg("sweep")
        .on(&db)
        .words("-b tpcc -T 100ms")
        .run();
    sweep.stderr_has("connection options, or try --build.");
    run("-i -b queue --partitions=2")
        .exits(1)
        .stderr_has("do not apply to this workload's tables");
    run("-i -b select-only")
        .exits(1)
        .stderr_has("cannot be used in initialization");
}

#[test]
fn abbreviations_name_what_they_did() {
    let shown = |prefix: &str| -> Output { rbench().arg(format!("--show-script={prefix}")).run() };
    for (prefix, name) in [
        ("t", "tpcb-like"),
        ("tpc", "tpcb-like"),
        ("se", "select-only"),
        ("si", "simple-update"),
        ("d", "dilip"),
        ("tpcc", "tpcc"),
        ("q", "queue"),
    ] {
        shown(prefix).succeeds().stderr_has(&format!("-- {name}: "));
    }
}

#[test]
fn the_tables_go_where_they_are_told_and_in_batches() {
    let server = Server::builder().start();
    for name in ["rows", "keys"] {
        let directory = server.owned_dir(name);
        server.query(&format!(
            "CREATE TABLESPACE \"{name};\" LOCATION '{}'",
            directory.display()
        ));
    }
    let load = |options| {
        let places =
            "-i -n --tablespace=rows; --index-tablespace=keys; --no-fillfactor --no-freeze";
        rbench().on(&server).words(places).words(options).run()
    };
    load("-b ycsb-a -b queue --batch-size=3000").succeeds();
    for table in ["ycsb_record", "queue_job"] {
        let batches = format!("SELECT count(*) FROM {table} GROUP BY xmin::text ORDER BY min(id)");
        assert_eq!(server.query(&batches), "3000\n3000\n3000\n1000");
    }
    load("-b tpcc --batch-size=3000")
        .exits(1)
        .stderr_has("--batch-size does not apply");
    load("-b tpcc --unlogged-tables").succeeds();
    let places = "SELECT DISTINCT relkind, spcname FROM pg_class \
        LEFT JOIN pg_tablespace s ON s.oid = reltablespace \
        WHERE relname ~ '^(ycsb|queue|tpcc)_' AND relkind <> 'S' ORDER BY 1";
    assert_eq!(server.query(places), "i|keys;\nr|rows;");
}
