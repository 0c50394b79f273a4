//! Whatever happens to the observer, the run has its result.

use std::time::Duration;

use super::{observation, observed};
use crate::support::{Mock, Reply, Server, Signal, Target, number_at, wait_until};

/// A server that serves the clients well, and the observer so.
fn answering_the_observer(reply: impl Fn() -> Reply + Send + Sync + 'static) -> Mock {
    Mock::answering(move |query| match query.sql {
        sql if sql.contains("--observe") => reply(),
        sql if sql.contains("pg_backend_pid") => Reply::tag("SELECT 0"),
        _ => Reply::ok(),
    })
}

const SHORT_RUN: &str = "SELECT 1;\n\\sleep 400 ms";

#[test]
fn neither_nonsense_nor_silence_is_reported_as_numbers_or_takes_from_the_run() {
    // It is waited for twice, so the others run meanwhile.
    let silent = answering_the_observer(Reply::silence);
    let patient = observed(&silent, "SELECT 1;\n\\sleep 50 ms", "-T 1");
    let patient = patient.time_limit(Duration::from_secs(30)).spawn();

    let replies: [fn() -> Reply; 6] = [
        Reply::ok,
        Reply::hang_up,
        || Reply::rows(&["a", "b", "c"], &[&["client", "CPU", "-1"]]),
        || Reply::error("42501", "denied\x1b[2J"),
        || Reply::rows(&["a", "b", "c"], &[&["client", "CPU", "NaN"]]),
        || Reply::raw(b"?\0\0\0\x04"),
    ];
    let mocks = replies.map(answering_the_observer);
    let runs = mocks
        .each_ref()
        .map(|mock| observed(mock, SHORT_RUN, "-t 1").spawn());
    for output in runs.map(|run| run.wait()) {
        output
            .succeeds()
            .stdout_has("not observed: wait events")
            .lacks("\x1b");
        let seen = observation(&output);
        assert_eq!(seen["samples"], 0, "{seen:#}");
        assert_eq!(seen["counters"], serde_json::json!({}));
    }

    let output = patient.wait();
    output.succeeds().stdout_has("not observed: ");
    assert!(number_at(&output.result("result.json"), "elapsed_s") > 0.9);
}

#[test]
fn the_last_free_connection_goes_to_a_client() {
    let full = |number| (number > 2).then(|| Reply::fatal("53300", "too many clients"));
    let mock = Mock::builder().on_connect(full).start();
    let output = observed(&mock, SHORT_RUN, "-c 2 -t 1").run();
    output.succeeds().stdout_has("too many clients");
    assert_eq!(output.processed(), 2);
}

fn wait_for_observer(server: &Server) {
    let sampling = "SELECT count(*) FROM pg_stat_activity \
                    WHERE query LIKE '/* rbench --observe */ SELECT CASE%' AND state = 'idle'";
    wait_until("a sample has been taken", || server.count(sampling) == 1);
}

#[test]
fn a_signal_keeps_the_observation_even_if_the_server_is_frozen() {
    let mut server = Server::builder().start();
    for is_frozen in [false, true] {
        let run = observed(&server, "SELECT pg_sleep(0.01);", "-T 600");
        let running = run.time_limit(Duration::from_secs(30)).spawn();
        wait_for_observer(&server);
        if is_frozen {
            server.freeze();
        }
        running.signal(Signal::SIGINT);
        let seen = observation(running.wait().exits(130));
        assert!(number_at(&seen, "samples") >= 1.0);
        assert!(
            !is_frozen || seen["counters"]["wal_bytes"].is_null(),
            "{seen:#}"
        );
    }
    server.thaw();
}

#[test]
fn sampling_resumes_after_a_crash_whose_counters_are_withheld() {
    let mut server = Server::builder().start();
    let running = observed(&server, "SELECT pg_sleep(0.01);", "-T 600 --reconnect").spawn();
    wait_for_observer(&server);
    server.crash();
    server.start();
    wait_for_observer(&server);
    running.signal(Signal::SIGINT);
    let output = running.wait();
    output.stdout_has("not observed: wait events for part of the run");
    assert!(observation(&output)["counters"]["blocks_hit"].is_null());
}
