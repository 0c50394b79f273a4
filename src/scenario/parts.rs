use std::ops::Range;
use std::sync::Arc;

use super::load::LogOptions;
use super::scripts::{Scripts, Variable};
use super::watcher::Watcher;
use crate::client::Rules;
use crate::net::Connector;
use crate::record::shard::Shard;
use crate::stats::{Micros, NEVER};
use crate::wire::frontend::Protocol;

#[derive(Clone)]
pub struct Scenario {
    /// Empty until [`Scenario::on`]: a scenario is checked before any server is started for it.
    pub targets: Vec<Arc<Connector>>,
    /// The first is the one that the report is about.
    pub groups: Vec<Group>,
    pub phases: Vec<Phase>,
}

impl Scenario {
    pub fn on(mut self, target: &Arc<Connector>) -> Self {
        self.targets.push(target.clone());
        self
    }

    /// Whether the duration includes connecting. It does in every run that pgbench has.
    pub fn is_timed_as_pgbench(&self) -> bool {
        let is_plain = |group: &Group| {
            !matches!(group.lifecycle, Lifecycle::Visit(_)) && !group.scripts.has_setup()
        };
        self.phases.len() == 1 && self.groups.iter().all(is_plain)
    }

    /// How long a group's run can last at most.
    pub fn longest_time(&self, group: &Group) -> Micros {
        let lengths = self
            .phases
            .iter()
            .map(|phase| phase.length)
            .chain([group.grace]);
        lengths.fold(0, |sum, length| (sum + length.unwrap_or(NEVER)).min(NEVER))
    }
}

/// Clients that do the same thing. They have threads of their own, so one group's work is never
/// in another's latency.
#[derive(Clone)]
pub struct Group {
    /// Among the scenario's targets.
    pub target: usize,
    pub scripts: Scripts,
    pub variables: Vec<Variable>,
    pub protocol: Protocol,
    pub scale: u32,
    pub seed: u64,
    /// Over all shards.
    pub clients: usize,
    pub shard: Option<Shard>,
    /// The clients that this process runs. `jobs` and `pacing` are for these alone.
    pub own_clients: Range<usize>,
    pub jobs: usize,
    pub pacing: Pacing,
    pub lifecycle: Lifecycle,
    /// The clients start one by one over this time.
    pub ramp: Micros,
    /// A client stops after this many measured transactions.
    pub transactions: Option<u64>,
    /// How long transactions may outlast the group's last phase.
    pub grace: Option<Micros>,
    pub rules: Rules,
    pub exit_on_abort: bool,
    /// Whether its workers may poll for replies on an idle core.
    pub busy_wait: bool,
    pub log: Option<LogOptions>,
    pub watcher: Option<Watcher>,
    /// The width of the time series' intervals.
    pub tick: Micros,
}

/// When transactions are due. Only a closed loop depends on the server.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pacing {
    /// Each client starts one when its last has ended.
    Closed,
    /// At random, at a rate that goes evenly from `from` to `to` a second in the time `over`.
    Poisson {
        from: f64,
        to: f64,
        over: Micros,
    },
    Burst {
        size: u64,
        every: Option<Micros>,
    },
}

/// How long a client keeps its connection.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Lifecycle {
    Persistent,
    PerTransaction,
    Visit(Visit),
}

/// A connection for one transaction, where connecting is a part of what is measured and may fail.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Visit {
    /// How long the connection stays after the script.
    pub hold: Micros,
    /// Whether it then closes the socket without saying goodbye.
    pub drop_socket: bool,
    /// How often a refused visit tries again, and the pause before the first time.
    pub retries: u32,
    pub backoff: Micros,
    pub reply_timeout: Micros,
    /// The most visits that may be between their first attempt and the end of their script.
    pub max_in_flight: usize,
    /// Whether the limit on open files, and not `max_in_flight`, bounds the clients.
    pub short_of_descriptors: bool,
}

/// A stretch of a run. One phase flows into the next without a pause, and a transaction counts in
/// the phase that it ends in.
#[derive(Clone, Debug, PartialEq)]
pub struct Phase {
    /// The groups at work. A group's phases follow each other without a gap.
    pub groups: Vec<usize>,
    /// A group's last phase starts no transaction after this long, and lasts until they have ended.
    pub length: Option<Micros>,
    pub measured: bool,
}

impl Group {
    /// Whether each transaction has a connection of its own.
    pub fn connects_each_time(&self) -> bool {
        !matches!(self.lifecycle, Lifecycle::Persistent)
    }

    /// When a client starts, counted from the start of the group.
    pub fn start_of(&self, client: usize) -> Micros {
        (self.ramp as f64 / self.clients as f64 * client as f64) as Micros
    }
}
