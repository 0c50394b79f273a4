//! A Kerberos realm on loopback.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use nix::sys::signal::Signal;
use tempfile::TempDir;

use super::cleanup::{hand_over, scratch_dir};
use super::command::{Cmd, program};
use super::daemon::{Daemon, free_port};
use super::installation::{find_program, skip};
use super::server::ServerBuilder;

/// Knows the user `alice`, and the services `postgres` and `other` on the host `db.test`.
pub struct Kdc {
    _daemon: Daemon,
    dir: TempDir,
}

fn configuration(dir: &str, port: u16) -> String {
    format!(
        "[libdefaults]
        default_realm = RBENCH.TEST
        dns_lookup_kdc = false
        dns_lookup_realm = false
        dns_canonicalize_hostname = false
        rdns = false
        forwardable = true
        [kdcdefaults]
        kdc_listen = 127.0.0.1:{port}
        kdc_tcp_listen = 127.0.0.1:{port}
        [realms]
        RBENCH.TEST = {{
        kdc = 127.0.0.1:{port}
        database_name = {dir}/principals
        key_stash_file = {dir}/stash
        }}
        [logging]
        kdc = STDERR
        "
    )
    .replace("\n        ", "\n")
}

impl Kdc {
    /// `None` after announcing the skip, if MIT Kerberos is not installed.
    pub fn start() -> Option<Kdc> {
        let names = ["kdb5_util", "kadmin.local", "krb5kdc", "kinit"];
        let [Some(create), Some(admin), Some(kdc), Some(kinit)] = names.map(find_program) else {
            skip("a Kerberos server");
            return None;
        };
        let dir = scratch_dir();
        hand_over(dir.path());
        let path = dir.path().to_str().unwrap();
        let file = dir.path().join("krb5.conf");
        fs::write(&file, configuration(path, free_port())).unwrap();
        let variables = [("KRB5_CONFIG", &file), ("KRB5_KDC_PROFILE", &file)];
        let tool = |path: &PathBuf| {
            let configure = |command: Cmd, (name, value)| command.env(name, value);
            variables.into_iter().fold(program(path), configure)
        };
        let created = tool(&create)
            .as_ordinary_user()
            .words("create -s -P master");
        created.run().succeeds();
        let requests = format!(
            "addprinc -pw secret alice
            addprinc -randkey postgres/db.test
            addprinc -randkey other/db.test
            ktadd -k {path}/keytab postgres/db.test other/db.test\n"
        );
        tool(&admin)
            .as_ordinary_user()
            .stdin(requests)
            .run()
            .succeeds();
        let mut command = Command::new(kdc);
        command.arg("-n").envs(variables);
        let log = dir.path().join("log");
        let _daemon = Daemon::start(&mut command, &log, "commencing operation", Signal::SIGTERM);
        let login = tool(&kinit).args(["-c", &format!("{path}/tickets"), "alice"]);
        login.stdin("secret\n").run().succeeds();
        Some(Kdc { _daemon, dir })
    }

    /// Gives a server the keys of both services.
    pub fn enrol(&self, server: ServerBuilder) -> ServerBuilder {
        server
            .set(
                "krb_server_keyfile",
                self.dir.path().join("keytab").display(),
            )
            .env("KRB5_CONFIG", self.dir.path().join("krb5.conf"))
            .env("KRB5RCACHETYPE", "none")
    }

    /// Runs in this realm, with a copy of alice's ticket in the file `tickets`.
    pub fn as_alice(&self, command: Cmd) -> Cmd {
        command
            .file(
                "tickets",
                fs::read(self.dir.path().join("tickets")).unwrap(),
            )
            .env("KRB5_CONFIG", self.dir.path().join("krb5.conf"))
            .env("KRB5CCNAME", "FILE:tickets")
    }
}
