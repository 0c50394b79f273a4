//! Transactions that are long beside the run and its warm-up.

use std::time::Duration;

use super::*;
use crate::support::{Mock, Reply, number_at};

/// The lengths are such that the slower server ends as many transactions in the measured time as
/// the faster, the first of them just after the warm-up, and its last one sooner.
#[test]
fn a_transaction_that_straddles_the_warm_up_does_not_turn_slower_into_faster() {
    let [old, new] = [460, 540].map(|ms| {
        Mock::answering(move |query| match query.sql.contains("'work'") {
            true => Reply::ok().after(Duration::from_millis(ms)),
            false => Reply::rows(&["none"], &[]),
        })
    });
    let out = quick("compare")
        .args([server("old", &old), server("new", &new)])
        .script("SELECT 'work';")
        .words("-n --warmup 500ms -T 500ms --tolerance 0")
        .run();
    let change = number_at(comparison(&saved(&out)), "difference_percent.value");
    assert!((-19.0..-10.0).contains(&change), "not -14.8%: {out}");
    out.exits(1);
}
