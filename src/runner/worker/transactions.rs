//! A client's life: choosing, scheduling, running and counting transactions.
//!
//! A method that returns `None` has left the slot waiting for something, or done.

use super::Worker;
use super::slot::Stage;
use crate::client::Step;
use crate::console;
use crate::runner::monitor::Event;
use crate::runner::recording::Ended;
use crate::runner::shell::Shell;
use crate::stats::Verdict;

/// How many slots of the schedule a client skips before it gives the others a turn.
const SKIPS_PER_TURN: usize = 64;

impl Worker<'_> {
    #[inline]
    pub(super) fn drive_if_any(&mut self, index: usize, step: Option<Step>) {
        if let Some(step) = step {
            self.drive(index, step);
        }
    }

    /// Takes a client's steps until it has to wait.
    pub(super) fn drive(&mut self, index: usize, first: Step) {
        let mut next = Some(first);
        while let Some(step) = next {
            if !self.cx.messages.is_empty() {
                self.print_messages();
            }
            next = match step {
                Step::Send => return self.send(index),
                Step::Receive => return self.receive(index),
                Step::Ready => return self.finish_setup(index),
                Step::Lost(_) | Step::Finish | Step::Abort
                    if self.slots[index].setup_began.is_some() =>
                {
                    return self.setup_cut_short(index, step);
                }
                Step::End(verdict) => self.end_transaction(index, verdict),
                Step::Lost(verdict) => self.lose_connection(index, verdict),
                Step::Sleep(until) => return self.wait_until(index, Stage::Sleeping, until),
                Step::Yield => return self.queue(index, Stage::Yielded),
                Step::Shell {
                    line,
                    capture_output,
                } => {
                    let slot = &mut self.slots[index];
                    slot.stage = Stage::InShell;
                    slot.shell = Some(Shell::start(line, capture_output, &self.mailbox, index));
                    None
                }
                Step::Finish => return self.retire(index),
                Step::Abort => return self.abort(index),
            };
        }
    }

    pub(super) fn start_client(&mut self, index: usize) -> Option<Step> {
        self.unstarted -= 1;
        let slot = &mut self.slots[index];
        slot.stage = Stage::Between;
        if let Some(schedule) = &mut self.jobs[slot.job].schedule
            && self.plan.options.ramp_s > 0.0
        {
            schedule.ramp_up();
        }
        self.next_transaction(index)
    }

    #[inline]
    pub(super) fn has_work_left(&self, index: usize) -> bool {
        let quota = self.plan.options.transactions;
        !self.cx.is_past_deadline()
            && !self.halted
            && quota.is_none_or(|quota| self.slots[index].completed < quota)
    }

    #[inline]
    pub(super) fn next_transaction(&mut self, index: usize) -> Option<Step> {
        if !self.has_work_left(index) {
            return Some(Step::Finish);
        }
        self.choose_script(index);
        match self.plan.options.rate {
            Some(_) => self.take_slot_of_schedule(index),
            None => self.begin_transaction(index),
        }
    }

    #[inline]
    pub(super) fn choose_script(&mut self, index: usize) {
        let (slot, workload) = (&mut self.slots[index], &self.plan.workload);
        let job = &mut self.jobs[slot.job];
        slot.script = workload.choose(&mut job.script_choice);
        if self.plan.debug {
            let name = &workload.scripts[slot.script].program.name;
            console::info(format!(
                "client {} executing script \"{name}\"",
                slot.client.id()
            ));
        }
    }

    pub(super) fn take_slot_of_schedule(&mut self, index: usize) -> Option<Step> {
        for _ in 0..SKIPS_PER_TURN {
            let slot = &mut self.slots[index];
            let scheduled = self.jobs[slot.job].schedule.as_mut()?.next_slot();
            slot.scheduled = scheduled;
            if self.cx.is_late(scheduled) {
                self.count_transaction(index, Verdict::Skipped);
                match self.has_work_left(index) {
                    true => continue,
                    false => return Some(Step::Finish),
                }
            }
            if scheduled > self.timeline.deadline {
                return Some(Step::Finish);
            }
            if scheduled <= self.cx.now {
                return self.begin_transaction(index);
            }
            slot.pending = true;
            self.wait_until(index, Stage::Scheduled, scheduled);
            return None;
        }
        self.queue(index, Stage::Skipping);
        None
    }

    pub(super) fn start_scheduled(&mut self, index: usize) -> Option<Step> {
        match self.has_work_left(index) {
            true => self.begin_transaction(index),
            false => Some(Step::Finish),
        }
    }

    /// Begins the chosen transaction, connecting first if need be.
    #[inline]
    pub(super) fn begin_transaction(&mut self, index: usize) -> Option<Step> {
        let slot = &mut self.slots[index];
        if !slot.is_connected() {
            slot.pending = true;
            self.connect(index);
            return None;
        }
        slot.pending = false;
        slot.has_waited = false;
        // A storm's arrival began when it set out to connect.
        if self.plan.storm.is_none() {
            slot.began = self.cx.now;
            if self.plan.options.rate.is_none() {
                slot.scheduled = slot.began;
            }
        }
        Some(slot.client.begin(slot.script, slot.scheduled, &mut self.cx))
    }

    #[inline]
    fn end_transaction(&mut self, index: usize, verdict: Verdict) -> Option<Step> {
        self.count_transaction(index, verdict);
        let slot = &mut self.slots[index];
        slot.stage = Stage::Between;
        if !slot.client.check_block_closed(&mut self.cx) {
            return Some(Step::Abort);
        }
        if let Some(storm) = &self.plan.storm {
            self.hold(index, storm);
            return None;
        }
        if self.plan.options.connect_per_transaction {
            self.disconnect(index);
        } else if !slot.has_waited {
            self.queue(index, Stage::Between);
            return None;
        }
        self.next_transaction(index)
    }

    #[inline]
    pub(super) fn count_transaction(&mut self, index: usize, verdict: Verdict) {
        self.pass_ticks();
        let counted = !self.is_warming_up();
        let slot = &mut self.slots[index];
        let job = &mut self.jobs[slot.job];
        slot.completed += u64::from(counted);
        let ended = Ended {
            client: slot.client.id(),
            number: slot.completed,
            script: slot.script,
            verdict,
            retries: if verdict == Verdict::Skipped || slot.pending {
                0
            } else {
                slot.client.retries()
            },
            at: self.cx.now,
            latency: self.cx.now - slot.scheduled,
            lag: (job.schedule.is_some() || job.visitors.is_some())
                .then_some(slot.began - slot.scheduled),
            late: self.cx.is_late(slot.scheduled),
        };
        self.recording.transaction(&ended);
        if let (Some(log), true) = (&mut job.log, counted) {
            log.add(&ended, &mut job.sampling);
        }
    }

    /// Ends a client that has said why it cannot go on.
    #[cold]
    pub(super) fn abort(&mut self, index: usize) {
        self.clients_lost += 1;
        self.retire(index);
        if self.plan.exit_on_abort && !self.halted {
            let job = self.jobs[self.slots[index].job].number;
            console::error(format!("Run was aborted due to an error in thread {job}"));
            self.halted = true;
            self.tell(Event::Aborted);
        }
    }

    /// Takes a client out of the run for good.
    pub(super) fn retire(&mut self, index: usize) {
        let slot = &mut self.slots[index];
        match std::mem::replace(&mut slot.stage, Stage::Done) {
            Stage::Done => return,
            Stage::Unstarted => self.unstarted -= 1,
            _ => {}
        }
        let was_due = slot.scheduled <= self.cx.now.min(self.timeline.deadline);
        self.unserved += u64::from(slot.pending && was_due && self.plan.options.rate.is_some());
        slot.shell = None;
        self.jobs[slot.job].last_retired = self.cx.now;
        self.alive -= 1;
        self.timers.cancel(index);
        self.land(index);
        self.settle_outage(index, false);
        self.disconnect(index);
    }
}
