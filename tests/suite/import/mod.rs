//! `rbench import`: logs in, workloads out, and those workloads on a server.

mod platforms;
mod proof;
mod reading;
mod servers;
mod sessions;
mod values;
mod work;

use std::collections::BTreeMap;
use std::fs;

use crate::support::{Cmd, Database, Installation, Output, Target, rbench};

const SHOP: &str = include_str!("../../fixtures/logs/shop.log");

fn importing(log: impl AsRef<[u8]>) -> Cmd {
    rbench().file("log", log).words("import log --output out")
}

/// With a dump, of which the database that it returns has the same.
fn proving(log: impl AsRef<[u8]>, dump: &str) -> (Cmd, Database) {
    let db = Database::empty();
    db.query(dump);
    (with_dump(log, dump), db)
}

fn with_dump(log: impl AsRef<[u8]>, dump: &str) -> Cmd {
    let server = format!(
        "--temp-server={}",
        Installation::any().quick_bindir().display()
    );
    importing(log)
        .file("dump.sql", dump)
        .arg("--setup=dump.sql")
        .arg(server)
}

/// Without its users' and databases' names, so that it can follow another.
fn fixture(name: &str) -> String {
    let text = fs::read_to_string(format!("{}/{name}", crate::support::FIXTURES)).unwrap();
    regex::Regex::new(r"postgres@\w+ ")
        .unwrap()
        .replace_all(&text, "")
        .into_owned()
}

/// A log of one session, with the default prefix.
fn log_of<T: AsRef<str>>(messages: impl IntoIterator<Item = T>) -> String {
    let line = |(index, message): (usize, T)| {
        let message = message.as_ref().replace('\n', "\n\t");
        let has_severity = message
            .split_once(":  ")
            .is_some_and(|(it, _)| it.bytes().all(|byte| byte.is_ascii_uppercase()));
        let start = if has_severity {
            ""
        } else {
            "LOG:  statement: "
        };
        format!(
            "2025-01-31 12:00:00.{:03} UTC [5] {start}{message}\n",
            index % 1000
        )
    };
    messages.into_iter().enumerate().map(line).collect()
}

/// The files that an import wrote, by name.
fn written(import: &Output) -> BTreeMap<String, String> {
    let entries = fs::read_dir(import.succeeds().dir().join("out")).unwrap();
    let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    names
        .map(|name| (name.clone(), import.file(&format!("out/{name}"))))
        .collect()
}

/// Runs an import's plan as fast as it goes, and lets no transaction fail.
#[track_caller]
fn run_plan(import: &Output, target: &impl Target, options: &str) -> Output {
    let plan = import.succeeds().dir().join("out/plan.toml");
    let command = rbench().on(target).arg("--plan").arg(plan);
    let output = command
        .words("-R inf --verbose-errors --allow-writes")
        .words(options)
        .run();
    output
        .succeeds()
        .stdout_has("number of failed transactions: 0 ");
    output
}
