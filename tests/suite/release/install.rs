//! `make install`.

use std::fs;
use std::path::Path;

use super::{repository, tool};
use crate::support::{Output, program, scratch_dir};

fn make(stage: &Path, words: &str) -> Option<Output> {
    let make = tool("make")?
        .arg("-C")
        .arg(repository())
        .words(words)
        .arg("PREFIX=/opt/my tools");
    let make = make.arg(concat!("BINARY=", env!("CARGO_BIN_EXE_rbench")));
    Some(make.arg(format!("DESTDIR={}", stage.display())).run())
}

const FILES: [&str; 5] = [
    "bin/rbench",
    "share/man/man1/rbench.1",
    "share/bash-completion/completions/rbench",
    "share/zsh/site-functions/_rbench",
    "share/fish/vendor_completions.d/rbench.fish",
];

#[test]
fn the_link_is_made_only_on_request_and_never_over_a_real_pgbench() {
    let stage = scratch_dir();
    let prefix = stage.path().join("opt/my tools");
    let pgbench = prefix.join("bin/pgbench");
    let Some(plain) = make(stage.path(), "install") else {
        return;
    };
    plain.succeeds();
    assert!(
        FILES
            .iter()
            .all(|file| prefix.join(file).metadata().unwrap().len() > 1000)
    );
    assert!(!pgbench.exists());

    let make = |words| make(stage.path(), words).unwrap();
    for _ in 0..2 {
        make("install PGBENCH_LINK=yes").succeeds();
    }
    program(&pgbench)
        .arg("--version")
        .run()
        .stdout_has("pgbench (PostgreSQL) 18");
    make("uninstall").succeeds();
    assert!(!pgbench.is_symlink() && !FILES.iter().any(|file| prefix.join(file).exists()));

    fs::write(&pgbench, "the real one").unwrap();
    make("install PGBENCH_LINK=yes")
        .exits(2)
        .stderr_has("is another program");
    make("uninstall").succeeds();
    assert_eq!(fs::read_to_string(&pgbench).unwrap(), "the real one");
}
