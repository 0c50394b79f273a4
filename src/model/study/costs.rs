//! What a transaction takes of the server besides time: WAL, buffers, temporary files and memory.

use super::{Cell, CellResult, Estimate, Run};
use crate::base::stats::ratio;
use crate::model::record::{Cost, Figure};

/// A cost is reported only if one target has this many times as much as another.
const NOTABLE_FACTOR: f64 = 1.1;
/// The metric of a run that has next to nothing of its cost: one byte or block.
const LEAST_METRIC: f64 = 1.0;

impl Cost {
    /// The server's counter of it.
    fn counter(self) -> Option<&'static str> {
        match self {
            Cost::Wal => Some("wal_bytes"),
            Cost::Buffers => Some("table_blocks"),
            Cost::Temp => Some("temp_bytes"),
            Cost::Memory => None,
        }
    }

    /// What a whole run can have of it without any transaction, from connecting and idling.
    fn noise(self) -> f64 {
        match self {
            Cost::Wal => 16_384.0,
            Cost::Buffers | Cost::Temp => 0.0,
            Cost::Memory => 4e6,
        }
    }
}

impl Run {
    /// Its total, and what that is divided by. `None` if it was not measured.
    fn amount(&self, cost: Cost) -> Option<(f64, f64)> {
        let Some(counter) = cost.counter() else {
            return Some((self.peak_memory_bytes? as f64, 1.0));
        };
        let seen = self.observation.as_ref()?;

        Some((
            *seen.counters.get(counter)?,
            (self.succeeded + seen.warmup_transactions) as f64,
        ))
    }

    /// For a ratio, which needs more than nothing.
    pub fn cost_as_metric(&self, cost: Cost) -> Option<f64> {
        let (total, transactions) = self.amount(cost)?;
        let is_idling = cost == Cost::Wal && total <= cost.noise() && total < 100.0 * transactions;
        Some(if is_idling {
            LEAST_METRIC
        } else {
            ratio(total, transactions).max(LEAST_METRIC)
        })
    }
}

impl CellResult {
    /// Per transaction, over the runs that have it.
    pub fn cost(&self, cost: Cost) -> Option<f64> {
        let amounts = self
            .counted_runs()
            .iter()
            .filter_map(|run| run.amount(cost));
        let (total, transactions) = amounts.reduce(|a, b| (a.0 + b.0, a.1 + b.1))?;
        Some(ratio(total, transactions))
    }
}

impl Cell {
    /// The baseline's and the candidate's amounts of the metric, if that is a cost which only one of
    /// them had in some round. Their ratio then gives a verdict, but its size means nothing.
    pub fn amounts_without_ratio(&self, candidate: &CellResult) -> Option<[f64; 2]> {
        let Figure::Cost(cost) = self.metric else {
            return None;
        };
        let has_none = |run: &Run| run.metric <= LEAST_METRIC;
        let baseline = &self.results[0];
        let mut rounds = baseline.runs.iter().zip(&candidate.runs);
        (rounds.any(|(a, b)| has_none(a) != has_none(b)))
            .then_some([baseline.cost(cost)?, candidate.cost(cost)?])
    }

    /// A target's metric, for reports: a cost is the true amount, even if that is zero.
    pub fn shown_value(&self, result: &CellResult) -> Option<f64> {
        match self.metric {
            Figure::Cost(cost) => result.cost(cost),
            _ => result.metric.map(|it| it.value),
        }
    }

    /// A candidate's change in percent, for reports.
    pub fn shown_change(&self, candidate: &CellResult) -> Option<Estimate> {
        let change = candidate.comparison.as_ref()?.difference_percent;
        change.filter(|_| self.amounts_without_ratio(candidate).is_none())
    }

    /// Whether a candidate had notably more of it than the baseline in every round, or notably less.
    pub fn differs_in(&self, cost: Cost) -> bool {
        let exceeds = |more: &Run, less: &Run| {
            let ((a, a_count), (b, b_count)) = (more.amount(cost)?, less.amount(cost)?);
            let (a, b) = (ratio(a, a_count), ratio(b, b_count));
            Some(a > NOTABLE_FACTOR * b && (a - b) * a_count.min(b_count) > cost.noise())
        };
        self.results[1..].iter().any(|candidate| {
            let pairs = self.results[0]
                .counted_runs()
                .iter()
                .zip(candidate.counted_runs());
            pairs.len() > 0
                && (pairs.clone().all(|(a, b)| exceeds(a, b) == Some(true))
                    || pairs.clone().all(|(a, b)| exceeds(b, a) == Some(true)))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::record::Observation;

    fn run(succeeded: u64, counters: &[(&str, f64)]) -> Run {
        let counters = counters
            .iter()
            .map(|&(name, total)| (name.to_owned(), total))
            .collect();
        Run {
            succeeded,
            observation: Some(Observation {
                counters,
                ..Observation::default()
            }),
            ..Run::default()
        }
    }

    #[test]
    fn an_idle_servers_wal_over_fewer_transactions_is_no_difference() {
        let differs = |runs: [(u64, f64); 2]| {
            let result = |(succeeded, bytes)| CellResult {
                runs: vec![run(succeeded, &[("wal_bytes", bytes)])],
                ..CellResult::default()
            };
            Cell {
                clients: 1,
                results: runs.map(result).into(),
                ..Cell::default()
            }
            .differs_in(Cost::Wal)
        };
        assert!(!differs([(100, 1_900.0), (10, 1_000.0)]));
        assert!(differs([(100, 1_900.0), (100, 99_000.0)]));
        assert!(differs([(100, 99_000.0), (100, 1_900.0)]));
    }

    #[test]
    fn a_cost_that_one_target_lacks_in_any_round_has_amounts_and_no_ratio() {
        let amounts = |totals: [[f64; 2]; 2]| {
            let of_round = |bytes| {
                let mut run = run(10, &[("temp_bytes", bytes)]);
                run.metric = run.cost_as_metric(Cost::Temp).unwrap();
                run
            };
            let result = |rounds: [f64; 2]| CellResult {
                runs: rounds.map(of_round).into(),
                ..CellResult::default()
            };
            let cell = Cell {
                metric: Figure::Cost(Cost::Temp),
                results: totals.map(result).into(),
                ..Cell::default()
            };
            cell.amounts_without_ratio(&cell.results[1])
        };
        assert_eq!(amounts([[0.0; 2], [900.0; 2]]), Some([0.0, 90.0]));
        assert_eq!(amounts([[900.0; 2], [0.0, 100.0]]), Some([90.0, 5.0]));
        assert_eq!(amounts([[100.0; 2], [900.0; 2]]), None);
        assert_eq!(amounts([[0.0; 2]; 2]), None);
    }

    #[test]
    fn an_idle_servers_wal_is_as_little_as_none() {
        let wal =
            |succeeded, bytes| run(succeeded, &[("wal_bytes", bytes)]).cost_as_metric(Cost::Wal);
        assert_eq!(
            [wal(3, 0.0), wal(3, 56.0), wal(3, 900.0)],
            [1.0, 1.0, 300.0].map(Some)
        );
        assert_eq!(run(3, &[]).cost_as_metric(Cost::Wal), None);
    }
}
