//! Durations in HDR histograms: a [`Recorder`] while they come in, a [`Distribution`] afterwards.

use base64::prelude::{BASE64_STANDARD, Engine};
use hdrhistogram::Histogram;
use hdrhistogram::serialization::{Deserializer, Serializer, V2DeflateSerializer, V2Serializer};
use serde::{Deserialize, Serialize};

use super::{Micros, ratio};

/// Encoding a histogram takes microseconds, so it is done once for this many single values.
const MOST_LOOSE_VALUES: usize = 256;

/// Exact sums over a set of durations.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Moments {
    pub count: u64,
    pub sum: u64,
    pub sum_of_squares: f64,
    pub min: u64,
    pub max: u64,
}

impl Moments {
    #[inline]
    pub fn add(&mut self, value: u64) {
        if self.count == 0 || value < self.min {
            self.min = value;
        }
        self.max = self.max.max(value);
        self.count += 1;
        self.sum = self.sum.saturating_add(value);
        self.sum_of_squares += value as i64 as f64 * value as i64 as f64;
    }

    pub fn merge(&mut self, other: &Moments) {
        if other.count > 0 && (self.count == 0 || other.min < self.min) {
            self.min = other.min;
        }
        self.max = self.max.max(other.max);
        self.count += other.count;
        self.sum = self.sum.saturating_add(other.sum);
        self.sum_of_squares += other.sum_of_squares;
    }

    pub fn mean_ms(&self) -> f64 {
        ratio(self.sum as f64, self.count as f64) / 1e3
    }

    /// The population's standard deviation.
    pub fn stddev_ms(&self) -> f64 {
        let mean_square = ratio(self.sum_of_squares, self.count as f64) / 1e6;
        (mean_square - self.mean_ms().powi(2)).max(0.0).sqrt()
    }
}

/// How finely a histogram tells values apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    /// To 0.1%, for the few histograms that span a run.
    Fine = 3,
    /// To 0.8% in an eighth of the memory, for the many: intervals and statements.
    Coarse = 2,
}

/// Collects durations. It grows to fit the longest, so none is ever dropped.
#[derive(Clone, Debug)]
pub struct Recorder {
    moments: Moments,
    precision: Precision,
    /// Made on first use: most of a long script's commands may never be timed.
    histogram: Option<Box<Histogram<u64>>>,
}

impl Recorder {
    pub fn new(precision: Precision) -> Self {
        Recorder {
            moments: Moments::default(),
            precision,
            histogram: None,
        }
    }

    #[inline]
    pub fn record(&mut self, duration: Micros) {
        let value = duration.max(0) as u64;
        self.moments.add(value);
        self.histogram
            .get_or_insert_with(|| Box::new(empty_histogram(self.precision as u8)))
            .record(value)
            .expect("an auto-resizing histogram holds any i64");
    }

    pub fn moments(&self) -> &Moments {
        &self.moments
    }

    /// Hands over what was recorded and starts afresh, keeping the memory.
    pub fn take(&mut self) -> Distribution {
        let moments = std::mem::take(&mut self.moments);
        match &mut self.histogram {
            Some(histogram) if moments.count > 0 => {
                let distribution = match moments.count {
                    1 => Distribution {
                        moments,
                        encoded: Box::default(),
                        loose: Some((self.precision, vec![moments.max])),
                    },
                    _ => Distribution::of(moments, histogram),
                };
                histogram.reset();
                distribution
            }
            _ => Distribution::default(),
        }
    }
}

/// Recorded durations, kept in a few hundred bytes.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(into = "Summary", try_from = "Summary")]
pub struct Distribution {
    moments: Moments,
    /// A valid V2 encoding, or empty.
    encoded: Box<[u8]>,
    /// Values that are not in the encoding yet. Lockstep adds one at a time.
    loose: Option<(Precision, Vec<u64>)>,
}

impl PartialEq for Distribution {
    fn eq(&self, other: &Self) -> bool {
        self.moments == other.moments && self.bins() == other.bins()
    }
}

impl Distribution {
    fn of(moments: Moments, histogram: &Histogram<u64>) -> Self {
        Distribution {
            moments,
            encoded: encode(histogram, V2Serializer::new()),
            loose: None,
        }
    }

    /// Of values in microseconds, each with how often it occurs.
    pub fn of_counts(counts: impl Iterator<Item = (u64, u64)>) -> Self {
        let (mut histogram, mut moments) =
            (empty_histogram(Precision::Fine as u8), Moments::default());
        for (value, count) in counts.filter(|&(_, count)| count > 0) {
            if histogram.record_n(value, count).is_err() {
                histogram.saturating_record_n(value, count);
            }
            moments.merge(&Moments {
                count,
                sum: value.saturating_mul(count),
                sum_of_squares: (value as f64).powi(2) * count as f64,
                min: value,
                max: value,
            });
        }
        match moments.count {
            0 => Distribution::default(),
            _ => Distribution::of(moments, &histogram),
        }
    }

    pub fn moments(&self) -> &Moments {
        &self.moments
    }

    pub fn count(&self) -> u64 {
        self.moments.count
    }

    pub fn is_empty(&self) -> bool {
        self.count() == 0
    }

    pub fn mean_ms(&self) -> f64 {
        self.moments.mean_ms()
    }

    pub fn max_ms(&self) -> f64 {
        self.moments.max as f64 / 1e3
    }

    /// The smallest value that `percentile`% of the values do not exceed; 0 when empty.
    pub fn percentile_ms(&self, percentile: f64) -> f64 {
        self.percentiles_ms(&[percentile])[0]
    }

    pub fn percentiles_ms(&self, percentiles: &[f64]) -> Vec<f64> {
        let bins = self.bins();
        let value_at = |&percentile: &f64| {
            // 99.9 / 100 * 1000 is a hair above 999 in binary, which must not become rank 1000.
            let rank = (percentile / 100.0 * self.count() as f64 * (1.0 - 1e-15)).ceil() as u64;
            let mut seen = 0;
            let reached = bins.iter().find(|&&(_, count)| {
                seen += count;
                seen >= rank
            });
            reached.map_or(0.0, |&(value, _)| value as f64 / 1e3)
        };
        percentiles.iter().map(value_at).collect()
    }

    /// The occupied bins in order, as (highest microseconds, count).
    pub fn bins(&self) -> Vec<(u64, u64)> {
        if self.count() == 1 {
            return vec![(self.moments.max, 1)];
        }
        let Some(histogram) = self.histogram() else {
            return Vec::new();
        };
        let bins = histogram.iter_recorded();
        bins.map(|bin| {
            (
                bin.value_iterated_to().min(self.moments.max),
                bin.count_at_value(),
            )
        })
        .collect()
    }

    pub fn merge(&mut self, other: &Distribution) {
        if other.is_empty() {
            return;
        }
        if self.is_empty() {
            return self.clone_from(other);
        }
        self.moments.merge(&other.moments);
        let loose = self.loose.as_ref().map_or(0, |(_, values)| values.len());
        if let (Some((precision, added)), []) = (&other.loose, &*other.encoded)
            && loose + added.len() <= MOST_LOOSE_VALUES
        {
            let (_, values) = self.loose.get_or_insert((*precision, Vec::new()));
            values.extend(added);
        } else if let (Some(mut sum), Some(addend)) = (self.histogram(), other.histogram()) {
            sum.add(addend)
                .expect("an auto-resizing histogram holds any other");
            *self = Distribution::of(self.moments, &sum);
        }
    }

    /// Each value plus the one of the same rank in `other`, so that every percentile is the sum of
    /// the two. That is all that is known of two parts of a wait that were timed apart.
    pub fn plus_by_rank(&self, other: &Distribution) -> Distribution {
        if self.is_empty() || other.is_empty() {
            return self.clone();
        }
        let count = self.count();
        let mut passed = 0;
        // The rank among ours at which each of their bins ends.
        let addends = other.bins().into_iter().map(|(value, how_many)| {
            passed += u128::from(how_many);
            (
                value,
                (passed * u128::from(count) / u128::from(other.count())) as u64,
            )
        });
        let mut addends = addends.peekable();
        let mut histogram = empty_histogram(Precision::Fine as u8);
        let (mut rank, mut sum_of_squares) = (0, 0.0);
        for (value, how_many) in self.bins() {
            let end = rank + how_many;
            while let Some(&(addend, last)) = addends.peek().filter(|_| rank < end) {
                let (sum, shared) = (value.saturating_add(addend), last.min(end) - rank);
                if histogram.record_n(sum, shared).is_err() {
                    histogram.saturating_record_n(sum, shared);
                }
                sum_of_squares += (sum as f64).powi(2) * shared as f64;
                rank += shared;
                addends.next_if(|_| rank == last);
            }
        }
        let (ours, theirs) = (&self.moments, &other.moments);
        let added = (other.mean_ms() * 1e3 * count as f64).round() as u64;
        let moments = Moments {
            count,
            sum: ours.sum.saturating_add(added),
            sum_of_squares,
            min: ours.min.saturating_add(theirs.min),
            max: ours.max.saturating_add(theirs.max),
        };
        Distribution::of(moments, &histogram)
    }

    fn histogram(&self) -> Option<Histogram<u64>> {
        let mut histogram = match (&*self.encoded, &self.loose) {
            ([], loose) => empty_histogram(loose.as_ref()?.0 as u8),
            (mut encoded, _) => Deserializer::new().deserialize(&mut encoded).ok()?,
        };
        histogram.auto(true);
        for &value in self.loose.iter().flat_map(|(_, values)| values) {
            histogram.record(value).ok()?;
        }
        Some(histogram)
    }
}

fn empty_histogram(digits: u8) -> Histogram<u64> {
    Histogram::new(digits).expect("two or three digits are in range")
}

fn encode(histogram: &Histogram<u64>, mut serializer: impl Serializer) -> Box<[u8]> {
    let mut bytes = Vec::new();
    let written = serializer.serialize(histogram, &mut bytes);
    assert!(
        written.is_ok(),
        "counts below 2^63 can be written to memory"
    );
    bytes.into()
}

/// A distribution in JSON. Percentiles are for readers; it is rebuilt from the other fields.
#[derive(Serialize, Deserialize)]
struct Summary {
    count: u64,
    mean: Option<f64>,
    stddev: Option<f64>,
    min: Option<f64>,
    p50: Option<f64>,
    p90: Option<f64>,
    p99: Option<f64>,
    p99_9: Option<f64>,
    max: Option<f64>,
    sum_us: u64,
    sum_of_squares_us: f64,
    histogram: String,
}

impl From<Distribution> for Summary {
    fn from(distribution: Distribution) -> Self {
        let moments = distribution.moments;
        let measured = |value: f64| (moments.count > 0).then_some(value);
        let percentiles = distribution.percentiles_ms(&[50.0, 90.0, 99.0, 99.9]);
        let histogram = distribution.histogram();
        let compressed = histogram.map(|histogram| encode(&histogram, V2DeflateSerializer::new()));
        Summary {
            count: moments.count,
            mean: measured(moments.mean_ms()),
            stddev: measured(moments.stddev_ms()),
            min: measured(moments.min as f64 / 1e3),
            p50: measured(percentiles[0]),
            p90: measured(percentiles[1]),
            p99: measured(percentiles[2]),
            p99_9: measured(percentiles[3]),
            max: measured(distribution.max_ms()),
            sum_us: moments.sum,
            sum_of_squares_us: moments.sum_of_squares,
            histogram: BASE64_STANDARD.encode(compressed.unwrap_or_default()),
        }
    }
}

impl TryFrom<Summary> for Distribution {
    type Error = &'static str;

    fn try_from(summary: Summary) -> Result<Self, Self::Error> {
        if summary.count == 0 {
            return Ok(Distribution::default());
        }
        let bytes = BASE64_STANDARD.decode(&summary.histogram).ok();
        let histogram: Histogram<u64> = bytes
            .and_then(|bytes| Deserializer::new().deserialize(&mut &*bytes).ok())
            .ok_or("a histogram is damaged")?;
        // The bound leaves room to add thousands of results without overflow.
        if histogram.len() != summary.count || summary.count > 1 << 48 {
            return Err("a histogram does not hold as many values as its count says");
        }
        let to_micros = |ms: Option<f64>| (ms.unwrap_or(0.0) * 1e3).round() as u64;
        let moments = Moments {
            count: summary.count,
            sum: summary.sum_us,
            sum_of_squares: summary.sum_of_squares_us,
            min: to_micros(summary.min),
            max: to_micros(summary.max),
        };
        Ok(Distribution::of(moments, &histogram))
    }
}

impl FromIterator<Micros> for Distribution {
    fn from_iter<I: IntoIterator<Item = Micros>>(values: I) -> Self {
        let mut recorder = Recorder::new(Precision::Fine);
        values.into_iter().for_each(|value| recorder.record(value));
        recorder.take()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sum_by_rank_adds_each_percentile_whatever_the_counts() {
        let ours: Distribution = (1..=100).collect();
        for count in [10, 100, 1000] {
            let theirs: Distribution = (1..=count).map(|n| n * 1000 / count).collect();
            let sum = ours.plus_by_rank(&theirs);
            assert_eq!(sum.percentiles_ms(&[10.0, 50.0, 100.0]), [0.11, 0.55, 1.1]);
            assert_eq!(sum.bins().iter().map(|bin| bin.1).sum::<u64>(), 100);
            assert!((sum.mean_ms() - ours.mean_ms() - theirs.mean_ms()).abs() < 1e-6);
        }
    }

    #[test]
    fn percentiles_are_nearest_ranks() {
        let distribution: Distribution = (1..=1000).collect();
        let found = distribution.percentiles_ms(&[0.01, 50.0, 99.0, 99.9, 100.0]);
        assert_eq!(found, [0.001, 0.5, 0.99, 0.999, 1.0]);
    }

    #[test]
    fn a_stall_of_days_is_kept_and_the_maximum_is_exact() {
        let stall = 3 * 86_400 * 1_000_000 + 7;
        let distribution: Distribution = [0, 100, stall].into_iter().collect();
        assert_eq!(distribution.percentile_ms(100.0), stall as f64 / 1e3);
        assert_eq!(distribution.percentile_ms(1.0), 0.0);
    }

    #[test]
    fn merging_equals_recording_together() {
        let values = || (0..5000).map(|n| n * n % 700_001);
        let mut merged: Distribution = values().take(100).collect();
        merged.merge(&values().skip(100).collect());
        merged.merge(&Distribution::default());
        let together: Distribution = values().collect();
        assert_eq!(merged.bins(), together.bins());
        assert_eq!(merged.moments(), together.moments());
    }

    #[test]
    fn merging_one_value_at_a_time_equals_recording_together() {
        for precision in [Precision::Fine, Precision::Coarse] {
            let (mut single, mut all) = (Recorder::new(precision), Recorder::new(precision));
            let mut merged = Distribution::default();
            for value in (0..3 * MOST_LOOSE_VALUES as i64).map(|n| n * n * n % 700_001) {
                single.record(value);
                all.record(value);
                merged.merge(&single.take());
                assert_eq!(merged, all.clone().take());
            }
            let json = serde_json::to_string(&merged).unwrap();
            assert_eq!(serde_json::from_str::<Distribution>(&json).unwrap(), merged);
        }
    }

    #[test]
    fn json_gives_the_same_distribution_back() {
        for distribution in [Distribution::default(), (7..90_000).step_by(13).collect()] {
            let json = serde_json::to_string(&distribution).unwrap();
            assert_eq!(
                serde_json::from_str::<Distribution>(&json).unwrap(),
                distribution
            );
        }
    }

    #[test]
    fn a_count_that_the_histogram_contradicts_is_refused() {
        let mut json = serde_json::to_value((1..=3).collect::<Distribution>()).unwrap();
        json["count"] = 4.into();
        let error = serde_json::from_value::<Distribution>(json).unwrap_err();
        assert!(error.to_string().contains("as many values"), "{error}");
    }
}
