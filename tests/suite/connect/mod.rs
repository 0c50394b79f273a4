//! Connecting as libpq does. Most cases run rbench and pgbench alike, and compare all they say.

mod authentication;
mod certificates;
mod faults;
mod hosts;
mod kerberos;
mod messages;
mod peers;
mod settings;
mod tls;

use crate::support::*;

/// The control connection and one client, which runs `sql` once.
fn one_query(command: Cmd, sql: &str) -> Cmd {
    command.script(sql).words("-n -t 1")
}

/// Runs rbench, and checks that pgbench ends the same way with the same words on stderr.
#[track_caller]
fn like_pgbench(sql: &str, prepare: impl Fn(Cmd) -> Cmd) -> Output {
    let run = |command| prepare(one_query(command, sql)).run();
    let ending = |output: &Output| {
        let home = output.dir().to_str().unwrap();
        (output.code, output.stderr.replace(home, "~"))
    };
    let ours = run(rbench_as_pgbench());
    if let Some(pgbench) = pgbench() {
        assert_eq!(ending(&ours), ending(&run(pgbench)), "{ours}");
    }
    ours
}

/// A script that fails unless `condition` holds in the client's session.
fn asserting(condition: &str) -> String {
    format!("SELECT 1 / ({condition})::int;")
}

/// What a connection string leads to: a session in which a condition holds, or an error.
type Outcome<'a> = Result<&'a str, &'a str>;

const CONNECTS: Outcome = Ok("true");

#[track_caller]
fn expect(outcome: Outcome, prepare: impl Fn(Cmd) -> Cmd) {
    let output = like_pgbench(&asserting(outcome.unwrap_or("true")), prepare);
    match outcome {
        Ok(_) => output.succeeds(),
        Err(text) => output.exits(1).stderr_has(text),
    };
}

/// Tries each connection string, with `target` filling in what it leaves out.
#[track_caller]
fn expect_each(target: &impl Target, cases: &[(&str, Outcome)]) {
    for &(settings, outcome) in cases {
        expect(outcome, |command| command.on(target).arg(settings));
    }
}
