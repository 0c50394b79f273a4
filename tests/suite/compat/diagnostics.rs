//! What goes wrong while clients run.

use super::case::{Case, agree, run, script};
use super::pipelines::pipeline;
use crate::support::{Mock, Reply, wire};

fn provoke(table: &[(&str, &str)]) -> Vec<Case> {
    table
        .iter()
        .map(|(text, message)| script(text).shows(message))
        .collect()
}

#[test]
fn server_errors() {
    let cases = provoke(&[
        ("SELECT 1;\nSELECT 1,\n\t'é', nothing;", "LINE 2:"),
        ("SELECT fail('22012');", "HINT:  a hint"),
        ("BEGIN;\nSELECT 1 / 0;\nEND;", "division by zero"),
        (
            "SELECT 1 / (3 - g) FROM generate_series(1, 5) g;",
            "division by zero",
        ),
        (
            "SELECT 1 \\; SELECT 2 \\; SELECT 1 / 0;",
            "aborted in command 0 query",
        ),
        ("SELECT 'unclosed", "unterminated quoted string"),
        ("SELECT :undefined, ':scale', nothing;", "ERROR:"),
        (
            "DO $$ BEGIN EXECUTE 'SELECT nothing'; END $$;",
            "QUERY:  SELECT nothing",
        ),
        (
            "BEGIN;",
            "end of script reached without completing the last transaction",
        ),
        ("COMMIT;", "WARNING:  there is no transaction in progress"),
        (
            "CREATE TEMP TABLE t (a int);\nCOPY t FROM STDIN;",
            "COPY is not supported in pgbench, aborting",
        ),
        (
            "LISTEN c;\nNOTIFY c, 'x';\nSET application_name = other;\nSELECT 1;",
            "processed: 1/1",
        ),
    ]);
    agree(cases.into_iter().flat_map(Case::in_all_modes));
}

#[test]
fn captures() {
    agree(provoke(&[
        (
            "SELECT 1 AS a WHERE false \\gset",
            "expected one row, got 0",
        ),
        (
            "SELECT generate_series(1, 3) AS a \\gset",
            "expected one row, got 3",
        ),
        ("SET work_mem = '1MB' \\gset", "expected one row, got 0"),
        ("; \\gset", "expected one row, got 0"),
        (
            "SELECT 1 AS a \\; SELECT 2 WHERE false \\gset",
            "query 1: expected one row",
        ),
        ("SELECT 1 \\gset", "invalid variable name: \"?column?\""),
        (
            "SELECT 1 AS \"a b\" \\aset p",
            "error storing into variable pa b",
        ),
        ("SELECT 1 AS a \\gset 1", "invalid variable name: \"1a\""),
        ("SELECT 1 / 0 AS a \\gset", "division by zero"),
        (
            "SELECT NULL AS a \\gset\n\\set b :a",
            "evaluation of meta-command failed",
        ),
        (
            "SELECT 1 AS a WHERE false \\aset\n\\set b :a",
            "undefined variable \"a\"",
        ),
    ]));
}

#[test]
fn evaluation() {
    let seventeen = format!("least({}1)", "1, ".repeat(16));
    let expressions = [
        (":nothing", "undefined variable \"nothing\""),
        ("1 / 0", "division by zero"),
        ("1 % 0", "division by zero"),
        ("9223372036854775807 + 1", "bigint add out of range"),
        ("-9223372036854775807 - 2", "bigint sub out of range"),
        ("4294967296 * 4294967296", "bigint mul out of range"),
        ("-9223372036854775808 / -1", "bigint div out of range"),
        ("int(1e30)", "double to int overflow"),
        ("1 + true", "cannot coerce boolean to int"),
        ("sqrt(true)", "cannot coerce boolean to double"),
        ("not 1.5", "cannot coerce double to boolean"),
        ("random(2, 1)", "empty range given to random"),
        (
            "random(-9223372036854775808, 9223372036854775807)",
            "random range is too large",
        ),
        (
            "random_gaussian(1, 9, 1.5)",
            "gaussian parameter must be at least",
        ),
        (
            "random_exponential(1, 9, 0)",
            "exponential parameter must be greater than zero",
        ),
        (
            "random_zipfian(1, 9, 1)",
            "zipfian parameter must be in range",
        ),
        (
            "permute(1, 0)",
            "permute size parameter must be greater than zero",
        ),
        (&seventeen, "too many function arguments, maximum is 16"),
        (
            "debug(1) + debug(2.5) + debug(null) + debug(true)",
            "debug(script=0,command=2): boolean true",
        ),
    ];
    let values = [
        ("-D v=abc", "malformed variable \"v\" value: \"abc\""),
        (
            "-D v=99999999999999999999",
            "is out of range for type bigint",
        ),
        ("-D v=1e999", "malformed variable"),
    ];
    let expressions = expressions
        .map(|(text, message)| script(&format!("SELECT 1;\n\\set a {text}")).shows(message));
    let values = values.map(|(define, message)| script("\\set a :v").with(define).shows(message));
    let others = provoke(&[
        (
            "SELECT '-' AS a \\gset\n\\set b :a",
            "invalid input syntax for type bigint",
        ),
        ("\\if 1 / 0\n\\endif", "command 0 (if) of script 0"),
        (
            "\\if false\n\\elif 1 / 0\n\\endif",
            "command 1 (elif) of script 0",
        ),
        (
            "\\if false\nSELECT 1;\n\\elif :nothing\n\\endif",
            "command 2 (elif) of script 0",
        ),
        ("\\set a.b 1", "assignment of meta-command failed"),
        ("\\SET a 1 / 0", "evaluation of meta-command failed"),
    ]);
    agree(expressions.into_iter().chain(values).chain(others));
}

#[test]
fn sleeps_and_shells() {
    agree(provoke(&[
        ("\\sleep :nothing", "sleep: undefined variable \"nothing\""),
        (
            "\\set t true\n\\sleep :t ms",
            "invalid sleep time \"true\" for variable \"t\"",
        ),
        ("\\set t -5\n\\sleep :t", "processed: 1/1"),
        (
            "\\shell false",
            "(shell) of script 0; execution of meta-command failed",
        ),
        ("\\shell no_such_program", "could not launch shell command"),
        ("\\shell echo :nothing", "undefined variable \":nothing\""),
        (
            &format!("\\shell echo {}", "x".repeat(300)),
            "shell command is too long",
        ),
        (
            "\\setshell a true",
            "could not read result of shell command",
        ),
        ("\\setshell a no_such_program", "(setshell) of script 0"),
        (
            "\\setshell a echo 1x",
            "shell command must return an integer",
        ),
        ("\\setshell a echo :nothing", "undefined variable"),
        ("\\setshell a.b echo 1", "invalid variable name"),
    ]));
}

#[test]
fn an_abort_ends_one_client() {
    let second_fails = || script("SELECT 1 / (:client_id - 1);").with("-c 3 -t 4");
    let fails_later = || script("\\set n :n + 1\nSELECT 1 / (3 - :n);").with("-D n=0 -t 5");
    agree([
        second_fails()
            .with("-r")
            .shows("processed: 8/12")
            .shows("Run was aborted; the above"),
        second_fails().with("-j 3 -C").shows("processed: 8/12"),
        fails_later().with("-l -r").shows("processed: 2/5"),
        fails_later()
            .with("--exit-on-abort")
            .shows("Run was aborted due to an error in thread 0"),
        script("\\set a 1 / 0")
            .with("--exit-on-abort")
            .shows("due to an error in thread 0"),
        script("SELECT 1;")
            .with("-t 9 -f bad.sql -r")
            .file("bad.sql", "SELECT 1;\nSELECT 1 / 0;")
            .shows("script 1 aborted in command 1"),
    ]);
}

#[test]
fn the_server_goes_away() {
    let hangs_up = || {
        Mock::answering(|query| {
            if query.number == 1 {
                Reply::hang_up()
            } else {
                Reply::ok()
            }
        })
    };
    let says_goodbye = || {
        let goodbye = wire::error("FATAL", "57P01", "terminating connection");
        // Without the hang-up, so that no race decides whether the error or the end is seen first.
        Mock::answering(move |_| Reply::raw([goodbye.clone(), wire::ready(b'I')].concat()))
    };
    let lost = script("SELECT 1;")
        .with("-t 3")
        .on_mock(hangs_up)
        .shows("perhaps the backend died");
    agree(
        lost.in_all_modes().chain([
            pipeline(&["<", "SELECT 1;", "SELECT 2;", ">"])
                .with("-M extended")
                .on_mock(hangs_up)
                .shows("perhaps the backend died"),
            script("SELECT 1;")
                .on_mock(says_goodbye)
                .shows("FATAL:  terminating connection"),
        ]),
    );
}

#[test]
fn a_rollback_goes_wrong() {
    fn rolling_back(reply: Reply) -> Mock {
        Mock::answering(move |query| match query.sql {
            "BEGIN;" => Reply::tag("BEGIN"),
            "ROLLBACK" => reply.clone(),
            _ => Reply::error("40001", "try again"),
        })
    }
    let failing = || script("BEGIN;\nSELECT 1;\nEND;");
    agree([
        failing()
            .on_mock(|| rolling_back(Reply::hang_up()))
            .shows("while rolling back the transaction after an error; perhaps"),
        failing()
            .on_mock(|| rolling_back(Reply::error("XX000", "no way back")))
            .shows("after an error; ERROR:  no way back"),
    ]);
}

#[test]
fn a_client_cannot_connect() {
    fn refusing_from(first: usize) -> Mock {
        let refusal =
            move |number| (number >= first).then(|| Reply::fatal("53300", "too many clients"));
        Mock::builder().on_connect(refusal).start()
    }
    let select = || script("SELECT 1;").with("-t 3");
    agree([
        select()
            .on_mock(|| refusing_from(0))
            .shows("could not create connection for setup"),
        select()
            .on_mock(|| refusing_from(1))
            .shows("could not create connection for client 0"),
        select()
            .with("-C")
            .on_mock(|| refusing_from(2))
            .shows("client 0 aborted while establishing connection"),
        run("-i")
            .on_mock(|| refusing_from(0))
            .shows("could not create connection for initialization"),
    ]);
}

#[test]
fn debug_traces() {
    let everything = script(
        r"\set n random(1, 9) * 2
\if :n > 100
  SELECT 'skipped';
  \if true
  \endif
\elif :n > 0
  SELECT :n::int + 1 AS next \gset
\else
  \sleep 1
\endif
\sleep 1 us
\setshell s echo :next
\shell true
SELECT :s::int,
  2;",
    );
    let piped = pipeline(&["<", "SELECT 1;", "|", "SELECT 2;", ">"]).with("--debug");
    let others = [
        run("-n -T 1 --debug -f s.sql")
            .file("s.sql", "SELECT 1 / 0;")
            .shows("duration: 1"),
        script("SELECT 1;").with("--debug -C -t 2"),
    ];
    let traced = everything.with("--debug -t 2").in_all_modes();
    agree(
        traced
            .chain(piped.in_modes(&["extended", "prepared"]))
            .chain(others),
    );
}

#[test]
fn commands_in_capitals() {
    let scripts = [
        "\\SET a :nothing",
        "\\SET a.b 1",
        "\\IF :nothing\n\\ENDIF",
        "\\if false\n\\ELIF :nothing\n\\endif",
        "\\SLEEP :nothing",
        "\\SHELL false",
        "\\SETSHELL a echo x",
        "\\SETSHELL a.b echo 1",
        "\\ENDPIPELINE",
        "SELECT 1 \\GSET",
    ];
    agree(scripts.map(|text| script(text).with("--debug").shows("aborted")));
}

#[test]
fn prepared_statements_that_come_and_go() {
    let prepared = |text| script(text).with("-M prepared -t 2");
    agree([
        prepared("SELECT 1;\nDEALLOCATE ALL;").shows("prepared statement \"P_0\" does not exist"),
        prepared("SELECT 1;\nDISCARD ALL;").with("-C"),
        prepared("BEGIN;\nSELECT nothing;\nEND;").shows("LINE 1"),
        prepared("BEGIN;\nSELECT nothing;\nEND;")
            .with("--debug")
            .shows("LINE 1"),
        prepared("SELECT :missing::int AS a \\gset\nSELECT :a::text;").with("--debug"),
    ]);
}

#[test]
fn settings_that_shape_messages() {
    let failing =
        || script(&format!("SELECT '{}', nothing, '{0}';", "é漢".repeat(40))).shows("LINE 1");
    agree([
        failing(),
        failing().env("PGCLIENTENCODING", "LATIN1"),
        failing().env("PGCLIENTENCODING", "SQL_ASCII"),
        script("SET client_min_messages = log;\nSET log_statement = 'all';\nSELECT 1;")
            .shows("LOG:  statement"),
        script("SET statement_timeout = 5;\nSELECT pg_sleep(9);").shows("statement timeout"),
        script("SET standard_conforming_strings = off;\nSELECT 'a\\\\b';").shows("nonstandard use"),
    ]);
}
