//! A scenario's clients, connected and ready to run its phases.

use std::cell::Cell;
use std::io;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, mpsc};

use tokio_util::sync::CancellationToken;

use super::agenda::{Agenda, Orders};
use super::collector::Collector;
use super::events::{NoticeCounts, Outbox, RunEvent, WorkerEvent};
use super::job::jobs_of;
use super::log::TransactionLog;
use super::log_writer::LogWriter;
use super::once;
use super::os::{self, Os};
use super::results::Others;
use super::results::shortest_transaction;
use super::results::{GroupResult, Results};
use super::system::System;
use super::worker::Assignment;
use super::worker_handle::WorkerHandle;
use crate::base::event::{Caller, Event, Failure};
use crate::base::stats::{Micros, NEVER};
use crate::base::sys::{clock, resources};
use crate::engine::client::Client;
use crate::engine::scenario::{Group, Phase, Scenario};

/// The standard streams, signals, timers, a control connection, and a temporary server's watchdog.
const OTHER_DESCRIPTORS: usize = 20;

pub struct Session {
    groups: Vec<Arc<Group>>,
    workers: Vec<WorkerHandle>,
    events: mpsc::Receiver<(usize, WorkerEvent)>,
    notices: Arc<NoticeCounts>,
    logs: Vec<LogWriter>,
    caller: Caller,
    /// Cancelled with the caller's, and by a client that aborts under `exit_on_abort`.
    halt: CancellationToken,
    now: fn() -> Micros,
    /// When connecting began, until a run has counted its duration from then.
    opening: Option<Micros>,
    pub connecting_time: Micros,
}

impl Session {
    /// Starts the workers, and returns when the clients that connect beforehand have.
    pub fn open(scenario: &Scenario, caller: &Caller) -> Result<Self, Failure> {
        reserve_descriptors(&scenario.groups)?;
        let system = |group: &Group| Os::new(&scenario.targets[group.target]);
        Self::open_on(scenario, caller, resources::cores(), system)
    }

    pub(super) fn open_on<S: System>(
        scenario: &Scenario,
        caller: &Caller,
        cores: usize,
        system: impl Fn(&Group) -> io::Result<S>,
    ) -> Result<Self, Failure> {
        let groups = scenario.coordinated_groups();
        let once_clients = once::run(&groups, scenario, &system, caller)?;
        let (sender, events) = mpsc::channel();
        let opened = S::now();
        let threads: usize = groups.iter().map(|group| group.jobs.min(cores)).sum();
        let is_inline = scenario.may_run_inline && threads == 1;
        let mut session = Session {
            groups: groups.into_iter().map(Arc::new).collect(),
            workers: Vec::new(),
            events,
            notices: Arc::default(),
            logs: Vec::new(),
            caller: caller.clone(),
            halt: caller.cancellation().child_token(),
            now: S::now,
            opening: scenario.counts_connecting.then_some(opened),
            connecting_time: 0,
        };
        for (index, group) in scenario.groups.iter().enumerate() {
            // More threads than cores only add context switches, so jobs share threads.
            let systems = (0..group.jobs.min(cores)).map(|_| system(group));
            let systems = (systems.collect::<io::Result<_>>())
                .map_err(|error| Failure::io("could not set up a worker", &error))?;
            let (limit, once_client) = (scenario.longest_time(group), once_clients[index].as_ref());
            session.start_workers(index, systems, is_inline, limit, once_client, &sender)?;
        }
        session.await_connections()?;
        session.connecting_time = S::now() - opened;
        Ok(session)
    }

    fn start_workers<S: System>(
        &mut self,
        index: usize,
        systems: Vec<S>,
        is_inline: bool,
        opening_limit: Micros,
        once_client: Option<&Client>,
        events: &mpsc::Sender<(usize, WorkerEvent)>,
    ) -> Result<(), Failure> {
        let group = self.groups[index].clone();
        let (workload, variables) = group.workload();
        let mut jobs = jobs_of(&group, &workload, &variables, once_client);
        if let Some(options) = &group.log {
            let paths = (0..jobs.len()).map(|job| options.path(group.shard, job));
            let (writer, sinks) = LogWriter::start(paths, &self.caller)?;
            for (job, sink) in jobs.iter_mut().zip(sinks) {
                job.log = Some(TransactionLog::new(sink, options, &group.rules));
            }
            self.logs.push(writer);
        }
        let (workload, cancellations) = (Arc::new(workload), Arc::<AtomicUsize>::default());
        let (mut jobs, threads) = (jobs.into_iter(), systems.len());
        for (number, system) in systems.into_iter().enumerate() {
            let (orders, inbox) = mpsc::channel();
            let share = jobs.len().div_ceil(threads - number);
            let assignment = Assignment {
                group: group.clone(),
                workload: workload.clone(),
                jobs: jobs.by_ref().take(share).collect(),
                opening_limit,
                inbox,
                outbox: Outbox {
                    worker: self.workers.len(),
                    events: events.clone(),
                    notices: self.notices.clone(),
                },
                halt: self.halt.clone(),
                cancellations: cancellations.clone(),
            };
            let worker = WorkerHandle::start(index, orders, assignment, system, is_inline)
                .map_err(|error| Failure::io("could not create thread", &error))?;
            self.workers.push(worker);
        }
        Ok(())
    }

    fn await_connections(&mut self) -> Result<(), Failure> {
        let mut waiting = self.workers.len();
        while waiting > 0 {
            match self.next_event()? {
                (_, WorkerEvent::Ready) => waiting -= 1,

                (_, WorkerEvent::Exited { .. }) => {
                    return Err(Failure::new(
                        "interrupted while the clients were connecting",
                    ));
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Passes notices on to the caller until there is another message. Fails if a worker has failed.
    fn next_event(&mut self) -> Result<(usize, WorkerEvent), Failure> {
        loop {
            let event = match self.events.try_recv() {
                Err(_) if self.workers.iter_mut().any(WorkerHandle::work_inline) => continue,
                event => event.or_else(|_| self.events.recv()),
            };
            match event {
                Ok((_, WorkerEvent::Notice(notice))) => {
                    self.notices.queued.fetch_sub(1, Relaxed);
                    self.caller.tell(notice);
                }
                Ok((_, WorkerEvent::CannotStart(failure))) => return Err(failure),
                Ok((_, WorkerEvent::Exited { crashed: true })) | Err(_) => {
                    return Err(Failure::new("a worker thread crashed"));
                }
                Ok((worker, event)) => {
                    if let WorkerEvent::Exited { .. } = event {
                        self.workers[worker].join();
                    }
                    return Ok((worker, event));
                }
            }
        }
    }

    /// Runs the phases one after the other, from `start` or at once, until they are over or
    /// `listen` breaks off. With `pause`, the connections then stay open for another run; without
    /// it, each client leaves as soon as it is done.
    pub fn run(
        &mut self,
        phases: &[Phase],
        start: Option<Micros>,
        pause: bool,
        mut listen: impl FnMut(RunEvent) -> ControlFlow<()>,
    ) -> Result<Results, Failure> {
        let now = (self.now)();
        let opening = self.opening.take().filter(|_| start.is_none());
        let mut agenda = Agenda {
            phases,
            launch: start.unwrap_or(now),
            spent: opening.map_or(0, |opening| now - opening),
            stop: NEVER,
            ends: vec![NEVER; self.groups.len()],
            epoch_shift: clock::epoch() - now,
            keep_connections: pause,
        };
        let mut changed = agenda.orders(&self.groups);
        let mut collectors: Vec<Collector> = (self.groups.iter().enumerate())
            .map(|(index, group)| {
                let takes_part = changed[index].is_some();
                Collector::new(self.workers_of(index).filter(|_| takes_part), group)
            })
            .collect();
        let mut given = vec![Orders::NONE; self.groups.len()];
        let mut first_abort = None;
        let cpu_before = resources::cpu_used();
        let (stop, mut ended_group) = (Cell::new(false), None);
        let mut tell = |event: RunEvent| stop.set(listen(event).is_break() || stop.get());
        loop {
            for (index, (orders, given)) in changed.drain(..).zip(&mut given).enumerate() {
                if !collectors[index].is_done() && self.give_orders(index, orders, given) {
                    tell(RunEvent::Started(index, &given.timeline));
                }
            }
            // Only now, so that the other groups go on however long the listener takes.
            if let Some(group) = ended_group.take() {
                tell(RunEvent::Ended(group, agenda.ends[group]));
            }
            if stop.take() {
                agenda.stop = agenda.stop.min((self.now)());
                changed = agenda.orders(&self.groups);
                continue;
            }
            if collectors.iter().all(Collector::is_done) {
                break;
            }
            let (worker, event) = self.next_event()?;
            let group = self.workers[worker].group;
            let collector = &mut collectors[group];
            let mut has_ended = false;
            match event {
                WorkerEvent::Tick(tick) => collector.add_tick(worker, tick),
                WorkerEvent::Done(tick, result) => {
                    has_ended = collector.add_end(worker, Some((tick, result)));
                }
                WorkerEvent::Exited { .. } => has_ended = collector.add_end(worker, None),
                WorkerEvent::ClientAborted {
                    failure,
                    server_error,
                } => {
                    let cause = server_error.unwrap_or_else(|| failure.to_string());
                    first_abort = first_abort.or(cause.lines().next().map(str::to_owned));
                    self.caller.tell(Event::Failed(failure));
                }
                WorkerEvent::Ready | WorkerEvent::CannotStart(_) | WorkerEvent::Notice(_) => {}
            }
            collector.close_ticks(|tick| tell(RunEvent::Tick(group, tick)));
            if has_ended {
                agenda.ends[group] = collector.ended().unwrap_or_else(self.now);
                ended_group = Some(group);
                changed = agenda.orders(&self.groups);
            }
        }
        let cpu = resources::cpu_used();
        let (mut groups, mut was_halted) = (Vec::new(), false);
        let finished: Vec<_> = collectors.into_iter().map(Collector::finish).collect();
        let each = self.groups.iter().zip(&finished);
        let shortest =
            each.filter_map(|(group, (_, workers))| shortest_transaction(group, workers));
        let ends = finished
            .iter()
            .flat_map(|(_, workers)| workers)
            .map(|it| it.ended);
        let others = Others {
            shortest: shortest.min().unwrap_or(0),
            ended: ends.max().unwrap_or(0),
        };
        for (((series, workers), group), orders) in
            finished.into_iter().zip(&self.groups).zip(&given)
        {
            was_halted |= workers.is_empty() || workers.iter().any(|worker| worker.was_halted);
            groups.push(GroupResult::new(group, orders, series, &workers, others));
        }
        Ok(Results {
            groups,
            first_abort,
            interrupted: was_halted && self.caller.check().is_err(),
            cpu: (cpu.0 - cpu_before.0, cpu.1 - cpu_before.1),
        })
    }

    /// The group's workers that have not exited.
    fn workers_of(&self, group: usize) -> impl Iterator<Item = usize> {
        let is_alive = move |worker: &WorkerHandle| worker.group == group && worker.is_alive();
        (0..self.workers.len()).filter(move |&index| is_alive(&self.workers[index]))
    }

    /// Tells a group's workers what has changed, and returns whether these are their first orders.
    fn give_orders(&self, group: usize, orders: Option<Orders>, given: &mut Orders) -> bool {
        let Some(orders) = orders.filter(|new| new.timeline.launch < NEVER && new != given) else {
            return false;
        };
        (self.workers_of(group)).for_each(|index| self.workers[index].give(orders.clone()));
        std::mem::replace(given, orders) == Orders::NONE
    }

    /// Closes the connections and the logs, and tells whether the logs are whole.
    pub fn close(mut self) -> bool {
        self.stop_workers();
        let dropped = self.notices.dropped.load(Relaxed);
        if dropped > 0 {
            self.caller.warn(format!(
                "{dropped} messages were left out, because they were not read in time"
            ));
        }
        let whole: Vec<bool> = self.logs.drain(..).map(LogWriter::finish).collect();
        !whole.contains(&false)
    }

    fn stop_workers(&mut self) {
        self.halt.cancel();
        self.workers.iter_mut().for_each(WorkerHandle::join);
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.stop_workers();
    }
}

fn reserve_descriptors(groups: &[Group]) -> Result<(), Failure> {
    let of_group = |group: &Group| {
        let logs = group.log.as_ref().map_or(0, |_| group.jobs);
        group.own_clients.len() + logs + group.jobs.min(resources::cores()) * os::DESCRIPTORS
    };
    let needed = (groups.iter().map(of_group).sum::<usize>() + OTHER_DESCRIPTORS) as u64;
    // Shell commands, name look-ups and cancel requests use more now and then.
    let limit = resources::allow_descriptors(3 * needed + 64).map_err(|error| {
        Failure::io(
            format!("need at least {needed} open files, but couldn't raise the limit"),
            &error,
        )
    })?;
    match limit < needed {
        true => Err(too_few_descriptors(needed, limit)),
        false => Ok(()),
    }
}

pub fn too_few_descriptors(needed: u64, limit: u64) -> Failure {
    Failure::new(format!(
        "need at least {needed} open files, but system limit is {limit}"
    ))
    .hint("Reduce number of clients, or use limit/ulimit to increase the system limit.")
}
