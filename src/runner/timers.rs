use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use crate::stats::{Micros, NEVER};

/// At most one wake-up time for each slot, earliest first.
///
/// Both queues also hold times that were since replaced; `due` tells them apart.
pub(super) struct Timers {
    /// Times that were set in order, as a schedule's are. They need no sorting.
    in_order: VecDeque<(Micros, u32)>,
    others: BinaryHeap<Reverse<(Micros, u32)>>,
    due: Vec<Micros>,
}

impl Timers {
    pub fn new(slots: usize) -> Self {
        Timers {
            in_order: VecDeque::new(),
            others: BinaryHeap::new(),
            due: vec![NEVER; slots],
        }
    }

    pub fn set(&mut self, slot: usize, time: Micros) {
        if std::mem::replace(&mut self.due[slot], time) == time || time >= NEVER {
            return;
        }
        match self.in_order.back().is_none_or(|&(last, _)| last <= time) {
            true => self.in_order.push_back((time, slot as u32)),
            false => self.others.push(Reverse((time, slot as u32))),
        }
    }

    pub fn set_no_later(&mut self, slot: usize, time: Micros) {
        self.set(slot, time.min(self.due[slot]));
    }

    pub fn cancel(&mut self, slot: usize) {
        self.set(slot, NEVER);
    }

    #[inline]
    pub fn earliest(&mut self) -> Micros {
        self.first().map_or(NEVER, |(time, _)| time)
    }

    /// Takes a slot whose time has come.
    #[inline]
    pub fn pop(&mut self, now: Micros) -> Option<usize> {
        let (_, slot) = self.first().filter(|&(time, _)| time <= now)?;
        self.cancel(slot as usize);
        Some(slot as usize)
    }

    /// The earliest entry, after dropping the replaced ones before it.
    #[inline]
    fn first(&mut self) -> Option<(Micros, u32)> {
        let is_replaced = |&(time, slot): &(Micros, u32)| self.due[slot as usize] != time;
        while self.in_order.front().is_some_and(is_replaced) {
            self.in_order.pop_front();
        }
        while self.others.peek().is_some_and(|top| is_replaced(&top.0)) {
            self.others.pop();
        }
        let other = self.others.peek().map(|top| top.0);
        self.in_order
            .front()
            .copied()
            .into_iter()
            .chain(other)
            .min()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_latest_setting_of_a_slot_fires() {
        let mut timers = Timers::new(3);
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
