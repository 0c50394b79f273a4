//! Throughput, when clients start at different moments.
//!
//! After a warm-up or a ramp, each client is somewhere else in its transaction. So each client, or
//! each shard, is timed by itself, and their rates are added.

use crate::stats::ratio;

/// The work of one client, or of a shard's.
#[derive(Clone)]
pub struct Span {
    pub clients: usize,
    pub transactions: u64,
    pub length_s: f64,
    /// On any clock that all the spans share.
    pub end_s: f64,
}

/// Transactions a second.
///
/// Clients that are out of step also end up to `shortest_s`, one transaction, apart. Any further
/// wait for the last of them counts as time at work, as it does in pgbench: otherwise a client that
/// ends early, because it failed or was served first, would be credited with work it never did.
pub fn sum_of_rates(spans: &[Span], shortest_s: f64) -> f64 {
    let last_end_s = (spans.iter().map(|span| span.end_s)).fold(f64::MIN, f64::max);
    let rate = |span: &Span| {
        let idle_s = (last_end_s - span.end_s - shortest_s).max(0.0);
        ratio(span.transactions as f64, span.length_s + idle_s)
    };
    spans.iter().map(rate).sum()
}

/// For clients that a ramp started on equal numbers of transactions, and so end one by one. If all
/// were at work together, and that did not slow them, the slowest shows what each can do beside the others.
pub fn rate_of_all_at_the_slowest(spans: &[Span]) -> f64 {
    let each = |span: &Span| {
        ratio(
            span.transactions as f64,
            span.length_s * span.clients as f64,
        )
    };
    let clients: usize = spans.iter().map(|span| span.clients).sum();
    clients as f64 * spans.iter().map(each).reduce(f64::min).unwrap_or(0.0)
}
