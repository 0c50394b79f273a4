//! Programs that should end at once, such as `postgres --version`.

use std::io;
use std::process::{Command, Output, Stdio};
use std::time::Duration;

const LIMIT: Duration = Duration::from_secs(30);

/// Kills a program that hangs, as a broken build or one on a dead file server may.
pub fn output(command: Command) -> io::Result<Output> {
    let mut command = tokio::process::Command::from(command);
    command.stdin(Stdio::null()).kill_on_drop(true);
    let run = async { tokio::time::timeout(LIMIT, command.output()).await };
    crate::sys::runtime()?.block_on(run).unwrap_or_else(|_| {
        let reason = format!("it did not end within {} s", LIMIT.as_secs());
        Err(io::Error::other(reason))
    })
}
