//! A storm's visitors. The slots are a pool: each arrival takes a vacant one, connects, runs its
//! script once, stays for a while and leaves.

use std::collections::VecDeque;

use super::Worker;
use super::slot::{Link, Stage};
use crate::net::FailureKind;
use crate::record::StormOptions;
use crate::runner::arrivals::Arrivals;
use crate::stats::{FailureCause, Micros, NEVER, Verdict, micros};

/// Few, so that the attempts under way are served between them and their phases stay true.
const ARRIVALS_PER_TURN: usize = 16;
/// The pause before a retry stops doubling after this many times.
const MOST_DOUBLINGS: u32 = 5;

const NOT_SERVED: Verdict = Verdict::Failed(FailureCause::Connection);

/// One job's share of the storm.
pub struct Visitors {
    arrivals: Arrivals,
    vacant: VecDeque<usize>,
    in_flight: usize,
    cap: usize,
    /// What keeps the next arrival waiting, if it is due.
    obstacle: Option<Obstacle>,
    /// The last obstacle, and when it cleared: it delayed the arrivals due by then.
    cleared: (Obstacle, Micros),
}

#[derive(Clone, Copy)]
enum Obstacle {
    Cap,
    Descriptors,
}

impl Visitors {
    pub(in crate::runner) fn new(arrivals: Arrivals, cap: usize) -> Self {
        Visitors {
            arrivals,
            vacant: VecDeque::new(),
            in_flight: 0,
            cap,
            obstacle: None,
            cleared: (Obstacle::Cap, Micros::MIN),
        }
    }

    fn find_obstacle(&self) -> Option<Obstacle> {
        match (self.in_flight >= self.cap, self.vacant.is_empty()) {
            (true, _) => Some(Obstacle::Cap),
            (false, true) => Some(Obstacle::Descriptors),
            (false, false) => None,
        }
    }
}

impl Worker<'_> {
    fn visitors_of(&mut self, index: usize) -> &mut Visitors {
        let visitors = self.jobs[self.slots[index].job].visitors.as_mut();
        visitors.expect("every job of a storm has visitors")
    }

    pub(super) fn open_pool(&mut self) {
        self.unstarted = 0;
        (0..self.slots.len()).for_each(|index| self.vacate(index));
    }

    /// When `admit_arrivals` next has something to do.
    pub(super) fn next_arrival(&self) -> Micros {
        let visitors = self.jobs.iter().flat_map(|job| &job.visitors);
        let open = visitors.filter(|visitors| visitors.arrivals.next() < NEVER);
        let times = open.map(
            |visitors| match visitors.obstacle.and(visitors.find_obstacle()) {
                Some(_) => self.timeline.deadline,
                None => {
                    (self.timeline.launch + visitors.arrivals.next()).min(self.timeline.deadline)
                }
            },
        );
        times.min().unwrap_or(NEVER)
    }

    pub(super) fn admit_arrivals(&mut self) {
        for job in 0..self.jobs.len() {
            for _ in 0..ARRIVALS_PER_TURN {
                let Some(index) = self.take_arrival(job) else {
                    break;
                };
                self.choose_script(index);
                self.connect(index);
            }
            self.close_pool_if_over(job, self.cx.is_past_deadline());
        }
    }

    /// Gives a slot to the job's next arrival, if one is due and there is room.
    fn take_arrival(&mut self, job: usize) -> Option<usize> {
        let now = self.cx.now;
        let visitors = self.jobs[job].visitors.as_mut()?;
        let scheduled = self.timeline.launch + visitors.arrivals.next();
        if scheduled > now {
            return None;
        }
        let obstacle = visitors.find_obstacle();
        if let Some(previous) = std::mem::replace(&mut visitors.obstacle, obstacle) {
            visitors.cleared = (previous, now);
        }
        let index = obstacle.is_none().then(|| visitors.vacant.pop_front())??;
        visitors.arrivals.advance();
        visitors.in_flight += 1;
        let (obstacle, cleared) = visitors.cleared;
        if scheduled <= cleared {
            self.count_held_back(obstacle, 1);
        }
        let slot = &mut self.slots[index];
        (slot.scheduled, slot.began) = (scheduled, now);
        (slot.pending, slot.in_flight, slot.failed_attempts) = (true, true, 0);
        Some(index)
    }

    fn count_held_back(&mut self, obstacle: Obstacle, count: u64) {
        let connections = &mut self.recording.connections;
        match obstacle {
            Obstacle::Cap => connections.held_back_by_cap += count,
            Obstacle::Descriptors => connections.held_back_by_descriptors += count,
        }
    }

    /// After the last arrival, or when `time_is_up`, the vacant slots are done.
    pub(super) fn close_pool_if_over(&mut self, job: usize, time_is_up: bool) {
        let Some(visitors) = &mut self.jobs[job].visitors else {
            return;
        };
        if !time_is_up && visitors.arrivals.next() < NEVER {
            return;
        }
        let unserved = visitors
            .arrivals
            .abandon(self.cx.now.min(self.timeline.deadline) - self.timeline.launch);
        let (vacant, obstacle) = (std::mem::take(&mut visitors.vacant), visitors.obstacle);
        self.unserved += unserved;
        if let Some(obstacle) = obstacle {
            self.count_held_back(obstacle, unserved);
        }
        vacant.into_iter().for_each(|index| self.retire(index));
    }

    pub(super) fn visitor_refused(
        &mut self,
        index: usize,
        kind: FailureKind,
        storm: &StormOptions,
    ) {
        let slot = &mut self.slots[index];
        let pause = micros(storm.backoff_s) << slot.failed_attempts.min(MOST_DOUBLINGS);
        let again = self.cx.now + super::connecting::jittered(pause);
        if slot.failed_attempts >= storm.retries
            || kind == FailureKind::Authentication
            || again >= self.timeline.deadline
        {
            return self.visitor_failed(index);
        }
        slot.failed_attempts += 1;
        self.disconnect(index);
        self.wait_until(index, Stage::BackingOff, again);
    }

    pub(super) fn visitor_retries(&mut self, index: usize) {
        self.recording.connections.retries += 1;
        self.connect(index);
    }

    /// Ends a visitor that got no connection, or no reply in time.
    pub(super) fn visitor_failed(&mut self, index: usize) {
        self.count_transaction(index, NOT_SERVED);
        self.leave(index);
    }

    pub(super) fn visitor_timed_out(&mut self, index: usize) {
        self.recording.connections.replies_timed_out += 1;
        self.visitor_failed(index);
    }

    /// Lets a visitor whose script is over stay for its time.
    pub(super) fn hold(&mut self, index: usize, storm: &StormOptions) {
        self.land(index);
        match (self.cx.now + micros(storm.hold_s)).min(self.timeline.deadline) {
            until if until > self.cx.now => self.wait_until(index, Stage::Holding, until),
            _ => self.leave(index),
        }
    }

    /// Takes a visitor out of the count of those in flight, if it is in it.
    pub(super) fn land(&mut self, index: usize) {
        if std::mem::take(&mut self.slots[index].in_flight) {
            self.visitors_of(index).in_flight -= 1;
        }
    }

    pub(super) fn leave(&mut self, index: usize) {
        if self
            .plan
            .storm
            .as_ref()
            .is_some_and(|storm| storm.drop_socket)
        {
            self.slots[index].link = Link::Closed;
        }
        self.land(index);
        self.disconnect(index);
        self.timers.cancel(index);
        self.vacate(index);
    }

    fn vacate(&mut self, index: usize) {
        (self.slots[index].stage, self.slots[index].pending) = (Stage::Vacant, false);
        self.visitors_of(index).vacant.push_back(index);
    }
}
