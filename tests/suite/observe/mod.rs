//! `--observe` and `--html`.

mod faults;
mod pages;
mod profiles;
mod servers;

use serde_json::Value;

use crate::support::{Cmd, Output, Target, rbench};

/// An observed run of one script that writes `result.json`.
fn observed(target: &impl Target, script: &str, options: &str) -> Cmd {
    let run = rbench().on(target).script(script);
    run.words("-n --observe --json=result.json").words(options)
}

#[track_caller]
fn observation(output: &Output) -> Value {
    output.result("result.json")["observation"].take()
}

/// The state that most sessions were in, and how many.
#[track_caller]
fn top_wait(observation: &Value) -> (&str, f64) {
    let waits = observation["waits"].as_object().unwrap().iter();
    waits
        .map(|(state, sessions)| (state.as_str(), sessions.as_f64().unwrap()))
        .max_by(|a, b| a.1.total_cmp(&b.1))
        .unwrap_or_else(|| panic!("no waits in {observation:#}"))
}
