//! What the options and thresholds for failovers need of each other.

use super::options::Options;
use crate::event::Failure;
use crate::experiment::Benchmark;
use crate::record::{Need, Threshold};
use crate::scenario::refuse;

/// A threshold that could never have a value is refused before a run is spent on it.
pub fn check(options: &Options, benchmark: &Benchmark) -> Result<(), Failure> {
    let (load, groups) = (&benchmark.load, benchmark.load.of_groups());
    let has_rate =
        options.find_limit || !load.phases.is_empty() || groups.iter().any(|it| it.rate.is_some());
    let lasting = |index: &usize| load.groups.get(*index).is_none_or(|it| it.storm.is_none());
    let reconnecting: Vec<bool> = (0..groups.len())
        .filter(lasting)
        .map(|index| groups[index].reconnect)
        .collect();
    let has_replica =
        !options.replica.is_empty() || load.groups.iter().any(|it| it.server.is_some());
    refuse([
        (
            !options.replica.is_empty() && !options.audit,
            "--replica is allowed only with --audit",
        ),
        (
            options.backlog.is_some() && !(has_rate && reconnecting.contains(&true)),
            "--backlog needs -R and --reconnect",
        ),
    ])?;
    for threshold in &benchmark.thresholds {
        let lacking = match threshold.need() {
            Some(Need::Reconnecting) if !reconnecting.contains(&true) => "--reconnect",
            Some(Need::Reconnecting)
                if reconnecting.contains(&false) && threshold.scope.is_whole() =>
            {
                "--reconnect for all groups, or the name of one that reconnects"
            }
            Some(Need::Audit) if !options.audit => "--audit",
            Some(Need::Replica) if !(options.audit && has_replica) => "--audit and a --replica",
            _ => continue,
        };
        return Err(Failure::new(format!(
            "the threshold {threshold} needs {lacking}"
        )));
    }
    Ok(())
}

/// For the commands that neither reconnect nor audit.
pub fn refuse_thresholds(thresholds: &[Threshold], command: &str) -> Result<(), Failure> {
    match thresholds.iter().find(|it| it.need().is_some()) {
        Some(threshold) => Err(Failure::new(format!(
            "the threshold {threshold} is for a benchmark run, not {command}"
        ))),
        None => Ok(()),
    }
}
