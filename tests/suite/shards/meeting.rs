//! How shards come to start together.

use super::{merged, run_shards, start_shards, trivial};
use crate::support::{
    Database, Output, PgBouncer, PoolMode, Running, Server, Signal, Target, Version, number_at,
    rbench, wait_until,
};

fn notes(db: &impl Target) -> i64 {
    db.count(
        "SELECT count(*) FROM pg_locks l JOIN pg_database d ON d.oid = l.database \
         WHERE locktype = 'advisory' AND datname = current_database()",
    )
}

/// Starts a shard other than 0, and returns once it has posted its index and its terms.
fn waiting_shard(db: &Database, words: &str) -> Running {
    let before = notes(db);
    let shard = trivial(db).words(words).spawn();
    wait_until("the shard is waiting", || notes(db) == before + 2);
    shard
}

fn start_of(shard: &Output) -> f64 {
    number_at(&shard.result("-"), "shard.start_at")
}

#[test]
fn shards_without_privileges_start_at_one_instant_of_the_servers_clock() {
    let db = Database::empty();
    db.query("CREATE ROLE shard_a LOGIN; CREATE ROLE shard_b LOGIN");
    let shards = run_shards(2, |index| {
        let command = rbench().on(&db.as_user(["shard_a", "shard_b"][index]));
        let limits =
            "-c default_transaction_read_only=on -c idle_in_transaction_session_timeout=10";
        command
            .env("PGOPTIONS", limits)
            .script("SELECT 1;")
            .words("-n -c 2 -t 1 -l")
    });
    assert_eq!(start_of(&shards[0]), start_of(&shards[1]));
    for shard in &shards {
        let result = shard.result("-");
        let offset = number_at(&result, "shard.clock_offset_ms");
        // The server has this machine's clock.
        assert!(offset.abs() <= number_at(&result, "shard.clock_uncertainty_ms") + 0.01);
        assert!((number_at(&result, "started_at") - start_of(shard)).abs() < 0.05);
        let log = &shard.files("pgbench_log")[0].1;
        let fields: Vec<f64> = log
            .split_whitespace()
            .map(|field| field.parse().unwrap())
            .collect();
        let began = fields[4] + (fields[5] - fields[2]) / 1e6;
        assert!(began > number_at(&result, "started_at") - 0.001, "{log}");
    }
}

#[test]
fn shards_meet_in_the_oldest_server() {
    let Some(server) = Server::builder_for(Version::Pg95) else {
        return;
    };
    let server = server.start();
    let shards = run_shards(2, |_| trivial(&server));
    assert_eq!(merged(&shards)["transactions"]["succeeded"], 6);
}

#[test]
fn shards_meet_through_a_transaction_pooler_and_leave_no_lock() {
    let db = Database::empty();
    let Some(pooler) = PgBouncer::start(&db, PoolMode::Transaction) else {
        return;
    };
    let shards = run_shards(2, |_| trivial(&pooler));
    assert_eq!(merged(&shards)["transactions"]["succeeded"], 6);
    assert_eq!(notes(&db), 0);
}

#[test]
fn the_time_limit_names_who_is_missing() {
    let db = Database::empty();
    let patient = waiting_shard(&db, "-c 6 --shard 1/6");
    let hasty = trivial(&db)
        .words("-c 6 --shard 2/6 --shard-timeout 1s")
        .run();
    hasty
        .exits(1)
        .stderr_has("shards 0, 3-5 of 6 did not arrive within 1 s");
    let patient = patient.wait();
    patient.exits(1).stderr_has("shard 2 left before the start");
    patient.stderr_has("shards 0, 3-5 had yet to arrive");
}

#[test]
fn a_shard_that_cannot_start_releases_the_others() {
    let db = Database::empty();
    let shards = start_shards(2, |index| match index {
        0 => trivial(&db),
        _ => trivial(&db).words("-l --log-prefix=no/such/directory"),
    });
    let outputs: Vec<Output> = shards.into_iter().map(Running::wait).collect();
    outputs[0]
        .exits(1)
        .stderr_has("shard 1 left before the start");
    outputs[1].exits(1).stderr_has("could not open logfile");
}

#[test]
fn strangers_are_refused_and_a_named_run_is_kept_apart() {
    let db = Database::empty();
    let first = waiting_shard(&db, "--shard 1/2");
    let twin = trivial(&db).words("--shard 1/2").run();
    twin.exits(1)
        .stderr_has("another shard 1 is waiting already");
    for difference in ["-t 3", "-c 4", "--random-seed=1", "-D x=1", "-S"] {
        let stranger = trivial(&db).words("--shard 0/2").words(difference).run();
        stranger.exits(1).stderr_has("shards with other options");
    }
    let named = run_shards(2, |_| trivial(&db).words("--shard-run other"));
    assert_eq!(merged(&named)["merged"]["run"], "other");
    trivial(&db).words("--shard 0/2").run().succeeds();
    first.wait().succeeds();
}

#[test]
fn shards_must_have_the_same_values_in_their_data_files() {
    let db = Database::empty();
    let shard = |index: usize, file: &str| {
        let command = rbench().on(&db).file("k.csv", file);
        (command.script("\\feed k k.csv unique\n\\next k\nSELECT :a;"))
            .words(format!("-n -c 2 -t 1 --shard {index}/2 --json=-"))
    };
    let first = shard(1, "a,b\n1,2\n3,4\n").spawn();
    wait_until("the shard is waiting", || notes(&db) == 2);
    let stale = shard(0, "a,b\n3,4\n1,2\n").run();
    stale.exits(1).stderr_has("data files");
    let saved_otherwise = shard(0, "a;b\r\n1;2\r\n3;4").run();
    let shards = [saved_otherwise, first.wait()];
    assert_eq!(merged(&shards)["transactions"]["succeeded"], 2);
}

#[test]
fn a_signal_ends_the_wait() {
    let db = Database::empty();
    let shard = waiting_shard(&db, "--shard 1/2");
    shard.signal(Signal::SIGTERM);
    shard.wait().exits(143).stderr_has("interrupted");
}

#[test]
fn a_given_start_needs_no_meeting_and_must_be_kept() {
    let db = Database::empty();
    let soon = db.count("SELECT extract(epoch FROM now())::int8 + 3");
    let shards = run_shards(2, |_| trivial(&db).words(format!("--start-at {soon}")));
    assert_eq!(number_at(&merged(&shards), "started_at"), soon as f64);
    for (start, message) in [
        (soon - 60, "s after the start, by the server's clock"),
        (soon * 1000, "more than a day away"),
    ] {
        let output = trivial(&db)
            .words(format!("--shard 0/2 --start-at {start}"))
            .run();
        output.exits(1).stderr_has(message);
    }
}
