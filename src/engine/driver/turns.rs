//! A run that is taken in turns: its clients stay connected, and rest while another run has its turn.

use std::ops::ControlFlow;
use std::sync::Arc;

use super::benchmark::Benchmark;
use super::cpu_meter::server_cpu;
use super::run::{Finished, Prepared};
use crate::base::event::Failure;
use crate::base::stats::{Micros, ratio, seconds};
use crate::base::sys::{CpuReading, CpuTime, clock};
use crate::engine::observe::Observer;
use crate::engine::runner::GroupResult;
use crate::engine::runner::{RunEvent, Session};
use crate::engine::scenario::{Group, Phase, Scenario};
use crate::model::record::Part;
use crate::model::record::{Interval, Observation, Outcome, Record, Series};
use crate::postgres::net::Connector;

/// The width of the time series' intervals, in the run's own time.
const INTERVAL_S: f64 = 1.0;

pub struct RunInTurns {
    prepared: Prepared,
    scenario: Scenario,
    /// `None` once the clients have left.
    session: Option<Session>,
    opened_at: Micros,
    connecting_time: Micros,
    observer: Option<Observer>,
    /// Of the connections that it has left.
    observations: Vec<Observation>,
    /// With another run, whose work its counters and CPU time then include.
    shares_server: bool,
    turns: TurnSum,
    cpu: TurnCpu,
    warmup_transactions: u64,
    /// In a whole run, a transaction that hangs in the warm-up is cancelled in the measured time.
    cancelled_in_warmup: u64,
    first_abort: Option<String>,
}

/// The measured turns so far, as if each had followed the one before at once.
#[derive(Default)]
struct TurnSum {
    sum: Option<GroupResult>,
    intervals: Vec<Interval>,
}

/// The CPU time of a server on this machine.
#[derive(Default)]
struct TurnCpu {
    first: Option<CpuReading>,
    in_turns: CpuTime,
    /// From the first measured turn until the clients left, for each time that they connected.
    whole: Option<CpuTime>,
}

impl TurnCpu {
    fn add(&mut self, readings: Option<(CpuReading, CpuReading)>) {
        if let Some((before, after)) = readings {
            self.in_turns += after.since(&before);
            self.first.get_or_insert(before);
        }
    }
}

impl RunInTurns {
    /// Returns when the clients have connected.
    pub fn open(
        benchmark: &Benchmark,
        connector: &Arc<Connector>,
        shares_server: bool,
    ) -> Result<Self, Failure> {
        let prepared = benchmark.prepare(connector, |_| {})?;
        let mut scenario = prepared.scenario()?;
        // The other targets wait for a turn's last transaction, so all its time counts.
        scenario.groups[0].is_timed_whole = true;
        scenario.groups[0].rules.retries_after_deadline = true;
        // In lockstep, a turn is one transaction, and the turn's length is its limit.
        if let Group {
            transactions: Some(quota),
            grace,
            watcher,
            ..
        } = &mut scenario.groups[0]
        {
            (*quota, *grace) = (1, Some(0));
            scenario.may_run_inline = watcher.is_none() && benchmark.pinning.clients.is_none();
        }
        let opened_at = clock::now();
        let session = benchmark.open_session(&scenario, connector.caller())?;
        Ok(RunInTurns {
            connecting_time: session.connecting_time,
            session: Some(session),
            cpu: TurnCpu::default(),
            shares_server,
            prepared,
            scenario,
            opened_at,
            observer: None,
            observations: Vec::new(),
            turns: TurnSum::default(),
            warmup_transactions: 0,
            cancelled_in_warmup: 0,
            first_abort: None,
        })
    }

    /// Leaves its connections, so that other work on the server is in none of its figures.
    pub fn disconnect(&mut self) {
        self.close();
        self.observations
            .extend(self.observer.take().map(Observer::finish));
    }

    /// After `disconnect`. The new clients draw other random numbers than the last did.
    pub fn reconnect(&mut self) -> Result<(), Failure> {
        let seed = &mut self.scenario.groups[0].seed;
        *seed = seed.wrapping_add(1 << 32);
        self.opened_at = clock::now();
        self.session = Some(self.prepared.open_again(&self.scenario)?);
        Ok(())
    }

    pub fn observe(&mut self) {
        let connector = &self.prepared.connector;
        let observer = Observer::for_turns(connector, self.opened_at, self.shares_server);
        self.observer = Some(observer);
    }

    /// A turn that does not count. Returns the mean time of a transaction in seconds, which is at
    /// least the turn's if none ended.
    pub fn warm_up(&mut self, length: Micros) -> Result<f64, Failure> {
        let turn = self.run(length, false)?;
        let counts = &turn.part.measured.transactions;
        // Only an observer's counters have them.
        self.warmup_transactions += self.observer.as_ref().map_or(0, |_| counts.succeeded);
        let clients = self.scenario.groups[0].own_clients.len() as f64;
        let transaction_s = turn.part.elapsed_s * clients / (counts.total() as f64).max(1.0);
        match is_sound(&turn) {
            true => self.cancelled_in_warmup += turn.part.measured.cancelled,
            false => self.turns.add(turn),
        }
        Ok(transaction_s)
    }

    /// No transaction starts after `length`, and the turn lasts until the last has ended.
    pub fn take_turn(&mut self, length: Micros) -> Result<(), Failure> {
        // A server of its own is read only at the first turn and after the last.
        let is_read = self.shares_server || self.cpu.first.is_none();
        let before = is_read.then(|| self.read_cpu()).flatten();
        let turn = self.run(length, true)?;
        self.observer.iter().for_each(Observer::end_turn);
        let readings = before.and_then(|before| Some((before, self.read_cpu()?)));
        self.cpu.add(readings);
        self.turns.add(turn);
        Ok(())
    }

    fn read_cpu(&self) -> Option<CpuReading> {
        self.prepared.postmaster?.cpu()
    }

    fn run(&mut self, length: Micros, is_observed: bool) -> Result<GroupResult, Failure> {
        let interrupted = || Failure::new("the run was interrupted");
        let session = self.session.as_mut().ok_or_else(interrupted)?;
        let phase = Phase {
            length: Some(length),
            ..self.scenario.phases[self.scenario.phases.len() - 1].clone()
        };
        let observer = self.observer.as_ref().filter(|_| is_observed);
        let mut results = session.run(&[phase], Some(clock::now()), true, |event| {
            if let (RunEvent::Started(0, timeline), Some(observer)) = (event, observer) {
                observer.follow_turn(timeline);
            }
            ControlFlow::Continue(())
        })?;
        let mut turn = results.groups.remove(0).ok_or_else(interrupted)?;
        if results.interrupted {
            turn.outcome = Outcome::Interrupted;
        }
        (turn.cpu.user_s, turn.cpu.system_s) = (seconds(results.cpu.0), seconds(results.cpu.1));
        self.first_abort = self.first_abort.take().or(results.first_abort);
        Ok(turn)
    }

    /// Whether all its clients can take another turn.
    pub fn can_go_on(&self) -> bool {
        self.turns.sum.as_ref().is_none_or(is_sound)
    }

    /// The time of its measured turns.
    pub fn elapsed_s(&self) -> f64 {
        self.turns
            .sum
            .as_ref()
            .map_or(0.0, |sum| sum.part.elapsed_s)
    }

    /// Lets the clients leave, and the observer begin its last readings.
    pub fn close(&mut self) {
        if let Some((first, last)) = self.cpu.first.take().zip(self.read_cpu()) {
            *self.cpu.whole.get_or_insert_default() += last.since(&first);
        }
        self.session.take().map(Session::close);
        self.observer.iter_mut().for_each(Observer::stop);
    }

    pub fn finish(mut self) -> Finished {
        self.disconnect();
        let group = &self.scenario.groups[0];
        let mut record = self.turns.finish(group.connects_each_time());
        record.initial_connection_ms = self.connecting_time as f64 / 1e3;
        record.measured.cancelled += self.cancelled_in_warmup;
        // Work that a server puts off is its work all the same.
        let cpu = match self.shares_server {
            true => self.cpu.whole.and(Some(self.cpu.in_turns)),
            false => self.cpu.whole,
        };
        let succeeded = record.measured.transactions.succeeded;
        record.server_cpu = cpu.and_then(|cpu| server_cpu(cpu, succeeded));
        record.observation = Observation::in_sequence(self.observations);
        if let Some(observation) = &mut record.observation {
            observation.warmup_transactions = self.warmup_transactions;
        }
        self.prepared.describe(group, &mut record);
        self.prepared.judge(&mut record);
        Finished {
            record,
            first_abort: self.first_abort,
            log_failed: false,
        }
    }
}

fn is_sound(turn: &GroupResult) -> bool {
    turn.outcome == Outcome::Completed && turn.part.measured.clients_out_of_rows == 0
}

impl TurnSum {
    fn add(&mut self, mut turn: GroupResult) {
        let before_s = self.sum.as_ref().map_or(0.0, |sum| sum.part.elapsed_s);
        let (measured, length_s) = (&mut turn.part.measured, turn.part.elapsed_s);
        for mut interval in std::mem::take(&mut measured.series).intervals {
            interval.start_s += before_s;
            match self.intervals.last_mut() {
                Some(last) if last.duration_s < INTERVAL_S => last.extend(&interval),
                _ => self.intervals.push(interval),
            }
        }
        (measured.outages.iter_mut()).for_each(|outage| outage.start_s += before_s);
        let Some(sum) = &mut self.sum else {
            self.sum = Some(turn);
            return;
        };
        sum.part.measured.merge(measured);
        (sum.outcome, sum.part.timed_s) = (turn.outcome, None);
        sum.part.set_elapsed(before_s + length_s);
        let (cpu, added) = (&mut sum.cpu, turn.cpu);
        cpu.user_s += added.user_s;
        cpu.system_s += added.system_s;
        cpu.busy_wait_s += added.busy_wait_s;
        let busy_s = cpu.busiest_thread * before_s + added.busiest_thread * length_s;
        cpu.busiest_thread = ratio(busy_s, sum.part.elapsed_s);
    }

    fn finish(self, connects_each_time: bool) -> Record {
        let mut record = self.sum.map(GroupResult::into_record).unwrap_or_default();
        let Part {
            measured,
            elapsed_s,
            ..
        } = &mut record.whole;
        measured.series = Series::new(INTERVAL_S);
        for interval in self.intervals {
            measured.series.push(interval);
        }
        measured.series.fold_short_tail();
        // A wait that was long for its turn need not be for the run.
        (measured.long_waits_s).retain(|&wait_s| wait_s >= *elapsed_s / 2.0);
        record.starved_clients = measured.count_starved(connects_each_time);
        record
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn turn(elapsed_s: f64, succeeded: u64) -> GroupResult {
        let (mut record, mut interval) = (Part::default(), Interval::default());
        interval.transactions.succeeded = succeeded;
        interval.end_at(elapsed_s);
        record.measured.series.intervals = vec![interval];
        record.measured.transactions.succeeded = succeeded;
        record.measured.long_waits_s = vec![elapsed_s];
        record.set_elapsed(elapsed_s);
        GroupResult {
            part: record,
            ..GroupResult::default()
        }
    }

    #[test]
    fn turns_add_up_to_one_run_in_which_a_stall_counts_in_full() {
        let mut sum = TurnSum::default();
        (0..32).for_each(|_| sum.add(turn(0.03125, 100)));
        sum.add(turn(1.0, 4));
        let record = sum.finish(false);
        assert_eq!((record.elapsed_s, record.tps), (2.0, 1602.0));
        let intervals = record.measured.series.intervals.iter();
        let series: Vec<_> = intervals.map(|part| (part.start_s, part.tps)).collect();
        assert_eq!(series, [(0.0, 3200.0), (1.0, 4.0)]);
        assert_eq!(record.measured.long_waits_s, [1.0]);
    }
}
