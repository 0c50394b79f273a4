//! Numbers that can be trusted, and runs that lose nothing.

mod bad_servers;
mod files;
mod gates;
mod hangup;
mod latency;
mod outages;
mod overwriting;
mod passwords;
mod pools;
mod results;
mod signals;
mod warnings;

use std::time::Duration;

use crate::support::{Cmd, Output, Target, rbench};

fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

/// A run of one script that writes `result.json`.
fn recorded(target: &impl Target, script: &str, options: &str) -> Cmd {
    rbench()
        .on(target)
        .script(script)
        .words("-n --json=result.json")
        .words(options)
}

/// The fields of each line of every transaction log.
fn log_lines(output: &Output) -> Vec<Vec<String>> {
    let mut lines = Vec::new();
    for (name, text) in output.files("pgbench_log") {
        assert!(text.is_empty() || text.ends_with('\n'), "{name} is torn");
        lines.extend(
            text.lines()
                .map(|line| line.split(' ').map(String::from).collect()),
        );
    }
    lines
}
