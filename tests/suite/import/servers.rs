//! An application's traffic, logged by real servers and run again at ten times its volume.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use super::{importing, run_plan, written};
use crate::support::{Installation, Server, Target, Version, rbench, wait_until};

const TABLES: &str = "DROP SCHEMA public CASCADE; CREATE SCHEMA public;
    CREATE TABLE users (id int PRIMARY KEY, email text UNIQUE); INSERT INTO users VALUES (1, 'a@b');
    CREATE SEQUENCE user_ids START 2;
    CREATE TABLE orders (id serial PRIMARY KEY, user_id int REFERENCES users, note text);
    CREATE TABLE items (order_id int REFERENCES orders, line int, PRIMARY KEY (order_id, line))";
const SIGN_UP: &str = r"\set email random_string(8, 8) || '@example.org'
    BEGIN;
    SELECT nextval('user_ids') \gset
    INSERT INTO users (id, email) VALUES (:nextval, :'email');
    COMMIT;";
const ORDER: &str = r#"\set note choice('it''s', 'a "b", c\', '')
    \set count random(1, 4)
    SELECT max(id) AS user FROM users \gset
    BEGIN;
    INSERT INTO orders (user_id, note)
      VALUES (:user, :'note') RETURNING id \gset
    \for line 1 :count
      INSERT INTO items (order_id, line) VALUES (:id, :line);
    \endfor
    COMMIT;"#;

/// `forms` are the extensions of the log's files.
fn round_trip(version: Version, logging: &str, mode: &str, forms: &[&str]) {
    let Some(builder) = Server::builder_for(version) else {
        return;
    };
    let destinations = ["stderr", "csvlog", "jsonlog"][..forms.len()].join(",");
    let mut server = builder.set("log_line_prefix", "%m [%p] %q%u@%d ").start();
    // The collector takes over the file in which a restart is awaited.
    let log = server.data_dir().with_file_name("log");
    fs::set_permissions(&log, Permissions::from_mode(0o666)).unwrap();
    let settings = format!(
        "logging_collector = on\nlog_directory = '..'\nlog_filename = 'log'\nlog_destination = '{destinations}'\n"
    );
    server.write_file("postgresql.auto.conf", settings);
    server.restart();
    server.query(TABLES);
    let application = rbench()
        .on(&server)
        .script(SIGN_UP)
        .script(ORDER)
        .env("PGOPTIONS", logging);
    application
        .words(format!("-n -t 60 --random-seed=1 -M {mode}"))
        .run()
        .succeeds();
    let orders = server.count("SELECT count(*) FROM orders");
    server.query("DO $$ BEGIN RAISE LOG 'the end'; END $$");

    let import = |form: &&str| {
        let read = || fs::read_to_string(log.with_extension(form)).unwrap_or_default();
        wait_until("the log is written", || read().contains("the end"));
        let bindir = Installation::of(version).unwrap().quick_bindir().display();
        let import = importing(read()).file("dump.sql", TABLES);
        import
            .args(["--setup=dump.sql", &format!("--temp-server={bindir}")])
            .run()
    };
    let imports = Vec::from_iter(forms.iter().map(import));
    for import in &imports {
        import
            .succeeds()
            .stdout_has("covered: 100.0% of the transactions");
        assert_eq!(written(import), written(&imports[0]));
    }
    let plan = &written(&imports[0])["plan.toml"];
    for line in [
        format!("insert_orders.sql@{orders}\""),
        format!("protocol = \"{mode}\""),
    ] {
        assert!(plan.contains(&line), "{plan}");
    }

    server.query(TABLES);
    run_plan(
        &imports[0],
        &server,
        &format!("-c 3 -t {} --random-seed=1", 10 * (60 + orders) / 3),
    );
    let again = server.count("SELECT count(DISTINCT order_id) FROM items");
    assert!(
        (8 * orders..12 * orders).contains(&again),
        "{again} orders for {orders}"
    );
}

#[test]
fn the_three_forms_of_18_give_one_workload_that_runs() {
    round_trip(
        Version::Pg18,
        "-c log_min_duration_statement=0",
        "extended",
        &["", "csv", "json"],
    );
}

#[test]
fn so_do_those_of_13_with_statements_and_durations_apart() {
    let logging = "-c log_statement=all -c log_min_duration_statement=0";
    round_trip(Version::Pg13, logging, "prepared", &["", "csv"]);
}

#[test]
fn so_do_those_of_9_5_without_durations() {
    round_trip(
        Version::Pg95,
        "-c log_statement=all",
        "simple",
        &["", "csv"],
    );
}
