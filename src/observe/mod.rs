//! What the server was doing during a run. Nothing here can fail a run, or hold it up for long.

mod activity;
mod checkpoints;
mod counters;
mod findings;
mod probe;
mod sampler;

use std::io;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use tokio::sync::mpsc::{self, UnboundedSender};

use crate::event::Failure;
use crate::net::Connector;
use crate::record::Observation;
use crate::runner::{Moment, Timeline, Watcher};
use crate::stats::Micros;
use crate::sys::{self, clock};
use sampler::Milestone;

/// Watches the server over one connection, from a thread of its own.
pub struct Observer {
    milestones: UnboundedSender<Milestone>,
    thread: io::Result<JoinHandle<io::Result<Observation>>>,
    warmup_transactions: u64,
}

impl Observer {
    /// Connects only once the clients have, so as not to take a place that one of them needs.
    pub fn new(connector: &Arc<Connector>) -> Observer {
        let (milestones, inbox) = mpsc::unbounded_channel();
        let (connector, created) = (connector.clone(), clock::now());
        let observe =
            move || Ok(sys::runtime()?.block_on(sampler::observe(&connector, created, inbox)));
        Observer {
            milestones,
            thread: thread::Builder::new()
                .name("observer".into())
                .spawn(observe),
            warmup_transactions: 0,
        }
    }

    /// Call it when the clients have disconnected.
    pub fn finish(self) -> Observation {
        drop(self.milestones);
        let failed = |_| Err(io::Error::other("the observer failed"));
        match self
            .thread
            .and_then(|thread| thread.join().unwrap_or_else(failed))
        {
            Ok(observation) => Observation {
                warmup_transactions: self.warmup_transactions,
                ..observation
            },
            Err(error) => Observation {
                unavailable: vec![format!("everything: {error}")],
                ..Observation::default()
            },
        }
    }
}

impl Watcher for Observer {
    /// The time that the first readings take is no part of the run's duration.
    fn connected(&mut self) -> Result<Option<Micros>, Failure> {
        let (ready, wait) = std::sync::mpsc::channel();
        let _ = self.milestones.send(Milestone::Connected(ready));
        let _ = wait.recv();
        Ok(Some(clock::now()))
    }

    fn started(&mut self, timeline: &Timeline) {
        let _ = self.milestones.send(Milestone::Measuring(timeline.start));
    }

    fn tick(&mut self, moment: &Moment) {
        if moment.tick < 0 {
            self.warmup_transactions += moment.interval.transactions.succeeded;
        }
    }
}
