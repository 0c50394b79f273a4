//! The event loop of one thread. Its work per wake-up does not grow with the number of clients.

mod connecting;
mod slot;
mod storm;
mod streaming;
mod ticks;
mod transactions;
mod transport;

use std::collections::VecDeque;
use std::io;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use mio::{Events, Poll, Token};

use super::job::Job;
use super::mailbox::{Mail, Mailbox};
use super::monitor::{Event, WorkerResult};
use super::outages::Outages;
use super::recording::Recording;
use super::timers::Timers;
use super::{Plan, Timeline};
use crate::client::{Context, Message};
use crate::console;
use crate::event::Failure;
use crate::net;
use crate::stats::{Micros, NEVER, micros, ratio};
use crate::sys::{Alarm, clock};
use slot::{Link, Slot, Stage};
pub(super) use storm::Visitors;
use transport::Traffic;

/// Any other token is the index of a slot.
const ALARM: Token = Token(usize::MAX);
const MAIL: Token = Token(usize::MAX - 1);

const EVENTS_PER_POLL: usize = 256;
/// How many timers, and how many clients with work at hand, get a turn between polls.
const TURNS_PER_POLL: usize = 64;
const CANCEL_LIMIT: Duration = Duration::from_secs(1);

pub(super) struct Worker<'p> {
    number: usize,
    plan: &'p Plan,
    cx: Context<'p>,
    slots: Vec<Slot>,
    jobs: Vec<Job>,

    poll: Poll,
    alarm: Alarm,
    mailbox: Arc<Mailbox>,
    events: mpsc::Sender<Event>,
    timers: Timers,
    /// Slots that can go on without waiting for anything.
    ready: VecDeque<usize>,
    traffic: Traffic,

    /// All of it lies in the far future until the run starts.
    timeline: Timeline,
    /// Slots that are not done, and those of them that have yet to start.
    alive: usize,
    unstarted: usize,
    halted: bool,
    /// How far the connecting before the start has come: slots tried, and connected.
    opened: usize,
    connected: usize,

    recording: Recording,
    tick: i64,
    tick_end: Micros,
    /// How many clients were at work when the tick began.
    tick_clients: usize,
    outages: Outages,
    clients_lost: u64,
    /// How long the loop ran with work left over: unlike CPU time, it counts waiting for a core.
    time_behind: Micros,
    /// Slots of the schedule that a client took and did not get to.
    unserved: u64,
}

impl<'p> Worker<'p> {
    pub fn new(
        number: usize,
        plan: &'p Plan,
        jobs: impl Iterator<Item = Job>,
        events: mpsc::Sender<Event>,
    ) -> io::Result<Self> {
        let mut jobs: Vec<Job> = jobs.collect();
        let mut slots = Vec::with_capacity(jobs.iter().map(|job| job.clients.len()).sum());
        for (index, job) in jobs.iter_mut().enumerate() {
            slots.extend(
                std::mem::take(&mut job.clients)
                    .into_iter()
                    .map(|client| Slot::new(client, index)),
            );
        }
        let poll = Poll::new()?;
        Ok(Worker {
            number,
            plan,
            cx: Context::new(&plan.workload, plan.rules(), clock::now),
            alarm: Alarm::new(poll.registry(), ALARM)?,
            mailbox: Mailbox::new(poll.registry(), MAIL)?,
            poll,
            events,
            timers: Timers::new(slots.len()),
            ready: VecDeque::with_capacity(slots.len()),
            traffic: Traffic::new(slots.len()),
            timeline: plan.timeline(NEVER, NEVER, 0),
            alive: slots.len(),
            unstarted: slots.len(),
            halted: false,
            opened: 0,
            connected: 0,
            recording: Recording::new(plan.workload.scripts.len()),
            tick: 0,
            tick_end: NEVER,
            tick_clients: 0,
            outages: Outages::default(),
            clients_lost: 0,
            time_behind: 0,
            unserved: 0,
            slots,
            jobs,
        })
    }

    pub fn mailbox(&self) -> Arc<Mailbox> {
        self.mailbox.clone()
    }

    pub fn run(mut self) {
        let mut events = Events::with_capacity(EVENTS_PER_POLL);
        self.open_initial_connections();
        let mut cpu_at_launch = None;
        while self.alive > 0 && !self.halted && self.cx.now < self.timeline.cutoff {
            if let Err(error) = self.turn(&mut events) {
                self.fail(Failure::io("could not wait for the server", &error));
            }
            if cpu_at_launch.is_none() && self.has_started() {
                cpu_at_launch = Some(clock::thread_cpu());
            }
        }
        let cpu = cpu_at_launch.map_or(0, |before| clock::thread_cpu() - before);
        self.wind_up(cpu);
    }

    /// Waits for something to happen, and deals with it.
    fn turn(&mut self, events: &mut Events) -> io::Result<()> {
        let storming = self.plan.storm.is_some() && self.has_started();
        let arrival = if storming { self.next_arrival() } else { NEVER };
        let due = self
            .timers
            .earliest()
            .min(arrival)
            .min(self.tick_end)
            .min(self.timeline.cutoff);
        let began = self.cx.now;
        let has_work_at_hand = !self.ready.is_empty() || self.traffic.has_unread() || due <= began;
        let timeout = if has_work_at_hand {
            Some(Duration::ZERO)
        } else {
            self.alarm.set(due)?
        };
        match self.poll.poll(events, timeout) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            polled => polled?,
        }
        for event in events.iter() {
            match event.token() {
                ALARM => {}
                MAIL => self.read_mail(),
                Token(index) => self.socket_event(index, event),
            }
        }
        self.receive_queued();
        self.send_queued();
        self.cx.refresh();
        self.pass_ticks();
        for _ in 0..TURNS_PER_POLL {
            let Some(index) = self.timers.pop(self.cx.now) else {
                break;
            };
            self.timer_rang(index);
            self.send_queued();
            self.cx.refresh();
        }
        for _ in 0..TURNS_PER_POLL {
            let Some(index) = self.ready.pop_front() else {
                break;
            };
            self.take_turn(index);
            self.send_queued();
            // A turn that ends in a yield was a long one, and replies have been waiting.
            if self.slots[index].stage == Stage::Yielded {
                break;
            }
        }
        if self.traffic.has_unread() {
            self.receive_queued();
            self.send_queued();
        }
        if storming {
            self.admit_arrivals();
        }
        if has_work_at_hand {
            self.time_behind += self.cx.now - began;
        }
        Ok(())
    }

    fn read_mail(&mut self) {
        for mail in self.mailbox.take() {
            self.cx.refresh();
            match mail {
                Mail::Start(timeline) => self.start(timeline),
                Mail::Finish => self.move_deadline_to_now(),
                Mail::Halt => self.halted = true,
                Mail::Wake(index) => self.advance_connection(index),
                Mail::Shell(index, result) => {
                    self.slots[index].shell = None;
                    let step = self.slots[index]
                        .client
                        .shell_finished(result, &mut self.cx);
                    self.drive(index, step);
                }
            }
        }
    }

    fn has_started(&self) -> bool {
        self.timeline.launch < NEVER
    }

    fn start(&mut self, timeline: Timeline) {
        self.timeline = timeline;
        self.cx.deadline = timeline.deadline;
        self.start_ticks();
        self.time_behind = 0;
        if self.plan.storm.is_some() {
            return self.open_pool();
        }
        let options = &self.plan.options;
        let ramp = micros(options.ramp_s) as f64 / options.clients as f64;
        for (index, slot) in self.slots.iter().enumerate() {
            let starts = timeline.launch + (ramp * f64::from(slot.client.id())) as Micros;
            self.timers.set(index, starts.min(timeline.deadline));
            if let Some(schedule) = &mut self.jobs[slot.job].schedule {
                schedule.latest = schedule.latest.min(starts);
            }
        }
        self.jobs
            .iter_mut()
            .flat_map(|job| &mut job.log)
            .for_each(|log| log.start(&timeline));
    }

    fn move_deadline_to_now(&mut self) {
        let now = self.cx.now.min(self.timeline.deadline);
        (self.cx.deadline, self.timeline.deadline) = (now, now);
        self.timeline.cutoff = self.plan.cutoff_after(now);
        for (index, slot) in self.slots.iter().enumerate() {
            if matches!(
                slot.stage,
                Stage::Unstarted | Stage::Scheduled | Stage::BackingOff
            ) {
                self.timers.set(index, now);
            }
        }
    }

    fn timer_rang(&mut self, index: usize) {
        let step = match self.slots[index].stage {
            Stage::Unstarted => self.start_client(index),
            Stage::Scheduled => self.start_scheduled(index),
            Stage::Sleeping => Some(self.slots[index].client.resume(&mut self.cx)),
            Stage::BackingOff if self.plan.storm.is_some() => return self.visitor_retries(index),
            Stage::BackingOff => return self.connect_again(index),
            Stage::Holding => return self.leave(index),
            Stage::Exchanging if self.plan.storm.is_some() => return self.visitor_timed_out(index),
            Stage::Exchanging => return self.look_in(index),
            Stage::Connecting => return self.advance_connection(index),
            _ => None,
        };
        self.drive_if_any(index, step);
    }

    #[inline]
    fn take_turn(&mut self, index: usize) {
        let step = match self.slots[index].stage {
            Stage::Between => self.next_transaction(index),
            Stage::Skipping => self.take_slot_of_schedule(index),
            Stage::Connected => self.begin_transaction(index),
            Stage::Yielded => Some(self.slots[index].client.resume(&mut self.cx)),
            _ => None,
        };
        self.drive_if_any(index, step);
    }

    /// Puts a slot at the back of the queue, to go on from `stage`.
    #[inline]
    fn queue(&mut self, index: usize, stage: Stage) {
        self.slots[index].stage = stage;
        self.ready.push_back(index);
    }

    fn wait_until(&mut self, index: usize, stage: Stage, time: Micros) {
        self.slots[index].stage = stage;
        self.timers.set(index, time);
    }

    #[cold]
    fn print_messages(&mut self) {
        for message in self.cx.messages.drain(..) {
            match message {
                Message::Error(text) => console::error(text),
                Message::Warning(text) => console::warning(text),
                Message::Info(text) => console::info(text),
                Message::Advice(text) if console::is_terminal() => console::hint(text),
                Message::Advice(_) => {}
                Message::Verbatim(text) => console::raw(text),
            }
        }
    }

    fn tell(&self, event: Event) {
        // The monitor listens until every worker is done, or has given the run up.
        let _ = self.events.send(event);
    }

    /// Stops this worker for a reason that is no client's own.
    fn fail(&mut self, failure: Failure) {
        if self.has_started() {
            console::failure(&failure);
            self.clients_lost += self.alive as u64;
        } else {
            self.tell(Event::CannotStart(failure));
        }
        self.halted = true;
    }

    /// Cancels what is still under way, and hands in the result.
    fn wind_up(mut self, cpu: Micros) {
        let ended = self.cx.refresh();
        self.pass_ticks();
        let mut cancelled = 0;
        for slot in self.slots.iter_mut().filter(|slot| slot.is_under_way()) {
            // It is no part of the backlog, too.
            slot.pending = false;
            cancelled += 1;
        }
        let running = self
            .slots
            .iter()
            .filter_map(|slot| match (&slot.link, slot.stage) {
                (Link::Open(connection), Stage::Exchanging) => {
                    Some(connection.session.cancel.clone())
                }
                _ => None,
            });
        // Before closing: a pooler forgets the key of a client that has left.
        net::cancel_all(&running.collect::<Vec<_>>(), CANCEL_LIMIT);
        (0..self.jobs.len()).for_each(|job| self.close_pool_if_over(job, true));
        (0..self.slots.len()).for_each(|index| self.retire(index));
        if !self.has_started() {
            return;
        }

        let last = self.take_moment(ended);
        if self.is_warming_up() {
            self.recording.restart(&mut self.cx);
        }
        let mut backlog = self.unserved;
        for job in &mut self.jobs {
            let due_until = job.last_retired.min(self.timeline.deadline);
            let unserved = job
                .schedule
                .as_ref()
                .map_or(0, |schedule| schedule.backlog(due_until));
            backlog = backlog.saturating_add(unserved);
            if let Some(log) = &mut job.log {
                log.flush(ended);
                if self.halted {
                    log.flush_partial_interval();
                }
            }
        }
        let mut measured = self.recording.finish(&mut self.cx);
        measured.backlog = backlog;
        measured.cancelled = cancelled;
        measured.clients_lost = self.clients_lost;
        measured.outages = self.outages.into_list();
        let busy = ratio(
            cpu.max(self.time_behind) as f64,
            (ended - self.timeline.launch) as f64,
        );
        let result = WorkerResult {
            measured,
            last,
            ended,
            busy,
        };
        let _ = self.events.send(Event::Done(self.number, Box::new(result)));
    }
}
