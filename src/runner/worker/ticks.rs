//! Cutting a worker's measurements into the intervals of the time series.

use super::Worker;
use super::slot::{Link, Slot, Stage};
use crate::runner::monitor::Event;
use crate::runner::{InFlight, Moment};
use crate::stats::{Micros, seconds};

impl Worker<'_> {
    pub(super) fn start_ticks(&mut self) {
        let timeline = &self.timeline;
        self.tick = (timeline.launch - timeline.origin).div_euclid(self.plan.tick);
        self.tick_end = timeline.origin + (self.tick + 1) * self.plan.tick;
        self.tick_clients = if self.plan.options.ramp_s > 0.0 {
            0
        } else {
            self.alive
        };
    }

    #[inline]
    pub(super) fn is_warming_up(&self) -> bool {
        self.tick < 0
    }

    /// Closes the ticks that have ended. Whatever is recorded must call this first.
    #[inline]
    pub(super) fn pass_ticks(&mut self) {
        while self.cx.now >= self.tick_end {
            self.close_tick();
        }
    }

    #[cold]
    fn close_tick(&mut self) {
        let moment = self.take_moment(self.tick_end);
        self.tell(Event::Tick(self.number, moment));
        for log in self.jobs.iter_mut().flat_map(|job| &mut job.log) {
            log.flush(self.tick_end);
        }
        self.tick += 1;
        self.tick_end += self.plan.tick;
        self.tick_clients = self.alive - self.unstarted;
        if self.tick == 0 {
            self.recording.restart(&mut self.cx);
            self.forget_warm_up_backlog();
        }
    }

    /// What the warm-up left undone would be counted on top of the rate, and with its waits.
    fn forget_warm_up_backlog(&mut self) {
        if self.plan.options.rate.is_none() {
            return;
        }
        let start = self.timeline.start;
        for schedule in self.jobs.iter_mut().flat_map(|job| &mut job.schedule) {
            schedule.latest = schedule.latest.max(start);
        }
        for slot in &mut self.slots {
            let began = if slot.pending { start } else { slot.began };
            slot.scheduled = slot.scheduled.max(began.min(start));
        }
    }

    /// The tick under way, up to `end`.
    pub(super) fn take_moment(&mut self, end: Micros) -> Moment {
        let timeline = self.timeline;
        let mut interval = self.recording.take_interval();
        let start = (self.tick_end - self.plan.tick).max(timeline.launch);
        interval.start_s = seconds(start - timeline.start);
        interval.end_at(seconds(end.max(start) - timeline.start));
        // Clients that stop at the deadline were at work for all the time that counts.
        let remaining = if end < timeline.deadline {
            self.alive
        } else {
            self.slots.len() - self.clients_lost as usize
        };
        interval.clients = self.tick_clients.min(remaining) as u64;

        let mut busy: Vec<&Slot> = self.slots.iter().filter(|slot| is_busy(slot)).collect();
        let count = busy.len();
        if count > Moment::OLDEST_KEPT {
            busy.select_nth_unstable_by_key(Moment::OLDEST_KEPT, |slot| busy_since(slot));
            busy.truncate(Moment::OLDEST_KEPT);
        }
        busy.sort_by_key(|slot| busy_since(slot));
        let oldest = busy.into_iter().map(|slot| self.in_flight(slot)).collect();
        Moment {
            tick: self.tick,
            interval,
            busy: count,
            oldest,
        }
    }

    fn in_flight(&self, slot: &Slot) -> InFlight {
        let (backend_pid, activity) = match &slot.link {
            Link::Open(connection) => {
                let label = slot.client.label(&self.plan.workload);
                (
                    Some(connection.session.backend_pid),
                    label.unwrap_or_default(),
                )
            }
            Link::Opening(_) | Link::Closed => (None, "connecting".into()),
        };
        InFlight {
            client: slot.client.id(),
            backend_pid,
            age: self.cx.now - busy_since(slot),
            activity,
        }
    }
}

fn is_busy(slot: &Slot) -> bool {
    slot.stage.is_in_transaction() || slot.stage == Stage::Connecting
}

fn busy_since(slot: &Slot) -> Micros {
    match slot.stage {
        Stage::Exchanging | Stage::Connecting => slot.waiting_since,
        _ => slot.began,
    }
}
