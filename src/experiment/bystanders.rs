//! Long-lived clients beside a storm: an ordinary run on threads of its own, so that the storm's
//! handshakes are not in their latency.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, mpsc};
use std::thread;

use super::Benchmark;
use crate::event::Failure;
use crate::net::Connector;
use crate::record::{Bystanders, Interval};
use crate::runner::{self, Direction, Finished, Moment, Timeline, Watcher};
use crate::stats::{Micros, NEVER, micros, seconds};
use crate::sys::clock;

/// Fine enough to tell a short burst from its surroundings.
const TICK: Micros = 50_000;
/// Latency is back to normal once its mean over this many ticks is within these bounds of what it was.
const RECOVERY_TICKS: usize = 5;
const RECOVERED_FACTOR: f64 = 1.5;
const RECOVERED_SLACK_MS: f64 = 0.1;
/// Recovery is awaited for this many times the settling time.
const PATIENCE: Micros = 10;

pub struct BystanderPlan {
    pub benchmark: Benchmark,
    /// How long they are watched before the storm, and at least after it.
    pub settle_s: f64,
}

/// Holds a storm back until the bystanders have settled.
pub struct Starter(Micros);

impl Watcher for Starter {
    fn connected(&mut self) -> Result<Option<Micros>, Failure> {
        Ok(Some(self.0.max(clock::now())))
    }
}

impl BystanderPlan {
    /// Runs the bystanders before, during and after `storm`, which must start as the watcher says.
    pub fn around(
        &self,
        connector: &Arc<Connector>,
        storm: impl FnOnce(Starter) -> Result<Finished, Failure>,
    ) -> Result<(Finished, Bystanders), Failure> {
        let mut plan = self
            .benchmark
            .plan(connector, self.benchmark.prepare(connector)?.scale);
        plan.tick = TICK;
        let storm_end = Mutex::new(None);
        let (announce, announced) = mpsc::channel();
        let mut witness = Witness::new(micros(self.settle_s), announce, &storm_end);
        let (finished, (ran, witness)) = thread::scope(|scope| {
            let running =
                scope.spawn(move || (runner::run(&plan, &mut witness), witness.into_testimony()));
            // If the bystanders cannot start, they drop the sender, and their failure is the one to tell.
            let finished = announced.recv().ok().map(|start| storm(Starter(start)));
            let end = if matches!(finished, Some(Ok(_))) {
                clock::now()
            } else {
                -NEVER
            };
            *storm_end.lock().expect("no holder of the lock can panic") = Some(end);
            (
                finished,
                running
                    .join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            )
        });
        let record = ran?.record;
        let finished = finished.expect("a run that succeeded has started")?;
        if record.measured.clients_lost > 0 {
            crate::console::warning(format!(
                "{} bystander(s) aborted",
                record.measured.clients_lost
            ));
        }
        let mut bystanders = Bystanders {
            clients: record.options.clients,
            connections_lost: record
                .measured
                .outages
                .iter()
                .map(|outage| outage.connections_lost)
                .sum(),
            cancelled: record.measured.cancelled,
            backlog: record.measured.backlog,
            errors: record.measured.errors,
            series: record.measured.series,
            ..witness
        };
        let lead_s = finished.record.started_at - record.started_at;
        let periods = [
            &mut bystanders.before,
            &mut bystanders.during,
            &mut bystanders.after,
        ];
        periods
            .into_iter()
            .chain(&mut bystanders.series.intervals)
            .for_each(|interval| interval.start_s -= lead_s);
        Ok((finished, bystanders))
    }
}

/// Sorts the bystanders' ticks into before, during and after.
struct Witness<'a> {
    settle: Micros,
    announce: mpsc::Sender<Micros>,
    storm_end: &'a Mutex<Option<Micros>>,
    origin: Micros,
    storm_start: Micros,
    periods: [Option<Interval>; 3],
    /// The latest ticks after the storm, with their starts.
    recent: VecDeque<(Micros, Interval)>,
    recovery: Option<Micros>,
}

impl<'a> Witness<'a> {
    fn new(
        settle: Micros,
        announce: mpsc::Sender<Micros>,
        storm_end: &'a Mutex<Option<Micros>>,
    ) -> Self {
        Witness {
            settle,
            announce,
            storm_end,
            origin: 0,
            storm_start: NEVER,
            periods: Default::default(),
            recent: VecDeque::new(),
            recovery: None,
        }
    }

    fn storm_end(&self) -> Micros {
        self.storm_end
            .lock()
            .expect("no holder of the lock can panic")
            .unwrap_or(NEVER)
    }

    fn look_for_recovery(&mut self, start: Micros, interval: &Interval) {
        self.recent.push_back((start, interval.clone()));
        if self.recent.len() > RECOVERY_TICKS {
            self.recent.pop_front();
        }
        let Some(before) = self.periods[0]
            .as_ref()
            .filter(|before| !before.latency_ms.is_empty())
        else {
            return;
        };
        let mut window = Interval::default();
        self.recent
            .iter()
            .for_each(|(_, interval)| window.extend(interval));
        let normal = RECOVERED_FACTOR * before.latency_ms.mean_ms() + RECOVERED_SLACK_MS;
        let healthy = !window.latency_ms.is_empty()
            && window.transactions.failed == 0
            && window.latency_ms.mean_ms() <= normal;
        if self.recent.len() == RECOVERY_TICKS && healthy {
            // A stall shows in the tick that it ends in, so quiet ticks at the start prove nothing.
            let first_served = self
                .recent
                .iter()
                .find(|(_, interval)| !interval.latency_ms.is_empty());
            self.recovery = first_served.map(|(start, _)| start - self.storm_end());
        }
    }

    /// The part of the result that the run's own record does not have.
    fn into_testimony(self) -> Bystanders {
        let [before, during, after] = self.periods.map(Option::unwrap_or_default);
        Bystanders {
            before,
            during,
            after,
            recovery_s: self.recovery.map(seconds),
            ..Bystanders::default()
        }
    }
}

impl Watcher for Witness<'_> {
    fn started(&mut self, timeline: &Timeline) {
        self.origin = timeline.origin;
        // On a tick's edge, so that no part of the storm counts as before it.
        self.storm_start =
            timeline.origin + ((timeline.start - timeline.origin + self.settle) / TICK + 1) * TICK;
        let _ = self.announce.send(self.storm_start);
    }

    fn tick(&mut self, moment: &Moment) {
        if moment.tick < 0 {
            return;
        }
        let start = self.origin + moment.tick * TICK;
        let after = start >= self.storm_end();
        let period = if after {
            2
        } else {
            usize::from(start >= self.storm_start)
        };
        match &mut self.periods[period] {
            Some(earlier) => earlier.extend(&moment.interval),
            none => *none = Some(moment.interval.clone()),
        }
        if after && self.recovery.is_none() {
            self.look_for_recovery(start, &moment.interval);
        }
    }

    fn direction(&mut self) -> Direction {
        let wait = if self.recovery.is_some() {
            self.settle
        } else {
            PATIENCE * self.settle.max(TICK)
        };
        match clock::now() - self.storm_end() > wait {
            true => Direction::Finish,
            false => Direction::GoOn,
        }
    }
}
