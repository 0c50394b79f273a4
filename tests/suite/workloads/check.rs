//! `rbench check`. No test here has a server.

use crate::support::{Cmd, Mock, rbench};

pub fn check(script: &str) -> Cmd {
    rbench().file("s.sql", script).words("check s.sql")
}

/// Each finding is given as the start of its headline and a part of its suggestion.
#[track_caller]
pub fn finds(script: &str, code: i32, expected: &[(&str, &str)]) {
    let output = check(script).run();
    output.exits(code);
    let mut findings: Vec<&str> = output.stderr.split("rbench: ").skip(1).collect();
    findings.pop();
    assert_eq!(findings.len(), expected.len(), "{output}");
    for (finding, (headline, help)) in findings.iter().zip(expected) {
        let (excerpt, suggestion) = finding.split_once("= help: ").unwrap_or_default();
        assert!(
            excerpt.starts_with(headline) && excerpt.contains('^') && suggestion.contains(help),
            "{headline}\n{output}"
        );
    }
}

#[test]
fn every_error_has_its_place_and_a_suggestion() {
    let script = r"\set aid radnom(1, 10)
\set b :aidd + 1
\sett c 1
\for i 1
\endfor
\set s 'abc
\set u weighted_choice('a', 1, 'b')
\sleep :pause ms
\endsetup
\if :b > 1
SELECT (1;";
    let expected = [
        ("error: s.sql:1:10: unexpected function name", "random?"),
        (
            "error: s.sql:2:8: nothing sets the variable \"aidd\"",
            ":aid?",
        ),
        ("error: s.sql:3:2: invalid command", "\\set?"),
        (
            "error: s.sql:4:1: missing argument",
            "\\for VARIABLE FROM TO",
        ),
        ("error: s.sql:6:8: unexpected character", "close the text"),
        (
            "error: s.sql:7:8: unexpected number of arguments",
            "(value, weight, ...)",
        ),
        (
            "error: s.sql:8:8: nothing sets the variable \"pause\"",
            "-D pause=",
        ),
        (
            "error: s.sql:9:1: \\endsetup without matching \\setup",
            "remove it",
        ),
        ("error: s.sql:10:1: condition error", "\\endif"),
        (
            "error: s.sql:11:8: this parenthesis is never closed",
            "add the",
        ),
    ];
    finds(script, 1, &expected);
}

#[test]
fn feeds_pipelines_and_values_are_checked() {
    let expected = [
        (
            "error: s.sql:1:13: data file \"none.csv\"",
            "script's directory",
        ),
        ("error: s.sql:2:7: unknown feed", "users?"),
    ];
    finds(
        "\\feed users 'none.csv' random\n\\next user\n\\set n :id",
        1,
        &expected,
    );
    let expected = [
        (
            "error: s.sql:2:1: \\gset and \\aset are not allowed",
            "out of the pipeline",
        ),
        (
            "error: s.sql:3:1: \\rollback is not allowed",
            "below \\endpipeline",
        ),
    ];
    finds(
        "\\startpipeline\nSELECT 1 \\gset\n\\rollback\n\\endpipeline",
        1,
        &expected,
    );
    finds(
        "\\set n random(9, 1)",
        1,
        &[("error: s.sql:1:1: empty range", "trial run")],
    );
    finds(
        "\\set n :n + 1",
        1,
        &[("error: s.sql:1:1: undefined variable", "trial run")],
    );
}

#[test]
fn traps_are_warnings() {
    let script =
        "\\set n 1\nBEGIN;\nUPDATE t SET a = ':n'\nSELECT :'m';\n\\if :n > 1\nCOMMIT;\n\\endif";
    let expected = [
        (
            "warning: s.sql:2:1: this transaction may still be open",
            "COMMIT",
        ),
        (
            "warning: s.sql:3:18: a semicolon seems to be missing",
            "\";\"",
        ),
        ("warning: s.sql:3:19: :n inside a string", ":'n'"),
        (
            "warning: s.sql:4:8: nothing sets the variable \"m\"",
            "-D m=",
        ),
    ];
    finds(script, 0, &expected);
}

#[test]
fn a_sound_script_has_no_findings() {
    let script = r"BEGIN;
        INSERT INTO t
        SELECT '12:30'::time, CASE WHEN :scale > 1 THEN 1
        END
        ON CONFLICT (a) DO
        UPDATE SET a = 1
        RETURNING a \gset new_
        SELECT 1 UNION
        SELECT 2 FOR
        UPDATE;
        \if :new_a > 1
          \rollback
        \endif
        END;";
    finds(script, 0, &[]);
}

#[test]
fn variables_may_come_from_options_and_other_files() {
    let command =
        check("\\set n :given + :shared").file("other.sql", "\\setup\n\\set shared 1\n\\endsetup");
    let output = command.words("other.sql -D given=1").run();
    output
        .succeeds()
        .stderr_has("0 errors, 0 warnings in 2 files");
    check("SELECT 1;")
        .arg("absent.sql")
        .run()
        .exits(1)
        .stderr_has("\"absent.sql\"");
}

#[test]
fn samples_are_what_a_run_would_send() {
    let script = "\\for i 1 2\n\\set s random_string(3, 9) || '''' || nurand(7, 1, 99)\nSELECT :'s', :scale;\n\\endfor";
    let shown = check(script).words("--show 3 -s 4 --random-seed=5").run();
    shown.succeeds().stdout_has("-- transaction 3 (s.sql)");
    let mock = Mock::builder().start();
    super::running(&mock, script, "-t 3 -s 4 --random-seed=5")
        .run()
        .succeeds();
    let statements: Vec<_> = shown
        .stdout
        .lines()
        .filter(|line| line.starts_with("SELECT"))
        .collect();
    assert_eq!(statements.len(), 6);
    assert_eq!(statements, mock.queries());
}

#[test]
fn a_sample_runs_no_shell_and_no_endless_loop() {
    let script = "\\shell touch ran\nSELECT 1 -- one\n\\for i 1 9223372036854775807\n\\endfor";
    let output = check(script).arg("--show=1").run();
    output
        .succeeds()
        .stdout_has("-- \\shell touch ran\nSELECT 1 -- one\n;\n-- and so on");
    assert!(output.files("ran").is_empty());
}
