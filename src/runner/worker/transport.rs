//! Moving bytes between a client and its socket: one send and one receive a round trip.

use std::io::{ErrorKind, Read, Write};

use mio::Token;
use mio::event::Event;

use super::Worker;
use super::slot::{Link, Stage};
use crate::client::Step;
use crate::console::Failure;
use crate::stats::micros;

/// How many reads a client gets in a row, so that a huge result cannot hold up the others.
const READS_PER_TURN: u32 = 4;

impl Worker<'_> {
    #[inline]
    pub(super) fn socket_event(&mut self, index: usize, event: &Event) {
        let slot = &mut self.slots[index];
        slot.closing |= event.is_read_closed() || event.is_error();
        slot.readable |= event.is_readable() || slot.closing;
        match slot.stage {
            Stage::Exchanging => {
                if slot.blocked_at.is_some() {
                    self.flush(index);
                }
                self.drive(index, Step::Receive);
            }
            Stage::Connecting => self.advance_connection(index),
            Stage::Scheduled if slot.closing && self.plan.options.reconnect => {
                self.lose_idle_connection(index)
            }
            // What came unasked is read with the next reply, as libpq would.
            _ => {}
        }
    }

    #[inline]
    pub(super) fn send(&mut self, index: usize) -> Option<Step> {
        let slot = &mut self.slots[index];
        slot.has_waited = true;
        slot.stage = Stage::Exchanging;
        if !std::mem::replace(&mut slot.preparing, slot.client.is_preparing()) {
            slot.waiting_since = self.cx.now;
        }
        if let Some(storm) = &self.plan.storm {
            self.timers
                .set(index, self.cx.now + micros(storm.timeout_s));
        }
        self.flush(index);
        Some(Step::Receive)
    }

    /// Sends what the socket will take. The reply is read meanwhile, so neither side can stall.
    #[inline]
    fn flush(&mut self, index: usize) {
        let slot = &mut self.slots[index];
        let Link::Open(connection) = &mut slot.link else {
            return;
        };
        let outgoing = slot.client.outgoing();
        let mut sent = slot.blocked_at.unwrap_or(0);
        let blocked = loop {
            match connection.stream.write(&outgoing[sent..]) {
                Ok(count) if sent + count == outgoing.len() => break false,
                Ok(count @ 1..) => sent += count,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) if error.kind() == ErrorKind::WouldBlock => break true,
                // The server's last words may be waiting, and reading finds the end after them.
                Ok(0) | Err(_) => {
                    (slot.readable, slot.closing) = (true, true);
                    break false;
                }
            }
        };
        if !blocked {
            outgoing.clear();
        }
        let was_blocked =
            std::mem::replace(&mut slot.blocked_at, blocked.then_some(sent)).is_some();
        if blocked != was_blocked
            && let Err(error) =
                connection
                    .stream
                    .want_write(self.poll.registry(), Token(index), blocked)
        {
            self.fail(Failure::io("could not watch a socket", &error));
        }
    }

    #[inline]
    pub(super) fn receive(&mut self, index: usize, reads: &mut u32) -> Option<Step> {
        let slot = &mut self.slots[index];
        let (Link::Open(connection), true) = (&mut slot.link, slot.readable) else {
            return None;
        };
        *reads += 1;
        if *reads > READS_PER_TURN {
            self.queue(index, Stage::Exchanging);
            return None;
        }
        let stream = &mut connection.stream;
        let read = stream.read(&mut self.buffer);
        self.cx.refresh();
        let step = match read {
            Ok(count @ 1..) => {
                slot.readable =
                    slot.closing || count == self.buffer.len() || !stream.short_read_drains();
                slot.client.receive(&self.buffer[..count], &mut self.cx)
            }
            Err(error) if error.kind() == ErrorKind::Interrupted => Step::Receive,
            Err(error) if error.kind() == ErrorKind::WouldBlock => {
                slot.readable = false;
                return None;
            }
            Ok(0) | Err(_) => {
                let cause = stream.describe_loss(read.as_ref().err());
                slot.client.connection_lost(&cause, &mut self.cx)
            }
        };
        if self.plan.options.connect_per_transaction {
            self.time_query(index, &step);
        }
        Some(step)
    }

    /// Keeps a connection's first query, which fills the backend's caches, apart from the rest.
    fn time_query(&mut self, index: usize, step: &Step) {
        let slot = &mut self.slots[index];
        if slot.preparing
            || slot.setup_began.is_some()
            || matches!(step, Step::Receive | Step::Lost(_) | Step::Abort)
        {
            return;
        }
        let phases = &mut self.recording.phases;
        let phase = match std::mem::replace(&mut slot.has_queried, true) {
            false => &mut phases.first_query,
            true => &mut phases.later_queries,
        };
        phase.record(self.cx.now - slot.waiting_since);
    }
}
