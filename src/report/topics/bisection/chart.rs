//! The measured commits in the order of history, as a chart in characters that a mail can hold.

use crate::model::bisect::{Bisection, BisectionCheck, Direction, Measurement, Purpose};
use crate::model::commit::short;
use crate::model::study::Estimate;
use crate::report::document::notation::change;
use crate::report::document::{Cell, Section, Table, cells, left, right};

const WIDTH: usize = 29;
/// Room for the intervals of the outermost changes, as a share of the distance between those.
const MARGIN: f64 = 0.25;

/// From changes in percent to columns.
struct ColumnScale {
    from: f64,
    to: f64,
}

impl ColumnScale {
    /// Intervals do not stretch it, since one of a few rounds can be very wide.
    fn over(changes: impl Iterator<Item = f64>) -> ColumnScale {
        let widen = |(low, high): (f64, f64), value: f64| (low.min(value), high.max(value));
        let (low, high) = changes.fold((0.0, 0.0), widen);
        let margin = (MARGIN * (high - low)).max(1.0);
        ColumnScale {
            from: (low - margin).max(low.min(-99.0)),
            to: high + margin,
        }
    }

    fn column(&self, percent: f64) -> usize {
        let share = (percent - self.from) / (self.to - self.from);
        (share.clamp(0.0, 1.0) * (WIDTH - 1) as f64).round() as usize
    }

    fn heading(&self) -> String {
        let [from, to] = [self.from, self.to].map(change);
        format!("{from}{to:>0$}", WIDTH.saturating_sub(from.len()))
    }

    fn line(&self, estimate: Option<Estimate>) -> String {
        let mut line = [' '; WIDTH];
        let interval = estimate.and_then(|estimate| estimate.interval);
        if let Some([low, high]) = interval.filter(|[low, high]| low <= high) {
            line[self.column(low)..=self.column(high)].fill('-');
            if low < self.from {
                line[0] = '<';
            }
            if high > self.to {
                line[WIDTH - 1] = '>';
            }
        }
        line[self.column(0.0)] = '|';
        if let Some(estimate) = estimate {
            line[self.column(estimate.value)] = 'o';
        }
        line.iter().collect()
    }
}

pub fn section(bisection: &Bisection) -> Option<Section> {
    if bisection.measurements.len() < 2 {
        return None;
    }
    let rank = |commit: &String| (bisection.commits.iter()).position(|it| it.commit == *commit);
    let mut measurements: Vec<&Measurement> = bisection.measurements.iter().collect();
    measurements.sort_by_key(|it| (rank(&it.base), rank(&it.commit)));
    let changes = measurements.iter().filter_map(|it| shown_change(it));
    let axis = ColumnScale::over(changes.map(|estimate| estimate.value));
    let mut table = Table::new([
        left("commit"),
        left("against"),
        right("change"),
        left(axis.heading()),
        left(""),
    ]);
    for measurement in measurements {
        let difference = shown_change(measurement);
        table.row(cells![
            short(&measurement.commit),
            short(&measurement.base),
            difference.map(|estimate| Cell::Change(estimate.value)),
            Cell::Sketch(axis.line(difference)),
            note(bisection, measurement),
        ]);
    }
    Some(Section::headed("Measured commits").with(table))
}

/// `None` for a cost that only one of the two commits has.
fn shown_change(measurement: &Measurement) -> Option<Estimate> {
    let cell = (measurement.study.as_ref()).map(|study| &study.cells[measurement.cell]);
    let amounts = cell.and_then(|cell| cell.amounts_without_ratio(&cell.results[1]));
    measurement.difference_percent.filter(|_| amounts.is_none())
}

fn note(bisection: &Bisection, measurement: &Measurement) -> &'static str {
    let is_culprit = (bisection.culprits.iter()).any(|it| it.commit == measurement.commit);
    let is_undone = (bisection.undone.iter()).any(|it| it.commit == measurement.commit);
    match (measurement.purpose, measurement.has_loss) {
        _ if measurement.error.is_some() => "skipped",
        (_, None) => "unclear",
        _ if measurement.check == Some(BisectionCheck::ShortRuns) => "short runs",
        _ if measurement.check.is_some() => "",
        (Purpose::Confirmation, Some(false)) => "cleared",
        (Purpose::Confirmation, _) if is_undone => "undone",
        (_, Some(true)) if is_culprit && bisection.direction == Direction::Gain => "gain",
        (_, Some(true)) if is_culprit => "culprit",
        _ => "",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_is_drawn_with_its_interval_and_zero() {
        let axis = ColumnScale::over([-18.0, 0.0].into_iter());
        let line = |value, interval| axis.line(Some(Estimate { value, interval }));
        assert_eq!(axis.heading(), "-22.5%                  +4.5%");
        let drawn = [
            line(-18.0, Some([-20.0, -16.0])),
            line(0.0, Some([-90.0, 900.0])),
            axis.line(None),
        ];
        let expected = [
            "   --o--               |     ",
            "<----------------------o---->",
            "                       |     ",
        ];
        assert_eq!(drawn, expected);
    }
}
