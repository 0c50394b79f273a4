//! The observer's thread.

use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;
use std::time::{Duration, Instant};

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoroshiro128StarStar;

use super::checkpoints::CheckpointWatch;
use super::findings::Findings;
use super::probe::{Probe, number};
use super::{activity, counters};
use crate::net::Connector;
use crate::runner::Timeline;
use crate::stats::{Micros, SECOND, seconds};
use crate::sys::clock;

/// Pauses are drawn from this range, so that samples cannot fall in step with the workload.
const PAUSE: std::ops::Range<Micros> = 50_000..150_000;
/// How long the clients' backends get to exit, which is when they report the last of their work.
const EXIT_GRACE: Duration = Duration::from_secs(2);
/// Before version 15, statistics come from a file that is served until it is half a second old.
const STATISTICS_FILE_AGE: Duration = Duration::from_millis(550);

/// Dropped when an order has been carried out.
pub type Receipt = Sender<()>;

pub enum Order {
    Prepare(Receipt),
    Start(Timeline),
    Finish(Receipt),
}

pub struct Sampler {
    probe: Probe,
    findings: Arc<Mutex<Findings>>,
    checkpoints: CheckpointWatch,
    /// No client of the run connected before this.
    created: Instant,
}

impl Sampler {
    pub fn new(connector: &Arc<Connector>, findings: &Arc<Mutex<Findings>>) -> Sampler {
        Sampler {
            probe: Probe::new(connector),
            findings: findings.clone(),
            checkpoints: CheckpointWatch::default(),
            created: Instant::now(),
        }
    }

    pub fn run(mut self, orders: &Receiver<Order>) {
        let Ok(Order::Prepare(receipt)) = orders.recv() else {
            return;
        };
        let before = counters::read(&mut self.probe);
        let prepared = clock::now();
        self.probe.rest();
        drop(receipt);
        let Ok(Order::Start(timeline)) = orders.recv() else {
            return;
        };
        let Some(Order::Finish(_receipt)) = self.sample_until_ordered(orders, timeline.start)
        else {
            return;
        };
        let ended = clock::now();
        self.probe.retry_at_once();
        match before {
            Err(reason) => self.findings().lacks("counters", &reason),
            Ok(_) if prepared > timeline.launch => self.findings().lacks(
                "counters",
                "the server was too slow to answer before the run",
            ),
            Ok(before) => self.count_since(&before),
        }
        if ended > timeline.start {
            self.look_for_checkpoint(ended - timeline.start);
        }
        // The next run may need this connection's place as soon as the receipt is dropped.
        drop(self);
    }

    fn findings(&self) -> MutexGuard<'_, Findings> {
        Findings::of(&self.findings)
    }

    fn sample_until_ordered(&mut self, orders: &Receiver<Order>, start: Micros) -> Option<Order> {
        let mut random = Xoroshiro128StarStar::seed_from_u64(start as u64);
        let mut due = start + random.random_range(0..PAUSE.start);
        let mut checkpoint_due = start;
        loop {
            let pause = Duration::from_micros((due - clock::now()).max(0) as u64);
            match orders.recv_timeout(pause) {
                Err(RecvTimeoutError::Timeout) => {}
                order => return order.ok(),
            }
            let now = clock::now();
            let sample = activity::sample(&mut self.probe);
            self.findings().add_sample(now - start, sample);
            if now >= checkpoint_due {
                self.look_for_checkpoint(now - start);
                checkpoint_due = now + SECOND;
            }
            self.probe.rest();
            due = clock::now() + random.random_range(PAUSE);
        }
    }

    fn look_for_checkpoint(&mut self, at: Micros) {
        match self.checkpoints.look(&mut self.probe, seconds(at)) {
            Ok(Some(span)) => self.findings().add_checkpoint(span),
            Ok(None) => {}
            Err(reason) => self.findings().lacks("checkpoints", &reason),
        }
    }

    fn count_since(&mut self, before: &counters::Readings) {
        if self.probe.is_pooled() || !self.clients_have_left() {
            self.findings().lacks(
                "the last second of the counters",
                "backends report late, and those that served the run have not exited",
            );
        }
        if self.probe.version().is_ok_and(|version| version < 150_000) {
            thread::sleep(STATISTICS_FILE_AGE);
        }
        let after = counters::read(&mut self.probe);
        let mut findings = self.findings();
        match after {
            Ok(after) => counters::subtract(before, &after, &mut findings),
            Err(reason) => findings.lacks("counters", &reason),
        }
    }

    /// True also if the server will not say, since it will then give no counters either.
    fn clients_have_left(&mut self) -> bool {
        let began = Instant::now();
        while began.elapsed() < EXIT_GRACE {
            let sql = format!(
                "SELECT count(*) FROM pg_catalog.pg_stat_activity \
                 WHERE pid <> pg_backend_pid() AND datname = current_database() \
                 AND usename = session_user AND application_name = current_setting('application_name') \
                 AND backend_start > now() - interval '{:.3} s'",
                self.created.elapsed().as_secs_f64()
            );
            let row = self.probe.row(&sql).unwrap_or_default();
            if number(&row, 0).is_none_or(|sessions| sessions == 0.0) {
                return true;
            }
            thread::sleep(began.elapsed() / 2);
        }
        false
    }
}
