//! Throw-away PostgreSQL servers.

mod account;
mod brief;
mod installation;
mod mirror;
mod settings;
mod watchdog;
mod workspace;

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::admin::Control;
use crate::conninfo::{Environment, Target};
use crate::event::{Caller, Failure};
use crate::net::{ConnectOptions, Connector, FailureKind};
use crate::record::Cores;
use crate::sys::{self, Postmaster};
use account::Account;
pub use brief::output as brief_output;
pub use installation::Installation;
use mirror::Programs;
use settings::PORT;
use workspace::Workspace;

/// The name of the superuser and of the database.
const POSTGRES: &str = "postgres";
/// Relative to the workspace, so that no character of `TMPDIR` reaches the shell that initdb uses.
const DATA: &str = "data";
const POLL_INTERVAL: Duration = Duration::from_millis(5);
/// For initdb, for starting and for stopping, each.
const WAIT_LIMIT: Duration = Duration::from_secs(300);
const PROBE_LIMIT: Duration = Duration::from_secs(5);
const LOG_BYTES_SHOWN: u64 = 2_000;

/// A cluster that only this user can enter. It is removed on drop, and also if rbench is killed.
pub struct Cluster {
    account: Account,
    programs: Programs,
    /// initdb or the server, while it runs.
    process: Option<Child>,
    /// What that process prints.
    log: File,
    workspace: Workspace,
    caller: Caller,
}

impl Cluster {
    /// Runs initdb in a new directory under `TMPDIR`.
    pub fn create(installation: &Installation, caller: &Caller) -> Result<Cluster, Failure> {
        let account = Account::for_server()?;
        let workspace = Workspace::create(&account, caller)?;
        let log = File::options()
            .read(true)
            .append(true)
            .create_new(true)
            .open(workspace.root().join("server.log"))
            .map_err(|error| Failure::io("could not create the temporary server's log", &error))?;
        let programs = Programs::usable_by(&account, installation, workspace.sockets())?;
        workspace.hand_over(&account)?;
        let mut cluster = Cluster {
            account,
            programs,
            process: None,
            log,
            workspace,
            caller: caller.clone(),
        };

        let mut initdb = cluster.programs.command("initdb");
        initdb
            .args(["-D", DATA, "-U", POSTGRES, "-E", "UTF8", "--locale=C", "-N"])
            .args(["--auth-local=trust", "--auth-host=reject"]);
        cluster.spawn(initdb)?;
        cluster.wait_for_success("initdb", "could not create the temporary server")?;
        Ok(cluster)
    }

    /// Starts the server, with room for that many connections unless the settings decide, and
    /// returns once it accepts them.
    pub fn start(
        &mut self,
        settings: &[(String, String)],
        connections: usize,
        cores: Option<&Cores>,
    ) -> Result<(), Failure> {
        let arguments = settings::arguments(settings, connections, self.workspace.sockets())?;
        self.stop()?;
        let mut postgres = self.programs.command("postgres");
        postgres.args(["-D", DATA]).args(arguments);
        sys::on_cores(cores.map(|cores| &**cores), || self.spawn(postgres))
            .map_err(|error| Failure::io("could not pin the server", &error))??;
        self.wait_until_ready()
    }

    /// Shuts the server down cleanly, if it runs. It can be started again.
    pub fn stop(&mut self) -> Result<(), Failure> {
        if self.process.is_none() {
            return Ok(());
        }
        self.signal(Signal::SIGINT);
        self.wait_for_success(
            "the temporary server to stop",
            "the temporary server did not stop cleanly",
        )
    }

    /// Connects to this server, whatever the user's environment and files say.
    pub fn connector(&self, options: ConnectOptions) -> Result<Arc<Connector>, Failure> {
        let target = Target {
            host: Some(self.workspace.sockets().display().to_string()),
            port: Some(PORT.to_string()),
            user: Some(POSTGRES.into()),
            dbname: Some(POSTGRES.into()),
        };
        Connector::new(&target, &Environment::default(), options, &self.caller)
            .map_err(|error| error.to_failure())
    }

    /// While the server runs.
    pub fn postmaster(&self) -> Option<Postmaster> {
        Postmaster::with_pid(self.process.as_ref()?.id() as i32)
    }

    fn socket(&self) -> PathBuf {
        self.workspace.sockets().join(format!(".s.PGSQL.{PORT}"))
    }

    fn spawn(&mut self, mut command: Command) -> Result<(), Failure> {
        let mut spawn = || {
            self.log.set_len(0)?;
            self.account.assume(&mut command);
            self.workspace.watchdog().guard(&mut command)?;
            command
                .current_dir(self.workspace.root())
                .stdout(self.log.try_clone()?)
                .stderr(self.log.try_clone()?)
                .spawn()
        };
        match spawn() {
            Ok(child) => self.process = Some(child),
            Err(error) => {
                let action = format!("could not run \"{}\"", command.get_program().display());
                return Err(Failure::io(action, &error));
            }
        }
        Ok(())
    }

    fn signal(&self, signal: Signal) {
        if let Some(process) = &self.process {
            // It has not been waited for, so the id is still its own, and the call cannot fail.
            let _ = kill(Pid::from_raw(process.id() as i32), signal);
        }
    }

    /// Waits a moment, and returns the exit status if the process has ended.
    fn poll(&mut self, what: &str, began: Instant) -> Result<Option<ExitStatus>, Failure> {
        thread::sleep(POLL_INTERVAL);
        if self.caller.check().is_err() {
            return Err(Failure::new(
                "interrupted while waiting for the temporary server",
            ));
        }
        if began.elapsed() > WAIT_LIMIT {
            let limit = WAIT_LIMIT.as_secs();
            return Err(self.failure(&format!("gave up after {limit} s of waiting for {what}")));
        }
        let status = (self.process.as_mut())
            .map_or(Ok(None), Child::try_wait)
            .map_err(|error| Failure::io("could not wait for the temporary server", &error))?;
        if status.is_some() {
            self.process = None;
        }
        Ok(status)
    }

    fn wait_for_success(&mut self, what: &str, problem: &str) -> Result<(), Failure> {
        let began = Instant::now();
        loop {
            match self.poll(what, began)? {
                Some(status) if status.success() => return Ok(()),
                Some(status) => return Err(self.failure(&format!("{problem} ({status})"))),
                None => {}
            }
        }
    }

    fn wait_until_ready(&mut self) -> Result<(), Failure> {
        let connector = self.connector(ConnectOptions::default())?;
        let began = Instant::now();
        loop {
            if self.poll("the temporary server to start", began)?.is_some() {
                return Err(self.failure("could not start the temporary server"));
            }
            if !self.socket().exists() {
                continue;
            }
            use FailureKind::{Refused, Reset, StartingUp, Timeout};
            match Control::connect_within(&connector, PROBE_LIMIT) {
                Ok(_) => return Ok(()),
                Err(error) if matches!(error.kind(), Refused | Reset | StartingUp | Timeout) => {}
                // The next poll reports a cancellation, or the server's last words.
                Err(_) if self.caller.check().is_err() || !self.socket().exists() => {}
                Err(error) => {
                    return Err(error
                        .to_failure()
                        .then("could not use the temporary server"));
                }
            }
        }
    }

    /// The problem, followed by the last words of the process.
    fn failure(&mut self, problem: &str) -> Failure {
        let mut tail = Vec::new();
        let length = self.log.metadata().map_or(0, |metadata| metadata.len());
        let start = SeekFrom::Start(length.saturating_sub(LOG_BYTES_SHOWN));
        // Without the log, the problem is still worth reporting.
        let _ = (self.log.seek(start)).and_then(|_| self.log.read_to_end(&mut tail));
        let failure = Failure::new(problem);
        match tail.trim_ascii() {
            [] => failure,
            words => failure.verbatim(words),
        }
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        // Nothing is worth a checkpoint. The workspace goes next.
        self.signal(Signal::SIGQUIT);
        self.signal(Signal::SIGCONT);
        if let Some(process) = &mut self.process {
            let _ = process.wait();
        }
    }
}
