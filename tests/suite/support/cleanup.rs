//! Scratch space, and a watcher that clears it and ends our processes once we are gone.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use nix::sys::signal::Signal;
use nix::unistd::{User, geteuid};
use tempfile::TempDir;

/// Its input ends when this process does, even by SIGKILL.
const WATCHER: &str = r#"
read _
cd "$1/pids" || exit
for pid in *; do kill -s "$(cat "$pid")" "$pid"; kill -s CONT "$pid"; done
for _ in 1 2 3 4 5; do rm -rf "$1"; sleep 1; [ -e "$1" ] || break; done
"#;

static ROOT: LazyLock<(PathBuf, Child)> = LazyLock::new(|| {
    // Not TMPDIR: socket paths are limited to about 100 bytes.
    let root = directory_in(Path::new("/tmp"), "rbench-test-").keep();
    fs::create_dir(root.join("pids")).unwrap();
    let watcher = Command::new("sh")
        .args(["-c", WATCHER, "watcher"])
        .arg(&root)
        .process_group(0)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn();
    (root, watcher.expect("cannot start sh"))
});

pub(super) fn root() -> &'static Path {
    &ROOT.0
}

fn directory_in(parent: &Path, prefix: &str) -> TempDir {
    let dir = tempfile::Builder::new()
        .prefix(prefix)
        .tempdir_in(parent)
        .unwrap();
    fs::set_permissions(&dir, Permissions::from_mode(0o755)).unwrap();
    dir
}

/// An empty directory with a short path, which servers and ordinary users can read.
pub fn scratch_dir() -> TempDir {
    directory_in(root(), "d")
}

/// While this lives, the watcher will send the process a signal if we end.
pub(super) struct Watched(PathBuf);

impl Watched {
    pub fn new(pid: i32, signal: Signal) -> Self {
        let path = root().join("pids").join(pid.to_string());
        fs::write(&path, signal.as_str().trim_start_matches("SIG")).unwrap();
        Self(path)
    }
}

impl Drop for Watched {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}

/// Whom root becomes, since PostgreSQL and PgBouncer refuse to run as root.
static STAND_IN: LazyLock<Option<User>> = LazyLock::new(|| {
    let nobody = || {
        User::from_name("nobody")
            .unwrap()
            .expect("no user \"nobody\"")
    };
    geteuid().is_root().then(nobody)
});

pub(super) fn drop_privileges(command: &mut Command) -> &mut Command {
    if let Some(user) = &*STAND_IN {
        command.uid(user.uid.as_raw()).gid(user.gid.as_raw());
    }
    command
}

/// Gives a file or directory to the user of [`drop_privileges`].
pub(super) fn hand_over(path: &Path) {
    if let Some(user) = &*STAND_IN {
        nix::unistd::chown(path, Some(user.uid), Some(user.gid)).unwrap();
    }
}
