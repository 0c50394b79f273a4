//! More clients than a real PgBouncer has connections for.

use super::recorded;
use crate::support::{
    Database, PgBouncer, PoolMode, Signal, Target, number_at, wait_until, warning_codes,
};

fn pool(db: &Database, mode: PoolMode, size: usize) -> Option<PgBouncer> {
    PgBouncer::start_with(db, mode, &format!("default_pool_size = {size}"), "")
}

#[test]
fn clients_that_a_session_pool_keeps_waiting_are_starved() {
    let db = Database::empty();
    let Some(pool) = pool(&db, PoolMode::Session, 2) else {
        return;
    };
    let output = recorded(&pool, "SELECT pg_sleep(0.005);", "-c 6 -j 2 -T 2").run();
    let result = output.succeeds().result("result.json");
    assert_eq!(number_at(&result, "starved_clients"), 4.0);
    assert!(warning_codes(&result).contains(&"clients-starved"));
}

#[test]
fn a_setup_that_a_session_pool_never_serves_ends_the_run() {
    let db = Database::empty();
    let Some(pool) = pool(&db, PoolMode::Session, 2) else {
        return;
    };
    let script = "\\setup\nSELECT 0;\n\\endsetup\nSELECT 1;";
    let output = recorded(&pool, script, "-c 5 -T 1 --grace=1").run();
    output
        .exits(1)
        .stderr_has("its \\setup")
        .stderr_has("pooler in session mode");
}

#[test]
fn a_signal_leaves_no_statement_that_was_queued_in_a_transaction_pool() {
    for options in ["-c 10", "-c 60 -j 2"] {
        let db = Database::empty();
        let Some(pool) = pool(&db, PoolMode::Transaction, 2) else {
            return;
        };
        let sleeping = "SELECT count(*) FROM pg_stat_activity \
            WHERE datname = current_database() AND wait_event = 'PgSleep'";
        let running = recorded(&pool, "SELECT pg_sleep(600);", options).spawn();
        wait_until("the pool is in use", || db.count(sleeping) == 2);
        running.signal(Signal::SIGINT);
        running.wait().exits(130);
        wait_until("no statement is left", || db.count(sleeping) == 0);
    }
}
