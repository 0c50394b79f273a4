//! Values that a run hands out only once, even to several groups of clients.

use std::collections::HashMap;
use std::path::PathBuf;

use super::stream::{SEQUENCE, Share};
use super::{Random, Stream, Symbols};

#[derive(Clone, PartialEq, Eq, Hash)]
enum Supply {
    Sequence,
    UniqueRows(PathBuf),
}

impl Symbols {
    /// Whether the scripts call `sequence()`, or have a `unique` feed.
    pub fn has_unique_values(&self) -> bool {
        !self.supplies().is_empty()
    }

    /// By their counters.
    fn supplies(&self) -> HashMap<usize, Supply> {
        let feeds = self.feeds.unique_ones();
        (feeds.map(|(counter, path)| (counter, Supply::UniqueRows(path.into()))))
            .chain(self.calls_sequence.then_some((SEQUENCE, Supply::Sequence)))
            .collect()
    }

    /// The stream of a lone client 0, for all the clients to [follow](Stream::follow).
    pub fn first_stream(&self, random: Random) -> Stream {
        let mut stream = Stream::new(0, random);
        (self.shares.iter()).for_each(|share| stream.keep_to(*share));
        stream
    }
}

/// Deals each supply out in turn to the groups that draw on it.
pub fn divide_supplies(groups: &mut [&mut Symbols]) {
    let mut takers = HashMap::<Supply, Vec<(usize, usize)>>::new();
    for (group, symbols) in groups.iter().enumerate() {
        for (counter, supply) in symbols.supplies() {
            takers.entry(supply).or_default().push((group, counter));
        }
    }
    for mut takers in takers.into_values() {
        takers.sort_unstable();
        let by_group = || takers.chunk_by(|a, b| a.0 == b.0);
        let count = by_group().count() as u64;
        for (index, counters) in (0..).zip(by_group()).filter(|_| count > 1) {
            for &(group, counter) in counters {
                groups[group].shares.push(Share {
                    counter,
                    index,
                    groups: count,
                });
            }
        }
    }
}
