//! Fixed work in one table: cases and settings down, targets across.

use super::conclusion::file_name;
use super::overview::unit;
use super::verdict;
use crate::base::stats::ratio;
use crate::model::record::Figure;
use crate::model::study::{Cell, CellResult, Copied, Study};
use crate::report::document::{self, Column, Number, Section, Table, cells, left, right};

pub fn section(study: &Study) -> Option<Section> {
    study.design.transactions?;
    let metric = study.cells[0].metric;
    let mut columns = label_columns(study);
    for target in &study.targets {
        columns.push(right(format!("{} {}", target.name, unit(metric))));
        columns.extend([right("change"), right("interval"), left("verdict")]);
    }
    let mut table = Table::new(columns);
    for cell in &study.cells {
        let figures = cell
            .results
            .iter()
            .flat_map(|result| figures(study, cell, result));
        table.row(labels(study, cell).into_iter().chain(figures));
    }
    let mut section = Section::headed("Results").with(table.without_empty_columns());
    section.add_all(rates(study, "COPY, rows per second", |it| it.rows as f64));
    section.add_all(rates(study, "COPY, MB per second", |it| {
        it.bytes as f64 / 1e6
    }));
    section.add_all(by_target(
        study,
        "Read from the disk per transaction, MB",
        |result| {
            let bytes = result
                .runs
                .iter()
                .map(|run| run.disk_read_bytes)
                .sum::<Option<u64>>()?;
            (!result.runs.is_empty())
                .then(|| ratio(bytes as f64 / 1e6, result.transactions().0 as f64))
        },
    ));
    Some(section)
}

fn figures(study: &Study, cell: &Cell, result: &CellResult) -> Vec<document::Cell> {
    let [change, mut interval] = verdict::change(cell.shown_change(result));
    if study.targets.len() == 1 {
        interval = result
            .metric
            .and_then(|it| it.interval)
            .map(document::Cell::Interval)
            .into();
    }
    let label = verdict::of_result(result);
    let over = if result.metric_is_lower_bound() {
        "over "
    } else {
        ""
    };
    cells![
        (cell.shown_value(result)).map(|it| Number::figure(it).after(over)),
        change,
        interval,
        label
    ]
}

/// By the time that the table above shows, if it shows one.
fn rates(study: &Study, caption: &str, amount: fn(Copied) -> f64) -> Option<Table> {
    let is_timed = study.cells[0].metric == Figure::Mean;
    by_target(study, caption, |result| {
        let total: f64 = result
            .runs
            .iter()
            .map(|run| run.copied.map(amount))
            .sum::<Option<f64>>()?;
        let each = ratio(total, result.transactions().0 as f64);
        let seconds = result.metric.filter(|_| is_timed)?.value / 1e3;
        (total > 0.0).then(|| ratio(each, seconds))
    })
}

/// A row for each cell that has the figure. `None` if none has.
fn by_target(
    study: &Study,
    caption: &str,
    figure: impl Fn(&CellResult) -> Option<f64>,
) -> Option<Table> {
    let names = study.targets.iter().map(|target| right(&*target.name));
    let mut table = Table::new(label_columns(study).into_iter().chain(names)).captioned(caption);
    for cell in &study.cells {
        let values = Vec::from_iter(cell.results.iter().map(&figure));
        if values.iter().any(Option::is_some) {
            let values = values.into_iter().map(|it| it.map(Number::figure).into());
            table.row(labels(study, cell).into_iter().chain(values));
        }
    }
    let has_rows = table.rows().next().is_some();
    has_rows.then(|| table.without_empty_columns())
}

fn label_columns(study: &Study) -> Vec<Column> {
    let factors = study.cells[0]
        .factors
        .iter()
        .filter(|it| it.key != "workload");
    let factors = factors.map(|it| left(&*it.key));
    [left("case")]
        .into_iter()
        .chain(factors)
        .chain([right("clients")])
        .collect()
}

fn labels(study: &Study, cell: &Cell) -> Vec<document::Cell> {
    let others = cell.factors.iter().filter(|it| it.key != "workload");
    let (whole, short) = (case(cell), file_name(&case(cell)).to_owned());
    let is_ambiguous = study
        .cells
        .iter()
        .map(case)
        .any(|it| it != whole && file_name(&it) == short);
    let case = if is_ambiguous { whole } else { short };
    let has_several = study.cells.iter().any(|it| it.clients > 1);
    let texts = [case].into_iter().chain(others.map(|it| it.value.clone()));
    texts
        .map(Into::into)
        .chain([has_several.then_some(cell.clients as u64).into()])
        .collect()
}

fn case(cell: &Cell) -> String {
    let varied = cell.factors.iter().find(|it| it.key == "workload");
    varied.map_or(cell.scripts.join(", "), |it| it.value.clone())
}
