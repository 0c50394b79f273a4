use crate::record::Outage;
use crate::stats::{Micros, seconds};

/// Past this many, the last outage grows to cover the later ones, so that memory stays bounded.
const MOST_OUTAGES: usize = 10_000;

/// Follows which of a worker's clients have lost their connection.
#[derive(Default)]
pub(super) struct Outages {
    ended: Vec<Outage>,
    /// Of the outage under way.
    clients_down: u64,
    connections_lost: u64,
    began: Micros,
    abandoned: bool,
}

impl Outages {
    pub fn client_down(&mut self, now: Micros) {
        if self.clients_down == 0 {
            (self.began, self.connections_lost, self.abandoned) = (now, 0, false);
        }
        self.clients_down += 1;
        self.connections_lost += 1;
    }

    /// A client is connected again, or has stopped trying. Times count from `start`.
    pub fn client_settled(&mut self, recovered: bool, now: Micros, start: Micros) {
        self.abandoned |= !recovered;
        self.clients_down -= 1;
        if self.clients_down > 0 {
            return;
        }
        let outage = Outage {
            start_s: seconds(self.began - start),
            duration_s: seconds(now - self.began),
            connections_lost: self.connections_lost,
            recovered: !self.abandoned,
        };
        match self.ended.get_mut(MOST_OUTAGES - 1) {
            Some(last) => last.absorb(&outage),
            None => self.ended.push(outage),
        }
    }

    pub fn into_list(self) -> Vec<Outage> {
        self.ended
    }
}
