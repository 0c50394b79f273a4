//! The calling thread's part in a run: the start, the time series, signals, and the result.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};

use super::mailbox::{Mail, Mailbox};
use super::{Direction, Moment, Plan, Timeline, Watcher};
use crate::event::Failure;
use crate::record::{ClientCpu, Measurements, Outcome, Record, Series};
use crate::stats::{Micros, ratio, seconds};
use crate::sys::{clock, resources, signals};

/// What workers tell the monitor.
#[expect(clippy::large_enum_variant, reason = "nearly all events are ticks")]
pub(super) enum Event {
    Connected,
    CannotStart(Failure),
    /// A client aborted under `exit_on_abort`.
    Aborted,
    Tick(usize, Moment),
    Done(usize, Box<WorkerResult>),
}

pub(super) struct WorkerResult {
    pub measured: Measurements,
    /// The part of a tick that the worker ended in.
    pub last: Moment,
    pub ended: Micros,
    /// The share of a core that it used.
    pub busy: f64,
}

pub(super) struct Monitor<'p> {
    plan: &'p Plan,
    mailboxes: Vec<Arc<Mailbox>>,
    launched: Micros,
}

impl<'p> Monitor<'p> {
    pub fn new(plan: &'p Plan, mailboxes: Vec<Arc<Mailbox>>, launched: Micros) -> Self {
        Monitor {
            plan,
            mailboxes,
            launched,
        }
    }

    /// Stops the workers of a run that cannot start.
    pub fn give_up(&self, failure: Failure) -> Failure {
        self.tell_all(|| Mail::Halt);
        failure
    }

    fn tell_all(&self, mail: impl Fn() -> Mail) {
        self.mailboxes
            .iter()
            .for_each(|mailbox| mailbox.send(mail()));
    }

    /// Returns the record, and whether an abort cut the run short.
    pub fn watch(
        &self,
        inbox: &Receiver<Event>,
        watcher: &mut dyn Watcher,
    ) -> Result<(Record, bool), Failure> {
        self.await_connections(inbox)
            .map_err(|failure| self.give_up(failure))?;
        let connected = clock::now();
        let appointed = watcher
            .connected()
            .map_err(|failure| self.give_up(failure))?;
        let epoch_shift = clock::epoch() - clock::now();
        // As in pgbench, the duration includes connecting, unless the start was agreed with others.
        let origin = appointed.unwrap_or(self.launched);
        let timeline =
            self.plan
                .timeline(origin, appointed.unwrap_or_else(clock::now), epoch_shift);
        let cpu_before = resources::cpu_used();
        self.tell_all(|| Mail::Start(timeline));
        watcher.started(&timeline);

        let mut collected = Collected::new(self.mailboxes.len(), self.plan.tick);
        let (mut interrupted, mut cut_short, mut finishing) = (false, false, false);
        while collected.results.len() < self.mailboxes.len() {
            match inbox.recv_timeout(signals::POLL_INTERVAL) {
                Ok(Event::Tick(worker, moment)) => collected.add_tick(worker, moment),
                Ok(Event::Done(worker, result)) => collected.add_result(worker, *result),
                Ok(Event::Aborted) => {
                    cut_short = true;
                    self.tell_all(|| Mail::Halt);
                }
                Ok(Event::Connected | Event::CannotStart(_)) | Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(Failure::new("a worker thread crashed"));
                }
            }
            collected.pass_on_ticks(watcher);
            if !interrupted && signals::received().is_some() {
                interrupted = true;
                self.tell_all(|| Mail::Halt);
            }
            if !finishing && watcher.direction() == Direction::Finish {
                finishing = true;
                self.tell_all(|| Mail::Finish);
            }
        }

        let cpu_after = resources::cpu_used();
        let mut record = collected.into_record(&timeline);
        // A shard's intervals must stay aligned with the other shards' until they are merged.
        if self.plan.shard.is_none() {
            record.measured.series.fold_short_tail();
        }
        record.initial_connection_ms = (connected - self.launched) as f64 / 1e3;
        record.client_cpu.user_s = seconds(cpu_after.0 - cpu_before.0);
        record.client_cpu.system_s = seconds(cpu_after.1 - cpu_before.1);
        if interrupted {
            record.outcome = Outcome::Interrupted;
        } else if record.measured.clients_lost > 0 {
            record.outcome = Outcome::Aborted;
        }
        Ok((record, cut_short))
    }

    fn await_connections(&self, inbox: &Receiver<Event>) -> Result<(), Failure> {
        let mut waiting = self.mailboxes.len();
        while waiting > 0 {
            match inbox.recv_timeout(signals::POLL_INTERVAL) {
                Ok(Event::Connected) => waiting -= 1,
                Ok(Event::CannotStart(failure)) => return Err(failure),
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(Failure::new("a worker thread crashed"));
                }
                Ok(_) | Err(RecvTimeoutError::Timeout) => {}
            }
            if signals::received().is_some() {
                return Err(Failure::new(
                    "interrupted while the clients were connecting",
                ));
            }
        }
        Ok(())
    }
}

/// The workers' reports, put together.
struct Collected {
    /// For each worker, the last tick that it has reported; the maximum once it is done.
    reported: Vec<i64>,
    /// The last tick that any worker has lived to the end of.
    last_whole: i64,
    open: BTreeMap<i64, Moment>,
    series: Series,
    results: Vec<(Measurements, Micros, f64)>,
}

impl Collected {
    fn new(workers: usize, tick: Micros) -> Self {
        Collected {
            reported: vec![i64::MIN; workers],
            last_whole: i64::MIN,
            open: BTreeMap::new(),
            series: Series::new(seconds(tick)),
            results: Vec::new(),
        }
    }

    fn add_tick(&mut self, worker: usize, moment: Moment) {
        self.reported[worker] = moment.tick;
        self.last_whole = self.last_whole.max(moment.tick);
        self.add_moment(moment);
    }

    fn add_result(&mut self, worker: usize, result: WorkerResult) {
        self.reported[worker] = i64::MAX;
        self.add_moment(result.last);
        self.results
            .push((result.measured, result.ended, result.busy));
    }

    fn add_moment(&mut self, moment: Moment) {
        match self.open.get_mut(&moment.tick) {
            Some(open) => open.merge(moment),
            None => drop(self.open.insert(moment.tick, moment)),
        }
    }

    fn pass_on_ticks(&mut self, watcher: &mut dyn Watcher) {
        let complete = self
            .reported
            .iter()
            .fold(self.last_whole, |least, &tick| least.min(tick));
        while let Some(entry) = self
            .open
            .first_entry()
            .filter(|entry| *entry.key() <= complete)
        {
            let moment = entry.remove();
            watcher.tick(&moment);
            if moment.tick >= 0 {
                self.series.push(moment.interval);
            }
        }
    }

    fn into_record(mut self, timeline: &Timeline) -> Record {
        let rest = self.open.into_values().filter(|moment| moment.tick >= 0);
        rest.for_each(|moment| self.series.push(moment.interval));
        let threads = self.results.len();
        let sum = self
            .results
            .into_iter()
            .reduce(|(mut measured, ended, busy), other| {
                measured.merge(&other.0);
                (measured, ended.max(other.1), busy.max(other.2))
            });
        let (mut measured, ended, busiest_thread) = sum.unwrap_or_default();
        measured.series = self.series;
        let elapsed_s = seconds((ended - timeline.start).max(0));
        Record {
            tps: ratio(measured.transactions.succeeded as f64, elapsed_s),
            started_at: seconds(timeline.start + timeline.epoch_shift),
            elapsed_s,
            client_cpu: ClientCpu {
                threads,
                busiest_thread,
                ..ClientCpu::default()
            },
            measured,
            ..Record::default()
        }
    }
}
