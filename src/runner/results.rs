//! From what the workers measured to the figures of a run.

use std::ops::Range;

use super::agenda::{Orders, Timeline};
use super::events::{ClientTime, WorkerResult};
use super::outages::{SHORTEST_STALL, common_to_all};
use crate::record::throughput::{self, Span};
use crate::record::{ClientCpu, Measurements, Outage, Outcome, Record, Series};
use crate::scenario::{Group, Lifecycle, Pacing};
use crate::stats::{Micros, NEVER, micros, ratio, seconds};

/// A pause of all clients is a stall, and one client's wait is starvation, from this many times
/// the usual length of a transaction.
const STALL_FACTOR: Micros = 10;
const STARVATION_FACTOR: Micros = 4;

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
    /// The measured phases apart, each with its time.
    pub phases: Vec<(Range<Micros>, Measurements)>,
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
        for (index, &(start, is_measured)) in orders.phases.iter().enumerate() {
            let measured = sum(workers.iter().map(|worker| &worker.phases[index]));
            let end = orders.phases.get(index + 1).map_or(NEVER, |next| next.0);
            match is_measured {
                true => phases.push((start.min(ended)..end.min(ended), measured)),
                false => warmup_transactions += measured.transactions.succeeded,
            }
        }
        let mut measured = sum(phases.iter().map(|(_, measured)| measured));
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
            phases,
            warmup_transactions,
            ended,
        };
        let elapsed_s = match group.lifecycle {
            Lifecycle::Visit(_) => result.time_of_visits(group, workers),
            _ => {
                result.find_long_waits(group, workers);
                result.time_of_clients(group, orders, workers)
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
    fn time_of_clients(&self, group: &Group, orders: &Orders, workers: &[WorkerResult]) -> f64 {
        let measured = &self.record.measured;
        let is_closed = group.pacing == Pacing::Closed;
        // A schedule's rate is known, so only a closed loop leaves its ramp out.
        let timed = self.phases.last().filter(|_| is_closed).map(|last| &last.1);
        let at_full_load = timed.unwrap_or(measured).transactions.total();
        // Clients that start together are timed together, as in pgbench.
        if orders.phases.len() == 1 && group.ramp == 0 || at_full_load == 0 {
            return seconds(self.ended - self.timeline.start);
        }
        let spans = clients_of(workers).map(|client| Span {
            clients: 1,
            length_s: seconds(client.at_work.end - client.at_work.start),
            end_s: seconds(client.at_work.end),
            head_start_s: seconds(if is_closed { client.head_start } else { 0 }),
        });
        let reconnects = group.lifecycle == Lifecycle::PerTransaction;
        let shortest_s = measured.shortest_transaction_s(reconnects);
        let time = throughput::time_at_work(spans, if is_closed { shortest_s } else { 0.0 });
        time * ratio(measured.transactions.total() as f64, at_full_load as f64)
    }

    /// Finds the stalls of all the clients, and the clients that waited while others were served.
    fn find_long_waits(&mut self, group: &Group, workers: &[WorkerResult]) {
        let (start, measured) = (self.timeline.start, &mut self.record.measured);
        let reconnects = group.lifecycle == Lifecycle::PerTransaction;
        let usual = micros(measured.usual_transaction_s(reconnects));
        let stalls = common_to_all(workers.iter().map(|worker| &worker.stalls[..]), self.ended);

        let shortest = (STARVATION_FACTOR * usual)
            .max(SHORTEST_STALL)
            .max((self.ended - start) / 2);
        let is_starved = |client: &&ClientTime| {
            let Range { start, end } = client.longest;
            let overlap =
                |stall: &Range<Micros>| (end.min(stall.end) - start.max(stall.start)).max(0);
            end - start >= shortest && 2 * stalls.iter().map(overlap).sum::<Micros>() < end - start
        };
        self.record.starved_clients = clients_of(workers).filter(is_starved).count();

        if group.rules.reconnect {
            let is_unusual =
                |stall: &&Range<Micros>| stall.end - stall.start > STALL_FACTOR * usual;
            let outages = stalls.iter().filter(is_unusual).map(|stall| Outage {
                start_s: seconds(stall.start - start),
                duration_s: seconds(stall.end - stall.start),
                connections_lost: 0,
                recovered: stall.end < self.ended || measured.cancelled == 0,
                cause: None,
            });
            let outages: Vec<Outage> = outages.collect();
            measured.merge_outages(&outages);
        }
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
