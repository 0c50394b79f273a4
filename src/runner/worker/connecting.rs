//! Getting, losing and regaining a client's connection.

use std::io::Write;
use std::time::Instant;

use mio::Token;

use super::Worker;
use super::slot::{Link, Stage};
use crate::client::Step;
use crate::event::Failure;
use crate::net::{Attempt, ConnectError, Connection, Io, Progress};
use crate::runner::monitor::Event;
use crate::script::Quoting;
use crate::stats::{Micros, NEVER, SECOND, Verdict};
use crate::wire::frontend::TERMINATE;

/// How many connections a worker opens at once before the run: few, to spare the listen queue.
const INITIAL_ATTEMPTS_AT_ONCE: usize = 8;
/// The pause before connecting again doubles between these. The longest is short, because an
/// outage is measured to its end only as finely as this.
const FIRST_BACKOFF: Micros = 10_000;
const LONGEST_BACKOFF: Micros = 250_000;
/// Without a duration, nothing else would end a run whose server never comes back.
const LONGEST_UNTIMED_OUTAGE: Micros = 60 * SECOND;

/// Drawn from outside the seeded streams, which must stay pgbench's.
pub(super) fn jittered(pause: Micros) -> Micros {
    rand::random_range(pause / 2..=pause)
}

impl Worker<'_> {
    /// Keeps connecting clients ahead of the start, and tells the monitor when that is done.
    pub(super) fn open_initial_connections(&mut self) {
        let options = &self.plan.options;
        if options.connect_per_transaction
            || options.ramp_s > 0.0
            || self.connected == self.slots.len()
        {
            return self.tell(Event::Connected);
        }
        while self.opened
            < self
                .slots
                .len()
                .min(self.connected + INITIAL_ATTEMPTS_AT_ONCE)
        {
            self.wait_until(self.opened, Stage::BackingOff, self.cx.now);
            self.opened += 1;
        }
    }

    pub(super) fn connect(&mut self, index: usize) {
        let attempt = Attempt::new(&self.plan.connector);
        let slot = &mut self.slots[index];
        slot.link = Link::Opening(Box::new((attempt, self.mailbox.waker(index))));
        slot.stage = Stage::Connecting;
        slot.waiting_since = self.cx.now;
        self.advance_connection(index);
    }

    pub(super) fn connect_again(&mut self, index: usize) {
        match self.has_work_left(index) {
            true => self.connect(index),
            false => self.retire(index),
        }
    }

    pub(super) fn advance_connection(&mut self, index: usize) {
        let slot = &mut self.slots[index];
        let Link::Opening(opening) = &mut slot.link else {
            return;
        };
        let (attempt, waker) = &mut **opening;
        let progress = attempt.advance(&Io {
            registry: self.poll.registry(),
            token: Token(index),
            waker,
        });
        let now = self.cx.refresh();
        // Nobody waits past the deadline for a server that went away.
        let give_up = if slot.down_since.is_some() {
            self.timeline.deadline
        } else {
            NEVER
        };
        match progress {
            Progress::Pending { .. } if now >= give_up => self.retire(index),
            Progress::Pending { deadline } => {
                let left =
                    deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
                let due = left.map_or(NEVER, |left| {
                    now + 1 + left.as_micros().min(NEVER as u128) as Micros
                });
                self.timers.set_no_later(index, due.min(give_up));
            }
            Progress::Ready(connection) => self.connection_ready(index, connection),
            Progress::Failed(error) => self.connection_failed(index, &error),
        }
    }

    fn connection_ready(&mut self, index: usize, mut connection: Connection) {
        self.pass_ticks();
        self.timers.cancel(index);
        self.recording.connected(&connection.phases);
        self.settle_outage(index, true);
        let slot = &mut self.slots[index];
        slot.client.connected(Quoting {
            client_encoding: std::mem::take(&mut connection.session.client_encoding),
            standard_conforming_strings: connection.session.standard_conforming_strings,
        });
        slot.readable = slot.closing || !connection.stream.short_read_drains();
        slot.link = Link::Open(connection);
        slot.failed_attempts = 0;
        (slot.preparing, slot.has_queried) = (false, false);
        if self.plan.workload.has_setup() {
            slot.setup_began = Some(self.cx.now);
            let step = slot.client.set_up(&mut self.cx);
            return self.drive(index, step);
        }
        self.put_to_work(index);
    }

    /// Moves the start of a transaction that waited for `\setup`, which is in no latency.
    pub(super) fn finish_setup(&mut self, index: usize) {
        let now = self.cx.refresh();
        self.pass_ticks();
        self.timers.cancel(index);
        let slot = &mut self.slots[index];
        let began = slot.setup_began.take().unwrap_or(now);
        self.recording.setup_time += (now - began.max(self.timeline.start)).max(0);
        if slot.pending {
            slot.scheduled += (now - began.max(slot.scheduled)).max(0);
            slot.began += now - began;
        }
        self.put_to_work(index);
    }

    #[cold]
    pub(super) fn setup_cut_short(&mut self, index: usize, step: Step) {
        let has_started = self.has_started();
        let slot = &mut self.slots[index];
        slot.setup_began = None;
        if let Step::Lost(_) = step {
            slot.link = Link::Closed;
        }
        match step {
            _ if !has_started => {
                let id = slot.client.id();
                self.fail(Failure::new(format!(
                    "client {id} could not complete \\setup"
                )));
            }
            Step::Lost(_) if self.plan.storm.is_some() => {
                self.recording.connections.lost += 1;
                self.visitor_failed(index)
            }
            Step::Lost(_) if self.plan.options.reconnect => self.back_off(index),
            Step::Finish => self.retire(index),
            _ => self.abort(index),
        }
    }

    fn put_to_work(&mut self, index: usize) {
        let slot = &self.slots[index];
        let (pending, scheduled) = (slot.pending, slot.scheduled);
        if !self.has_started() {
            self.slots[index].stage = Stage::Unstarted;
            self.connected += 1;
            self.open_initial_connections();
        } else if !pending {
            self.queue(index, Stage::Between);
        } else if scheduled > self.cx.now {
            self.wait_until(index, Stage::Scheduled, scheduled);
        } else {
            self.queue(index, Stage::Connected);
        }
    }

    fn connection_failed(&mut self, index: usize, error: &ConnectError) {
        self.pass_ticks();
        self.timers.cancel(index);
        self.recording.connection_failed(error);
        let slot = &mut self.slots[index];
        slot.link = Link::Closed;
        let id = slot.client.id();
        let down_for = slot.down_since.map_or(0, |since| self.cx.now - since);
        let hopeless = self.timeline.deadline >= NEVER && down_for > LONGEST_UNTIMED_OUTAGE;
        if let Some(storm) = &self.plan.storm {
            self.visitor_refused(index, error.kind(), storm);
        } else if !self.has_started() {
            self.fail(
                error
                    .to_failure()
                    .then(format!("could not create connection for client {id}")),
            );
        } else if self.plan.options.reconnect && !hopeless {
            self.back_off(index);
        } else {
            crate::console::failure(
                &error
                    .to_failure()
                    .then(format!("client {id} aborted while establishing connection")),
            );
            self.abort(index);
        }
    }

    /// Deals with a connection that was lost in the middle of a transaction.
    #[cold]
    pub(super) fn lose_connection(&mut self, index: usize, verdict: Verdict) -> Option<Step> {
        self.slots[index].link = Link::Closed;
        if !self.cx.rules.reconnect {
            // pgbench does not count it, so neither do the log and the text report.
            self.recording
                .unknown_at_abort(self.slots[index].script, verdict);
            return Some(Step::Abort);
        }
        self.count_transaction(index, verdict);
        match self.plan.storm {
            Some(_) => {
                self.recording.connections.lost += 1;
                self.leave(index)
            }
            None => self.back_off(index),
        }
        None
    }

    /// Deals with a connection that was lost while its client waited for the schedule.
    #[cold]
    pub(super) fn lose_idle_connection(&mut self, index: usize) {
        self.cx.refresh();
        self.slots[index].link = Link::Closed;
        self.back_off(index);
    }

    fn back_off(&mut self, index: usize) {
        self.disconnect(index);
        let slot = &mut self.slots[index];
        if slot.down_since.is_none() {
            slot.down_since = Some(self.cx.now);
            self.outages.client_down(self.cx.now);
        }
        let pause = (FIRST_BACKOFF << slot.failed_attempts.min(16)).min(LONGEST_BACKOFF);
        slot.failed_attempts += 1;
        let due = self.cx.now + jittered(pause);
        self.wait_until(index, Stage::BackingOff, due.min(self.timeline.deadline));
    }

    pub(super) fn settle_outage(&mut self, index: usize, recovered: bool) {
        if self.slots[index].down_since.take().is_some() {
            self.outages
                .client_settled(recovered, self.cx.now, self.timeline.start);
        }
    }

    /// Closes the slot's connection, politely if it is in a state to be.
    pub(super) fn disconnect(&mut self, index: usize) {
        let slot = &mut self.slots[index];
        match std::mem::replace(&mut slot.link, Link::Closed) {
            Link::Open(mut connection) if slot.blocked_at.is_none() => {
                // As in libpq, what a client has queued goes out first, even if it aborted.
                let last_words = slot.client.outgoing();
                last_words.extend_from_slice(TERMINATE);
                let _ = connection.stream.write(last_words);
                last_words.clear();
            }
            Link::Opening(_) => self.recording.connection_abandoned(),
            Link::Open(_) | Link::Closed => {}
        }
        (slot.readable, slot.closing, slot.blocked_at) = (false, false, None);
        slot.flow = Default::default();
    }
}
