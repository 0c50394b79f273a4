//! From what the workers measured to the figures of a run.

use std::ops::Range;

use super::agenda::{Orders, Timeline};
use super::events::{ClientTime, WorkerResult};
use super::outages::{SHORTEST_STALL, common_to_all};
use crate::record::throughput::{self, Span};
use crate::record::{ClientCpu, Measurements, Outage, Outcome, Record, Series};
use crate::scenario::{Group, Lifecycle, Pacing};
use crate::stats::{Micros, micros, seconds};

/// A pause of all clients is a stall from this many times the usual length of a transaction.
const STALL_FACTOR: Micros = 10;

/// What one run of a session leaves behind.
pub struct Results {
    /// `None` for a group that did not get to start.
    pub groups: Vec<Option<GroupResult>>,
    /// Why the first client that aborted did, in a line. The caller has been told of all.
    pub first_abort: Option<String>,
    /// Whether the caller cancelled the run.
    pub interrupted: bool,
    /// The whole process's CPU time: user, system.
    pub cpu: (Micros, Micros),
}

pub struct GroupResult {
    pub timeline: Timeline,
    /// Of the measured phases, without what was asked or found out about the server.
    pub record: Record,
    pub warmup_transactions: u64,
    pub ended: Micros,
}

impl GroupResult {
    pub(super) fn new(
        group: &Group,
        orders: &Orders,
        series: Series,
        workers: &[WorkerResult],
    ) -> Option<Self> {
        let timeline = orders.timeline;
        let ended = workers.iter().map(|worker| worker.ended).max()?;
        let (mut phases, mut warmup_transactions) = (Vec::new(), 0);
        for (index, &(_, is_measured)) in orders.phases.iter().enumerate() {
            let measured = sum(workers.iter().map(|worker| &worker.phases[index]));
            match is_measured {
                true => phases.push(measured),
                false => warmup_transactions += measured.transactions.succeeded,
            }
        }
        let mut measured = sum(phases.iter());
        measured.series = series;
        // A shard's intervals must stay aligned with the other shards' until they are merged.
        if group.shard.is_none() {
            measured.series.fold_short_tail();
        }
        let mut result = GroupResult {
            timeline,
            record: Record {
                started_at: seconds(timeline.start + timeline.epoch_shift),
                outcome: match measured.clients_lost {
                    0 => Outcome::Completed,
                    _ => Outcome::Aborted,
                },
                client_cpu: ClientCpu {
                    threads: workers.len(),
                    busy_wait_s: seconds(workers.iter().map(|worker| worker.busy_wait).sum()),
                    busiest_thread: workers.iter().map(|worker| worker.busy).fold(0.0, f64::max),
                    ..ClientCpu::default()
                },
                measured,
                ..Record::default()
            },
            warmup_transactions,
            ended,
        };
        let elapsed_s = match group.lifecycle {
            Lifecycle::Visit(_) => result.time_of_visits(group, workers),
            _ => {
                let stalls = result.find_long_waits(group, workers);
                result.time_of_clients(group, orders, workers, &stalls)
            }
        };
        result.record.set_elapsed(elapsed_s.max(0.0));
        Some(result)
    }

    /// Until the last visit was served, however long it then stayed, or to the end of a schedule
    /// that goes on.
    fn time_of_visits(&self, group: &Group, workers: &[WorkerResult]) -> f64 {
        let measured = &self.record.measured;
        let served = workers.iter().map(|worker| worker.last_transaction).max();
        let served = served.unwrap_or(self.ended);
        let end = match group.pacing {
            _ if measured.cancelled + measured.backlog > 0 => self.ended,
            Pacing::Burst { every: None, .. } => served,
            _ if workers.iter().any(|worker| worker.was_halted) => self.ended,
            _ => served.max(self.timeline.deadline),
        };
        seconds(end - self.timeline.start)
    }

    /// The time that the counted transactions take with all the clients at work.
    fn time_of_clients(
        &self,
        group: &Group,
        orders: &Orders,
        workers: &[WorkerResult],
        stalls: &[Outage],
    ) -> f64 {
        let measured = &self.record.measured;
        let span = |client: &ClientTime| Span {
            clients: 1,
            transactions: client.transactions,
            length_s: seconds(client.at_work.end - client.at_work.start),
            end_s: seconds(client.at_work.end),
        };
        let spans: Vec<Span> = clients_of(workers).map(span).collect();
        let is_closed = group.pacing == Pacing::Closed;
        let shortest_s = measured.shortest_transaction_s(group.connects_each_time());
        let mut rate = throughput::sum_of_rates(&spans, if is_closed { shortest_s } else { 0.0 });
        let is_ramp_measured = orders.phases.iter().filter(|phase| phase.1).count() > 1;
        if let (Some(each), true) = (group.transactions, is_closed && is_ramp_measured) {
            let total = measured.transactions.total();
            let all_ran = Some(total) == each.checked_mul(spans.len() as u64);
            let together = f64::from(all_ran) * throughput::rate_of_all_at_the_slowest(&spans);
            rate = if together > 0.0 {
                rate.max(together)
            } else {
                0.0
            };
        }
        // Leaving a ramp out must not hide that the server failed in it.
        let ramp_s = seconds(orders.phases.last().map_or(0, |last| last.0) - self.timeline.start);
        let is_in_ramp = |outage: &Outage| outage.start_s < ramp_s && outage.end_s() > 0.0;
        if is_ramp_measured && stalls.iter().chain(&measured.outages).any(is_in_ramp) {
            rate = 0.0;
        }
        // Clients that start together are timed together, as in pgbench.
        match orders.phases.len() == 1 && group.ramp == 0 || rate == 0.0 {
            true => seconds(self.ended - self.timeline.start),
            false => measured.transactions.total() as f64 / rate,
        }
    }

    /// Notes the clients' longest waits, and returns the stalls of all of them.
    fn find_long_waits(&mut self, group: &Group, workers: &[WorkerResult]) -> Vec<Outage> {
        let (start, measured) = (self.timeline.start, &mut self.record.measured);
        let long = SHORTEST_STALL.max((self.ended - start) / 2);
        let waits = clients_of(workers).map(|client| client.longest_wait);
        measured.long_waits_s = waits.filter(|&wait| wait >= long).map(seconds).collect();
        self.record.starved_clients = measured.count_starved(group.connects_each_time());
        let usual = micros(measured.usual_transaction_s(group.connects_each_time()));
        let stalls = common_to_all(workers.iter().map(|worker| &worker.stalls[..]), self.ended);
        let is_unusual = |stall: &&Range<Micros>| stall.end - stall.start > STALL_FACTOR * usual;
        let outages = stalls.iter().filter(is_unusual).map(|stall| Outage {
            start_s: seconds(stall.start - start),
            duration_s: seconds(stall.end - stall.start),
            connections_lost: 0,
            client_s: seconds(stall.end - stall.start) * group.own_clients.len() as f64,
            recovered: stall.end < self.ended || measured.cancelled == 0,
            cause: None,
        });
        let outages: Vec<Outage> = outages.collect();
        if group.rules.reconnect {
            measured.merge_outages(&outages);
        }
        outages
    }
}

fn clients_of(workers: &[WorkerResult]) -> impl Iterator<Item = &ClientTime> + Clone {
    workers.iter().flat_map(|worker| &worker.clients)
}

fn sum<'a>(mut parts: impl Iterator<Item = &'a Measurements>) -> Measurements {
    let mut sum = parts.next().cloned().unwrap_or_default();
    parts.for_each(|part| sum.merge(part));
    sum
}
