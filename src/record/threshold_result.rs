use serde::{Deserialize, Serialize};

/// Whether a run met a threshold.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ThresholdResult {
    pub threshold: String,
    /// `None` when the run cannot tell, which misses the threshold.
    pub value: Option<f64>,
    pub unit: String,
    /// Of a threshold that is relative to a baseline.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limit: Option<f64>,
    pub met: bool,
    /// Why there is no value.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

impl ThresholdResult {
    /// What a report shows in place of a value.
    pub fn why_no_value(&self) -> &str {
        (self.reason.as_deref()).unwrap_or("too few transactions ended")
    }
}
