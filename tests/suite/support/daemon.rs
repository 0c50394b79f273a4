//! A server process: PostgreSQL, PgBouncer or a KDC.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::cleanup::{Watched, drop_privileges};
use super::{PATIENCE, holds_within};

/// A loopback port on which nothing listens. It lies below the range from which outgoing
/// connections take theirs, so that it stays free.
pub fn free_port() -> u16 {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    let first = std::process::id().wrapping_mul(251) % 16_000;
    loop {
        let port = 16_000 + ((first + NEXT.fetch_add(1, Ordering::Relaxed)) % 16_000) as u16;
        // Binding without listening: a child being forked may hold the socket for a moment.
        let probe =
            socket2::Socket::new(socket2::Domain::IPV4, socket2::Type::STREAM, None).unwrap();
        probe.set_reuse_address(true).unwrap();
        if probe
            .bind(&std::net::SocketAddr::from(([127, 0, 0, 1], port)).into())
            .is_ok()
        {
            return port;
        }
    }
}

pub(super) fn read_log(path: &Path) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}

pub(super) struct Daemon {
    child: Child,
    quit: Signal,
    _watched: Watched,
}

impl Daemon {
    /// Starts the program as an ordinary user, and waits for `ready` to appear in its log.
    /// `quit` is the signal that ends it at once.
    pub fn start(command: &mut Command, log: &Path, ready: &str, quit: Signal) -> Self {
        let earlier = read_log(log).len();
        let file = File::options().create(true).append(true).open(log).unwrap();
        let variables = command
            .get_envs()
            .filter_map(|(name, value)| Some((name.to_owned(), value?.to_owned())));
        let variables: Vec<_> = variables.collect();
        command
            .env_clear()
            .envs(variables)
            .env("LC_ALL", "C")
            .current_dir(log.parent().unwrap());
        command.process_group(0).stdin(Stdio::null());
        command.stdout(file.try_clone().unwrap()).stderr(file);
        let child = drop_privileges(command)
            .spawn()
            .expect("cannot start the server");
        let _watched = Watched::new(child.id() as i32, quit);
        let mut daemon = Self {
            child,
            quit,
            _watched,
        };
        let is_ready = || read_log(log)[earlier..].contains(ready);
        holds_within(PATIENCE, || is_ready() || daemon.has_ended());
        assert!(is_ready(), "{command:?} did not start:\n{}", read_log(log));
        daemon
    }

    pub fn pid(&self) -> i32 {
        self.child.id() as i32
    }

    fn has_ended(&mut self) -> bool {
        !matches!(self.child.try_wait(), Ok(None))
    }

    pub fn stop(&mut self, signal: Signal) {
        if !self.has_ended() {
            let _ = kill(Pid::from_raw(self.pid()), signal);
        }
        if !holds_within(PATIENCE, || self.has_ended()) {
            let _ = self.child.kill();
            let _ = self.child.wait();
        }
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        self.stop(self.quit);
    }
}
