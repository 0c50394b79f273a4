//! `rbench storm`.

mod accounting;
mod limits;
mod timing;

use std::time::Duration;

use serde_json::Value;

use crate::support::{Cmd, Target, number_at, rbench};

fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

fn storm(target: &impl Target, options: &str) -> Cmd {
    rbench()
        .on(target)
        .words("storm --json=result.json")
        .words(options)
}

#[track_caller]
fn result_of(command: Cmd) -> Value {
    command.run().succeeds().result("result.json")
}

/// Attempted, established and failed.
fn attempts(result: &Value) -> [usize; 3] {
    ["attempted", "established", "failed"]
        .map(|name| number_at(&result["connections"], name) as usize)
}
