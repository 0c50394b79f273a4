//! `--audit`, and clients that move, with a real primary and its streaming replica.

use serde_json::Value;

use crate::support::*;

/// Keeps the run going until the test has filled `done`, however slow the machine is.
const UNTIL_DONE: &str = "DO $$ BEGIN
    WHILE NOT EXISTS (SELECT FROM done) LOOP PERFORM pg_sleep(0.02); END LOOP; END $$;";
const AUDIT_TABLES: &str = "SELECT tablename FROM pg_tables WHERE tablename LIKE 'rbench_audit%'";

fn primary() -> Server {
    let server = Server::builder().start();
    server.query("CREATE TABLE done ()");
    server
}

fn audit(servers: &[&Server], options: &str) -> Running {
    let hosts = vec!["127.0.0.1"; servers.len()].join(",");
    let ports: Vec<String> = servers.iter().map(|it| it.port().to_string()).collect();
    let conninfo = format!(
        "host={hosts} port={} user=postgres dbname=postgres target_session_attrs=read-write",
        ports.join(",")
    );
    let command = rbench().script(UNTIL_DONE).arg(conninfo).words(options);
    (command.words("-n -t 3 --audit --reconnect --json=result.json --html=page.html")).spawn()
}

fn marks(server: &Server) -> i64 {
    match server.query(AUDIT_TABLES).as_str() {
        "" => 0,
        table => server.count(&format!("SELECT count(*) FROM {table}")),
    }
}

fn wait_for_more_marks(server: &Server) {
    let before = marks(server);
    wait_until("there are more marks", || marks(server) >= before + 20);
}

fn finish(run: Running, server: &Server) -> (Output, Value) {
    wait_for_more_marks(server);
    server.query("INSERT INTO done DEFAULT VALUES");
    let output = run.wait();
    assert_eq!(server.query(AUDIT_TABLES), "");
    let result = output.result("result.json");
    (output, result)
}

#[test]
fn a_planted_replay_delay_is_measured_within_a_tenth() {
    let primary = primary();
    let late = (primary.replica().set("recovery_min_apply_delay", "700ms")).start();
    let plan = format!(
        "format_version = 1\n[[group]]\nname = 'web'\n[[group]]\nname = 'reads'\nserver = '{}'",
        late.conninfo()
    );
    let output = rbench()
        .on(&primary)
        .script("SELECT 1;")
        .file("plan.toml", plan)
        .words("--plan plan.toml -n -R 50 -T 2 --json=result.json")
        .words("--audit --threshold lag<500ms --threshold lag<1min")
        .run();
    let result = output.exits(3).result("result.json");
    output.stderr_has("threshold missed: lag<500ms\n");
    let lag = number_at(&result, "audit.replicas.0.lag_ms.p50");
    assert!((630.0..=770.0).contains(&lag), "{output}");
    assert_eq!(number_at(&result, "audit.replicas.0.unseen"), 0.0);
    assert_eq!(result["audit"]["replicas"].as_array().unwrap().len(), 1);
    assert_eq!(number_at(&result, "audit.lost"), 0.0);
    assert_eq!(primary.query(AUDIT_TABLES), "");
}

#[test]
fn a_promotion_after_cutting_replication_reports_the_loss() {
    let mut primary = primary();
    let replica = primary.replica().start();
    let run = audit(&[&primary, &replica], "--threshold lost<1");
    wait_for_more_marks(&replica);
    replica.cut_replication();
    wait_for_more_marks(&primary);
    primary.stop();
    let kept = marks(&replica);
    replica.promote();
    let (output, result) = finish(run, &replica);
    output.exits(3).stderr_has("[commits-lost]");

    // The old primary knows how many it committed. The last may have gone unacknowledged.
    primary.start();
    let gone = (marks(&primary) - kept) as f64;
    let lost = number_at(&result, "audit.lost");
    assert!(lost == gone || lost == gone - 1.0, "{gone}\n{output}");
    assert!(number_at(&result, "audit.lost_span_s") > 0.008 * (lost - 1.0));
    let (from, to) = (primary.port(), replica.port());
    output.stdout_has(&format!(
        "1 client(s) moved from 127.0.0.1:{from} to 127.0.0.1:{to}"
    ));
    assert!(output.file("page.html").contains("Failover and replicas"));
}

#[test]
fn a_failover_that_loses_the_table_itself_loses_all_its_marks() {
    let mut primary = primary();
    let replica = primary.replica().start();
    replica.cut_replication();
    let run = audit(&[&primary, &replica], "");
    wait_for_more_marks(&primary);
    primary.crash();
    replica.promote();
    let (output, result) = finish(run, &replica);
    assert!(number_at(&result, "audit.lost") >= 19.0, "{output}");
    assert!(number_at(&result, "audit.acknowledged") >= number_at(&result, "audit.lost") + 20.0);
}

#[test]
fn a_clean_switchover_reports_no_loss() {
    let mut primary = primary();
    let replica = primary.replica().start();
    let port = replica.port();
    let watched = format!("--replica=postgresql://127.0.0.1:{port} --threshold lost<1");
    let run = audit(&[&primary, &replica], &watched);
    wait_for_more_marks(&replica);
    primary.stop();
    replica.promote();
    let (output, result) = finish(run, &replica);
    output.succeeds().stdout_has("acknowledged, none lost");
    assert_eq!(number_at(&result, "audit.replicas.0.unseen"), 0.0);
    output.stdout_has("was promoted at");
    assert!(warning_codes(&result).contains(&"clients-moved"));
}

#[test]
fn a_failover_behind_one_address_is_told() {
    let mut primary = primary();
    let replica = primary.replica().start();
    let address = primary.owned_dir("address");
    let lead_to = |server: &Server| {
        let link = address.join(".s.PGSQL.1");
        let _ = std::fs::remove_file(&link);
        let socket = (server.socket_dir()).join(format!(".s.PGSQL.{}", server.port()));
        std::os::unix::fs::symlink(socket, link).unwrap();
    };
    lead_to(&primary);
    let run = rbench().script(UNTIL_DONE).arg("-h").arg(&address);
    let run = run.words("-p 1 -U postgres -n -t 3 --reconnect --json=result.json postgres");
    let run = run.spawn();
    let running = "SELECT count(*) FROM pg_stat_activity WHERE query LIKE 'DO %'";
    wait_until("the run has begun", || primary.count(running) == 1);
    primary.stop();
    replica.promote();
    lead_to(&replica);
    replica.query("INSERT INTO done DEFAULT VALUES");
    let output = run.wait();
    let result = output.succeeds().result("result.json");
    output.stderr_has("timeline 1) before the run, and a primary");
    output.stderr_has("timeline 2) after it");
    assert!(warning_codes(&result).contains(&"clients-moved"));
}

#[test]
fn a_restart_is_no_move_and_markdown_has_the_audit() {
    let mut primary = primary();
    let run = audit(&[&primary], "--format=markdown");
    wait_for_more_marks(&primary);
    primary.restart();
    let (output, result) = finish(run, &primary);
    assert!(!warning_codes(&result).contains(&"clients-moved"));
    output.stdout_has("acknowledged, none lost");
}

#[test]
fn an_audit_that_could_not_be_checked_does_not_say_zero() {
    let mut primary = primary();
    let run = audit(&[&primary], "");
    wait_for_more_marks(&primary);
    primary.crash();
    run.signal(Signal::SIGINT);
    let output = run.wait();
    output.exits(130).stdout_has("could not be checked");
    output.stderr_has("DROP TABLE IF EXISTS").lacks("none lost");
    assert!(output.result("result.json")["audit"]["lost"].is_null());
}

#[test]
fn an_interrupted_audit_is_checked_and_removed() {
    let primary = primary();
    let run = audit(&[&primary], "");
    wait_for_more_marks(&primary);
    run.signal(Signal::SIGINT);
    run.wait().exits(130).stdout_has("none lost");
    assert_eq!(primary.query(AUDIT_TABLES), "");
}

#[test]
fn an_audit_does_not_send_marks_to_a_logical_subscriber() {
    let server = Server::builder().set("wal_level", "logical").start();
    let run = || (rbench().on(&server).script("SELECT 1;")).words("-n -t 1 --audit");
    server.query("CREATE PUBLICATION everything FOR ALL TABLES");
    run().run().succeeds();
    server.query("SELECT pg_create_logical_replication_slot('subscriber', 'pgoutput')");
    let output = run().run();
    output.exits(1).stderr_has("publication \"everything\"");
    assert_eq!(server.query(AUDIT_TABLES), "");
}

#[test]
fn what_cannot_be_measured_is_refused_before_the_run() {
    let db = Database::empty();
    let run = || rbench().on(&db).script("SELECT 1;").words("-n -t 1");
    for (options, cause) in [
        ("--threshold lost<1", "needs --audit"),
        (
            "--audit --threshold lag<1s",
            "needs --audit and a --replica",
        ),
        ("--threshold outage<1s", "needs --reconnect"),
        ("--audit --threshold web:lost<1", "only for the whole run"),
        ("--replica dbname=postgres", "only with --audit"),
        ("--audit --replica dbname=postgres", "is not a standby"),
        ("--backlog drop -R 10", "needs -R and --reconnect"),
    ] {
        run().words(options).run().exits(1).stderr_has(cause);
    }
    let read_only = run().env("PGOPTIONS", "-c default_transaction_read_only=on");
    let output = read_only.arg("--audit").run();
    output
        .exits(1)
        .stderr_has("could not create the audit's table");
    assert_eq!(db.query(AUDIT_TABLES), "");

    let saved = rbench()
        .arg("report")
        .arg(format!("{FIXTURES}/run-v1.json"));
    let output = saved
        .words("--threshold lost<1 --threshold outage<1s")
        .run();
    output
        .exits(3)
        .stdout_has("lost<1: missed (the run had no --audit)");
    output.stdout_has("outage<1s: met (11.354 ms)");
}
