//! From what the workers measured to the figures of a run.

use std::ops::Range;

use super::agenda::{Orders, Timeline};
use super::elapsed::EndedRun;
use super::events::WorkerResult;
use super::outages::{SHORTEST_STALL, common_to_all};
use crate::record::{ClientCpu, Measurements, Outage, Outcome, Record, Series};
use crate::scenario::{Group, Lifecycle};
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
    /// The end of the time that its throughput was taken from.
    pub timed_until: Micros,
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
            timed_until: ended,
        };
        let stalls = match group.lifecycle {
            Lifecycle::Visit(_) => Vec::new(),
            _ => result.find_long_waits(group, workers, ended),
        };
        let run = EndedRun {
            group,
            orders,
            workers,
            measured: &result.record.measured,
            ended,
        };
        let (elapsed_s, timed_until) = match group.lifecycle {
            Lifecycle::Visit(_) => (run.time_of_visits(), ended),
            _ => run.time_of_clients(&stalls),
        };
        result.timed_until = timed_until;
        result.record.set_elapsed(elapsed_s.max(0.0));
        Some(result)
    }

    /// Notes the clients' longest waits, and returns the stalls of all of them.
    fn find_long_waits(
        &mut self,
        group: &Group,
        workers: &[WorkerResult],
        ended: Micros,
    ) -> Vec<Outage> {
        let (start, measured) = (self.timeline.start, &mut self.record.measured);
        let long = SHORTEST_STALL.max((ended - start) / 2);
        let waits = workers
            .iter()
            .flat_map(|worker| &worker.clients)
            .map(|client| client.longest_wait);
        measured.long_waits_s = waits.filter(|&wait| wait >= long).map(seconds).collect();
        self.record.starved_clients = measured.count_starved(group.connects_each_time());
        let usual = micros(measured.usual_transaction_s(group.connects_each_time()));
        let stalls = common_to_all(workers.iter().map(|worker| &worker.stalls[..]), ended);
        let is_unusual = |stall: &&Range<Micros>| stall.end - stall.start > STALL_FACTOR * usual;
        let outages = stalls.iter().filter(is_unusual).map(|stall| Outage {
            start_s: seconds(stall.start - start),
            duration_s: seconds(stall.end - stall.start),
            connections_lost: 0,
            client_s: seconds(stall.end - stall.start) * group.own_clients.len() as f64,
            recovered: stall.end < ended || measured.cancelled == 0,
            cause: None,
        });
        let outages: Vec<Outage> = outages.collect();
        if group.rules.reconnect {
            measured.merge_outages(&outages);
        }
        outages
    }
}

fn sum<'a>(mut parts: impl Iterator<Item = &'a Measurements>) -> Measurements {
    let mut sum = parts.next().cloned().unwrap_or_default();
    parts.for_each(|part| sum.merge(part));
    sum
}
