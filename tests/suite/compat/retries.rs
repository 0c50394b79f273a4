//! Serialization failures and deadlocks. Variables survive a retry, so a counter decides which tries fail.

use super::case::{Case, agree, script};
use super::pipelines::pipeline;

/// Draws a number, and fails two tries in three with `sqlstate`.
fn flaky(sqlstate: &str) -> String {
    format!(
        r"\set try :try + 1
\set drawn random(1, 1000000)
SELECT :drawn::int;
\if :try % 3 != 0
SELECT fail('{sqlstate}');
\endif
SELECT 'done';
"
    )
}

fn retrying(case: Case, options: &str) -> Case {
    case.with("-D try=0 -t 3 -r -l --failures-detailed")
        .with(options)
}

#[test]
fn retried_and_failed_transactions() {
    let bare = script(&flaky("40001"));
    let in_block = script(&format!("BEGIN;\n{}END;", flaky("40P01")));
    let cases = [
        retrying(bare.clone(), "--max-tries=3").shows("total number of retries: 6"),
        retrying(bare, "--verbose-errors").shows("number of serialization failures: 2"),
        retrying(in_block.clone(), "--max-tries=2 --verbose-errors")
            .shows("number of deadlock failures: 2"),
        retrying(in_block, "--max-tries=9 -C -t 2").shows("total number of retries: 4"),
    ];
    agree(cases.into_iter().flat_map(Case::in_all_modes));
}

#[test]
fn reports_of_failures() {
    let flaky = || script(&flaky("40001")).with("-D try=0 -t 4");
    let hopeless = || script("SELECT fail('40001');").with("-t 2");
    let with_second_script = |case: Case| {
        case.with("-t 8 -f deadlock.sql")
            .file("deadlock.sql", "SELECT fail('40P01');")
    };
    agree([
        flaky().with("-l").shows("(including failures)"),
        flaky()
            .with("-l -r --max-tries=2 -c 2 -j 2")
            .shows("failures and retries"),
        flaky().with("-l -R 2000 --max-tries=2"),
        flaky()
            .with("--max-tries=0 -L 50000 --verbose-errors")
            .shows("of the maximum time of tries was used"),
        flaky()
            .with("--max-tries=2 -L 50000 --verbose-errors")
            .shows("(try 2/2, "),
        flaky().with("--exit-on-abort"),
        with_second_script(flaky()).with("-r -l --max-tries=2 --failures-detailed"),
        with_second_script(flaky()).with("-r"),
        hopeless().with("-r").shows("processed: 0/2"),
        hopeless().with("-P 100 -L 50000"),
        hopeless().with("-R 2000 -C"),
        script("\\sleep 20 ms\nSELECT fail('40001');")
            .with("--max-tries=0 -L 10 --verbose-errors")
            .shows("ends the failed transaction"),
        script("SELECT fail('40001') AS a \\gset").with("--verbose-errors"),
        script("SELECT 1 \\; SELECT fail('40001') \\; SELECT 2;")
            .with("--verbose-errors --max-tries=2"),
        script("SELECT fail('40003');")
            .with("--max-tries=3")
            .shows("aborted in command 0"),
    ]);
}

#[test]
fn retries_in_pipelines() {
    let flaky = flaky("40001");
    let scripts: [&[&str]; 4] = [
        &["<", &flaky, ">"],
        &["<", "BEGIN;", &flaky, "END;", ">"],
        &["<", "SELECT 1;", "|", &flaky, "|", "SELECT 2;", ">"],
        &["BEGIN;", "<", &flaky, "|", "SELECT 2;", ">", "END;"],
    ];
    let cases = scripts.map(|commands| {
        retrying(pipeline(commands), "--max-tries=2 --verbose-errors")
            .shows("repeats the transaction")
    });
    agree(
        cases
            .into_iter()
            .flat_map(|case| case.in_modes(&["extended", "prepared"])),
    );
}

#[test]
fn debug_trace_of_retries() {
    let in_block = script(&format!("BEGIN;\n{}END;", flaky("40001")));
    agree(
        in_block
            .with("-D try=0 -t 2 --max-tries=2 --debug")
            .in_all_modes(),
    );
}

#[test]
fn failures_at_commit() {
    let setup = "DROP TABLE IF EXISTS t; CREATE TABLE t ();
        CREATE OR REPLACE FUNCTION veto() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM fail('40001'); END $$;
        CREATE CONSTRAINT TRIGGER veto AFTER INSERT ON t INITIALLY DEFERRED FOR EACH ROW EXECUTE PROCEDURE veto()";
    let insert = "INSERT INTO t DEFAULT VALUES;";
    let vetoed = |commands: &[&str]| {
        retrying(pipeline(commands), "--max-tries=2 --verbose-errors").after(setup)
    };
    let plain = [vetoed(&[insert]), vetoed(&["BEGIN;", insert, "END;"])];
    let piped = [
        vetoed(&["<", insert, ">"]),
        vetoed(&["<", insert, "|", "SELECT 1;", ">"]),
    ];
    let piped = piped
        .into_iter()
        .flat_map(|case| case.in_modes(&["extended", "prepared"]));
    agree(plain.into_iter().flat_map(Case::in_all_modes).chain(piped));
}
