//! Other ways to load give the same tables.

use super::snapshot;
use crate::support::{Database, Proxy, Server, Target, Version, rbench};

/// Runs `-i`, and returns the statements of each connection.
#[track_caller]
fn initialize(target: &impl Target, options: &str) -> Vec<Vec<String>> {
    let proxy = Proxy::start(target);
    rbench()
        .on(&proxy)
        .arg("-i")
        .words(options)
        .run()
        .succeeds();
    let statements = |mut messages: Vec<String>| {
        messages.retain(|message| message.starts_with('Q'));
        messages
    };
    proxy
        .take()
        .iter()
        .map(|r| statements(r.messages()))
        .collect()
}

fn count(connections: &[Vec<String>], text: &str) -> usize {
    connections
        .iter()
        .flatten()
        .filter(|sql| sql.contains(text))
        .count()
}

/// Loads the plain way, which other tests hold against pgbench, and then with `extra`.
#[track_caller]
fn assert_same_tables(target: &impl Target, options: &str, extra: &str) -> Vec<Vec<String>> {
    rbench()
        .on(target)
        .arg("-i")
        .words(options)
        .run()
        .succeeds();
    let expected = snapshot(target);
    let connections = initialize(target, &format!("{options} {extra}"));
    assert_eq!(snapshot(target), expected, "{options} {extra}");
    connections
}

#[test]
fn each_partition_is_frozen_by_one_of_the_jobs() {
    let db = Database::empty();
    for method in ["range", "hash"] {
        let options = format!("--partitions=3 --partition-method={method}");
        let connections = assert_same_tables(&db, &options, "-j 2");
        assert_eq!(connections.len(), 2);
        assert_eq!(
            count(&connections, "filler) from stdin with (freeze on)"),
            3
        );
        assert_eq!(count(&connections, "add primary key (aid)"), 4);
    }
}

#[test]
fn partitions_that_a_foreign_key_points_to_load_unfrozen() {
    let connections = assert_same_tables(&Database::empty(), "--partitions=2 -I dtpfg", "-j 2");
    assert_eq!(count(&connections, "filler) from stdin\\x00"), 2);
}

#[test]
fn the_partitions_are_those_of_the_catalog() {
    let db = Database::empty();
    initialize(&db, "-I dt -s 20000 --partitions=2 --partition-method=hash");
    db.query(
        "drop table pgbench_accounts_2;
         create table \"odd one\" (filler char(84), abalance int, bid int, aid bigint not null);
         alter table pgbench_accounts attach partition \"odd one\" \
           for values with (modulus 2, remainder 1)",
    );
    let connections = assert_same_tables(&db, "-I g", "-j 2");
    assert_eq!(
        count(&connections, "filler) from stdin with (freeze on)"),
        2
    );
}

#[test]
fn jobs_share_an_unpartitioned_table() {
    let db = Database::empty();
    let connections = assert_same_tables(&db, "-s 2 -I dtg", "-j 2");
    assert_eq!(count(&connections, "copy pgbench_accounts"), 2);
    let expected = snapshot(&db);
    let connections = initialize(&db, "-s 2 -I dtG -j 2");
    assert_eq!(count(&connections, "insert into pgbench_accounts"), 2);
    assert_eq!(snapshot(&db), expected);
}

#[test]
fn jobs_on_older_servers() {
    for (version, options) in [(Version::Pg13, "--partitions=2"), (Version::Pg95, "")] {
        let Some(server) = Server::builder_for(version) else {
            continue;
        };
        assert_same_tables(&server.start(), options, "-j 2");
    }
}

#[test]
fn jobs_report_progress_together() {
    let out = rbench()
        .on(&Database::empty())
        .words("-i -I dtg -s 2 -j 2 --partitions=3")
        .run();
    let lines = out
        .succeeds()
        .stderr
        .lines()
        .filter(|line| line.contains("tuples"));
    let done: Vec<_> = lines
        .map(|line| line.split(" of pgbench").next().unwrap())
        .collect();
    assert_eq!(
        done,
        [
            "100000 of 200000 tuples (50%)",
            "200000 of 200000 tuples (100%)"
        ]
    );
}

#[test]
fn each_batch_is_a_transaction() {
    let db = Database::empty();
    for steps in ["dtg", "dtG"] {
        let connections = assert_same_tables(&db, &format!("-I {steps}"), "--batch-size=30000");
        assert_eq!(count(&connections, "freeze"), 0);
        assert_eq!(
            db.query("select count(*) from pgbench_accounts group by xmin::text order by min(aid)"),
            "30000\n30000\n30000\n10000"
        );
    }
}

#[test]
fn freeze_and_fillfactor_can_be_left_out() {
    let db = Database::empty();
    for options in ["", "--partitions=2 -j 2"] {
        let connections = initialize(
            &db,
            &format!("-I dtg --no-freeze --no-fillfactor {options}"),
        );
        assert_eq!(
            count(&connections, "freeze") + count(&connections, "fillfactor"),
            0
        );
        assert_eq!(db.count("select count(*) from pgbench_accounts"), 100_000);
    }
}

#[test]
fn a_terminal_gets_a_bar_in_place_of_the_lines() {
    let db = Database::empty();
    initialize(&db, "-I dt");
    // The rows outgrow the socket's buffer, so rbench is held up long enough to draw.
    db.query(
        "create function stall() returns trigger language plpgsql as \
           'begin perform pg_sleep(0.3); return null; end';
         create trigger stall before insert on pgbench_accounts for each row \
           when (new.aid = 1) execute procedure stall()",
    );
    let out = rbench().on(&db).words("-i -I g").on_terminal().run();
    out.succeeds()
        .stdout_has("pgbench_accounts [")
        .lacks("tuples");
    out.stdout_has("\r\x1b[K\x1b[A\ndone in ");
}
