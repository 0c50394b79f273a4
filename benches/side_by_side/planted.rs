//! A build of PostgreSQL with a regression of a known size.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::support::Installation;

// Only so that it is checked and formatted with the rest.
#[allow(dead_code, clashing_extern_declarations)]
#[path = "burn.rs"]
mod burn;

/// It is removed when it is dropped.
pub struct Planted {
    root: TempDir,
}

impl Planted {
    /// The installed server, whose backends use `share` more CPU time, such as 0.02.
    pub fn build(share: f64) -> Planted {
        let root = tempfile::tempdir().unwrap();
        let planted = Planted { root };
        fs::create_dir(planted.bindir()).unwrap();
        let library = planted.root.path().join("burn.so");
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/side_by_side/burn.rs");
        let compiled = Command::new("rustc")
            .args(["--edition=2024", "--crate-type=cdylib", "-O", "-o"])
            .args([&library, &source])
            .status();
        assert!(
            compiled.is_ok_and(|status| status.success()),
            "rustc failed"
        );
        let preload = format!("BURN_SHARE={share} LD_PRELOAD='{}'", library.display());
        for (name, variables) in [("initdb", ""), ("pg_config", ""), ("postgres", &preload)] {
            let real = Installation::any().bindir().join(name);
            let script = format!("#!/bin/sh\n{variables} exec '{}' \"$@\"\n", real.display());
            fs::write(planted.bindir().join(name), script).unwrap();
            open_to_all(&planted.bindir().join(name));
        }
        for path in [planted.root.path(), &planted.bindir(), &library] {
            open_to_all(path);
        }
        planted
    }

    pub fn bindir(&self) -> PathBuf {
        self.root.path().join("bin")
    }
}

/// Under root, the server runs as another user.
fn open_to_all(path: &Path) {
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}
