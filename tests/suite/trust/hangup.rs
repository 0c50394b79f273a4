//! SIGHUP, as when an ssh session drops.

use std::os::unix::process::CommandExt;

use nix::pty::openpty;
use nix::sys::signal::{SigHandler, signal};

use super::{log_lines, recorded};
use crate::support::{Cmd, Mock, Signal, number_at, wait_until};

/// A run that inherits this way of handling SIGHUP, whatever the tests' own is.
fn endless(mock: &Mock, handling: SigHandler) -> Cmd {
    let options = "-T 600 -P 1 -l --html=result.html";
    // SAFETY: `signal` is async-signal-safe, and installs no handler of ours.
    recorded(mock, "SELECT 'work';\n\\sleep 1 ms", options).adjust(move |command| unsafe {
        command.pre_exec(move || Ok(signal(Signal::SIGHUP, handling).map(drop)?));
    })
}

fn wait_for_load(mock: &Mock) {
    let before = mock.queries_with("work");
    wait_until("there is load", || mock.queries_with("work") > before + 100);
}

#[test]
fn a_hangup_ends_a_run_as_sigterm_does() {
    let mock = Mock::builder().start();
    let running = endless(&mock, SigHandler::SigDfl).spawn();
    wait_for_load(&mock);
    running.signal(Signal::SIGHUP);
    let output = running.wait();
    output.exits(129).stdout_has("interrupted after: ");
    assert_eq!(output.result("result.json")["outcome"], "interrupted");
    assert_eq!(log_lines(&output).len() as i64, output.processed());
}

#[test]
fn the_files_are_written_when_the_terminal_is_gone() {
    let mock = Mock::builder().start();
    // Unlike the originals, the clones are closed on exec.
    let [master, slave] = {
        let terminal = openpty(None, None).unwrap();
        [&terminal.master, &terminal.slave].map(|end| end.try_clone().unwrap())
    };
    let command = endless(&mock, SigHandler::SigDfl).env("TERM", "xterm");
    // SAFETY: `dup2` is async-signal-safe.
    let command = command.adjust(move |command| unsafe {
        command.pre_exec(move || {
            nix::unistd::dup2_stdout(&slave)?;
            Ok(nix::unistd::dup2_stderr(&slave)?)
        });
    });
    let running = command.spawn();
    wait_for_load(&mock);
    drop(master);
    running.signal(Signal::SIGHUP);
    let output = running.wait();
    let result = output.exits(129).result("result.json");
    let succeeded = number_at(&result["transactions"], "succeeded");
    assert_eq!(log_lines(&output).len() as f64, succeeded);
    assert!(output.file("result.html").contains("</html>"));
}

#[test]
fn under_nohup_the_run_goes_on() {
    let mock = Mock::builder().start();
    let running = endless(&mock, SigHandler::SigIgn).spawn();
    wait_for_load(&mock);
    running.signal(Signal::SIGHUP);
    wait_for_load(&mock);
    running.signal(Signal::SIGTERM);
    running.wait().exits(143).stdout_has("interrupted after: ");
}
