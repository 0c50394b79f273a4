//! One run over several processes, and `rbench merge`.

mod kubernetes;
mod meeting;
mod merging;
mod parts;

use crate::support::{Cmd, Output, Running, Target, rbench};

fn start_shards(count: usize, command: impl Fn(usize) -> Cmd) -> Vec<Running> {
    let shard = |index| command(index).words(format!("--shard {index}/{count} --json=-"));
    (0..count).map(|index| shard(index).spawn()).collect()
}

/// Runs all shards to a good end. Each has its result on stdout.
fn run_shards(count: usize, command: impl Fn(usize) -> Cmd) -> Vec<Output> {
    let running = start_shards(count, command).into_iter();
    let outputs: Vec<Output> = running.map(Running::wait).collect();
    for output in &outputs {
        output.succeeds().result("-");
    }
    outputs
}

fn merge<'a>(shards: impl IntoIterator<Item = &'a Output>) -> Cmd {
    let results = shards.into_iter().map(|shard| shard.stdout.as_str());
    rbench().arg("merge").stdin(results.collect::<String>())
}

fn merged(shards: &[Output]) -> serde_json::Value {
    merge(shards).arg("--json=-").run().succeeds().result("-")
}

/// A run of next to nothing.
fn trivial(server: &impl Target) -> Cmd {
    rbench()
        .on(server)
        .script("SELECT 1;")
        .words("-n -c 3 -t 2")
}
