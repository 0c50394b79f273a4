use std::ops::Range;
use std::sync::Arc;

use crate::client::{Rules, Workload};
use crate::net::Connector;
use crate::record::shard::Shard;
use crate::record::{Options, StormOptions};
use crate::scenario::LogOptions;
use crate::script::{Setting, Variables};
use crate::stats::{Micros, NEVER, micros};
use crate::sys::clock;

/// All that the workers need to know.
pub struct Plan {
    /// Of the whole run, over all its shards; only the jobs are this process's own.
    pub options: Options,
    pub shard: Option<Shard>,
    /// This process's part of the clients. Outside a storm, these are their ids.
    pub clients: Range<usize>,
    pub workload: Workload,
    /// What every client starts with. `client_id` and the seeds are added unless set here.
    pub variables: Variables,
    pub seed: u64,
    pub connector: Arc<Connector>,
    pub log: Option<LogOptions>,
    /// The clients are then a pool of places for the arrivals, which are this process's own.
    pub storm: Option<StormOptions>,
    /// The width of the time series' intervals.
    pub tick: Micros,
    pub exit_on_abort: bool,
    pub verbose_errors: bool,
    pub debug: bool,
}

/// When things happen in a run.
#[derive(Clone, Copy, Debug)]
pub struct Timeline {
    /// The clients start.
    pub launch: Micros,
    /// Measuring begins.
    pub start: Micros,
    /// What the duration and the ticks count from.
    pub origin: Micros,
    /// No transaction starts from now on.
    pub deadline: Micros,
    /// Transactions still under way are cancelled.
    pub cutoff: Micros,
    /// Turns a reading of the monotonic clock into the time since 1970.
    pub epoch_shift: Micros,
}

impl Plan {
    /// The options, with this process's part of the load in place of the whole.
    pub(super) fn own_options(&self) -> Options {
        let part = self.clients.len() as f64 / self.options.clients as f64;
        Options {
            clients: self.clients.len(),
            rate: self.options.rate.map(|rate| rate * part),
            ..self.options.clone()
        }
    }

    pub(super) fn rules(&self) -> Rules {
        let options = &self.options;
        Rules {
            max_tries: options.max_tries,
            latency_limit: options.latency_limit_ms.map(|ms| micros(ms / 1e3)),
            continue_on_error: options.continue_on_error,
            reconnect: options.reconnect || self.storm.is_some(),
            time_commands: options.report_per_command,
            verbose_errors: self.verbose_errors,
            debug: self.debug,
            setting: Setting {
                clients: options.clients as u32,
                epoch_shift: clock::epoch() - clock::now(),
            },
        }
    }

    /// The timeline of a run whose duration counts from `origin`, unless it has a warm-up
    /// or a `\setup`, or is a storm.
    pub(super) fn timeline(&self, origin: Micros, launch: Micros, epoch_shift: Micros) -> Timeline {
        let start = launch + micros(self.options.warmup_s);
        let origin = if start > launch || self.storm.is_some() || self.workload.has_setup() {
            start
        } else {
            origin
        };
        let deadline = self
            .options
            .duration_s
            .map_or(NEVER, |seconds| origin + micros(seconds));
        Timeline {
            launch,
            start,
            origin,
            deadline,
            cutoff: self.cutoff_after(deadline),
            epoch_shift,
        }
    }

    pub(super) fn cutoff_after(&self, deadline: Micros) -> Micros {
        self.options
            .grace_s
            .map_or(NEVER, |seconds| deadline + micros(seconds))
    }
}
