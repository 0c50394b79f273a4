use bstr::BString;

use super::Timeline;
use crate::event::Failure;
use crate::record::Interval;
use crate::stats::Micros;

/// Follows a run while it goes on. Its methods are called on the thread that called `run`.
pub trait Watcher {
    /// All clients are connected. Returns when they are to start, if not at once.
    fn connected(&mut self) -> Result<Option<Micros>, Failure> {
        Ok(None)
    }

    fn started(&mut self, _timeline: &Timeline) {}

    /// A tick has ended on every worker.
    fn tick(&mut self, _moment: &Moment) {}

    /// Asked many times a second.
    fn direction(&mut self) -> Direction {
        Direction::GoOn
    }
}

/// Either of two watchers can appoint the start or end the run.
impl<A: Watcher, B: Watcher + ?Sized> Watcher for (Option<A>, &mut B) {
    fn connected(&mut self) -> Result<Option<Micros>, Failure> {
        let first = self.0.as_mut().map_or(Ok(None), A::connected)?;
        Ok(first.max(self.1.connected()?))
    }

    fn started(&mut self, timeline: &Timeline) {
        self.0.iter_mut().for_each(|first| first.started(timeline));
        self.1.started(timeline);
    }

    fn tick(&mut self, moment: &Moment) {
        self.0.iter_mut().for_each(|first| first.tick(moment));
        self.1.tick(moment);
    }

    fn direction(&mut self) -> Direction {
        let first = self.0.as_mut().map_or(Direction::GoOn, A::direction);
        first.max(self.1.direction())
    }
}

/// Watches nothing.
impl Watcher for () {}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Direction {
    GoOn,
    /// End the run as its deadline would.
    Finish,
}

/// A tick, and the state of the clients at its end.
pub struct Moment {
    /// Tick 0 starts at the timeline's origin; the warm-up's are negative.
    pub tick: i64,
    pub interval: Interval,
    /// How many clients are in the middle of something, and those that have been for longest.
    pub busy: usize,
    pub oldest: Vec<InFlight>,
}

pub struct InFlight {
    pub client: u32,
    pub backend_pid: Option<i32>,
    pub age: Micros,
    pub activity: BString,
}

impl Moment {
    pub(super) const OLDEST_KEPT: usize = 3;

    pub(super) fn merge(&mut self, other: Moment) {
        self.interval.merge(&other.interval);
        self.busy += other.busy;
        self.oldest.extend(other.oldest);
        self.oldest.sort_by_key(|in_flight| -in_flight.age);
        self.oldest.truncate(Self::OLDEST_KEPT);
    }
}
