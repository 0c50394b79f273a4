//! Conditions such as `p99<5ms` that a result must meet.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::warnings::RATE_NOT_REACHED;
use super::{Outcome, Record};
use crate::stats::{parse_duration, percent, ratio};

#[derive(Clone, Debug, PartialEq)]
pub struct Threshold {
    text: String,
    metric: Metric,
    upper_bound: bool,
    inclusive: bool,
    limit: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Metric {
    Tps,
    Mean,
    Percentile(f64),
    Failures,
    FailurePercentage,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ThresholdResult {
    pub threshold: String,
    /// `None` when too few transactions ended to tell, which misses the threshold.
    pub value: Option<f64>,
    pub unit: String,
    pub met: bool,
}

impl FromStr for Threshold {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let at = text
            .find(['<', '>'])
            .ok_or("it needs one of <, <=, > and >=")?;
        let (name, comparison) = (text[..at].trim(), &text[at..]);
        let inclusive = comparison[1..].starts_with('=');
        let limit = comparison[1 + usize::from(inclusive)..].trim();
        let percentile = name
            .strip_prefix('p')
            .and_then(|digits| digits.parse::<f64>().ok());
        let metric = match (name, percentile) {
            ("tps", _) => Metric::Tps,
            ("mean", _) => Metric::Mean,
            ("max", _) => Metric::Percentile(100.0),
            ("failures", _) if limit.ends_with('%') => Metric::FailurePercentage,
            ("failures", _) => Metric::Failures,
            (_, Some(percentile)) if percentile > 0.0 && percentile <= 100.0 => {
                Metric::Percentile(percentile)
            }
            _ => {
                return Err(format!(
                    "\"{name}\" is not tps, mean, max, failures or a percentile such as p99"
                ));
            }
        };
        let number = |text: &str| {
            let number = text
                .trim()
                .parse::<f64>()
                .ok()
                .filter(|number| (0.0..f64::INFINITY).contains(number));
            number.ok_or_else(|| format!("\"{limit}\" is not a number"))
        };
        let limit = match metric {
            Metric::Tps | Metric::Failures => number(limit)?,
            Metric::FailurePercentage => number(&limit[..limit.len() - 1])?,
            // A bare number is seconds elsewhere and milliseconds in reports: no guess is safe.
            _ if number(limit).is_ok() => {
                return Err(format!("a latency needs a unit, as in {limit}ms"));
            }
            _ => parse_duration(limit)? * 1e3,
        };
        Ok(Threshold {
            text: text.to_owned(),
            metric,
            upper_bound: comparison.starts_with('<'),
            inclusive,
            limit,
        })
    }
}

impl std::fmt::Display for Threshold {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.text)
    }
}

impl Threshold {
    pub fn bounds_failures(&self) -> bool {
        matches!(self.metric, Metric::Failures | Metric::FailurePercentage)
    }

    pub fn check(&self, record: &Record) -> ThresholdResult {
        let (counts, latency) = (&record.measured.transactions, &record.measured.latency_ms);
        let (cancelled, unserved) = left_undone(record);
        // What may not have committed is not known to have succeeded.
        let dropped = counts.unknown + cancelled + unserved * u64::from(record.storm.is_some());
        let (failures, total) = (counts.failed + dropped, counts.total() + dropped);
        // What never ended counts as slower than all that did.
        let unended = cancelled.saturating_add(unserved) as f64;
        let among_ended = |percentile: f64| {
            let raised = percentile * (1.0 + ratio(unended, counts.succeeded as f64));
            (!latency.is_empty() && raised <= 100.0).then_some(raised)
        };
        let (value, unit) = match self.metric {
            Metric::Tps => (Some(record.tps), "tps"),
            Metric::Mean => (among_ended(100.0).map(|_| latency.mean_ms()), "ms"),
            Metric::Percentile(percentile) => (
                among_ended(percentile).map(|raised| latency.percentile_ms(raised)),
                "ms",
            ),
            Metric::Failures => (Some(failures as f64), "transactions"),
            Metric::FailurePercentage => ((total > 0).then(|| percent(failures, total)), "%"),
        };
        let meets = |value: f64| match value == self.limit {
            true => self.inclusive,
            false => (value < self.limit) == self.upper_bound,
        };
        ThresholdResult {
            threshold: self.text.clone(),
            value,
            unit: unit.to_owned(),
            met: value.is_some_and(meets),
        }
    }
}

/// Transactions that the grace period cut off, and a backlog that is more than a run's last moment.
fn left_undone(record: &Record) -> (u64, u64) {
    let measured = &record.measured;
    let fell_behind = (record.warnings.iter()).any(|warning| warning.code == RATE_NOT_REACHED);
    (
        measured.cancelled * u64::from(record.outcome == Outcome::Completed),
        measured.backlog * u64::from(fell_behind),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn met(text: &str, record: &Record) -> bool {
        text.parse::<Threshold>().unwrap().check(record).met
    }

    #[test]
    fn each_metric_is_compared_in_its_own_unit() {
        let mut record = Record {
            tps: 500.0,
            ..Record::default()
        };
        record.measured.latency_ms = (1..=100).map(|n| n * 10).collect();
        record.measured.transactions.succeeded = 100;
        record.measured.transactions.failed = 25;
        for text in [
            "p99<1ms",
            "p50 <= 500us",
            "max<=1ms",
            "mean<0.001s",
            "tps>499",
            "tps>=500",
            "failures<26",
            "failures<=20%",
        ] {
            assert!(met(text, &record), "{text}");
        }
        for text in [
            "p99<990us",
            "max<1ms",
            "mean>1ms",
            "tps>500",
            "failures<1",
            "failures<20%",
        ] {
            assert!(!met(text, &record), "{text}");
        }
    }

    #[test]
    fn a_latency_that_was_never_measured_is_a_miss() {
        assert!(!met("p99<5ms", &Record::default()));
    }

    #[test]
    fn work_that_never_ended_is_slower_than_any_that_did() {
        let mut record = Record::default();
        record.measured.latency_ms = (1..=100).map(|n| n * 10).collect();
        record.measured.transactions.succeeded = 100;
        record.measured.backlog = 100;
        assert!(met("max<2ms", &record));

        record.warnings = vec![crate::record::Warning::new(RATE_NOT_REACHED, String::new())];
        assert!(met("p25<=500us", &record) && met("p25>490us", &record));
        assert!(!met("p51<1s", &record) && met("failures<1", &record));

        (record.measured.backlog, record.measured.cancelled) = (0, 1);
        assert!(met("p99<2ms", &record));
        for text in ["max<1s", "mean<1s", "failures<1"] {
            assert!(!met(text, &record), "{text}");
        }
    }

    #[test]
    fn malformed_thresholds_name_their_fault() {
        for (text, fault) in [
            ("p99", "one of <"),
            ("p0<1ms", "\"p0\" is not"),
            ("p101<1ms", "\"p101\" is not"),
            ("p99<5", "needs a unit"),
            ("tps>nan", "not a number"),
            ("tps>", "not a number"),
            ("max<5 parsecs", "not a duration"),
        ] {
            let error = text.parse::<Threshold>().unwrap_err();
            assert!(error.contains(fault), "{text}: {error}");
        }
    }
}
