//! All that a client's generated values depend on.

use super::Random;

/// The counter of `sequence()`. Those of the feeds follow it.
pub(super) const SEQUENCE: usize = 0;

/// What generators need to know of the run.
#[derive(Clone, Copy, Debug, Default)]
pub struct Setting {
    /// In all its threads and processes.
    pub clients: u32,
    /// Turns the clock that [`Stream::begin`] is given into microseconds since 1970.
    pub epoch_shift: i64,
}

/// One client's source of values. Clients share nothing, so the same seed gives the same data
/// however they are spread over threads and processes.
#[derive(Clone, Debug)]
pub struct Stream {
    pub(super) random: Random,
    client: u32,
    counters: Vec<Counter>,
    /// When the transaction began, on the caller's clock.
    pub(super) began: i64,
    /// Where a retry starts again.
    random_at_start: Random,
    counters_at_start: Vec<Counter>,
}

/// A client's place in a supply of numbers.
#[derive(Clone, Copy, Debug)]
struct Counter {
    next: u64,
    /// How far apart its group's numbers are, since other groups may take those between.
    stride: u64,
}

/// A group of clients gets every `groups`-th number of a supply, from `index` on.
#[derive(Clone, Copy, Debug)]
pub(super) struct Share {
    pub counter: usize,
    pub index: u64,
    pub groups: u64,
}

impl Stream {
    pub fn new(client: u32, random: Random) -> Self {
        Stream {
            random_at_start: random.clone(),
            random,
            client,
            counters: Vec::new(),
            began: 0,
            counters_at_start: Vec::new(),
        }
    }

    pub(super) fn keep_to(&mut self, share: Share) {
        *self.counter(share.counter) = Counter {
            next: share.index + u64::from(self.client) * share.groups,
            stride: share.groups,
        };
    }

    /// Keeps to the shares of `earlier`, a lone client 0, and leaves out the numbers that it has taken.
    pub fn follow(&mut self, earlier: &Stream) {
        let client = u64::from(self.client);
        self.counters = (earlier.counters.iter())
            .map(|&Counter { next, stride }| Counter {
                next: next + client * stride,
                stride,
            })
            .collect();
    }

    /// Marks the start of a transaction.
    #[inline]
    pub fn begin(&mut self, now: i64) {
        self.began = now;
        self.random_at_start = self.random.clone();
        if !self.counters.is_empty() {
            self.counters_at_start.clone_from(&self.counters);
        }
    }

    /// Goes back to the start of the transaction.
    pub fn rewind(&mut self) {
        self.random = self.random_at_start.clone();
        self.counters.clone_from(&self.counters_at_start);
    }

    /// This client's next number, when 0, 1, 2... are dealt out to all the clients in turn.
    pub(super) fn deal(&mut self, counter: usize, clients: u32) -> u64 {
        let Counter { next, stride } = self.counter(counter);
        std::mem::replace(next, *next + u64::from(clients) * *stride)
    }

    fn counter(&mut self, index: usize) -> &mut Counter {
        if self.counters.len() <= index {
            let (next, stride) = (self.client.into(), 1);
            self.counters.resize(index + 1, Counter { next, stride });
        }
        &mut self.counters[index]
    }
}
