//! What any group or run can do because all runs are plans.

use std::fmt::Write;
use std::time::Duration;

use super::{each, with_plan};
use crate::support::*;

const MIGRATION: &str = "
[[group]]
name = 'app'
file = 'quick.sql'
rate = 100
[[group]]
name = 'migration'
file = 'migrate.sql'
transactions = 1
[[phase]]
name = 'before'
time = '300ms'
groups = ['app']
[[phase]]
name = 'during'
time = '500ms'
[[phase]]
name = 'after'
time = '300ms'
";

#[test]
fn a_migration_runs_once_in_its_phase_beside_the_application() {
    let db = Database::empty();
    db.query("CREATE TABLE done ()");
    let migrate = |script: &str| {
        let command = with_plan("", MIGRATION).file("migrate.sql", script).on(&db);
        command.words("--json r.json --threshold app:tps>20").run()
    };
    let output = migrate("INSERT INTO done DEFAULT VALUES;");
    let result = output.succeeds().result("r.json");
    assert_eq!(db.count("SELECT count(*) FROM done"), 1);
    let counts = each(&result["phases"], "groups.1.transactions.succeeded");
    assert_eq!(counts, [0, 1, 0]);

    let unreached = with_plan("", &MIGRATION.replace("= 1\n", "= 50\n"))
        .file("migrate.sql", "SELECT pg_sleep(0.1);")
        .on(&db)
        .words("--threshold app:tps>20")
        .run();
    unreached.exits(3).stderr_has("before its 50 transaction");
}

#[test]
fn clients_with_a_timeout_leave_a_frozen_server() {
    let (mut first, second) = (Server::builder().start(), Server::builder().start());
    let hosts = format!(
        "host=127.0.0.1,127.0.0.1 port={},{} user=postgres dbname=postgres",
        first.port(),
        second.port()
    );
    first.query("CREATE TABLE seen ()");
    second.query("CREATE TABLE seen ()");
    let running = rbench()
        .script("INSERT INTO seen DEFAULT VALUES;\n\\sleep 5 ms")
        .words("-n -c 2 -T 3 --reconnect --timeout 400ms --json r.json")
        .arg(hosts)
        .spawn();
    let count = |server: &Server| server.count("SELECT count(*) FROM seen");
    wait_until("the clients are at work", || count(&first) > 10);
    first.freeze();
    let output = running.wait();
    first.thaw();
    let result = output.succeeds().result("r.json");
    assert!(count(&second) > 10);
    assert_eq!(result["outages"][0]["recovered"], true);
    // One wait for the reply, and one for the frozen server's log-in.
    assert!(number_at(&result, "outages.0.duration_s") >= 0.4);
}

#[test]
fn a_threshold_can_name_a_statement() {
    let db = Database::empty();
    let run = |threshold: &str| {
        let command = rbench().on(&db).script("SELECT 1;\nSELECT pg_sleep(0.1);");
        command.words("-n -t 3 --threshold").arg(threshold).run()
    };
    run("select 1:p50<90ms").succeeds();
    run("script:#1:p50<90ms").succeeds();
    run("SELECT pg_sleep:p50<90ms").exits(3);
    run("#2:p50<90ms").exits(3);
    run("SELECT:p50<90ms").exits(1).stderr_has("2 statements");
    run("DELETE:p50<90ms").exits(1).stderr_has("no statement");
}

#[test]
fn a_run_lasts_any_duration() {
    let output = with_plan("", "file = 'quick.sql'")
        .on(&Database::empty())
        .words("-n -T 300ms --json r.json")
        .run();
    let result = output.succeeds().result("r.json");
    assert_eq!(result["options"]["duration_s"], 0.3);
    assert_eq!(result["plan"]["phases"][0]["duration_s"], 0.3);
}

#[test]
fn a_plan_of_many_phases_and_groups_answers_a_signal() {
    let mut plan = "file = 'quick.sql'\nrate = 10\ntime = '1s'\n".to_owned();
    (0..16).for_each(|n| writeln!(plan, "[[group]]\nname = 'g{n}'").unwrap());
    (0..1000).for_each(|n| writeln!(plan, "[[phase]]\nname = 'p{n}'").unwrap());
    let db = Database::empty();
    let command = with_plan("", &plan).on(&db).words("--json r.json");
    let running = command.time_limit(Duration::from_secs(30)).spawn();
    let at_work = "SELECT count(*) FROM pg_stat_activity
        WHERE datname = current_database() AND query LIKE 'SELECT ''quick%'";
    wait_until("all groups are at work", || db.count(at_work) == 16);
    running.signal(Signal::SIGTERM);
    assert_eq!(running.wait().result("r.json")["outcome"], "interrupted");
}
