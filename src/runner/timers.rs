use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::stats::{Micros, NEVER};

const RESTATED_SLACK: Micros = 100;

/// At most one wake-up time for each slot, earliest first.
#[derive(Default)]
pub(super) struct Timers {
    /// Also holds times that were since replaced; `due` tells them apart.
    heap: BinaryHeap<Reverse<(Micros, u32)>>,
    due: Vec<Micros>,
}

impl Timers {
    pub fn set(&mut self, slot: usize, time: Micros) {
        if self.due.len() <= slot {
            self.due.resize(slot + 1, NEVER);
        }
        if std::mem::replace(&mut self.due[slot], time) != time && time < NEVER {
            self.heap.push(Reverse((time, slot as u32)));
        }
    }

    /// Like `set`, but keeps a time that is about as early: for limits that are restated often.
    pub fn set_no_later(&mut self, slot: usize, time: Micros) {
        if self
            .due
            .get(slot)
            .is_none_or(|&due| due > time.saturating_add(RESTATED_SLACK))
        {
            self.set(slot, time);
        }
    }

    pub fn cancel(&mut self, slot: usize) {
        self.set(slot, NEVER);
    }

    #[inline]
    pub fn earliest(&mut self) -> Micros {
        while let Some(&Reverse((time, slot))) = self.heap.peek() {
            if self.due[slot as usize] == time {
                return time;
            }
            self.heap.pop();
        }
        NEVER
    }

    /// Takes a slot whose time has come.
    #[inline]
    pub fn pop(&mut self, now: Micros) -> Option<usize> {
        if self.earliest() > now {
            return None;
        }
        let Reverse((_, slot)) = self.heap.pop()?;
        self.due[slot as usize] = NEVER;
        Some(slot as usize)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_latest_setting_of_a_slot_fires() {
        let mut timers = Timers::default();
        timers.set(0, 10);
        timers.set(1, 20);
        timers.set(2, 5);
        timers.set(0, 30);
        timers.cancel(2);
        assert_eq!(timers.earliest(), 20);
        assert_eq!(
            [
                timers.pop(19),
                timers.pop(30),
                timers.pop(30),
                timers.pop(30)
            ],
            [None, Some(1), Some(0), None]
        );
    }
}
