//! Thresholds that a broken run must not meet.

use crate::support::{Mock, Phase, Reply, Server, Target, rbench};

#[test]
fn a_run_that_measured_nothing_meets_no_threshold() {
    let mock = Mock::answering(|_| Reply::ok());
    let used_up = rbench()
        .on(&mock)
        .file("keys.csv", "k\n1\n2\n")
        .script("\\feed keys 'keys.csv' unique\n\\next keys\nSELECT :k;")
        .words("-n -T 1 --warmup 2s --threshold failures<1")
        .run();
    let no_arrival = rbench()
        .arg("storm")
        .on(&mock)
        .words("--connect-rate 0.001 -T 100ms --random-seed 1 --threshold failures<1")
        .run();
    for out in [used_up, no_arrival] {
        out.exits(3)
            .stdout_has("threshold failures<1: missed (nothing was measured)");
    }
}

#[test]
fn an_aborted_run_meets_no_threshold_in_report_or_merge() {
    let db = Server::builder().start();
    db.query("CREATE SEQUENCE n");
    let run = rbench().on(&db).script("SELECT 1 / (10 - nextval('n'));");
    let run = run
        .words("-n -t 5000 --shard 0/1 --shard-run r --json r.json")
        .run();
    let saved = run.exits(2).file("r.json");
    for command in ["report", "merge"] {
        let again = rbench().file("r.json", &saved).arg(command);
        let out = again
            .words("r.json --threshold failures<1 --threshold p99<1min")
            .run();
        out.exits(2)
            .stdout_has("threshold failures<1: missed (the run was aborted)")
            .stdout_has("threshold p99<1min: missed");
    }
    rbench()
        .file("r.json", &saved)
        .words("report r.json")
        .run()
        .succeeds();
}

#[test]
fn what_a_timeout_cut_off_is_slower_than_any_that_ended() {
    let db = Server::builder().start();
    let out = rbench()
        .on(&db)
        .env("PGOPTIONS", "-c statement_timeout=400ms")
        .script("SELECT pg_sleep(CASE WHEN :client_id = 0 THEN 60 ELSE 0 END);")
        .words("-n -c 3 -t 2 --continue-on-error --threshold p99<1min --threshold p50<1min")
        .run();
    out.exits(3)
        .stdout_has("threshold p99<1min: missed (2 of 6 transactions were not done)")
        .stdout_has("threshold p50<1min: met");
}

#[test]
fn connecting_counts_against_a_latency_threshold() {
    let slow = std::time::Duration::from_millis(200);
    let mock = Mock::builder().delay(Phase::Authentication, slow).start();
    let run = rbench().on(&mock).script("SELECT 1;");
    let out = run
        .words("-n -C -t 2 --threshold p50<200ms --threshold mean<200ms")
        .run();
    out.exits(3)
        .stderr_has("threshold missed: p50<200ms, mean<200ms");
}

#[test]
fn a_transaction_that_fails_after_the_end_is_not_overlooked() {
    let mock = Mock::answering(|query| match query.number_on_connection {
        1 if query.sql.contains("work") => {
            Reply::error("57014", "timeout").after(std::time::Duration::from_millis(1200))
        }
        _ => Reply::ok(),
    });
    let run = rbench().on(&mock).script("SELECT 'work';");
    let out = run
        .words("-n -T 1 --continue-on-error --threshold failures<1 --threshold max<1s")
        .run();
    out.exits(3)
        .stderr_has("threshold missed: failures<1, max<1s");
}
