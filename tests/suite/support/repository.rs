//! A Git repository whose "build" wraps an installed server.

use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::{Cmd, Installation, program, rbench, scratch_dir};

/// Its initdb copies a data directory, which is far cheaper than to make one. A commit's file
/// `options` is for its server, and `before` is a script that the build begins with, which may
/// choose another `bindir`.
const BUILD: &str = r#"set -e
git log -1 --format=%s >> "$1"
bindir=$2
if [ -e before ]; then . ./before; fi
mkdir "$RBENCH_PREFIX/bin"
cd "$RBENCH_PREFIX/bin"
cat > postgres <<END
#!/bin/sh
exec '$bindir/postgres' "\$@" $(cat "$OLDPWD/options")
END
cat > initdb <<END
#!/bin/sh
case \$1 in --version | --help) exec '$2/initdb' \$1 ;; esac
while [ "\$1" != -D ]; do shift; done
mkdir -p "\$2" && cp -a '$3/.' "\$2"
END
chmod 755 postgres initdb
"#;

pub struct Repository {
    /// Holds the work tree, the builds and the list of them.
    root: TempDir,
}

impl Repository {
    pub fn new() -> Self {
        let repository = Repository {
            root: scratch_dir(),
        };
        fs::create_dir(repository.path()).unwrap();
        fs::write(repository.path().join("build.sh"), BUILD).unwrap();
        repository.git(&["init", "-q", "-b", "main"]);
        repository
    }

    pub fn path(&self) -> PathBuf {
        self.root.path().join("a repo")
    }

    pub fn cache(&self) -> PathBuf {
        self.root.path().join("builds")
    }

    #[track_caller]
    pub fn git(&self, arguments: &[&str]) -> String {
        let git = program("git").words("-c user.name=test -c user.email=test@example.invalid -C");
        let output = git.arg(self.path()).args(arguments).run();
        output.succeeds().stdout.trim_end().to_owned()
    }

    /// Each file is given with its text.
    pub fn commit(&self, subject: &str, files: &[(&str, &str)]) {
        for (name, text) in files {
            fs::write(self.path().join(name), text).unwrap();
        }
        self.git(&["add", "."]);
        self.git(&["commit", "-q", "--allow-empty", "-m", subject]);
    }

    pub fn hash(&self, subject: &str) -> String {
        let log = self.git(&["log", "--all", "--format=%H %s"]);
        let mut commits = log.lines().filter_map(|line| line.split_once(' '));
        commits.find(|it| it.1 == subject).unwrap().0.to_owned()
    }

    /// The option `--make`.
    pub fn make(&self) -> String {
        let (list, server) = (self.root.path().join("built"), Installation::any());
        let [list, bindir, data] = [&*list, server.bindir(), server.template()].map(Path::display);
        format!("--make=sh build.sh '{list}' '{bindir}' '{data}'")
    }

    /// One of rbench's commands, with the options that build this repository's commits.
    pub fn rbench(&self, command: &str) -> Cmd {
        (rbench().args([command, &self.make()]))
            .arg(format!("--repo={}", self.path().display()))
            .arg(format!("--build-cache={}", self.cache().display()))
            // Under root, the servers must run as the user who owns the data to be copied.
            .env("SUDO_USER", "nobody")
    }

    /// The subjects of the commits whose builds have begun, in that order.
    pub fn built(&self) -> Vec<String> {
        let list = fs::read_to_string(self.root.path().join("built")).unwrap_or_default();
        list.lines().map(str::to_owned).collect()
    }
}
