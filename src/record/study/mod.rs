//! The result of `compare` or `sweep`: cells × targets × rounds, and what follows from them.
//!
//! `schema/study.schema.json` describes the format, which is versioned as a run's is.

mod causes;
mod findings;
mod json;
mod judge;
mod run;
mod shapes;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use findings::{
    Anomaly, AnomalyKind, Comparison, CounterGrowth, Difference, DifferenceKind, Estimate, Verdict,
};
pub use run::{Metric, Point, Run, Statement};

use super::{Outcome, Record, Warning};
use crate::stats::Distribution;
use crate::text::counted;

pub const FORMAT_VERSION: u32 = 1;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    #[default]
    Compare,
    Sweep,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Study {
    pub format_version: u32,
    pub kind: Kind,
    /// `Interrupted` until the last run has ended; `Aborted` if a cell failed on some target.
    pub outcome: Outcome,
    /// The worst of the cells' verdicts. A sweep has none.
    pub verdict: Option<Verdict>,
    /// In seconds since 1970.
    pub started_at: f64,
    pub provenance: Origin,
    pub design: Design,
    /// The first is the baseline.
    pub targets: Vec<Target>,
    pub cells: Vec<Cell>,
    pub anomalies: Vec<Anomaly>,
    pub warnings: Vec<Warning>,
}

/// Under the same keys as in a run's result.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Origin {
    pub rbench_version: String,
    /// The command line, with passwords hidden.
    pub command: Vec<String>,
}

/// How every cell is measured and judged.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Design {
    pub rounds: usize,
    /// Of one run.
    pub duration_s: f64,
    pub warmup_s: f64,
    pub tolerance_percent: f64,
    /// How often a finished study was given more rounds. Each time widens the intervals.
    pub extensions: u32,
    #[serde(with = "super::provenance::as_text")]
    pub seed: u64,
    /// A digest of each part of the plan, by which `--resume` knows it again.
    pub digests: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Target {
    pub name: String,
    /// The directory of a build, or else a running server's connection string without its password.
    pub build: Option<String>,
    pub server: Option<String>,
    /// `None` if it never answered.
    pub version: Option<String>,
}

/// One combination of all that varies.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Cell {
    /// What `--vary` set, in its order. Cells with equal factors make a curve over clients.
    pub factors: Vec<Factor>,
    pub clients: usize,
    pub jobs: usize,
    pub metric: Metric,
    /// The scripts' names.
    pub scripts: Vec<String>,
    pub differences: Vec<Difference>,
    /// One for each target, in their order.
    pub results: Vec<CellResult>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Factor {
    pub key: String,
    pub value: String,
}

/// What one target did in one cell.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct CellResult {
    /// Why it has fewer runs than were planned.
    pub error: Option<String>,
    /// Geometric means over the rounds: of tps, and of the cell's metric.
    pub tps: Option<Estimate>,
    pub metric: Option<Estimate>,
    /// With the baseline, which itself has none.
    pub comparison: Option<Comparison>,
    /// Of all whole rounds together.
    pub latency_ms: Distribution,
    /// The same for `-r`.
    pub statements: Vec<Statement>,
    /// The first of each kind that a run gave.
    pub warnings: Vec<Warning>,
    /// A run's index is its round.
    pub runs: Vec<Run>,
    /// Of rounds that were begun again on resuming, because another target had missed them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unpaired_runs: Vec<Run>,
}

impl CellResult {
    /// How many succeeded, and how many were unserved.
    pub fn transactions(&self) -> (u64, u64) {
        let sum = |count: fn(&Run) -> u64| self.runs.iter().map(count).fold(0, u64::saturating_add);
        (sum(|run| run.succeeded), sum(|run| run.unserved))
    }

    /// Adds a run to what is kept of all rounds together.
    pub fn pool(&mut self, record: &Record) {
        self.latency_ms.merge(&record.measured.latency_ms);
        let statements = Statement::all_in(record);
        if self.statements.is_empty() {
            self.statements = statements;
        } else {
            for (sum, addend) in self.statements.iter_mut().zip(&statements) {
                sum.merge(addend);
            }
        }
        for warning in &record.warnings {
            if self.warnings.iter().all(|known| known.code != warning.code) {
                self.warnings.push(warning.clone());
            }
        }
    }
}

impl Cell {
    /// Such as `workload=tpcb-like, scale=10`; empty if only the clients vary.
    pub fn curve_name(&self) -> String {
        let factors = self.factors.iter();
        let named: Vec<String> = factors.map(|f| format!("{}={}", f.key, f.value)).collect();
        named.join(", ")
    }

    /// The rounds that every target still taking part has run; `None` if all have failed.
    pub fn whole_rounds(&self) -> Option<usize> {
        let live = self.results.iter().filter(|result| result.error.is_none());
        live.map(|result| result.runs.len()).min()
    }

    /// Whether one `-j` does not account for these cells' jobs.
    pub fn jobs_differ(cells: &[&Cell]) -> bool {
        let most = cells.iter().map(|cell| cell.jobs).max().unwrap_or(1);
        cells.iter().any(|cell| cell.jobs != most.min(cell.clients))
    }

    /// Such as `scale=10, 8 clients`.
    pub fn name(&self) -> String {
        let clients = counted(self.clients, "client");
        match self.curve_name().as_str() {
            "" => clients,
            curve => format!("{curve}, {clients}"),
        }
    }
}

impl Study {
    /// The cells that differ only in their clients, each curve in rising order of those.
    pub fn curves(&self) -> Vec<Vec<&Cell>> {
        let mut curves: Vec<Vec<&Cell>> = Vec::new();
        for cell in &self.cells {
            match curves.iter_mut().find(|c| c[0].factors == cell.factors) {
                Some(curve) => curve.push(cell),
                None => curves.push(vec![cell]),
            }
        }
        for curve in &mut curves {
            curve.sort_by_key(|cell| (cell.clients, cell.jobs));
        }
        curves
    }

    /// The differences of all cells, each once.
    pub fn differences(&self) -> Vec<&Difference> {
        let mut distinct = Vec::new();
        for difference in self.cells.iter().flat_map(|cell| &cell.differences) {
            if !distinct.contains(&difference) {
                distinct.push(difference);
            }
        }
        distinct
    }
}
