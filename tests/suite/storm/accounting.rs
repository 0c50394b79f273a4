//! Every attempt is accounted for, as the server saw it.

use super::{attempts, ms, result_of, storm};
use crate::support::*;

/// The one connection that checks the password and the database first.
const CONTROL: usize = 1;

fn logging() -> ServerBuilder {
    Server::builder()
        .set("log_connections", "on")
        .set("max_connections", 30)
}

fn logged(server: &Server, text: &str) -> usize {
    server
        .log()
        .lines()
        .filter(|line| line.contains(text))
        .count()
}

#[test]
fn a_burst_of_100_on_30_places_accounts_for_all_100() {
    let server = logging().start();
    let output = storm(&server, "--burst 100 --hold 3s")
        .env("PGAPPNAME", "burst")
        .run();
    let result = output
        .succeeds()
        .stdout_has("too_many_connections: ")
        .result("result.json");
    let [attempted, established, failed] = attempts(&result);
    assert_eq!((attempted, established + failed), (100, 100));
    assert!((1..=60).contains(&established), "{output}");
    assert_eq!(
        result["connections"]["failures"]["too_many_connections"],
        failed
    );
    assert_eq!(logged(&server, "too many clients"), failed);
    assert_eq!(
        logged(&server, "application_name=burst"),
        established + CONTROL
    );
}

#[test]
fn counts_equal_the_log_with_scram_and_with_tls() {
    let server = logging()
        .tls(&Certificate::self_signed())
        .hba("host all all 127.0.0.1/32 scram-sha-256")
        .start();
    server.query(
        "SET password_encryption = 'scram-sha-256'; CREATE ROLE app LOGIN PASSWORD 'hunter2'",
    );
    let app = server.tcp().as_user("app");
    for sslmode in ["disable", "require"] {
        let command = storm(&app, "--connect-rate 20 -T 1 -j 2 --max-in-flight 10")
            .env("PGSSLMODE", sslmode)
            .env("PGAPPNAME", sslmode);
        let result = result_of(command.env("PGPASSWORD", "hunter2"));
        let [attempted, established, _] = attempts(&result);
        assert!(attempted > 0 && attempted == established);
        assert_eq!(
            logged(&server, &format!("application_name={sslmode}")),
            established + CONTROL
        );
        let handshakes = number_at(&result, "connections.phases_ms.tls.count") as usize;
        assert_eq!(
            handshakes,
            if sslmode == "require" { established } else { 0 }
        );
    }

    let wrong = storm(&app, "--burst 1000")
        .env("PGSSLMODE", "disable")
        .env("PGPASSWORD", "hunter3")
        .run();
    wrong
        .exits(1)
        .stderr_has("password authentication failed")
        .lacks("hunter3");
    assert_eq!(logged(&server, "password authentication failed"), 1);
    storm(&server, "--burst 1000 nowhere")
        .run()
        .exits(1)
        .stderr_has("database \"nowhere\" does not exist");
    assert_eq!(logged(&server, "\"nowhere\" does not exist"), 1);
}

#[test]
fn a_pooler_serves_the_burst_that_the_server_could_not() {
    let server = logging().start();
    let Some(pooler) = PgBouncer::start(&server, PoolMode::Transaction) else {
        return;
    };
    let result = result_of(storm(&pooler, "--burst 80 --hold 200ms"));
    assert_eq!(attempts(&result), [80, 80, 0]);
    assert_eq!(result["transactions"]["succeeded"], 80);
    assert_eq!(pooler.log().matches("login attempt").count(), 80 + CONTROL);
}

#[test]
fn failures_are_counted_by_cause_and_the_storm_goes_on() {
    let mock = Mock::builder()
        .on_connect(|number| match number {
            1 => Some(Reply::fatal("53300", "sorry, too many clients already")),
            2 => Some(Reply::fatal("57P03", "the database system is starting up")),
            3 => Some(Reply::fatal("28P01", "password authentication failed")),
            4 => Some(Reply::hang_up()),
            5 => Some(Reply::silence()),
            6 => Some(Reply::fatal("XX000", "something else")),
            _ => None,
        })
        .start();
    let result = result_of(storm(&mock, "--burst 10 --timeout 2s"));
    let expected = serde_json::json!({
        "too_many_connections": 1, "starting_up": 1, "authentication": 1, "reset": 1,
        "timeout": 1, "other": 1, "refused": 0, "ports_exhausted": 0,
    });
    assert_eq!(
        (&result["connections"]["failures"], attempts(&result)),
        (&expected, [10, 4, 6])
    );
}

#[test]
fn a_server_that_stops_refuses_the_later_bursts() {
    let mut server = logging().start();
    let running = storm(&server.tcp(), "--burst 2 --every 300ms -T 3")
        .env("PGAPPNAME", "burst")
        .spawn();
    wait_until("the storm has begun", || {
        logged(&server, "application_name=burst") > CONTROL
    });
    server.crash();
    let result = running.wait().succeeds().result("result.json");
    assert_eq!(attempts(&result)[0], 20);
    assert!(number_at(&result, "connections.failures.refused") >= 2.0);
}

#[test]
fn refused_connections_retry_with_backoff() {
    let refusing = |last: usize| {
        let full = move |number| {
            (1..=last)
                .contains(&number)
                .then(|| Reply::fatal("53300", "sorry, too many clients already"))
        };
        Mock::builder().on_connect(full).start()
    };
    let result = result_of(storm(&refusing(3), "--burst 1 --retries 5 --backoff 40ms"));
    assert_eq!(
        (attempts(&result), &result["connections"]["retries"]),
        ([4, 1, 3], &3.into())
    );
    assert!(number_at(&result, "latency_ms.max") >= 20.0 + 40.0 + 80.0);
    let result = result_of(storm(&refusing(99), "--burst 5 --retries 2 --backoff 1ms"));
    assert_eq!(
        (attempts(&result), &result["transactions"]["failed"]),
        ([15, 0, 15], &5.into())
    );
}

#[test]
fn a_connection_leaves_politely_unless_told_to_drop_the_socket() {
    let db = Database::empty();
    let proxy = Proxy::start(&db);
    for (options, last) in [("--burst 3", 'X'), ("--burst 3 --drop-socket", 'Q')] {
        result_of(storm(&proxy, options));
        let endings: Vec<bool> = proxy.take()[CONTROL..]
            .iter()
            .map(|sent| sent.messages().last().unwrap().starts_with(last))
            .collect();
        assert_eq!(endings, [true; 3]);
    }
}

#[test]
fn a_script_that_fails_or_gets_no_reply_is_counted() {
    let output = storm(&Database::empty(), "--burst 3")
        .script("SELECT 1/0;")
        .run();
    output
        .succeeds()
        .stdout_has("arrivals served: 0 of 3")
        .stderr_has("SQLSTATE 22012");
    let mute = Mock::answering(|query| {
        if query.connection == 0 {
            Reply::ok()
        } else {
            Reply::silence()
        }
    });
    storm(&mute, "--burst 3 --timeout 1s")
        .run()
        .succeeds()
        .stdout_has("arrivals served: 0 of 3");
    let broken = storm(&mute, "--burst 500").script("\\set n 1 / 0").run();
    broken.exits(2).stderr_has("division by zero");
    assert!(broken.stderr.matches("division by zero").count() < 20);
}

#[test]
fn an_interrupted_storm_reports_and_a_saved_one_is_shown_again() {
    let mock = Mock::builder().start();
    let running = storm(
        &mock,
        "--connect-rate 50 -T 10min --hold 1min --bystanders 1 --bystander-rate 50 --settle 100ms",
    )
    .spawn();
    wait_until("the storm has begun", || mock.connections() > 8);
    running.signal(Signal::SIGINT);
    let output = running.wait();
    output.exits(130).stdout_has("interrupted after: ");
    assert!(output.elapsed < ms(30_000));
    let again = rbench()
        .file("r.json", output.file("result.json"))
        .words("report r.json")
        .run();
    assert_eq!(again.stdout, output.stdout);
}

#[test]
fn a_temporary_server_takes_a_storm() {
    let bindir = format!(
        "--temp-server={}",
        Installation::any().quick_bindir().display()
    );
    let output = rbench()
        .words("storm --burst 20 --hold 2s --set max_connections=10")
        .arg(bindir)
        .run();
    output
        .succeeds()
        .stdout_has("connections attempted: 20")
        .stdout_has("too_many_connections");
}

#[test]
fn contradictions_are_refused() {
    for (options, error) in [
        ("", "a storm needs --burst"),
        ("--burst 1 --connect-rate 1", "not both"),
        ("--connect-rate 5 --every 1s", "only with --burst"),
        ("--connect-rate 0", "is not a rate"),
        ("--connect-rate nan..5", "is not a rate"),
        ("--burst 5 --every 0", "longer than 0"),
        ("--find-limit", "needs a --threshold"),
        ("--burst 1 --source-address here", "not an IP address"),
    ] {
        rbench()
            .arg("storm")
            .words(options)
            .run()
            .exits(1)
            .stderr_has(error);
    }
}

#[test]
fn arrivals_that_fail_after_connecting_have_a_cause() {
    let mock = Mock::answering(|query| match query.connection {
        1 => Reply::silence(),
        2 | 3 => Reply::hang_up(),
        _ => Reply::ok(),
    });
    let output = storm(&mock, "--burst 4 --timeout 1s").run();
    output
        .succeeds()
        .stdout_has("arrivals served: 1 of 4")
        .stdout_has("arrivals that got no reply in time: 1")
        .stdout_has("arrivals that lost their connection: 2");
    assert_eq!(attempts(&output.result("result.json")), [4, 4, 0]);
}

#[test]
fn bystanders_that_fail_or_get_stuck_are_not_forgotten() {
    let mock = Mock::answering(|query| match (query.sql, query.number_on_connection) {
        ("SELECT 'steady';", 0..30) => Reply::error("22012", "division by zero").after(ms(10)),
        ("SELECT 'steady';", _) => Reply::silence(),
        _ => Reply::ok(),
    });
    let options = "--burst 1 --bystanders 1 --bystander-file steady.sql --settle 150ms";
    let result = result_of(storm(&mock, options).file("steady.sql", "SELECT 'steady';"));
    assert_eq!(result["storm"]["bystanders"]["cancelled"], 1);
    assert_eq!(
        warning_codes(&result),
        ["bystanders-stuck", "bystander-errors"]
    );
}
