//! Candidates that look good only as long as what they did not do is left out.

use std::time::Duration;

use super::*;
use crate::support::{Mock, Phase, Reply, Server, number_at};

const WORK: &str = "SELECT 'work';";

fn ms(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}

/// Gives `reply` the number of each of the script's queries on its connection.
fn mock(login: Duration, reply: impl Fn(usize) -> Reply + Send + Sync + 'static) -> Mock {
    let builder = Mock::builder().delay(Phase::Authentication, login);
    let answer = builder.on_query(move |query| match query.sql.contains("'work'") {
        true => reply(query.number_on_connection),
        false => Reply::rows(&["none"], &[]),
    });
    answer.start()
}

fn compare(old: &Mock, new: &Mock, options: &str) -> Output {
    let targets = [server("old", old), server("new", new)];
    let compare = quick("compare").args(targets).script(WORK);
    compare.words("-n").words(options).run()
}

/// The last paragraph, on one line.
fn verdict(out: &Output) -> String {
    let paragraph = out.stdout.rsplit("\n\n").next().unwrap();
    paragraph.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn a_candidate_that_freezes_under_a_rate_is_not_faster() {
    let old = mock(ms(0), |_| Reply::ok().after(ms(10)));
    let new = mock(ms(0), |n| {
        Reply::ok().after(ms(if n == 10 { 900 } else { 0 }))
    });
    let out = compare(&old, &new, "-R 60 -T 800ms --rounds 3 --random-seed 1");
    assert!([1, 125].map(Some).contains(&out.code), "{out}");
    assert!(verdict(&out).contains("undone"), "{out}");
    out.stdout_has("[rate-not-reached] new at 1 client");
    let runs = &saved(&out)["cells"][0]["results"][1]["runs"];
    assert!(
        list(runs)
            .iter()
            .all(|run| number_at(run, "metric") > 800.0)
    );
}

#[test]
fn a_candidate_that_finds_no_row_did_different_work() {
    let db = Server::builder().start();
    db.query("CREATE TABLE t AS SELECT 1 AS k");
    let out = compare_in(&db)
        .script("\\set k 1\nSELECT pg_sleep(0.01) FROM t WHERE k = :k + current_setting('t.shift')::int;")
        .words("-T 150ms --set t.shift=0 --set b:t.shift=1")
        .run();
    let sentence = verdict(out.exits(125));
    for part in [
        "Verdict: inconclusive.",
        "the targets did different work, as \"SELECT pg_sleep",
        "0 rows a transaction on it and 1.00 on the baseline",
    ] {
        assert!(sentence.contains(part), "{out}");
    }
}

#[test]
fn connecting_counts_in_the_verdict_and_the_charts_under_connect() {
    let old = mock(ms(20), |_| Reply::ok().after(ms(10)));
    let new = mock(ms(150), |_| Reply::ok());
    let out = compare(&old, &new, "-C --metric p50 -T 200ms --html page.html");
    out.exits(1).stdout_has("spends longer in Connecting");
    let result = &saved(&out)["cells"][0]["results"][1];
    for path in ["metric.value", "latency_ms.p50", "runs.0.series.0.p99_ms"] {
        assert!(number_at(result, path) >= 150.0, "{path}: {result}");
    }
    assert!(out.file("page.html").contains("Connecting: "));
}

#[test]
fn equal_failure_rates_leave_the_verdict_to_the_speed() {
    let failing = |delay| {
        mock(ms(0), move |n| match n % 10 {
            3 => Reply::error("22012", "division by zero").after(ms(delay)),
            _ => Reply::ok().after(ms(delay)),
        })
    };
    let out = compare(&failing(50), &failing(5), "--continue-on-error -T 300ms");
    out.succeeds().stdout_has("Verdict: faster.");
}

#[test]
fn a_stall_that_no_percentile_sees_is_not_faster() {
    let old = mock(ms(0), |_| Reply::ok().after(ms(20)));
    let new = mock(ms(0), |n| {
        Reply::ok().after(ms(if n == 3 { 600 } else { 0 }))
    });
    let out = compare(&old, &new, "--metric p50 -T 200ms --rounds 3");
    assert!(
        verdict(out.exits(125)).contains("lower, which its p50 does not show"),
        "{out}"
    );
}
