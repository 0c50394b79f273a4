//! What a program that parses pgbench's output meets on a pseudo-terminal.

use crate::support::{Cmd, Database, mask_timings, pgbench, rbench, rbench_as_pgbench};

/// Under either name, with the program's own name put right.
fn shown(command: Cmd) -> String {
    let name = command.program().display().to_string();
    let text = mask_timings(&command.on_terminal().run().stdout);
    let text = text.replace(&name, "pgbench");
    text.replace("rbench", "pgbench")
}

#[test]
fn a_plain_terminal_gets_what_pgbench_shows() {
    let db = Database::with_tables();
    let empty = Database::empty();
    for (db, words, color) in [
        (&db, "-S -N -c 2 -t 5 -r -C --random-seed=1", ""),
        (&db, "-n -f mistaken.sql", ""),
        (&db, "-n -f failing.sql", "auto"),
        (&db, "-c 0", "always"),
        (&empty, "-S", ""),
        (&db, "-i -I g", ""),
    ] {
        let Some(pgbench) = pgbench() else { return };
        let plain = rbench().env("RBENCH_PLAIN", "1");
        let [expected, as_pgbench, plain] = [pgbench, rbench_as_pgbench(), plain].map(|command| {
            let command = command
                .file("mistaken.sql", "\\set a 1 + * 2")
                .file("failing.sql", "\\set a 1 / 0");
            shown(command.on(db).env("PG_COLOR", color).words(words))
        });
        assert_eq!(expected.contains('\x1b'), !color.is_empty());
        assert_eq!(as_pgbench, expected, "{words}");
        assert_eq!(plain, expected, "{words}");
    }
}

#[test]
fn under_pgbenchs_name_a_timed_run_draws_nothing() {
    let db = Database::empty();
    let command = rbench_as_pgbench().on(&db).script("\\sleep 10 ms");
    let output = command.words("-n -T 2").on_terminal().run();
    output.succeeds().lacks("\x1b").lacks("\r");
    let second_line = output.stdout.lines().nth(1);
    assert_eq!(second_line, Some("transaction type: script.sql"));
}

#[test]
fn the_report_comes_last_and_as_in_a_pipe() {
    let db = Database::with_tables();
    let command = || {
        rbench()
            .on(&db)
            .words("-n -S -b tpcb-like -c 2 -t 5 -r -C --random-seed=1")
    };
    let piped = mask_timings(&command().run().succeeds().stdout);
    let report = &piped[piped.find("\ntransaction type:").unwrap()..];
    let shown = mask_timings(&command().on_terminal().run().succeeds().stdout);
    let before = shown.strip_suffix(report).expect(&shown);
    for extra in ["p99.9", "script 2", "response times:", "warning: "] {
        assert!(before.contains(extra), "{before}");
    }
    for line in before.lines().filter(|line| !line.contains("warning: ")) {
        assert!(
            !["=", "tps", "latency"]
                .iter()
                .any(|word| line.contains(word)),
            "{line}"
        );
    }
}

#[test]
fn no_escape_code_shares_a_line_with_pgbenchs() {
    let db = Database::empty();
    let run = |words| {
        let command = rbench().on(&db).script("\\sleep 10 ms").words(words);
        command.words("-n -T 2").on_terminal().spawn()
    };
    let (live, progress) = (run(""), run("-P 1"));
    let (live, progress) = (live.wait(), progress.wait());
    live.succeeds().stdout_has("oldest in flight");
    progress
        .succeeds()
        .stdout_has("\nprogress: 1.0 s, ")
        .lacks("oldest in flight");
    for line in live.stdout.lines().chain(progress.stdout.lines()) {
        let is_clean = !line.contains(['\x1b', '\r']);
        let is_own =
            line.contains("warning: ") || line.ends_with("\x1b[A") && !line.contains("tps");
        assert!(is_clean || is_own, "{line:?}");
    }
}
