//! Against a mock with known delays.

use super::{log_lines, ms, recorded};
use crate::support::{Mock, Output, Phase, Reply, number_at, warning_codes};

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
fn on_a_schedule_a_stall_delays_all_that_was_due_meanwhile() {
    let mock = stalling_at(20, 600);
    let output = recorded(&mock, WORK, "-R 200 -t 200 -l --random-seed=1").run();
    assert_matches_log(&output, &mock);
    let result = output.result("result.json");
    assert!(number_at(&result, "latency_ms.p90") > 300.0);
    assert!(number_at(&result, "service_time_ms.p90") < 100.0);
    assert!(number_at(&result, "service_time_ms.max") >= 600.0);
}

#[test]
fn a_stall_at_the_end_of_a_schedule_leaves_a_backlog_and_a_warning() {
    let mock = stalling_at(20, 1500);
    let result = recorded(&mock, WORK, "-R 200 -T 1 --random-seed=1")
        .run()
        .succeeds()
        .result("result.json");
    let due = number_at(&result, "backlog") + number_at(&result, "transactions.succeeded");
    assert!((150.0..220.0).contains(&due), "{due} were due");
    assert_eq!(warning_codes(&result), ["rate-not-reached"]);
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
        "SELECT 1;\nSELECT 'slow';",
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
}

#[test]
fn a_warm_up_runs_first_and_is_counted_nowhere() {
    let mock = stalling_at(5, 300);
    let output = recorded(&mock, WORK, "--warmup=800ms -T 1 -l -P 1").run();
    let result = output
        .succeeds()
        .stderr_has("progress: 1.0 s")
        .result("result.json");
    assert!(output.elapsed >= ms(1800));
    assert!(number_at(&result, "latency_ms.max") < 300.0);
    assert!((1.0..1.5).contains(&number_at(&result, "elapsed_s")));
    let lines = log_lines(&output);
    assert_eq!(
        (lines.len() as i64, lines[0][1].as_str()),
        (output.processed(), "1")
    );
    assert!(mock.queries_with(WORK) > lines.len());
}

#[test]
fn a_ramp_starts_clients_one_by_one() {
    let mock = Mock::builder().start();
    let output = recorded(&mock, WORK, "--ramp=1200ms -c 4 -j 2 -t 1 -l").run();
    let started = number_at(&output.succeeds().result("result.json"), "started_at");
    for line in log_lines(&output) {
        let [client, seconds, micros] = [0, 4, 5].map(|field| line[field].parse::<f64>().unwrap());
        assert!(seconds + micros / 1e6 - started >= 0.3 * client, "{line:?}");
    }
    // pgbench's formula would share the whole ramp among the transactions: 900 ms.
    assert!(output.number("latency average = ") < 300.0);
}

#[test]
fn a_backlog_from_the_warm_up_is_not_measured() {
    let mock = Mock::answering(|query| match (query.sql, query.number_on_connection) {
        (WORK, 0) => Reply::ok().after(ms(1400)),
        (WORK, _) => Reply::ok().after(ms(4)),
        _ => Reply::ok(),
    });
    let options = "-R 50 --warmup=1450ms -T 1 --random-seed=1";
    let output = recorded(&mock, WORK, options).run();
    let result = output.succeeds().result("result.json");
    assert!(output.processed() < 75, "{output}");
    assert!(number_at(&result, "latency_ms.p90") < 500.0, "{output}");
}

#[test]
fn a_rate_ramps_up_with_the_clients_on_any_number_of_jobs() {
    for jobs in [1, 4] {
        let mock = Mock::builder().start();
        let options = format!("-R 800 -c 4 -j {jobs} --ramp=1s -T 1 --random-seed=1");
        let output = recorded(&mock, WORK, &options).run();
        let result = output.succeeds().result("result.json");
        // A quarter of the time each at 200, 400, 600 and 800.
        let due = output.processed() as f64 + number_at(&result, "backlog");
        assert!((400.0..600.0).contains(&due), "{output}");
    }
}
