//! What the server was doing during a run. Nothing here can fail a run, or hold it up for long.

mod activity;
mod checkpoints;
mod counters;
mod findings;
mod probe;
mod sampler;

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use crate::event::Failure;
use crate::net::Connector;
use crate::record::Observation;
use crate::runner::{Moment, Timeline, Watcher};
use crate::stats::Micros;
use crate::sys::{clock, signals};
use findings::Findings;
use sampler::{Order, Receipt, Sampler};

/// How long the observer may hold up the start of a run, and its end.
const PATIENCE: Duration = Duration::from_secs(5);
const PATIENCE_AFTER_SIGNAL: Duration = Duration::from_millis(1500);

/// Watches the server over one connection, from a thread of its own.
pub struct Observer {
    orders: Sender<Order>,
    findings: Arc<Mutex<Findings>>,
    warmup_transactions: u64,
}

impl Observer {
    /// Connects only once the clients have, so as not to take a place that one of them needs.
    pub fn new(connector: &Arc<Connector>) -> Observer {
        let (orders, inbox) = mpsc::channel();
        let findings = Arc::default();
        let sampler = Sampler::new(connector, &findings);
        let spawned = thread::Builder::new()
            .name("observer".into())
            .spawn(move || sampler.run(&inbox));
        if let Err(error) = spawned {
            Findings::of(&findings).lacks("everything", &error.to_string());
        }
        Observer {
            orders,
            findings,
            warmup_transactions: 0,
        }
    }

    /// Call it when the clients have disconnected.
    pub fn finish(self) -> Observation {
        let is_complete = self.order_and_wait(Order::Finish);
        let mut findings = Findings::of(&self.findings);
        if !is_complete {
            findings.lacks("counters", "the server did not answer after the run");
        }
        Observation {
            warmup_transactions: self.warmup_transactions,
            ..findings.observation()
        }
    }

    /// Returns false if patience ran out. The thread then ends by itself: all its waits do.
    fn order_and_wait(&self, order: fn(Receipt) -> Order) -> bool {
        let (receipt, done) = mpsc::channel();
        let _ = self.orders.send(order(receipt));
        let began = Instant::now();
        while done.recv_timeout(signals::POLL_INTERVAL) == Err(RecvTimeoutError::Timeout) {
            if began.elapsed() > signals::received().map_or(PATIENCE, |_| PATIENCE_AFTER_SIGNAL) {
                return false;
            }
        }
        true
    }
}

impl Watcher for Observer {
    /// The time that the first readings take is no part of the run's duration.
    fn connected(&mut self) -> Result<Option<Micros>, Failure> {
        self.order_and_wait(Order::Prepare);
        Ok(Some(clock::now()))
    }

    fn started(&mut self, timeline: &Timeline) {
        let _ = self.orders.send(Order::Start(*timeline));
    }

    fn tick(&mut self, moment: &Moment) {
        if moment.tick < 0 {
            self.warmup_transactions += moment.interval.transactions.succeeded;
        }
    }
}
