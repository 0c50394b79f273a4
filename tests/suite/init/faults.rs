//! A load that cannot finish says why, and leaves nothing running.

use crate::support::{
    Cmd, Database, Endpoint, PgBouncer, PoolMode, Server, Signal, Target, Version, pgbench, rbench,
    rbench_as_pgbench, wait_until,
};

fn with_empty_tables(options: &str) -> Database {
    let db = Database::empty();
    rbench()
        .on(&db)
        .words("-i -I dt")
        .words(options)
        .run()
        .succeeds();
    db
}

/// Has the server run `action` when the account with this number arrives.
fn on_account(db: &impl Target, table: &str, aid: u32, action: &str) {
    db.query(&format!(
        "create function on_{aid}() returns trigger language plpgsql as \
           $$begin {action}; return new; end$$;
         create trigger on_{aid} before insert on {table} for each row \
           when (new.aid = {aid}) execute procedure on_{aid}()"
    ));
}

fn other_sessions(db: &Database, condition: &str) -> i64 {
    db.count(&format!(
        "select count(*) from pg_stat_activity \
         where datname = current_database() and pid <> pg_backend_pid() and {condition}"
    ))
}

#[test]
fn an_error_in_the_middle_of_copy_ends_the_load_at_once() {
    let db = with_empty_tables("");
    db.query("alter table pgbench_accounts add check (aid < 5000)");
    // Sending all these rows would take far longer than a test may.
    let ours = rbench_as_pgbench()
        .on(&db)
        .words("-i -I g -q -s 2000")
        .run();
    ours.exits(1).stderr_has("violates check constraint");
    assert_eq!(db.count("select count(*) from pgbench_branches"), 0);

    let Some(pgbench) = pgbench() else { return };
    let theirs = pgbench.on(&db).words("-i -I g").run();
    let error = |stderr: &str| stderr[stderr.find("ERROR:").unwrap()..].to_owned();
    assert_eq!(error(&ours.stderr), error(&theirs.stderr));
}

#[test]
fn a_connection_lost_in_the_middle_of_copy_is_reported() {
    let db = with_empty_tables("");
    let terminate = "perform pg_terminate_backend(pg_backend_pid())";
    on_account(&db, "pgbench_accounts", 5000, terminate);
    let out = rbench().on(&db).words("-i -I g -s 100").run();
    out.exits(1)
        .stderr_has("terminating connection")
        .lacks("done in");
}

#[test]
fn a_failed_worker_stops_the_others() {
    let db = with_empty_tables("--partitions=2");
    on_account(&db, "pgbench_accounts_1", 1, "perform pg_sleep(600)");
    on_account(&db, "pgbench_accounts_2", 90_000, "raise 'no room here'");
    let out = rbench().on(&db).words("-i -I gvp -j 2").run();
    out.exits(1)
        .stderr_has("no room here")
        .stderr_has("of 2 failed: the tables are incomplete");
    out.lacks("vacuuming").lacks("canceling statement");
    wait_until("the workers have left", || other_sessions(&db, "true") == 0);
}

#[test]
fn rows_that_no_partition_takes_are_not_left_out() {
    let db = with_empty_tables("--partitions=3");
    db.query("drop table pgbench_accounts_2");
    let out = rbench().on(&db).words("-i -I g -j 2").run();
    out.exits(1).stderr_has("no partition of relation");
}

#[test]
fn too_many_jobs_fail_before_anything_is_dropped() {
    let server = Server::builder().set("max_connections", 12).start();
    server.query("create table pgbench_history as select 1");
    let out = rbench().on(&server).words("-i -j 20").run();
    out.exits(1)
        .stderr_has("too many clients")
        .stderr_has("of 20 for initialization");
    wait_until("the server has room again", || {
        rbench().on(&server).args(["-i", "-I", " "]).run().code == Some(0)
    });
    assert_eq!(server.count("select count(*) from pgbench_history"), 1);
}

#[test]
fn a_signal_cancels_the_load() {
    for (options, signal) in [
        ("-I gvp", Signal::SIGINT),
        ("-I Gvp", Signal::SIGTERM),
        ("-I gvp -j 2", Signal::SIGTERM),
    ] {
        let db = with_empty_tables("");
        on_account(&db, "pgbench_accounts", 1, "perform pg_sleep(600)");
        let running = rbench().on(&db).arg("-i").words(options).spawn();
        wait_until("the load is stuck", || {
            other_sessions(&db, "wait_event = 'PgSleep'") == 1
        });
        running.signal(signal);
        let out = running.wait();
        out.exits(128 + signal as i32)
            .stderr_has("the tables are incomplete")
            .lacks("vacuuming");
        wait_until("the statement has ended", || {
            other_sessions(&db, "true") == 0
        });
    }
}

#[test]
fn memory_does_not_grow_with_a_slow_server() {
    let db = with_empty_tables("");
    on_account(
        &db,
        "pgbench_accounts",
        1,
        "perform pg_sleep(1); raise 'enough'",
    );
    let out = rbench().on(&db).words("-i -I g -s 1000").run();
    // What is not generated is not held: no more than the socket's buffers were filled.
    out.exits(1).stderr_has("enough").lacks("1000000 of");
    assert!(out.peak_rss_kb < 50_000, "{} kB", out.peak_rss_kb);
}

#[test]
fn more_jobs_than_a_pool_has_connections_still_finish() {
    for (mode, is_short) in [(PoolMode::Session, true), (PoolMode::Transaction, false)] {
        let db = Database::empty();
        let Some(pooler) = PgBouncer::start_with(&db, mode, "default_pool_size = 2", "") else {
            return;
        };
        let out = rbench().on(&pooler).words("-i -j 3 --partitions=3").run();
        let is_said = out
            .succeeds()
            .stderr
            .contains("connection 3 of 3 got no answer");
        assert_eq!(is_said, is_short, "{out}");
        assert_eq!(db.count("select count(*) from pgbench_accounts"), 100_000);
    }
}

#[test]
fn a_frozen_server_is_named_and_can_be_left() {
    let mut server = Server::builder().start();
    let running = rbench().on(&server).words("-i -s 1000").spawn();
    running.wait_for("100000 of");
    server.freeze();
    running.wait_for("does not answer a new connection; still waiting for: copy pgbench_accounts");
    running.signal(Signal::SIGINT);
    running
        .wait()
        .exits(130)
        .stderr_has("the tables are incomplete");
}

#[test]
fn an_error_in_another_encoding_is_shown_as_pgbench_shows_it() {
    let Some(server) = Server::builder_for(Version::Pg95) else {
        return;
    };
    let server = server.start();
    server.query("create database western encoding 'LATIN1' template template0");
    let db = Endpoint {
        database: "western".into(),
        ..server.endpoint()
    };
    rbench().on(&db).words("-i -I dt").run().succeeds();
    on_account(
        &db,
        "pgbench_accounts",
        7,
        r"raise notice E'\xe9t\xe9'; raise E'trop t\xf4t'",
    );
    let run = |command: Cmd| {
        command
            .on(&db)
            .words("-i -I g -q")
            .run()
            .exits(1)
            .stderr
            .clone()
    };
    let (ours, Some(pgbench)) = (run(rbench_as_pgbench()), pgbench()) else {
        return;
    };
    let said = |stderr: &str| stderr[stderr.find("ERROR:  trop").unwrap()..].to_owned();
    assert_eq!(said(&ours), said(&run(pgbench)));
    assert!(ours.contains("NOTICE:  "), "{ours}");
}
