//! What the server was doing during a run.

use std::sync::Arc;

use crate::net::Connector;
use crate::record::Observation;
use crate::runner::{Timeline, Watcher};

pub struct Observer;

impl Observer {
    /// Connects ahead of the clients.
    pub fn connect(_connector: &Arc<Connector>) -> Observer {
        Observer
    }

    pub fn finish(self) -> Observation {
        Observation::default()
    }
}

impl Watcher for Observer {
    fn started(&mut self, _timeline: &Timeline) {}
}
