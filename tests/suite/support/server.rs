//! Real PostgreSQL servers.

use std::fs::{self, File, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tempfile::TempDir;

use super::cleanup::{Watched, drop_privileges, hand_over, scratch_dir};
use super::daemon::{Daemon, free_port, read_log};
use super::{Certificate, Endpoint, Installation, Target, Version, program, wait_until};

const LIGHT_SETTINGS: &str = "
fsync = off
full_page_writes = off
autovacuum = off
shared_buffers = 16MB
max_connections = 40
log_line_prefix = ''
";

/// Lets [`Target::query`] in, whatever the test's own rules are.
const SUPERUSER_RULE: &str = "local all postgres trust\n";

pub struct ServerBuilder {
    installation: &'static Installation,
    stock: bool,
    /// The server that this one is to be a streaming replica of.
    primary: Option<Endpoint>,
    settings: String,
    files: Vec<(String, Vec<u8>)>,
    variables: Vec<(String, PathBuf)>,
}

impl ServerBuilder {
    pub fn set(mut self, name: &str, value: impl ToString) -> Self {
        self.settings += &format!("{name} = '{}'\n", value.to_string().replace('\'', "''"));
        self
    }

    /// As initdb leaves it: durable and with full-sized WAL segments, but slower to start.
    pub fn stock(self) -> Self {
        Self {
            stock: true,
            ..self
        }
    }

    /// Replaces pg_hba.conf, which trusts everyone. `postgres` stays trusted on the Unix socket.
    pub fn hba(self, rules: &str) -> Self {
        self.file("pg_hba.conf", format!("{SUPERUSER_RULE}{rules}\n"))
    }

    /// Puts a file in the data directory, readable by the server alone.
    pub fn file(mut self, name: &str, contents: impl AsRef<[u8]>) -> Self {
        self.files.push((name.into(), contents.as_ref().into()));
        self
    }

    pub fn env(mut self, name: &str, value: impl Into<PathBuf>) -> Self {
        self.variables.push((name.into(), value.into()));
        self
    }

    pub fn tls(self, certificate: &Certificate) -> Self {
        self.set("ssl", "on")
            .file("server.crt", certificate.pem())
            .file("server.key", certificate.key_pem())
    }

    pub fn start(self) -> Server {
        let dir = scratch_dir();
        hand_over(dir.path());
        if let Some(primary) = &self.primary {
            let mut backup = Command::new(self.installation.bindir().join("pg_basebackup"));
            backup
                .args(["--write-recovery-conf", "--checkpoint=fast", "--no-sync"])
                .args(["--dbname", &primary.conninfo(), "--pgdata"])
                .arg(dir.path().join("data"))
                .env_clear()
                .current_dir(dir.path());
            let output = drop_privileges(&mut backup).output().unwrap();
            assert!(output.status.success(), "{backup:?}: {output:?}");
        } else if self.stock {
            self.installation.initdb(dir.path(), None);
        } else {
            let mut copy = Command::new("cp");
            copy.arg("-Rp")
                .arg(self.installation.template())
                .arg(dir.path());
            assert!(
                drop_privileges(&mut copy).status().unwrap().success(),
                "{copy:?} failed"
            );
        }
        let mut server = Server {
            installation: self.installation,
            port: free_port(),
            variables: self.variables,
            frozen: Vec::new(),
            postmaster: None,
            dir,
        };
        for (name, contents) in &self.files {
            server.write_file(name, contents);
        }
        let sockets = format!(
            "listen_addresses = '127.0.0.1'\nunix_socket_directories = '{}'\n",
            server.socket_dir().display()
        );
        let conf = File::options()
            .append(true)
            .open(server.data_dir().join("postgresql.conf"));
        // A replica has its primary's settings, and cannot start with fewer connections.
        let light = if self.stock || self.primary.is_some() {
            ""
        } else {
            LIGHT_SETTINGS
        };
        write!(conf.unwrap(), "{light}{sockets}{}", self.settings).unwrap();
        server.start();
        server
    }
}

/// A server for one test, with 40 connections unless set otherwise. As a [`Target`] it is the
/// database `postgres` on its Unix socket. Most tests need only a [`Database`](super::Database).
pub struct Server {
    installation: &'static Installation,
    port: u16,
    variables: Vec<(String, PathBuf)>,
    frozen: Vec<(Pid, Option<Watched>)>,
    postmaster: Option<Daemon>,
    dir: TempDir,
}

impl Server {
    pub fn builder() -> ServerBuilder {
        Self::builder_from(Installation::any())
    }

    /// `None` after announcing the skip, if that release is not installed.
    pub fn builder_for(version: Version) -> Option<ServerBuilder> {
        Installation::of(version).map(Self::builder_from)
    }

    fn builder_from(installation: &'static Installation) -> ServerBuilder {
        ServerBuilder {
            installation,
            stock: false,
            primary: None,
            settings: String::new(),
            files: Vec::new(),
            variables: Vec::new(),
        }
    }

    /// A streaming replica of this server, which must be of release 13 or later.
    pub fn replica(&self) -> ServerBuilder {
        ServerBuilder {
            primary: Some(self.endpoint()),
            ..Self::builder_from(self.installation)
        }
    }

    /// Waits until this replica has replayed all that `primary` has written so far.
    pub fn catch_up_with(&self, primary: &Server) {
        let written = primary.query("SELECT pg_current_wal_lsn()");
        let replayed = format!("SELECT pg_last_wal_replay_lsn() >= '{written}'");
        wait_until("the replica has caught up", || self.query(&replayed) == "t");
    }

    /// Makes this replica receive nothing more.
    pub fn cut_replication(&self) {
        self.query("ALTER SYSTEM SET primary_conninfo = ''; SELECT pg_reload_conf()");
        let receivers = "SELECT count(*) FROM pg_stat_wal_receiver";
        wait_until("replication has stopped", || self.count(receivers) == 0);
    }

    /// Makes this replica a primary, and waits until it is one.
    pub fn promote(&self) {
        assert_eq!(self.query("SELECT pg_promote()"), "t");
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    pub fn socket_dir(&self) -> &Path {
        self.dir.path()
    }

    pub fn data_dir(&self) -> PathBuf {
        self.dir.path().join("data")
    }

    pub fn pid(&self) -> i32 {
        self.postmaster
            .as_ref()
            .expect("the server is stopped")
            .pid()
    }

    /// All that the server has logged, over all its starts.
    pub fn log(&self) -> String {
        read_log(&self.dir.path().join("log"))
    }

    /// Writes a file in the data directory, readable by the server alone.
    pub fn write_file(&self, name: &str, contents: impl AsRef<[u8]>) {
        let path = self.data_dir().join(name);
        fs::write(&path, contents).unwrap();
        fs::set_permissions(&path, Permissions::from_mode(0o600)).unwrap();
        hand_over(&path);
    }

    /// An empty directory that the server owns, as a tablespace needs.
    pub fn owned_dir(&self, name: &str) -> PathBuf {
        let path = self.dir.path().join(name);
        fs::create_dir(&path).unwrap();
        hand_over(&path);
        path
    }

    /// Fills `target` with pgbench's tables at scale 1, using this server's own pgbench.
    pub fn create_tables(&self, target: &impl Target) {
        let pgbench = program(self.installation.bindir().join("pgbench"));
        pgbench.on(target).words("-i -q").run().succeeds();
    }

    /// Starts again after [`stop`](Self::stop) or [`crash`](Self::crash), on the same port.
    pub fn start(&mut self) {
        let mut postgres = Command::new(self.installation.bindir().join("postgres"));
        postgres
            .envs(self.variables.clone())
            .arg("-D")
            .arg(self.data_dir())
            .args(["-p", &self.port.to_string()]);
        let log = self.dir.path().join("log");
        let ready = "database system is ready to accept";
        self.postmaster = Some(Daemon::start(&mut postgres, &log, ready, Signal::SIGQUIT));
    }

    /// A fast shutdown: clients are told why they are being disconnected.
    pub fn stop(&mut self) {
        self.shut_down(Signal::SIGINT);
    }

    /// An immediate shutdown: the next start goes through recovery.
    pub fn crash(&mut self) {
        self.shut_down(Signal::SIGQUIT);
    }

    pub fn restart(&mut self) {
        self.stop();
        self.start();
    }

    fn shut_down(&mut self, signal: Signal) {
        self.thaw();
        if let Some(mut postmaster) = self.postmaster.take() {
            postmaster.stop(signal);
        }
    }

    /// Suspends the postmaster and every backend. Sockets stay open, and nothing is answered.
    pub fn freeze(&mut self) {
        let backends = self.query("SELECT pid FROM pg_stat_activity WHERE pid <> pg_backend_pid()");
        let pids = backends.lines().map(|pid| pid.parse().unwrap());
        for pid in [self.pid()].into_iter().chain(pids) {
            // The postmaster is watched already.
            let watched = (pid != self.pid()).then(|| Watched::new(pid, Signal::SIGQUIT));
            let _ = kill(Pid::from_raw(pid), Signal::SIGSTOP);
            self.frozen.push((Pid::from_raw(pid), watched));
        }
    }

    pub fn thaw(&mut self) {
        for (pid, _watched) in self.frozen.drain(..).rev() {
            let _ = kill(pid, Signal::SIGCONT);
        }
    }
}

impl Target for Server {
    fn endpoint(&self) -> Endpoint {
        Endpoint::new(self.socket_dir().to_str().unwrap(), self.port)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.crash();
    }
}
