//! The report, progress lines and logs, under each option that changes them.

use super::case::{Case, agree, run, script};

fn select(options: &str) -> Case {
    script("\\set n random(1, 100)\nSELECT :n;")
        .with("-t 6")
        .with(options)
}

fn two_scripts(options: &str) -> Case {
    select("-f other.sql@3")
        .file("other.sql", "BEGIN;\nEND;")
        .with(options)
}

#[test]
fn reports() {
    let options = [
        "",
        "-r",
        "-C -t 2",
        "-R 5000",
        "-L 50000",
        "-R 5000 -L 50000",
        "-P 100",
        "--failures-detailed",
        "--max-tries=5 -r",
    ];
    let long_lines = format!(
        "SELECT '{}';\n\\set   a   1 + \\\n 2\nSELECT 1\n, 2;\n\\set b {}1",
        "é".repeat(100),
        "1 + ".repeat(50)
    );
    let others = [
        select("-f never.sql@0 -r")
            .file("never.sql", "SELECT 0;")
            .shows("weight: 0"),
        script("\\sleep 5 ms")
            .with("-t 2 -L 1")
            .shows("above the 1.0 ms latency limit: 2/2"),
        script(&long_lines).with("-r"),
        run("-n -f s.sql")
            .file("s.sql", "SELECT 1;")
            .shows("processed: 10/10"),
        run("-n -t 1 -f a@b.sql@2").file("a@b.sql", "SELECT 1;"),
    ];
    agree(
        options
            .into_iter()
            .flat_map(|options| [select(options), two_scripts(options)])
            .chain(others),
    );
}

#[test]
fn transaction_logs() {
    agree([
        select("-l"),
        select("-l -c 3").interleaved(),
        select("-l -c 5 -j 3 --log-prefix=my_log").interleaved(),
        select("-l -R 5000"),
        select("-l -R 5000 --max-tries=2"),
        select("-l -C -t 2"),
        select("-l -t 40 -c 2 -j 2 --sampling-rate=0.3"),
        two_scripts("-l -t 20 -c 2 -j 2 --sampling-rate=0.5 -R 5000"),
        select("-l --log-prefix=missing/log").shows("could not open logfile"),
    ]);
}

/// After a first transaction of 300 ms, every other slot is long past.
#[test]
fn skipped_transactions() {
    let slow = || script("\\sleep 300 ms").with("-t 5 -R 100000 -L 250 -l -r");
    agree([
        slow().shows("number of transactions skipped: 4"),
        slow()
            .with("-f script.sql --max-tries=2")
            .shows(" - number of transactions skipped"),
    ]);
}

fn timed(options: &str) -> Case {
    run("-n -T 2 -f s.sql")
        .file("s.sql", "\\sleep 10 ms\nSELECT 1;")
        .with(options)
        .timed()
}

#[test]
fn progress_lines() {
    agree([timed("-P 1 -c 2 -j 2").shows("progress: 1.")]);
}

#[test]
fn progress_lines_and_aggregate_logs_with_every_field() {
    let options = "-P 1 --progress-timestamp -R 50 -L 5000 --max-tries=0 -l --aggregate-interval=1";
    agree([timed(options).shows("skipped, 0 retried, 0 retries")]);
}

#[test]
fn a_failure_after_the_deadline_is_not_counted() {
    let late = run("-n -T 1 --max-tries=0 -f s.sql")
        .file("s.sql", "\\sleep 1200 ms\nSELECT fail('40001');");
    agree([late.shows("actually processed: 0\n")]);
}

#[test]
fn a_schedule_beyond_the_deadline_ends_the_run() {
    agree([timed("-R 0.0001 --random-seed=1").shows("actually processed: 0\n")]);
}
