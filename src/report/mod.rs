//! Results as text. Each report is a function of a record, and of nothing else.

pub mod html;
mod latency;
mod observation;
mod pgbench;
pub mod progress;
mod shards;
pub mod storm;
pub mod study;
mod table;

use std::fmt::Write;

pub use latency::{DEFAULT_PERCENTILES, overview};
pub use table::Table;

use crate::record::{Record, ThresholdResult};

/// pgbench's report, and what flags added to it.
pub fn text(record: &Record) -> Vec<u8> {
    let mut report = match &record.storm {
        Some(storm) => storm::report(record, storm).into_bytes(),
        None => pgbench::report(record),
    };
    let mut extras = String::new();
    extras += &observation::text(record);
    extras += &shards::text(record);
    extras += &thresholds(record);
    report.extend(extras.bytes());
    report
}

fn thresholds(record: &Record) -> String {
    let mut lines = String::new();
    for result in &record.thresholds {
        let verdict = if result.met { "met" } else { "missed" };
        let value = measured_value(result);
        let _ = writeln!(lines, "threshold {}: {verdict} ({value})", result.threshold);
    }
    lines
}

fn measured_value(result: &ThresholdResult) -> String {
    match (result.value, result.unit.as_str()) {
        (None, _) => result.why_no_value().to_owned(),
        (Some(value), "transactions") => format!("{value} transactions"),
        (Some(value), "%") => format!("{value:.3}%"),
        (Some(value), unit) => format!("{value:.3} {unit}"),
    }
}
