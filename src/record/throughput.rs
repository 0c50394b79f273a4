//! The time that a count of transactions is divided by, when clients start at different moments.
//!
//! After a warm-up or a ramp, each client is somewhere else in its transaction. So each is timed by
//! itself, from the start of its first counted transaction, and the times are averaged.

use crate::stats::ratio;

/// The time at work of one client, or the average of a shard's.
#[derive(Clone)]
pub struct Span {
    pub clients: usize,
    pub length_s: f64,
    /// On any clock that all the spans share.
    pub end_s: f64,
    /// How much earlier than the last it started on its number of transactions.
    pub head_start_s: f64,
}

/// Clients that are out of step also end up to `shortest_s`, one transaction, apart. Any further
/// wait for the last of them counts as time at work, as it does in pgbench: otherwise a client that
/// ends early, because it failed or was served first, would be credited with work it never did.
pub fn time_at_work(spans: impl Iterator<Item = Span> + Clone, shortest_s: f64) -> f64 {
    let last_end_s = (spans.clone().map(|span| span.end_s)).fold(f64::MIN, f64::max);
    let (mut clients, mut total_s) = (0.0, 0.0);
    for span in spans {
        let idle_s = (last_end_s - span.end_s - span.head_start_s - shortest_s).max(0.0);
        clients += span.clients as f64;
        total_s += span.clients as f64 * (span.length_s + idle_s).max(0.0);
    }
    ratio(total_s, clients)
}
