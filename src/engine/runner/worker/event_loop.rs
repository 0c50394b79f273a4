//! Waiting for something to happen, and giving each client whose turn it is that turn.

use std::future::poll_fn;
use std::pin::pin;
use std::task::{self, Poll};

use futures_util::FutureExt;

use super::slot::Stage;
use super::state::{Assignment, Worker};
use crate::base::stats::NEVER;
use crate::base::sys;
use crate::engine::client::Client;
use crate::engine::runner::system::{System, Wake};

/// How many timers, and how many clients with work at hand, get a turn between two waits.
const TURNS_PER_WAIT: usize = 64;
/// Starting to connect counts as this many turns, so that the attempts under way are served in
/// between and their phases stay true.
const TURNS_PER_ATTEMPT: usize = 4;
/// Enough for the variables of a short script, and for its statement.
const PREFETCHED_BYTES: usize = 128;

/// The life of a worker's thread. It ends when the session halts, or after a run without a pause,
/// and gives back the clients.
pub fn run<S: System>(given: Assignment, system: S) -> Vec<Client> {
    let clients = live(given, system, false).now_or_never();
    clients.expect("only an inline worker yields")
}

/// As [`run`], on the session's thread. Outside a run, the future yields after each wait, so that
/// the session can read its events. It wakes nobody.
pub async fn run_inline<S: System>(given: Assignment, system: S) {
    live(given, system, true).await;
}

async fn live<S: System>(mut given: Assignment, system: S, is_inline: bool) -> Vec<Client> {
    let jobs = std::mem::take(&mut given.jobs);
    // The halt wakes the worker itself, even while its session waits for stderr.
    let mut halt = pin!(given.halt.cancelled());
    let waker = system.waker();
    let mut worker = Worker::new(&given, jobs, system);
    worker.halted = (halt.as_mut().poll(&mut task::Context::from_waker(&waker))).is_ready();

    let mut wakes = Vec::new();
    worker.open_connections();
    // Clients that connect later are ready already.
    let mut may_be_ready = is_inline;
    let work = poll_fn(|_| match std::mem::take(&mut may_be_ready) {
        true => Poll::Pending,
        false => worker.work(is_inline, &mut wakes),
    });
    work.await;
    worker.cancel_statements(&mut wakes);
    (0..worker.slots.len()).for_each(|index| worker.disconnect(index));
    worker.slots.into_iter().map(|slot| slot.client).collect()
}

impl<S: System> Worker<'_, S> {
    fn work(&mut self, is_inline: bool, wakes: &mut Vec<Wake<S::Connection>>) -> Poll<()> {
        if is_inline {
            self.handle_wake(Wake::Mail);
        }
        let mut has_worked = self.is_running();
        loop {
            let is_over = self.run.alive == 0 || self.cx.now >= self.orders.timeline.cutoff;
            if self.is_running() && (is_over || self.halted) {
                // Cancelling statements takes the wakes, and a halt's may be among them.
                self.halted |= !self.end_run(wakes) || self.given.halt.is_cancelled();
            }
            if self.halted {
                return Poll::Ready(());
            }
            if is_inline && has_worked && !self.is_running() {
                return Poll::Pending;
            }
            self.turn(wakes);
            has_worked = true;
        }
    }

    #[inline]
    fn turn(&mut self, wakes: &mut Vec<Wake<S::Connection>>) {
        let began = self.cx.now;
        let due = (self.timers.earliest().min(self.opening.due))
            .min(self.run.tick_end)
            .min(self.orders.timeline.cutoff);
        let has_work_at_hand =
            !self.ready.is_empty() || !self.batch.unread.is_empty() || due <= began;
        let may_poll = self.group.busy_wait && self.batch.expects_reply && !has_work_at_hand;
        if !(may_poll && self.system.busy_wait(due, wakes))
            && let Err(error) = self.system.wait((!has_work_at_hand).then_some(due), wakes)
        {
            self.fail_on("could not wait for the server", &error);
        }
        for wake in wakes.drain(..) {
            match wake {
                Wake::Socket {
                    slot,
                    readable,
                    closing,
                } => self.socket_changed(slot, readable, closing),
                wake => self.handle_wake(wake),
            }
        }
        self.receive_queued();
        self.send_queued();
        self.cx.refresh();
        self.pass_time();
        self.fire_timers();
        self.serve_queue();
        if !self.batch.unread.is_empty() {
            self.receive_queued();
            self.send_queued();
        }
        if has_work_at_hand {
            self.run.time_behind += self.cx.now - began;
        }
        if self.opening.due < NEVER {
            self.check_opening();
        }
    }

    #[cold]
    fn handle_wake(&mut self, wake: Wake<S::Connection>) {
        self.cx.refresh();
        let stage_of = |index: usize| self.slots[index].stage;
        match wake {
            _ if self.halted => {}
            Wake::Mail => {
                while let Ok(orders) = self.given.inbox.try_recv() {
                    self.follow(orders);
                }
                self.halted |= self.given.halt.is_cancelled();
            }
            Wake::LogIn(index, outcome) if stage_of(index) == Stage::Connecting => {
                self.attempt_ended(index, *outcome);
            }
            Wake::Shell(index, result) if stage_of(index) == Stage::InShell => {
                let slot = &mut self.slots[index];
                slot.has_task = false;
                let step = slot.client.shell_finished(*result, &mut self.cx);
                self.drive(index, Some(step));
            }
            // The client has stopped waiting for it.
            _ => {}
        }
    }

    #[inline]
    fn fire_timers(&mut self) {
        let mut turns = 0;
        while turns < TURNS_PER_WAIT
            && let Some(index) = self.timers.pop(self.cx.now)
        {
            let step = match self.slots[index].stage {
                Stage::Unstarted => self.start_client(index),
                Stage::Scheduled => self.start_scheduled(index),
                Stage::Idle => self.next_transaction(index),
                Stage::Sleeping => Some(self.slots[index].client.resume(&mut self.cx)),
                _ => {
                    self.wait_is_over(index);
                    None
                }
            };
            self.drive(index, step);
            // Among thousands, the next client is not in the cache. It can arrive during the send.
            let next = self.timers.next_slot().unwrap_or(index);
            sys::prefetch(&self.slots[next]);
            self.send_queued();
            for buffer in self.slots[next].client.buffers() {
                sys::prefetch(buffer.cast::<[u8; PREFETCHED_BYTES]>());
            }
            self.cx.refresh();
            turns += match self.slots[index].stage {
                Stage::Connecting => TURNS_PER_ATTEMPT,
                _ => 1,
            };
        }
    }

    fn wait_is_over(&mut self, index: usize) {
        match self.slots[index].stage {
            Stage::BackingOff => self.connect_again(index),
            Stage::Holding => self.leave(index),
            Stage::Exchanging if self.slots[index].flow.muted => self.read_more(index),
            Stage::Exchanging => self.reply_timed_out(index),
            Stage::Connecting | Stage::HeldBack => self.retire(index),
            _ => {}
        }
    }

    #[inline]
    fn serve_queue(&mut self) {
        for _ in 0..TURNS_PER_WAIT {
            let Some(index) = self.ready.pop_front().filter(|_| !self.halted) else {
                break;
            };
            let step = match self.slots[index].stage {
                Stage::Between => self.next_transaction(index),
                Stage::Skipping => self.take_time_of_schedule(index),
                Stage::Connected => self.begin_script(index),
                Stage::Yielded => Some(self.slots[index].client.resume(&mut self.cx)),
                _ => None,
            };
            self.drive(index, step);
            self.send_queued();
            // A turn that ends in a yield was a long one, and replies have been waiting.
            if self.slots[index].stage == Stage::Yielded {
                break;
            }
        }
    }
}
