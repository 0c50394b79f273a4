//! `\once`: before the run, for all clients.

use std::time::Duration;

use super::check::{check, finds};
use super::{MODES, running};
use crate::support::{
    Database, Mock, Reply, Running, Signal, Target, number_at, rbench, wait_until,
};

const FRESH_KEYS: &str = r"\once
    INSERT INTO runs VALUES (:client_id);
    SELECT coalesce(max(id), 0) AS last_id FROM t \gset
    \set first :last_id + sequence()
    \if :client_id = 0
      INSERT INTO t VALUES (:first);
    \endif
    \endonce
    \set id :last_id + sequence()
    INSERT INTO t VALUES (:id);";

fn tables() -> Database {
    let db = Database::empty();
    db.query("CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE runs (client int)");
    db
}

#[test]
fn keys_stay_fresh_however_the_clients_connect() {
    let db = tables();
    let ways = ["-j 2", "-C", "--ramp 0.2s"];
    for (mode, way) in MODES.into_iter().zip(ways) {
        let output = running(&db, FRESH_KEYS, &format!("-c 4 -t 5 -M {mode} {way}")).run();
        assert_eq!(output.succeeds().processed(), 20);
    }
    let storm = rbench().words("storm --burst 10").on(&db);
    storm.script(FRESH_KEYS).run().succeeds();
    assert_eq!(db.count("SELECT count(*) FROM t"), 3 * 21 + 11);
    assert_eq!(db.count("SELECT count(*) FROM runs"), 4);
}

#[test]
fn groups_share_one_run_of_it_and_no_value() {
    let db = tables();
    db.query("CREATE TABLE names (name text PRIMARY KEY)");
    let script = FRESH_KEYS.to_owned()
        + "\n\\feed f f.csv unique\n\\next f\nINSERT INTO names VALUES (:'name');";
    let names: String = (0..5000).map(|n| format!("n{n}\n")).collect();
    let storm = rbench().words(
        "storm --burst 10 --bystanders 2 --bystander-rate 100 --settle 0.2s --verbose-errors",
    );
    let output = storm
        .on(&db)
        .script(script)
        .file("f.csv", format!("name\n{names}"))
        .run();
    output.succeeds().lacks("duplicate key");
    assert_eq!(db.count("SELECT count(*) FROM runs"), 1);
    // The storm has the odd numbers, the first of which the block took.
    assert_eq!(db.count("SELECT count(*) FROM t WHERE id % 2 = 1"), 11);
    assert!(db.count("SELECT count(*) FROM t WHERE id % 2 = 0") > 0);
}

#[test]
fn the_groups_of_a_plan_share_it_too() {
    let db = tables();
    let group =
        |name| format!("[[group]]\nname = '{name}'\nfile = 's.sql'\nclient = 2\nrate = 50\n");
    let plan = format!(
        "format_version = 1\nno_vacuum = true\ntime = 1\n{}{}",
        group("a"),
        group("b")
    );
    let command = rbench()
        .on(&db)
        .file("s.sql", FRESH_KEYS)
        .file("p.toml", plan);
    command.arg("--plan=p.toml").run().succeeds();
    assert_eq!(db.count("SELECT count(*) FROM runs"), 1);
    assert_eq!(
        db.count("SELECT count(DISTINCT id % 2) FROM t WHERE id > 1"),
        2
    );
}

#[test]
fn a_client_that_reconnects_keeps_the_variables() {
    let db = tables();
    let script = FRESH_KEYS.to_owned()
        + "\nSELECT pg_terminate_backend(pg_backend_pid()) WHERE :id % 3 = 0;";
    running(&db, script, "-c 2 -t 6 --reconnect")
        .run()
        .succeeds();
    assert_eq!(db.query("SELECT count(*), max(id) FROM t"), "13|13");
}

#[test]
fn each_run_of_a_study_gets_fresh_keys() {
    let db = tables();
    let servers = ["a", "b"].map(|name| format!("--server={name}={}", db.conninfo()));
    let study = rbench()
        .words("compare -n -c 2 -T 100ms --warmup 0 --rounds 2")
        .args(servers);
    let output = study.script(FRESH_KEYS).run();
    output.lacks("duplicate key").lacks("aborted");
    assert!(db.count("SELECT count(*) FROM runs") >= 4, "{output}");
}

#[test]
fn every_shard_runs_it_before_any_starts() {
    let db = tables();
    let script = FRESH_KEYS.replace("INSERT INTO t VALUES (:first);", "");
    let shard = |index| running(&db, &script, &format!("-c 4 -t 5 --shard {index}/2")).spawn();
    for output in [0, 1].map(shard).map(Running::wait) {
        assert_eq!(output.succeeds().processed(), 10);
    }
    assert_eq!(db.query("SELECT client FROM runs ORDER BY 1"), "0\n2");
    assert_eq!(
        db.query("SELECT count(*), min(id), max(id) FROM t"),
        "20|2|21"
    );
}

#[test]
fn it_comes_first_and_is_in_no_figure() {
    let delay = Duration::from_millis(1500);
    let mock = Mock::answering(move |query| match query.sql.contains("once") {
        true => Reply::rows(&["v"], &[&["7"]]).after(delay),
        false => Reply::ok(),
    });
    let first = "\\setup\nSELECT 'setup', :v;\n\\endsetup\nSELECT :w, :client_id;\n\
        \\once\nSELECT 'once' AS v \\gset\n\\endonce";
    let second = "\\once\n\\set w :v + 1\n\\endonce";
    let command = running(&mock, first, "-t 1 --json=-").file("second.sql", second);
    let result = command.arg("-fsecond.sql@0").run().succeeds().result("-");
    let expected = ["SELECT 'once' AS v ", "SELECT 'setup', 7;", "SELECT 8, 0;"];
    assert!(mock.queries().ends_with(&expected.map(String::from)));
    assert!(number_at(&result, "elapsed_s") < delay.as_secs_f64());
    assert!(number_at(&result, "initial_connection_ms") < delay.as_millis() as f64);
    assert_eq!(number_at(&result, "connections.established"), 1.0);
}

#[test]
fn a_block_that_fails_or_never_ends_stops_the_run() {
    let db = Database::empty();
    let script = |body: &str| format!("\\once\n{body}\n\\endonce\nSELECT 1;");
    for (body, cause) in [
        ("SELECT 1 / 0;", "division by zero"),
        ("BEGIN;", "still open"),
        ("\\assert false 'no data'", "no data"),
        (
            "SELECT pg_terminate_backend(pg_backend_pid());",
            "terminating connection",
        ),
    ] {
        let output = running(&db, script(body), "--continue-on-error --reconnect").run();
        output
            .exits(1)
            .stderr_has(cause)
            .stderr_has("could not complete \\once")
            .lacks("tps");
    }
    let sleeping = "SELECT count(*) FROM pg_stat_activity \
        WHERE datname = current_database() AND wait_event = 'PgSleep'";
    let run = running(&db, script("SELECT pg_sleep(600);"), "").spawn();
    wait_until("the block runs", || db.count(sleeping) == 1);
    run.signal(Signal::SIGINT);
    run.wait().exits(130);
    wait_until("it is cancelled", || db.count(sleeping) == 0);
    let limited = running(&db, script("SELECT pg_sleep(600);"), "-T 1 --grace=0.1s").run();
    limited.exits(1).stderr_has("has waited");
}

#[test]
fn check_runs_it_first() {
    let script =
        "SELECT :a;\n\\setup\n\\set a :a + 1\n\\endsetup\n\\once\n\\set a 4\nSELECT 0;\n\\endonce";
    let output = check(script).arg("--show=1").run();
    output
        .succeeds()
        .stdout_has("-- once\nSELECT 0;\n")
        .stdout_has("SELECT 5;");
    let nested = "\\setup\n\\once\n\\endonce\n\\endsetup";
    finds(
        nested,
        1,
        &[("error: s.sql:2:1: \\once inside another block", "top")],
    );
}
