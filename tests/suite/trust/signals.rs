//! Ending early: signals and `--grace`.

use super::{log_lines, ms, recorded};
use crate::support::{
    Database, Mock, Reply, Server, Signal, Target, number_at, wait_until, warning_codes,
};

/// Client 0 gets stuck, and the others go on.
const ONE_STUCK: &str = "SELECT pg_sleep(CASE :client_id WHEN 0 THEN 600 ELSE 0.001 END);";

fn stuck(target: &impl Target) -> i64 {
    target.count("SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND state = 'active' AND query LIKE 'SELECT pg_sleep(CASE 0%'")
}

#[test]
fn a_signal_cancels_queries_and_leaves_whole_results() {
    for (signal, code) in [(Signal::SIGINT, 130), (Signal::SIGTERM, 143)] {
        let db = Database::empty();
        let running = recorded(&db, ONE_STUCK, "-c 3 -j 3 -T 600 -P 1 -l").spawn();
        running.wait_for("progress: ");
        assert_eq!(stuck(&db), 1);
        running.signal(signal);
        let output = running.wait();
        let result = output
            .exits(code)
            .stdout_has("interrupted after: ")
            .stdout_has("tps = ")
            .result("result.json");
        assert_eq!(result["outcome"], "interrupted");
        assert!(number_at(&result, "cancelled") >= 1.0);
        assert_eq!(log_lines(&output).len() as i64, output.processed());
        wait_until("the query is cancelled", || stuck(&db) == 0);
    }
}

#[test]
fn an_interrupted_aggregate_log_has_its_last_interval() {
    let mock = Mock::builder().start();
    let running = recorded(
        &mock,
        "SELECT 'work';\n\\sleep 1 ms",
        "-T 600 -l --aggregate-interval=600",
    )
    .spawn();
    wait_until("there is load", || mock.queries_with("work") > 5);
    running.signal(Signal::SIGINT);
    let output = running.wait();
    let lines = log_lines(output.exits(130));
    assert_eq!((lines.len(), lines[0].len()), (1, 15));
    assert_eq!(lines[0][1], output.processed().to_string());
}

#[test]
fn a_signal_ends_a_shell_command_a_sleep_and_a_script_without_io() {
    for script in ["\\shell sleep 600", "\\sleep 600 s", "\\set n 1"] {
        let mock = Mock::builder().start();
        let running = recorded(&mock, script, "-T 600 -P 1").spawn();
        running.wait_for("progress: ");
        running.signal(Signal::SIGTERM);
        running.wait().exits(143).stdout_has("interrupted after: ");
    }
}

#[test]
fn a_second_signal_does_not_wait_for_the_report() {
    let mock = Mock::answering(|query| {
        if query.connection == 0 {
            Reply::ok()
        } else {
            Reply::silence()
        }
    });
    // Nobody reads the pipe, so the first signal's result can never be written.
    let command = recorded(&mock, "SELECT 'work';", "-T 600 --json=pipe");
    nix::unistd::mkfifo(&command.dir().join("pipe"), nix::sys::stat::Mode::S_IRWXU).unwrap();
    let running = command.spawn();
    wait_until("there is load", || mock.queries_with("work") > 0);
    running.signal(Signal::SIGINT);
    wait_until("the query is cancelled", || mock.cancels() == 1);
    std::thread::sleep(ms(60));
    running.signal(Signal::SIGINT);
    running.wait().exits(130).lacks("transaction type");
}

#[test]
fn a_signal_and_its_echo_are_one() {
    let mock = Mock::builder().start();
    let running = recorded(&mock, "SELECT 'work';", "-T 600").spawn();
    wait_until("there is load", || mock.queries_with("work") > 0);
    for _ in 0..20 {
        running.signal(Signal::SIGINT);
    }
    let result = running.wait().exits(130).result("result.json");
    assert_eq!(result["outcome"], "interrupted");
}

#[test]
fn grace_counts_clients_that_are_stuck_connecting() {
    let mock = Mock::builder().on_connect(|number| (number > 4).then(Reply::silence));
    let options = "-C -c 2 -T 1 --grace=100ms --threshold=max<1min";
    let output = recorded(&mock.start(), "SELECT 1;", options).run();
    let result = output.exits(3).result("result.json");
    assert_eq!(result["cancelled"], 2);
    assert_eq!(warning_codes(&result), ["transactions-cancelled"]);
}

#[test]
fn grace_cancels_stragglers_and_a_terminal_is_told_who_they_are() {
    let db = Database::empty();
    let output = recorded(&db, ONE_STUCK, "-c 2 -T 1 --grace=1500ms")
        .on_terminal()
        .run();
    output
        .succeeds()
        .stdout_has("waiting for 1 client(s)")
        .stdout_has("client 0 (backend ");
    let result = output
        .stdout_has("number of transactions cancelled: 1")
        .result("result.json");
    assert_eq!(warning_codes(&result), ["transactions-cancelled"]);
    wait_until("the query is cancelled", || stuck(&db) == 0);
}

#[test]
fn grace_reports_even_if_the_server_is_frozen() {
    let mut server = Server::builder().start();
    let running = recorded(
        &server,
        "SELECT 1;\n\\sleep 1 ms",
        "-c 2 -T 3 -P 1 --grace=200ms",
    )
    .spawn();
    running.wait_for("progress: ");
    server.freeze();
    let output = running.wait();
    server.thaw();
    assert!(output.succeeds().processed() > 0);
    assert_eq!(number_at(&output.result("result.json"), "cancelled"), 2.0);
    assert!(output.elapsed < ms(20_000));
}
