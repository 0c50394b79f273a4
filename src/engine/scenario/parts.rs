use std::ops::Range;
use std::sync::Arc;

use super::watcher::Watcher;
use crate::base::stats::{Micros, NEVER, micros};
use crate::engine::client::Rules;
use crate::engine::client::Workload;
use crate::model::plan::Shape;
use crate::model::plan::Shard;
use crate::model::plan::{LogOptions, Scripts, Variable};
use crate::postgres::net::Connector;
use crate::postgres::wire::frontend::Protocol;
use crate::script::Variables;

#[derive(Clone)]
pub struct Scenario {
    /// Empty until [`Scenario::on`]: a scenario is checked before any server is started for it.
    pub targets: Vec<Arc<Connector>>,
    pub groups: Vec<Group>,
    pub phases: Vec<Phase>,
    /// How many of the groups, from the first, the result adds up.
    pub reported_groups: usize,
    /// Whether the duration includes connecting, as it does in pgbench.
    pub counts_connecting: bool,
    /// Whether a sole worker may share the session's thread. That saves two wake-ups for each run,
    /// but the run's events are read only when it has ended.
    pub may_run_inline: bool,
}

impl Scenario {
    pub fn on(mut self, target: &Arc<Connector>) -> Self {
        self.targets.push(target.clone());
        self
    }

    /// The groups, each with its share of the values that a run hands out only once.
    pub fn coordinated_groups(&self) -> Vec<Group> {
        let mut groups = self.groups.clone();
        let scripts = groups.iter_mut().map(|group| &mut group.scripts);
        Scripts::coordinate(&mut scripts.collect::<Vec<_>>());
        groups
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
    /// As in the plan.
    pub name: String,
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
    /// One for each phase, in place of `pacing` and `clients`; or none.
    pub paces: Vec<Pace>,
    pub lifecycle: Lifecycle,
    /// A persistent connection is replaced after this many transactions.
    pub reconnect_every: Option<u64>,
    /// How long a client waits for a reply before it gives up its connection.
    pub reply_timeout: Option<Micros>,
    /// The clients start one by one over this time.
    pub ramp: Micros,
    /// A client stops after this many transactions, apart from those of a warm-up.
    pub transactions: Option<u64>,
    /// How long transactions may outlast the group's last phase.
    pub grace: Option<Micros>,
    pub rules: Rules,
    pub exit_on_abort: bool,
    /// Whether what fell due during an outage is given up, instead of being caught up on.
    pub drops_backlog: bool,
    /// Whether its workers may poll for replies on an idle core.
    pub busy_wait: bool,
    pub log: Option<LogOptions>,
    pub watcher: Option<Watcher>,
    /// Whether tps is pgbench's: the count over the time until the last transaction has ended.
    pub is_timed_whole: bool,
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

impl Pacing {
    /// A storm's, if it lasts for `length`.
    pub fn of(shape: Shape, length: Micros) -> Self {
        match shape {
            Shape::Burst { size, every_s } => Pacing::Burst {
                size,
                every: every_s.map(micros),
            },
            Shape::Rate { from, to } => Pacing::Poisson {
                from,
                to,
                over: length,
            },
        }
    }

    /// At its start and at its end.
    pub fn rates(self) -> Option<[f64; 2]> {
        match self {
            Pacing::Poisson { from, to, .. } => Some([from, to]),
            _ => None,
        }
    }

    pub fn burst(self) -> Option<u64> {
        match self {
            Pacing::Burst { size, .. } => Some(size),
            _ => None,
        }
    }

    /// Of the same kind, but with nothing due.
    pub(super) fn paused(self) -> Self {
        match self {
            Pacing::Closed => self,
            Pacing::Poisson { over, .. } => Pacing::of(Shape::Rate { from: 0.0, to: 0.0 }, over),
            Pacing::Burst { every, .. } => Pacing::Burst { size: 0, every },
        }
    }

    fn part(self, shard: Shard) -> Self {
        match self {
            Pacing::Closed => self,
            Pacing::Poisson { from, to, over } => {
                Pacing::of(shard.part_of_shape(Shape::Rate { from, to }), over)
            }
            Pacing::Burst { size, every } => Pacing::Burst {
                size: shard.part_of(size as usize).len() as u64,
                every,
            },
        }
    }
}

/// What a group does in one phase, over all shards.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pace {
    pub pacing: Pacing,
    /// How many clients are at work at its start and at its end.
    pub clients: [usize; 2],
    pub length: Micros,
}

impl Pace {
    /// When a client is at work, counted from the start. Each count of a ramp lasts equally long.
    pub fn shift_of(&self, client: usize) -> Range<Micros> {
        let [from, to] = self.clients;
        let steps = (from.abs_diff(to) + 1) as i128;
        let after = |step: usize| (i128::from(self.length) * step as i128 / steps) as Micros;
        match (client < from, client < to) {
            (true, true) => 0..self.length,
            (false, true) => after(client + 1 - from)..self.length,
            (true, false) => 0..after(from - client),
            (false, false) => 0..0,
        }
    }

    /// A warm-up for this: what it starts with, but no burst.
    pub(super) fn held_for(&self, length: Micros) -> Pace {
        let pacing = match self.pacing {
            Pacing::Poisson { from, .. } => Pacing::of(Shape::Rate { from, to: from }, length),
            other => other.paused(),
        };
        Pace {
            pacing,
            clients: [self.clients[0]; 2],
            length,
        }
    }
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

    /// This process's place in the run, which is all of it without shards.
    pub fn own_shard(&self) -> Shard {
        self.shard.unwrap_or(Shard::WHOLE)
    }

    /// This process's part of each pacing, with its time from the start of the group.
    pub fn schedule(&self) -> Vec<(Micros, Pacing)> {
        let (shard, mut end) = (self.own_shard(), 0);
        let stretch = |pace: &Pace| {
            end += pace.length;
            (end - pace.length, pace.pacing.part(shard))
        };
        match self.paces.is_empty() {
            true => vec![(0, self.pacing)],
            false => self.paces.iter().map(stretch).collect(),
        }
    }

    /// Whether it has no schedule in this one of its phases.
    pub fn is_closed_in(&self, phase: usize) -> bool {
        self.paces
            .get(phase)
            .map_or(self.pacing, |pace| pace.pacing)
            == Pacing::Closed
    }

    /// Whether some of its clients are not at work throughout.
    pub fn varies_clients(&self) -> bool {
        self.paces
            .iter()
            .any(|pace| pace.clients != [self.clients; 2])
    }

    /// When a client starts, counted from the start of the group.
    pub fn start_of(&self, client: usize) -> Micros {
        Group::start_in_ramp(self.ramp, client, self.clients)
    }

    pub(super) fn start_in_ramp(ramp: Micros, client: usize, clients: usize) -> Micros {
        (ramp as f64 / clients as f64 * client as f64) as Micros
    }

    /// The workload, and the variables that its clients start with.
    pub fn workload(&self) -> (Workload, Variables) {
        let (programs, symbols, variables) = self.scripts.instantiate(self.scale, &self.variables);
        (Workload::new(programs, symbols, self.protocol), variables)
    }
}
