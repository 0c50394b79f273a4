//! A benchmark's scenario: one group, and perhaps a warm-up and a ramp before its full load.

use super::check;
use super::load::Load;
use super::parts::{Group, Lifecycle, Pacing, Phase, Scenario};
use crate::client::Rules;
use crate::event::Failure;
use crate::stats::{NEVER, SECOND, micros};

impl Scenario {
    pub fn benchmark(load: &Load) -> Result<Self, Failure> {
        check::load(load)?;
        let group = Group::new(load);
        let phase = |length, measured| Phase {
            groups: vec![0],
            length,
            measured,
        };
        let warmup = micros(load.warmup_s);
        // A phase of its own, because throughput is that of all the clients together.
        let ramp = (group.start_of(load.clients - 1) - warmup).max(0);
        let rest = load.duration_s.map(|seconds| micros(seconds) - ramp);
        let mut phases = vec![phase(Some(warmup), false), phase(Some(ramp), true)];
        phases.retain(|phase| phase.length > Some(0));
        phases.push(phase(rest, true));
        Ok(Scenario {
            targets: Vec::new(),
            groups: vec![group],
            phases,
        })
    }
}

impl Group {
    pub(super) fn new(load: &Load) -> Self {
        let own_clients = load.part().part_of(load.clients);
        let share = own_clients.len() as f64 / load.clients as f64;
        Group {
            target: 0,
            scripts: load.scripts.clone(),
            variables: load.variables.clone(),
            protocol: load.protocol,
            scale: load.scale.unwrap_or(1),
            seed: load.seed,
            clients: load.clients,
            shard: load.shard,
            jobs: load.jobs.min(own_clients.len()),
            own_clients,
            pacing: load.rate.map_or(Pacing::Closed, |rate| Pacing::Poisson {
                from: rate * share,
                to: rate * share,
                over: NEVER,
            }),
            lifecycle: match load.connect_per_transaction {
                true => Lifecycle::PerTransaction,
                false => Lifecycle::Persistent,
            },
            ramp: micros(load.ramp_s),
            transactions: load.quota(),
            grace: load.grace_s.map(micros),
            rules: Rules {
                max_tries: load.max_tries,
                latency_limit: load.latency_limit_ms.map(|ms| micros(ms / 1e3)),
                continue_on_error: load.continue_on_error,
                reconnect: load.reconnect,
                time_commands: load.report_per_command || load.time_commands,
                unbatched: load.report_per_command,
                verbose_errors: load.verbose_errors,
                debug: load.debug,
                ..Rules::default()
            },
            // Only where the server's speed sets the pace does it gain from not having to wake us.
            busy_wait: load.busy_wait && load.rate.is_none() && !load.connect_per_transaction,
            exit_on_abort: load.exit_on_abort,
            log: load.logging.then(|| load.log.clone()),
            watcher: load.watcher.clone(),
            tick: SECOND,
        }
    }
}
