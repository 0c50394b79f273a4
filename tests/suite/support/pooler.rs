//! A real PgBouncer.

use std::fs;
use std::process::Command;

use tempfile::TempDir;

use super::cleanup::{hand_over, scratch_dir};
use super::daemon::{Daemon, free_port, read_log};
use super::installation::find_program;
use super::{Endpoint, Signal, Target, skip};

#[derive(Clone, Copy, Debug)]
pub enum PoolMode {
    Session,
    Transaction,
}

/// As a [`Target`], the user and database of the target behind it, over TCP.
pub struct PgBouncer {
    endpoint: Endpoint,
    _daemon: Daemon,
    dir: TempDir,
}

impl PgBouncer {
    /// `None` after announcing the skip, if PgBouncer is not installed.
    pub fn start(server: &impl Target, mode: PoolMode) -> Option<Self> {
        Self::start_with(server, mode, "", "")
    }

    /// `settings` are lines of pgbouncer.ini that override ours (`auth_type = trust`).
    /// `password` goes in the authentication file, for the target's user.
    pub fn start_with(
        server: &impl Target,
        mode: PoolMode,
        settings: &str,
        password: &str,
    ) -> Option<Self> {
        let Some(pgbouncer) = find_program("pgbouncer") else {
            skip("PgBouncer");
            return None;
        };
        let Endpoint {
            host,
            port,
            user,
            database,
        } = server.endpoint();
        let (dir, listen_port) = (scratch_dir(), free_port());
        hand_over(dir.path());
        let mode = format!("{mode:?}").to_lowercase();
        let ini = format!(
            "[databases]\n* = host={host} port={port}\n[pgbouncer]\n\
             listen_addr = 127.0.0.1\nlisten_port = {listen_port}\nunix_socket_dir =\n\
             auth_type = trust\nauth_file = users\npool_mode = {mode}\n{settings}\n"
        );
        fs::write(dir.path().join("pgbouncer.ini"), ini).unwrap();
        fs::write(
            dir.path().join("users"),
            format!("\"{user}\" \"{password}\"\n"),
        )
        .unwrap();
        let mut command = Command::new(pgbouncer);
        let log = dir.path().join("log");
        let _daemon = Daemon::start(
            command.arg("pgbouncer.ini"),
            &log,
            "process up",
            Signal::SIGKILL,
        );
        let endpoint = Endpoint {
            host: "127.0.0.1".into(),
            port: listen_port,
            user,
            database,
        };
        Some(Self {
            endpoint,
            _daemon,
            dir,
        })
    }

    pub fn log(&self) -> String {
        read_log(&self.dir.path().join("log"))
    }
}

impl Target for PgBouncer {
    fn endpoint(&self) -> Endpoint {
        self.endpoint.clone()
    }
}
