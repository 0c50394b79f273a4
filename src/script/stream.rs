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
    /// The client's next number from each supply.
    counters: Vec<u64>,
    /// When the transaction began, on the caller's clock.
    pub(super) began: i64,
    /// Where a retry starts again.
    random_at_start: Random,
    counters_at_start: Vec<u64>,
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

    /// Leaves out the numbers that `earlier`, a lone client 0, has taken.
    pub fn follow(&mut self, earlier: &Stream) {
        let client = u64::from(self.client);
        self.counters = (earlier.counters.iter())
            .map(|taken| taken + client)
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
        if self.counters.len() <= counter {
            self.counters.resize(counter + 1, self.client.into());
        }
        let number = self.counters[counter];
        self.counters[counter] += u64::from(clients);
        number
    }
}
