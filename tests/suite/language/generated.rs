//! Generated cases, on which rbench and pgbench must agree in value or in error.
//!
//! `RBENCH_CASES` sets how many are evaluated; a tenth as many doubtful scripts are tried, since
//! each of those takes a run of its own. `RBENCH_SEED` picks other cases.

use std::collections::BTreeMap;

use super::generator::{DEFINITIONS, Generator};
use super::*;

/// A failure ends only its own client, so one run holds this many cases.
const CLIENTS: u64 = 100;

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().expect(name))
}

fn cases() -> u64 {
    setting("RBENCH_CASES", 1000)
}

fn generator() -> Generator {
    Generator::new(setting("RBENCH_SEED", 1))
}

fn definitions() -> Vec<String> {
    DEFINITIONS
        .iter()
        .map(|(name, text)| format!("-D{name}={text}"))
        .collect()
}

/// What each client printed, given that it starts by showing its number.
fn by_client(stderr: &BString) -> BTreeMap<usize, String> {
    let stderr = stderr.to_string();
    let (clients, _) = stderr
        .split_once("pgbench: error: Run was aborted")
        .unwrap_or((&stderr, ""));
    let blocks = clients.split("debug(script=0,command=1): int ").skip(1);
    let numbered = blocks.map(|block| block.split_once('\n').unwrap());
    numbered
        .map(|(client, lines)| (client.parse().unwrap(), lines.to_owned()))
        .collect()
}

#[test]
fn expressions_give_pgbenchs_values_and_failures() {
    let (mut generator, server) = (generator(), agreeable_server());
    let mut failed = 0;
    for _ in 0..cases().div_ceil(CLIENTS) {
        let Some(pgbench) = pgbench() else { return };
        let batch: Vec<_> = (0..CLIENTS).map(|_| generator.sound_commands()).collect();
        let mut script = String::from("\\set x debug(:client_id)\n\\if false\n");
        for (client, commands) in batch.iter().enumerate() {
            script += &format!("\\elif :client_id = {client}\n{commands}");
        }
        script += "\\endif\n";

        let [theirs, ours] = [pgbench, rbench_as_pgbench()].map(|program| {
            let program = program
                .script(&script)
                .args(definitions())
                .arg(format!("-c{CLIENTS}"));
            let stderr = behaviour(program, &server).stderr;
            let clients = by_client(&stderr);
            assert_eq!(clients.len(), batch.len(), "{stderr}");
            clients
        });
        for (client, commands) in batch.iter().enumerate() {
            assert_eq!(ours[&client], theirs[&client], "\n{commands}");
        }
        failed += ours
            .values()
            .filter(|lines| lines.contains("aborted"))
            .count() as u64;
    }
    assert!(
        (cases() / 10..cases() / 2).contains(&failed),
        "{failed} cases failed in both"
    );
}

#[test]
fn doubtful_scripts_are_run_or_refused_as_by_pgbench() {
    let mut generator = generator();
    let definitions = definitions();
    let options: Vec<_> = definitions.iter().map(String::as_str).collect();
    let (scripts, mut refused) = (cases() / 10, 0);
    for _ in 0..scripts {
        let script = generator.doubtful_script();
        let Some(both) = agreed(script.as_bytes(), &options, &agreeable_server()) else {
            return;
        };
        refused += u64::from(both.code == Some(1));
    }
    assert!(
        (scripts / 4..scripts * 3 / 4).contains(&refused),
        "{refused} scripts were refused by both"
    );
}
