//! `\shell` and `\setshell`, each on a thread of its own so that only its client waits.

use std::ffi::OsStr;
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicI32, Ordering};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::mailbox::{Mail, Mailbox};
use crate::client::ShellResult;

/// As much of a command's first line as pgbench reads.
const LONGEST_OUTPUT: u64 = 63;

/// A running command, which is ended if its client is dropped first.
pub(super) struct Shell {
    /// 0 when there is no process.
    pid: Arc<AtomicI32>,
}

impl Shell {
    pub fn start(
        line: Box<[u8]>,
        capture_output: bool,
        mailbox: &Arc<Mailbox>,
        slot: usize,
    ) -> Self {
        let shell = Shell {
            pid: Arc::default(),
        };
        let (pid, reply_to) = (shell.pid.clone(), mailbox.clone());
        let spawned = std::thread::Builder::new().spawn(move || {
            let result = run(&line, capture_output, &pid).unwrap_or(ShellResult::Failed);
            reply_to.send(Mail::Shell(slot, result));
        });
        if spawned.is_err() {
            mailbox.send(Mail::Shell(slot, ShellResult::Failed));
        }
        shell
    }
}

impl Drop for Shell {
    fn drop(&mut self) {
        if let pid @ 1.. = self.pid.load(Ordering::SeqCst) {
            let _ = kill(Pid::from_raw(pid), Signal::SIGTERM);
        }
    }
}

fn run(line: &[u8], capture_output: bool, pid: &AtomicI32) -> io::Result<ShellResult> {
    let stdout = if capture_output {
        Stdio::piped()
    } else {
        Stdio::inherit()
    };
    let mut child = Command::new("/bin/sh")
        .arg0("sh")
        .arg("-c")
        .arg(OsStr::from_bytes(line))
        .stdout(stdout)
        .spawn()?;
    pid.store(child.id() as i32, Ordering::SeqCst);
    let mut output = Vec::new();
    let read = child
        .stdout
        .take()
        .map(|stdout| BufReader::new(stdout.take(LONGEST_OUTPUT)).read_until(b'\n', &mut output));
    let status = child.wait();
    pid.store(0, Ordering::SeqCst);
    read.transpose()?;
    // `\setshell` minds only what was printed.
    Ok(match capture_output || status?.success() {
        true => ShellResult::Output(output),
        false => ShellResult::Failed,
    })
}
