//! The script language, through the binary and beside pgbench 18.

mod diagnostics;
mod files;
mod generated;
mod generator;

use bstr::BString;

use crate::support::*;

/// All that a run shows, but for its timings.
#[derive(Debug, PartialEq)]
struct Behaviour {
    code: Option<i32>,
    stdout: String,
    stderr: BString,
    queries: Vec<String>,
}

/// Runs each client's transaction once, against a server that agrees to anything.
fn behaviour(program: Cmd, server: &Mock) -> Behaviour {
    let earlier = server.queries().len();
    let out = program.on(server).words("-n -t 1 --random-seed=2024").run();
    Behaviour {
        code: out.code,
        stdout: mask_timings(&out.stdout),
        stderr: out.stderr_bytes.into(),
        queries: server.queries().split_off(earlier),
    }
}

/// Checks that both programs do the same with a script, and returns what that is.
/// `None` if there is no pgbench to compare with.
#[track_caller]
fn agreed(script: &[u8], options: &[&str], server: &Mock) -> Option<Behaviour> {
    let run = |program: Cmd| behaviour(program.script(script).arg("-r").args(options), server);
    let (theirs, ours) = (run(pgbench()?), run(rbench_as_pgbench()));
    assert!(
        ours == theirs,
        "{:?} {options:?}\n rbench: {ours:?}\npgbench: {theirs:?}",
        BString::from(script)
    );
    Some(ours)
}

fn agreeable_server() -> Mock {
    Mock::builder().start()
}
