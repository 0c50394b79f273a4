//! How often `rbench compare` is wrong about two real servers. It takes minutes, so it runs only by name.

use super::{Case, case};
use crate::harness::Bench;
use crate::support::{Server, Target, number_at, rbench};
use crate::table::{Row, Unit};

pub const CASES: &[Case] = &[case(
    "verdicts",
    "false alarms and found regressions of rbench compare (only when named)",
    verdicts,
)
.only_when_named()];

const TRIALS_PER_ROUND: u32 = 2;
/// The default, and as many as a noisy machine needs when runs are this short.
const FEW_ROUNDS: u32 = 10;
const MANY_ROUNDS: u32 = 30;
/// The work is all CPU, so that the machine's noise shows in full, and its amount can be chosen.
const SCRIPT: &str = "SELECT count(*) FROM generate_series(1, current_setting('bench.rows')::int);";
const ROWS: f64 = 20_000.0;

fn verdicts(bench: &Bench) -> Vec<Row> {
    let servers = [Server::builder().start(), Server::builder().start()];
    let trials = (TRIALS_PER_ROUND * bench.rounds) as usize;
    let row = |name: &str, speed: f64, rounds: u32| {
        let (mut codes, mut changes) = (Vec::new(), Vec::new());
        for _ in 0..trials {
            let output = rbench()
                .words(format!(
                    "compare --json - --rounds {rounds} -T {}ms",
                    200 * bench.seconds
                ))
                .args(
                    ["a", "b"]
                        .iter()
                        .zip(&servers)
                        .map(|(name, server)| format!("--server={name}={}", server.conninfo())),
                )
                .words(format!(
                    "--set a:bench.rows={ROWS} --set b:bench.rows={:.0}",
                    ROWS / speed
                ))
                .script(SCRIPT)
                .time_limit(std::time::Duration::from_secs(3600))
                .run();
            let study = serde_json::from_str(&output.stdout).unwrap_or_else(|_| panic!("{output}"));
            changes.push(number_at(
                &study,
                "cells.0.results.1.comparison.difference_percent.value",
            ));
            codes.push(output.code);
        }
        changes.sort_by(f64::total_cmp);
        let [passed, slower, unsure] =
            [0, 1, 125].map(|code| codes.iter().filter(|&&c| c == Some(code)).count());
        let share = 100.0 * slower as f64 / trials as f64;
        let row = Row::alone(format!("`compare` says slower: {name}, {rounds} rounds"), Unit::Percent, share).result(format!(
            "{slower} slower, {unsure} cannot tell, {passed} no regression; changes from {:+.1}% to {:+.1}%, median {:+.1}%",
            changes[0],
            changes[trials - 1],
            changes[trials / 2]
        ));
        (row, share)
    };
    let rows = [FEW_ROUNDS, MANY_ROUNDS].map(|rounds| {
        let (equal, false_alarms) = row("equal servers", 1.0, rounds);
        let (slowed, found) = row("17% less throughput", 0.83, rounds);
        [
            equal.target("at most 5%", false_alarms <= 5.0),
            slowed.target("at least 95%", found >= 95.0),
        ]
    });
    rows.into_iter().flatten().collect()
}
