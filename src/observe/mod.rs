//! What the server was doing during a run. Nothing here can fail a run, or hold it up for long.

mod activity;
mod checkpoints;
mod counters;
mod findings;
mod probe;
mod sampler;
mod tables;

use std::io;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use tokio::sync::mpsc::{self, UnboundedSender};

use crate::net::Connector;
use crate::record::Observation;
use crate::runner::Timeline;
use crate::stats::Micros;
use crate::sys;

/// Watches the server over one connection, from a thread of its own.
pub struct Observer {
    run: UnboundedSender<Micros>,
    thread: io::Result<JoinHandle<io::Result<Observation>>>,
}

impl Observer {
    /// Connects, and takes the first readings. The clients have connected since `opened_at`.
    pub fn start(connector: &Arc<Connector>, opened_at: Micros) -> Observer {
        let (run, told) = mpsc::unbounded_channel();
        let (ready, wait) = std::sync::mpsc::channel();
        let connector = connector.clone();
        let thread = thread::Builder::new().name("observer".into());
        let thread = thread.spawn(move || {
            Ok(sys::runtime()?.block_on(sampler::observe(&connector, opened_at, ready, told)))
        });
        let _ = wait.recv();
        Observer { run, thread }
    }

    pub fn follow(&self, timeline: &Timeline) {
        let _ = self.run.send(timeline.start);
    }

    /// Call it when the clients have disconnected.
    pub fn finish(self) -> Observation {
        drop(self.run);
        let failed = |_| Err(io::Error::other("the observer failed"));
        match self
            .thread
            .and_then(|thread| thread.join().unwrap_or_else(failed))
        {
            Ok(observation) => observation,
            Err(error) => Observation {
                unavailable: vec![format!("everything: {error}")],
                ..Observation::default()
            },
        }
    }
}
