//! What a study concludes.

use serde::{Deserialize, Serialize};

use super::Factor;
use super::figures::figure;
use crate::record::WaitGrowth;

/// From the best to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Equivalent,
    Faster,
    Inconclusive,
    Slower,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        match self {
            Verdict::Equivalent => "equivalent",
            Verdict::Faster => "faster",
            Verdict::Inconclusive => "inconclusive",
            Verdict::Slower => "slower",
        }
    }
}

/// A verdict as reports word it, which tells the inconclusive ones apart. From the best to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    Equivalent,
    Faster,
    /// Either of those two.
    NotSlower,
    Inconclusive,
    /// A caveat keeps the interval from deciding.
    NotJudged,
    Slower,
}

impl Standing {
    pub const WORST_FIRST: [Standing; 6] = [
        Standing::Slower,
        Standing::NotJudged,
        Standing::Inconclusive,
        Standing::NotSlower,
        Standing::Faster,
        Standing::Equivalent,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Standing::Equivalent => "equivalent",
            Standing::Faster => "faster",
            Standing::NotSlower => "not slower",
            Standing::Inconclusive => "inconclusive",
            Standing::NotJudged => "not judged",
            Standing::Slower => "slower",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Estimate {
    pub value: f64,
    /// Low and high, at 95%. One round gives none.
    pub interval: Option<[f64; 2]>,
}

/// A target against the baseline, in one cell.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Comparison {
    /// A sweep gives none.
    pub verdict: Option<Verdict>,
    /// The change in the metric. Its interval is the one that the verdict rests on.
    pub difference_percent: Option<Estimate>,
    /// How many rounds both took part in.
    pub rounds: usize,
    /// True also of an inconclusive cell that is either equivalent or faster.
    pub regression_excluded: bool,
    /// How many more would settle an inconclusive cell, if any sensible number would.
    pub more_rounds: Option<usize>,
    /// Why the interval is not to be trusted. The verdict is inconclusive, or else slower all the more.
    pub caveat: Option<String>,
    /// Where a slower target spent the time, the largest first.
    pub grown_waits: Vec<WaitGrowth>,
    /// What else its transactions took more of.
    pub grown_counters: Vec<CounterGrowth>,
}

impl Comparison {
    pub fn standing(&self) -> Standing {
        match self.verdict {
            Some(Verdict::Slower) => Standing::Slower,
            _ if self.caveat.is_some() => Standing::NotJudged,
            Some(Verdict::Faster) => Standing::Faster,
            Some(Verdict::Equivalent) => Standing::Equivalent,
            _ if self.regression_excluded => Standing::NotSlower,
            _ => Standing::Inconclusive,
        }
    }
}

/// A counter's rise for one transaction, on the baseline and on a slower target.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CounterGrowth {
    pub counter: String,
    pub before: f64,
    pub after: f64,
}

/// Something in which the targets are not alike.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Difference {
    pub kind: DifferenceKind,
    pub name: String,
    /// One for each target. `None` where there is no such thing, or no answer.
    pub values: Vec<Option<String>>,
}

impl Difference {
    /// The values as reports show them.
    pub fn shown(&self) -> impl Iterator<Item = Option<String>> {
        let shown = |value: &String| match (self.kind, value.parse()) {
            (DifferenceKind::Data, Ok(size)) if value.contains('.') => figure(size),
            _ if value.is_empty() => "''".to_owned(),
            _ => value.clone(),
        };
        self.values
            .iter()
            .map(move |value| value.as_ref().map(shown))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DifferenceKind {
    Data,
    Setting,
}

/// A curve of tps over clients whose shape is not noise.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Anomaly {
    pub kind: AnomalyKind,
    /// The target's name, and the curve's factors.
    pub target: String,
    pub factors: Vec<Factor>,
    /// A collapse's peak and trough; a zig-zag's peak, trough and recovery.
    pub clients: Vec<usize>,
    /// A sentence that says all of the above.
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum AnomalyKind {
    Collapse,
    ZigZag,
}
