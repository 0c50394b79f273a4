//! Each curve's figures and verdicts.

use std::cmp::Reverse;

use super::overview::{has_many_cells, unit};
use super::parts;
use super::verdict::{self, trouble};
use crate::model::record::Figure;
use crate::model::study::{Cell, CellResult, Kind, Run, Study};
use crate::report::document::notation::is_too_wide;
use crate::report::document::{
    self, Chart, Detail, Dot, FULL, Ink, Number, Scale, Section, Table, Tone, cells, left, right,
};

pub fn section(study: &Study) -> Option<Section> {
    let (curves, is_large) = (study.curves(), has_many_cells(study));
    let worst = |cells: &[&Cell]| cells.iter().map(|cell| trouble(cell)).max();
    let worst = (0..curves.len()).min_by_key(|&index| Reverse(worst(&curves[index])));
    let changes = (study.cells.iter())
        .flat_map(|cell| cell.results.iter().flat_map(|it| cell.shown_change(it)));
    let largest = changes.map(|it| it.value.abs());
    let reach = largest
        .fold(2.0 * study.design.tolerance_percent, f64::max)
        .max(1.0)
        * 1.4;
    let mut all = Section::new("Results");
    for (index, curve) in curves.iter().enumerate() {
        if study.design.transactions.is_some() {
            // One table has all the cases.
            all.add_all(curve.iter().flat_map(|cell| parts::sections(study, cell)));
            continue;
        }
        let mut section = Section::headed(format!("Results for {}", curve[0].curve_title()));
        section.add_all((curve.len() > 1).then(|| chart(study, curve)));
        section.add(table(study, curve, reach));
        let parts = curve.iter().flat_map(|cell| parts::sections(study, cell));
        section.add_all(parts.map(|it| it.open_if(curve.len() == 1)));
        all.add(section.open_if(!is_large || Some(index) == worst));
    }
    Some(all.shown_from(if is_large {
        Detail::Long
    } else {
        Detail::Brief
    }))
}

fn chart(study: &Study, curve: &[&Cell]) -> Chart {
    let metric = curve[0].metric;
    let title = match metric {
        Figure::Tps => "Transactions per second, with 95% intervals".to_owned(),
        Figure::ServerCpu => "Server CPU per transaction, µs, with 95% intervals".to_owned(),
        Figure::Cost(_) => format!("{}, with 95% intervals", unit(metric)),
        _ => format!("Typical {metric} latency, ms, with 95% intervals"),
    };
    let mut chart = Chart::new(title, Scale::Samples, "clients", Scale::FromZero);
    for (number, target) in study.targets.iter().enumerate() {
        let dots = curve.iter().filter_map(|cell| {
            let estimate = cell.results.get(number)?.metric?;
            Some(Dot {
                x: cell.clients as f64,
                y: estimate.value,
                interval: estimate.interval.filter(|ends| !is_too_wide(*ends)),
            })
        });
        chart.estimates(&target.name, Ink::Series(number), dots.collect());
    }
    chart
}

/// The pictures of changes span from `-reach` to `reach`.
fn table(study: &Study, curve: &[&Cell], reach: f64) -> Table {
    let (metric, jobs_differ) = (curve[0].metric, Cell::jobs_differ(curve));
    let tolerance = study.design.tolerance_percent;
    let mut table = Table::new([
        right("clients"),
        right("jobs"),
        left("target"),
        right("tps"),
        right("interval"),
        right("not done"),
        right("p50 ms").at(FULL),
        right(format!("p{} ms", shown_percentile(metric))),
        right(format!("typical {metric} ms")),
        right("CPU us"),
        right(format!("{metric} interval")).at(FULL),
        right(format!("{metric} change")),
        right("interval"),
        left(format!("shaded: ±{tolerance}% tolerance")).at(FULL),
        left("verdict"),
    ]);
    for cell in curve {
        for (index, (target, result)) in study.targets.iter().zip(&cell.results).enumerate() {
            let name = document::Cell::Named(Ink::Series(index), target.name.clone());
            let mut row = cells![
                (index == 0).then_some(cell.clients as u64),
                (index == 0 && jobs_differ).then_some(cell.jobs as u64),
                (study.targets.len() > 1).then_some(name),
            ];
            row.extend(figures(study, cell.metric, result));
            row.extend(judgement(cell, result, tolerance, reach));
            table.row(row);
        }
    }
    table.without_empty_columns()
}

fn shown_percentile(metric: Figure) -> f64 {
    match metric {
        Figure::Percentile(percentile) => percentile,
        _ => 99.0,
    }
}

fn figures(study: &Study, metric: Figure, result: &CellResult) -> Vec<document::Cell> {
    let (is_alone, by_latency) = (
        study.targets.len() == 1,
        matches!(metric, Figure::Percentile(_) | Figure::Mean),
    );
    // Beside a verdict, the interval of one target's figure would only invite comparing intervals.
    let [of_tps, of_metric] =
        [result.tps, result.metric.filter(|_| metric != Figure::Tps)].map(|it| {
            it.filter(|_| is_alone || study.kind == Kind::Sweep)?
                .interval
                .map(document::Cell::Interval)
        });
    // A change in latency is of the typical one, which alone stands beside it.
    let pooled =
        Some(&result.latency_ms).filter(|all| !all.is_empty() && (is_alone || !by_latency));
    let over = if result.metric_is_lower_bound() {
        "over "
    } else {
        ""
    };
    let at = |percentile| pooled.map(|all| Number::figure(all.percentile_ms(percentile)));
    let undone = result.share(Run::undone);
    cells![
        result.tps.map(|tps| Number::figure(tps.value)),
        of_tps,
        (undone > 0.0).then(|| Number::figure(100.0 * undone).unit("%")),
        at(50.0).filter(|_| is_alone && shown_percentile(metric) != 50.0),
        at(shown_percentile(metric)),
        (result.metric.filter(|_| by_latency)).map(|ms| Number::figure(ms.value).after(over)),
        result.server_cpu_us().map(Number::figure),
        of_metric,
    ]
}

fn judgement(cell: &Cell, result: &CellResult, tolerance: f64, reach: f64) -> Vec<document::Cell> {
    let difference = cell.shown_change(result);
    let label = verdict::of_result(result);
    let picture = difference.map(|it| document::Cell::Range {
        change: it.value,
        interval: it.interval,
        tolerance,
        reach,
        tone: label.as_ref().map_or(Tone::Plain, |label| label.tone),
    });
    let [change, interval] = verdict::change(difference);
    cells![change, interval, picture, label]
}
