//! Thresholds, with what was measured for them.

use std::fmt::Write;

use crate::record::{Record, ThresholdResult};

pub fn text(record: &Record) -> String {
    let mut lines = String::new();
    for result in &record.thresholds {
        let verdict = if result.met { "met" } else { "missed" };
        let value = measured_value(result);
        let _ = writeln!(lines, "threshold {}: {verdict} ({value})", result.threshold);
    }
    lines
}

pub fn measured_value(result: &ThresholdResult) -> String {
    match (result.value, result.unit.as_str()) {
        (None, _) => result.why_no_value().to_owned(),
        (Some(value), "transactions") => format!("{value} transactions"),
        (Some(value), "%") => format!("{value:.3}%"),
        (Some(value), unit) => format!("{value:.3} {unit}"),
    }
}
