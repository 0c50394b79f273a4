//! Moving bytes between a client and its socket: one send and one receive a round trip.
//!
//! The clients that one poll wakes go through it together: all read, then all run, then all send.
//! A send can hand the core to a backend, which must not come between a reply and its timestamp;
//! and client code runs much faster when no system call has just emptied the caches.

use std::io::{self, ErrorKind, Read, Write};
use std::ops::Range;

use mio::Token;
use mio::event::Event;

use super::Worker;
use super::slot::{Link, Stage};
use crate::client::Step;
use crate::event::Failure;
use crate::stats::{Micros, micros};

const RECEIVE_BUFFER_BYTES: usize = 256 << 10;
/// On some AMD processors, the kernel copies several times slower to an unaligned address.
const READ_ALIGNMENT: usize = 64;

/// The batch under way.
pub struct Traffic {
    /// Slots to read for, and slots to send for.
    unread: Vec<usize>,
    unsent: Vec<usize>,
    /// One for all clients, since each reply is consumed before the next batch.
    buffer: Box<[u8]>,
    filled: usize,
    received: Vec<Received>,
}

struct Received {
    index: usize,
    /// In the buffer.
    bytes: Range<usize>,
    at: Micros,
}

impl Traffic {
    pub fn new(slots: usize) -> Self {
        Traffic {
            unread: Vec::with_capacity(2 * slots),
            unsent: Vec::with_capacity(slots),
            buffer: vec![0; RECEIVE_BUFFER_BYTES].into(),
            filled: 0,
            received: Vec::with_capacity(slots),
        }
    }

    pub fn has_unread(&self) -> bool {
        !self.unread.is_empty()
    }
}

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
                self.receive(index);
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
    pub(super) fn send(&mut self, index: usize) {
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
        self.traffic.unsent.push(index);
    }

    #[inline]
    pub(super) fn send_queued(&mut self) {
        for position in 0..self.traffic.unsent.len() {
            let index = self.traffic.unsent[position];
            self.flush(index);
            self.receive(index);
        }
        self.traffic.unsent.clear();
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
        if blocked != was_blocked {
            let watched = connection
                .stream
                .want_write(self.poll.registry(), Token(index), blocked);
            self.check_watched(watched);
        }
    }

    pub(super) fn check_watched(&mut self, watched: io::Result<()>) {
        if let Err(error) = watched {
            self.fail(Failure::io("could not watch a socket", &error));
        }
    }

    /// Has the client's socket read in the next batch, if there may be anything in it.
    #[inline]
    pub(super) fn receive(&mut self, index: usize) {
        let slot = &mut self.slots[index];
        if slot.readable && !std::mem::replace(&mut slot.read_queued, true) {
            self.traffic.unread.push(index);
        }
    }

    /// Reads once for each client that is waiting for it, and lets the clients go on.
    #[inline]
    pub(super) fn receive_queued(&mut self) {
        // With each command timed, none must be charged for the rest of a batch.
        let most = if self.cx.rules.time_commands {
            1
        } else {
            usize::MAX
        };
        let queued = self.traffic.unread.len();
        for position in 0..queued {
            self.read(self.traffic.unread[position]);
            let traffic = &self.traffic;
            if traffic.received.len() >= most || traffic.filled > traffic.buffer.len() / 2 {
                self.hand_over_replies();
                self.send_queued();
            }
        }
        self.hand_over_replies();
        self.traffic.unread.drain(..queued);
    }

    #[inline]
    fn read(&mut self, index: usize) {
        let slot = &mut self.slots[index];
        slot.read_queued = false;
        let (Link::Open(connection), Stage::Exchanging) = (&mut slot.link, slot.stage) else {
            return;
        };
        let (stream, traffic) = (&mut connection.stream, &mut self.traffic);
        traffic.filled += traffic.buffer[traffic.filled..]
            .as_ptr()
            .align_offset(READ_ALIGNMENT);
        let room = &mut traffic.buffer[traffic.filled..];
        let read = stream.read(room);
        let at = self.cx.refresh();
        match read {
            Ok(count @ 1..) => {
                slot.readable = slot.closing || count == room.len() || !stream.short_read_drains();
                let bytes = traffic.filled..traffic.filled + count;
                traffic.filled = bytes.end;
                traffic.received.push(Received { index, bytes, at });
            }
            Err(error) if error.kind() == ErrorKind::Interrupted => self.receive(index),
            Err(error) if error.kind() == ErrorKind::WouldBlock => {
                slot.readable = false;
                self.listen_again(index);
            }
            Ok(0) | Err(_) => {
                let cause = stream.describe_loss(read.as_ref().err());
                let step = slot.client.connection_lost(&cause, &mut self.cx);
                self.drive(index, step);
            }
        }
    }

    #[inline]
    fn hand_over_replies(&mut self) {
        for position in 0..self.traffic.received.len() {
            let Received {
                index,
                ref bytes,
                at,
            } = self.traffic.received[position];
            self.cx.now = at;
            let step = self.slots[index]
                .client
                .receive(&self.traffic.buffer[bytes.clone()], &mut self.cx);
            match step {
                Step::Receive => self.pace_reading(index, bytes.len(), at),
                _ => self.reply_ended(index),
            }
            if self.plan.options.connect_per_transaction {
                self.time_query(index, &step, at);
            }
            self.drive(index, step);
        }
        self.traffic.received.clear();
        self.traffic.filled = 0;
    }

    /// Keeps a connection's first query, which fills the backend's caches, apart from the rest.
    fn time_query(&mut self, index: usize, step: &Step, at: Micros) {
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
        phase.record(at - slot.waiting_since);
    }
}
