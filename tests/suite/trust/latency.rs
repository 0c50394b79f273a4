//! Against a mock with known delays.

use super::{log_lines, ms, recorded};
use crate::support::{Database, Mock, Output, Phase, Reply, number_at, warning_codes};

const WORK: &str = "SELECT 'work';";

/// Takes 1 to 4 ms, except for one stall.
fn stalling_at(stalled: usize, stall_ms: u64) -> Mock {
    Mock::answering(move |query| match query.number {
        _ if query.sql != WORK => Reply::ok(),
        number if number == stalled => Reply::ok().after(ms(stall_ms)),
        number => Reply::ok().after(ms(1 + number as u64 % 4)),
    })
}

#[track_caller]
fn assert_matches_log(output: &Output, mock: &Mock) {
    let result = output.succeeds().result("result.json");
    let mut logged: Vec<f64> = log_lines(output)
        .iter()
        .map(|line| line[2].parse::<f64>().unwrap() / 1e3)
        .collect();
    logged.sort_by(f64::total_cmp);
    assert_eq!(logged.len(), mock.queries_with(WORK));
    assert_eq!(
        number_at(&result, "transactions.succeeded"),
        logged.len() as f64
    );
    let rank = |permille: usize| logged[(logged.len() * permille).div_ceil(1000) - 1];
    let mean = logged.iter().sum::<f64>() / logged.len() as f64;
    for (name, expected) in [
        ("p50", rank(500)),
        ("p90", rank(900)),
        ("p99", rank(990)),
        ("p99_9", rank(999)),
        ("max", rank(1000)),
        ("mean", mean),
    ] {
        let reported = number_at(&result, &format!("latency_ms.{name}"));
        assert!(
            (reported / expected - 1.0).abs() < 0.002,
            "{name} is {reported}, and {expected} by the log"
        );
    }
    let series = result["series"].as_array().unwrap();
    let in_series: f64 = series
        .iter()
        .map(|interval| number_at(interval, "latency_ms.count"))
        .sum();
    assert_eq!(in_series, logged.len() as f64);
}

#[test]
fn percentiles_equal_those_of_the_log_and_show_a_stall() {
    let mock = stalling_at(100, 502);
    let output = recorded(&mock, WORK, "-c 4 -j 2 -t 150 -l --percentiles").run();
    assert_matches_log(&output, &mock);
    assert!(output.number("latency max = ") >= 502.0);
    assert!(output.number("latency p50 = ") < 100.0);
}

#[test]
fn a_backlog_is_warned_of() {
    let mock = stalling_at(20, 1500);
    let output = recorded(&mock, WORK, "-R 200 -T 1 -l --random-seed=1").run();
    assert_matches_log(&output, &mock);
    assert_eq!(
        warning_codes(&output.result("result.json")),
        ["rate-not-reached"]
    );
}

#[test]
fn connection_time_is_kept_apart_from_latency() {
    let mock = Mock::builder().delay(Phase::BackendReady, ms(200)).start();
    let result = recorded(&mock, WORK, "-C -c 2 -t 3")
        .run()
        .succeeds()
        .result("result.json");
    assert!(number_at(&result, "connections.time_ms.min") >= 200.0);
    assert!(number_at(&result, "connections.phases_ms.backend_ready.p50") >= 150.0);
    assert!(number_at(&result, "latency_ms.p50") < 100.0);
    assert_eq!(
        number_at(&result, "connections.phases_ms.first_query.count"),
        6.0
    );
}

#[test]
fn scripts_and_statements_have_histograms_of_their_own() {
    let mock = Mock::answering(|query| {
        Reply::ok().after(ms(if query.sql == "SELECT 'slow';" { 60 } else { 0 }))
    });
    let output = recorded(
        &mock,
        "SELECT 1;\nSELECT 'slow';\n\\set unused 1",
        "-r -t 12 --random-seed=3 --percentiles=50",
    )
    .script(WORK)
    .run();
    let result = output
        .succeeds()
        .stdout_has("statement percentiles")
        .result("result.json");
    let median = |path: &str| number_at(&result, &format!("scripts.{path}.latency_ms.p50"));
    assert!(median("0") >= 60.0 && median("0.commands.1") >= 60.0);
    assert!(median("1") < 60.0 && median("0.commands.0") < 60.0);
    // pgbench's list has the meta-command, and the table of percentiles folds it away.
    let lines = |text| output.stdout.lines().filter(|l| l.contains(text)).count();
    assert_eq!((lines("SELECT 'slow';"), lines("\\set unused")), (2, 1));
    let on_terminal = recorded(&mock, WORK, "-r -t 1").on_terminal().run();
    on_terminal.succeeds().stdout_has("in script 1:");
}

#[test]
fn a_warm_up_is_in_neither_the_log_nor_the_progress() {
    let mock = stalling_at(usize::MAX, 0);
    let output = recorded(&mock, WORK, "--warmup=800ms -T 1 -l -P 1").run();
    output
        .succeeds()
        .stderr_has("progress: 1.0 s")
        .lacks("progress: 0");
    let lines = log_lines(&output);
    assert_eq!(
        (lines.len() as i64, lines[0][1].as_str()),
        (output.processed(), "1")
    );
    assert!(mock.queries_with(WORK) > lines.len());
}

#[test]
fn a_transaction_that_outlasts_the_warm_up_counts_with_all_its_time() {
    let db = Database::empty();
    let output = recorded(&db, "SELECT pg_sleep(1);", "-t 1 --warmup=900ms").run();
    assert!(
        output.succeeds().number("latency average = ") >= 1000.0,
        "{output}"
    );
    assert!(output.number("tps = ") <= 1.0, "{output}");
}

#[test]
fn a_ramp_with_a_number_of_transactions_says_what_its_tps_is() {
    let output = recorded(&Mock::builder().start(), WORK, "--ramp=200ms -c 2 -t 1").run();
    assert_eq!(
        warning_codes(&output.succeeds().result("result.json")),
        ["clients-ended-early"]
    );
}
