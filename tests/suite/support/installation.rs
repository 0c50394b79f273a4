//! Where PostgreSQL's programs are.

use std::env;
use std::fs::{self, Permissions};
use std::io::Write;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{LazyLock, OnceLock};

use super::cleanup::{drop_privileges, hand_over, scratch_dir};
use super::write_program;

/// The releases that `tools/setup` installs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Version {
    Pg18,
    Pg13,
    Pg95,
}

pub struct Installation {
    bindir: PathBuf,
    major: u32,
    template: OnceLock<PathBuf>,
    quick_bindir: OnceLock<PathBuf>,
}

/// Runs the real initdb once for each user and command line, and afterwards copies its result.
const QUICK_INITDB: &str = r#"case $1 in --version | --help) exec "$real" "$1" ;; esac
made=$(dirname "$0")/../made/$(echo "$(id -u) $TZ $*" | cksum | tr ' ' -)
if [ -e "$made" ]; then exec cp -Rp "$made/." data; fi
"$real" "$@" && cp -Rp data "$made.$$" || exit
ln -sn "$made.$$" "$made" 2>/dev/null || true"#;

fn tools() -> PathBuf {
    let default = || format!("/var/tmp/rbench-tools-{}", nix::unistd::geteuid()).into();
    env::var_os("RBENCH_TOOLS").map_or_else(default, PathBuf::from)
}

const RELEASES: [&str; 3] = ["18", "13", "9.5"];

static INSTALLED: LazyLock<[Option<Installation>; 3]> = LazyLock::new(|| {
    RELEASES.map(|release| Installation::at(tools().join(format!("pg{release}/bin"))))
});

static SYSTEM: LazyLock<Option<Installation>> = LazyLock::new(|| {
    let packaged = [
        "/usr/lib/postgresql",
        "/usr",
        "/opt/homebrew/opt",
        "/usr/local/opt",
    ]
    .into_iter()
    .flat_map(|parent| std::fs::read_dir(parent).into_iter().flatten().flatten())
    .map(|entry| entry.path().join("bin"));
    search_path()
        .into_iter()
        .chain(packaged)
        .filter_map(Installation::at)
        .max_by_key(|installation| installation.major)
});

fn search_path() -> Vec<PathBuf> {
    env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect()
}

/// Looks for a program that is not part of PostgreSQL.
pub fn find_program(name: &str) -> Option<PathBuf> {
    let usual = [tools().join(name).join("bin"), "/usr/sbin".into()];
    let mut candidates = usual
        .into_iter()
        .chain(search_path())
        .map(|dir| dir.join(name));
    candidates.find(|path| path.is_file())
}

/// Announces that the current test cannot run without `missing`. Under CI that is a failure.
pub fn skip(missing: &str) {
    let under_ci = env::var("CI").is_ok_and(|value| value == "true");
    assert!(
        !under_ci,
        "{missing} is missing, and under CI nothing is skipped: run tools/setup"
    );
    let thread = std::thread::current();
    let test = thread.name().unwrap_or("a test");
    // Unlike eprintln!, this is not captured by the test harness.
    let _ = writeln!(
        std::io::stderr(),
        "SKIPPED {test}: needs {missing} (see tools/setup)"
    );
}

impl Installation {
    /// PostgreSQL 18 if it is installed, otherwise the system's newest.
    pub fn any() -> &'static Self {
        let found = INSTALLED[0].as_ref().or_else(|| SYSTEM.as_ref());
        found.expect("no PostgreSQL server is installed: run tools/setup")
    }

    /// That very release, or `None` after announcing the [`skip`].
    pub fn of(version: Version) -> Option<&'static Self> {
        let system = || {
            SYSTEM
                .as_ref()
                .filter(|it| it.major == [18, 13, 9][version as usize])
        };
        let found = INSTALLED[version as usize].as_ref().or_else(system);
        if found.is_none() {
            skip(&format!("PostgreSQL {}", RELEASES[version as usize]));
        }
        found
    }

    fn at(bindir: PathBuf) -> Option<Self> {
        let needed = ["postgres", "initdb", "psql", "pgbench"];
        if !needed.iter().all(|name| bindir.join(name).is_file()) {
            return None;
        }
        let output = Command::new(bindir.join("postgres"))
            .arg("-V")
            .output()
            .ok()?;
        let banner = String::from_utf8(output.stdout).ok()?;
        let release = banner.split(' ').nth(2)?;
        let major = release
            .split(|c: char| !c.is_ascii_digit())
            .next()?
            .parse()
            .ok()?;
        Some(Self {
            bindir,
            major,
            template: OnceLock::new(),
            quick_bindir: OnceLock::new(),
        })
    }

    pub fn bindir(&self) -> &Path {
        &self.bindir
    }

    /// The same programs, for tests that are not about initdb, which takes a second.
    pub fn quick_bindir(&self) -> &Path {
        self.quick_bindir.get_or_init(|| {
            let root = scratch_dir().keep();
            let (bin, made) = (root.join("bin"), root.join("made"));
            for (dir, mode) in [(&root, 0o755), (&bin, 0o755), (&made, 0o777)] {
                fs::create_dir_all(dir).unwrap();
                fs::set_permissions(dir, Permissions::from_mode(mode)).unwrap();
            }
            for real in fs::read_dir(&self.bindir)
                .unwrap()
                .map(|it| it.unwrap().path())
            {
                let own = bin.join(real.file_name().unwrap());
                // rbench would follow a link named postgres to the real directory.
                let body = match own.file_name().unwrap().to_str() {
                    Some("initdb") => QUICK_INITDB,
                    Some("postgres") => r#"exec "$real" "$@""#,
                    _ => {
                        symlink(real, own).unwrap();
                        continue;
                    }
                };
                write_program(
                    &own,
                    format!("#!/bin/sh\nreal='{}'\n{body}\n", real.display()),
                );
            }
            bin
        })
    }

    /// The first number of the version: 9 for 9.5.
    pub fn major(&self) -> u32 {
        self.major
    }

    /// A data directory fresh from initdb, made once: copying it is far cheaper.
    pub(super) fn template(&self) -> &Path {
        self.template.get_or_init(|| {
            let dir = scratch_dir().keep();
            hand_over(&dir);
            self.initdb(&dir, (self.major >= 11).then_some("--wal-segsize=1"));
            dir.join("data")
        })
    }

    /// Makes `data` in `dir`.
    pub(super) fn initdb(&self, dir: &Path, option: Option<&str>) {
        let mut initdb = Command::new(self.bindir.join("initdb"));
        initdb
            .env_clear()
            .env("TZ", "UTC")
            .current_dir(dir)
            .args(option);
        initdb.args("-N -A trust -U postgres -E UTF8 --locale=C data".split(' '));
        let output = drop_privileges(&mut initdb)
            .output()
            .expect("cannot start initdb");
        assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
    }
}
