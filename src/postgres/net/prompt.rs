//! Asking for a password.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, AsRawFd};

use nix::sys::termios::{LocalFlags, SetArg, tcgetattr, tcsetattr};

use crate::base::event::Caller;
use crate::postgres::conninfo::Secret;

const LINE_LIMIT: usize = 1 << 16;
/// How often the wait for a key press looks for a cancellation.
const POLL_MILLISECONDS: i32 = 50;

/// Reads a line without echo from the terminal, or from stdin if there is none.
pub fn read_secret(prompt: &str, caller: &Caller) -> Option<Secret> {
    let (mut input, mut output) = match File::options().read(true).write(true).open("/dev/tty") {
        Ok(terminal) => (terminal.try_clone().ok()?, terminal),
        Err(_) => (
            io::stdin().as_fd().try_clone_to_owned().ok()?.into(),
            io::stderr().as_fd().try_clone_to_owned().ok()?.into(),
        ),
    };
    // A status line would be drawn over the prompt.
    caller.status("");
    let modes = tcgetattr(&input).ok();
    // A terminal that refuses any of this still gets its chance to answer.
    if let Some(mut silent) = modes.clone() {
        silent.local_flags.remove(LocalFlags::ECHO);
        let _ = tcsetattr(&input, SetArg::TCSAFLUSH, &silent);
    }
    let _ = output.write_all(prompt.as_bytes());
    let line = read_line(&mut input, caller);
    if let Some(modes) = modes {
        let _ = tcsetattr(&input, SetArg::TCSAFLUSH, &modes);
    }
    let _ = output.write_all(b"\n");
    let line = line?;
    Secret::new(line.strip_suffix(b"\r").unwrap_or(&line))
}

/// Takes no byte past the line. `None` if the caller cancels.
fn read_line(input: &mut File, caller: &Caller) -> Option<Vec<u8>> {
    let mut line = Vec::new();
    while caller.check().is_ok() {
        let mut wanted = libc::pollfd {
            fd: input.as_raw_fd(),
            events: libc::POLLIN,
            revents: 0,
        };
        // SAFETY: `wanted` is one valid `pollfd`.
        if unsafe { libc::poll(&mut wanted, 1, POLL_MILLISECONDS) } > 0 {
            let mut byte = [0];
            match (input.read(&mut byte), byte) {
                (Ok(1), [byte]) if byte != b'\n' && byte != 0 && line.len() < LINE_LIMIT => {
                    line.push(byte);
                }
                _ => return Some(line),
            }
        }
    }
    None
}
