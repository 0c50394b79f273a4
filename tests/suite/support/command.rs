//! Describing a run of a program.

use std::ffi::{OsStr, OsString};
use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::time::Duration;

use tempfile::TempDir;

use super::cleanup::{drop_privileges, hand_over, root, scratch_dir};
use super::{Installation, Output, PATIENCE, Running, Target, Version};

const RBENCH: &str = env!("CARGO_BIN_EXE_rbench");

/// The binary under test.
pub fn rbench() -> Cmd {
    program(RBENCH)
}

/// The binary under test, through a link named `pgbench`.
pub fn rbench_as_pgbench() -> Cmd {
    static LINK: LazyLock<PathBuf> = LazyLock::new(|| {
        let link = scratch_dir().keep().join("pgbench");
        symlink(public_rbench(), &link).unwrap();
        link
    });
    program(&*LINK)
}

/// The real pgbench 18, or `None` after announcing the skip.
pub fn pgbench() -> Option<Cmd> {
    Installation::of(Version::Pg18).map(|pg| program(pg.bindir().join("pgbench")))
}

/// A copy that any user can run, wherever the build directory is.
fn public_rbench() -> &'static Path {
    static COPY: LazyLock<PathBuf> = LazyLock::new(|| {
        let copy = scratch_dir().keep().join("rbench");
        // Were we to write it, a child forked meanwhile would keep it open, and so unrunnable.
        assert!(
            Command::new("cp")
                .arg(RBENCH)
                .arg(&copy)
                .status()
                .unwrap()
                .success()
        );
        copy
    });
    &COPY
}

/// Any program. It runs without a controlling terminal, in a scratch directory that is also its
/// HOME. Its environment has only PATH, HOME, LC_ALL=C, TZ=UTC, and a PGHOST where no server is,
/// so that no test reaches the machine's own server by default.
pub fn program(path: impl AsRef<Path>) -> Cmd {
    let dir = scratch_dir();
    let env = vec![
        ("PATH".into(), std::env::var_os("PATH")),
        ("HOME".into(), Some(dir.path().into())),
        ("LC_ALL".into(), Some("C".into())),
        ("TZ".into(), Some("UTC".into())),
        ("PGHOST".into(), Some(root().join("no-server").into())),
    ];
    Cmd {
        program: path.as_ref().into(),
        args: Vec::new(),
        env,
        dir,
        scripts: 0,
        ordinary_user: false,
        adjustments: Vec::new(),
        streams: Streams::default(),
        limit: PATIENCE,
    }
}

/// A file that this process has had open for writing may be too busy to run, so `cat` writes it.
pub fn write_program(path: &Path, contents: impl AsRef<[u8]>) {
    let write = program("sh").args(["-c", "cat >\"$0\" && chmod 755 \"$0\""]);
    write.arg(path).stdin(contents).run().succeeds();
}

type Adjustment = Box<dyn FnOnce(&mut Command) + Send>;

#[derive(Default)]
pub(super) struct Streams {
    pub input: Vec<u8>,
    pub stdout: Option<Stdio>,
    pub terminal: bool,
}

#[must_use]
pub struct Cmd {
    program: PathBuf,
    args: Vec<OsString>,
    env: Vec<(OsString, Option<OsString>)>,
    dir: TempDir,
    scripts: usize,
    ordinary_user: bool,
    adjustments: Vec<Adjustment>,
    streams: Streams,
    limit: Duration,
}

impl Cmd {
    pub fn arg(self, arg: impl AsRef<OsStr>) -> Self {
        self.args([arg])
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.args
            .extend(args.into_iter().map(|arg| arg.as_ref().into()));
        self
    }

    /// Arguments, split at white space.
    pub fn words(self, line: impl AsRef<str>) -> Self {
        self.args(line.as_ref().split_whitespace())
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.env.push((name.into(), Some(value.as_ref().into())));
        self
    }

    pub fn env_remove(mut self, name: &str) -> Self {
        self.env.push((name.into(), None));
        self
    }

    /// Connects there, by way of PGHOST, PGPORT, PGUSER and PGDATABASE.
    pub fn on(self, target: &impl Target) -> Self {
        let endpoint = target.endpoint();
        self.env("PGHOST", endpoint.host)
            .env("PGPORT", endpoint.port.to_string())
            .env("PGUSER", endpoint.user)
            .env("PGDATABASE", endpoint.database)
    }

    pub fn program(&self) -> &Path {
        &self.program
    }

    /// The same run of another program.
    pub fn program_at(mut self, path: &Path) -> Self {
        self.program = path.into();
        self
    }

    /// The working directory, and HOME.
    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    /// Writes a file, with mode 0600, below the working directory.
    pub fn file(self, name: &str, contents: impl AsRef<[u8]>) -> Self {
        let path = self.dir().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        fs::set_permissions(&path, Permissions::from_mode(0o600)).unwrap();
        self
    }

    /// Writes `script.sql` (then `script2.sql`, ...) and adds `-f` for it.
    pub fn script(mut self, text: impl AsRef<[u8]>) -> Self {
        self.scripts += 1;
        let name = match self.scripts {
            1 => "script.sql".to_owned(),
            n => format!("script{n}.sql"),
        };
        self.file(&name, text).args(["-f", &name])
    }

    pub fn stdin(mut self, input: impl AsRef<[u8]>) -> Self {
        self.streams.input = input.as_ref().into();
        self
    }

    /// Sends stdout elsewhere, such as /dev/full or a closed pipe.
    pub fn stdout(mut self, sink: impl Into<Stdio>) -> Self {
        self.streams.stdout = Some(sink.into());
        self
    }

    /// Runs on a terminal of 100 columns. All that it shows arrives as `stdout`, with plain newlines.
    pub fn on_terminal(mut self) -> Self {
        self.streams.terminal = true;
        self.env("TERM", "xterm")
    }

    /// Runs as `nobody` if we are root.
    #[expect(
        clippy::wrong_self_convention,
        reason = "a builder step, not a conversion"
    )]
    pub fn as_ordinary_user(mut self) -> Self {
        self.ordinary_user = true;
        self
    }

    /// A run that takes longer is killed, and fails the test. The default is a minute.
    pub fn time_limit(mut self, limit: Duration) -> Self {
        self.limit = limit;
        self
    }

    pub fn limit(self, resource: nix::sys::resource::Resource, soft: u64, hard: u64) -> Self {
        // SAFETY: setrlimit is async-signal-safe.
        self.adjust(move |command| unsafe {
            command.pre_exec(move || Ok(nix::sys::resource::setrlimit(resource, soft, hard)?));
        })
    }

    /// For whatever else the process needs.
    pub fn adjust(mut self, adjust: impl FnOnce(&mut Command) + Send + 'static) -> Self {
        self.adjustments.push(Box::new(adjust));
        self
    }

    #[track_caller]
    pub fn run(self) -> Output {
        self.spawn().wait()
    }

    pub fn spawn(self) -> Running {
        let public = self.ordinary_user && self.program == Path::new(RBENCH);
        let mut command = Command::new(if public {
            public_rbench()
        } else {
            &self.program
        });
        command.args(&self.args).current_dir(&self.dir).env_clear();
        for (name, value) in &self.env {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        if self.ordinary_user {
            hand_over_tree(self.dir.path());
            drop_privileges(&mut command);
        }
        for adjust in self.adjustments {
            adjust(&mut command);
        }
        Running::start(command, self.streams, self.dir, self.limit)
    }
}

fn hand_over_tree(path: &Path) {
    if !path.is_symlink() {
        hand_over(path);
        for entry in fs::read_dir(path).into_iter().flatten() {
            hand_over_tree(&entry.unwrap().path());
        }
    }
}
