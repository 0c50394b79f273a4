//! Conditions such as `p99<5ms` that a result must meet.

use std::str::FromStr;

use super::undone::{ResponseTimes, Undone, why_incomplete};
use super::{Record, ThresholdResult};
use crate::stats::{parse_duration, percent};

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
        let measured = match why_incomplete(record) {
            Some(reason) => Err(reason.to_owned()),
            None => self.metric.of(record),
        };
        let meets = |value: f64| match value == self.limit {
            true => self.inclusive,
            false => (value < self.limit) == self.upper_bound,
        };
        let value = measured.as_ref().ok().copied();
        ThresholdResult {
            threshold: self.text.clone(),
            value,
            unit: self.metric.unit().to_owned(),
            met: value.is_some_and(meets),
            reason: measured.err(),
        }
    }
}

impl Metric {
    fn unit(self) -> &'static str {
        match self {
            Metric::Tps => "tps",
            Metric::Mean | Metric::Percentile(_) => "ms",
            Metric::Failures => "transactions",
            Metric::FailurePercentage => "%",
        }
    }

    /// The error says why there is no value.
    fn of(self, record: &Record) -> Result<f64, String> {
        let (counts, undone) = (&record.measured.transactions, Undone::of(record));
        // A storm's arrival that never set out was turned away as surely as any.
        let dropped = undone.cancelled + undone.backlog * u64::from(record.storm.is_some());
        let lost = record.measured.connections.lost_while_held;
        let failures = undone.failed + dropped + lost;
        let times = || ResponseTimes::of(record);
        let value = match self {
            Metric::Tps => Some(record.tps),
            Metric::Mean => times().mean_ms(),
            Metric::Percentile(percentile) => times().percentile_ms(percentile),
            Metric::Failures => Some(failures as f64),
            Metric::FailurePercentage => Some(percent(
                failures,
                counts.total() - counts.failed + failures - lost,
            )),
        };
        value.ok_or_else(|| {
            let all = counts.succeeded.saturating_add(undone.total());
            format!("{} of {all} transactions were not done", undone.total())
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::Outcome;
    use crate::record::warnings::RATE_NOT_REACHED;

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
        for text in [
            "p99<1ms",
            "p50 <= 500us",
            "max<=1ms",
            "mean<0.001s",
            "tps>499",
            "tps>=500",
        ] {
            assert!(met(text, &record), "{text}");
        }
        for text in ["p99<990us", "max<1ms", "mean>1ms", "tps>500"] {
            assert!(!met(text, &record), "{text}");
        }
        record.measured.transactions.failed = 25;
        assert!(met("failures<26", &record) && met("failures<=20%", &record));
        assert!(!met("failures<25", &record) && !met("failures<20%", &record));
    }

    #[test]
    fn a_run_that_measured_nothing_or_did_not_complete_meets_no_threshold() {
        let faults: [fn(&mut Record); 5] = [
            |record| record.measured = Default::default(),
            |record| {
                record.measured = Default::default();
                record.measured.transactions.skipped = 5;
            },
            |record| record.outcome = Outcome::Aborted,
            |record| record.outcome = Outcome::Interrupted,
            |record| record.measured.clients_lost = 1,
        ];
        for text in ["p99<5ms", "mean<5ms", "tps>=0", "failures<1", "failures<1%"] {
            let mut whole = Record::default();
            whole.measured.latency_ms = [10].into_iter().collect();
            whole.measured.transactions.succeeded = 1;
            assert!(met(text, &whole), "{text}");
            for fault in faults {
                let mut record = whole.clone();
                fault(&mut record);
                assert!(!met(text, &record), "{text}");
            }
        }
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
