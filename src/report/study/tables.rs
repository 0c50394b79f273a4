//! A study's tables, apart from how they are drawn.

use super::document::Column::{self, Number, Text};
use super::document::Grid;
use super::sentences::{figure, interval};
use crate::record::study::{Cell, CellResult, Metric, Study};

/// Keeps a table of differences or statements within a mail's width.
const LONGEST_VALUE: usize = 24;
const LONGEST_STATEMENT: usize = 48;

fn columns(named: &[(&str, Column)]) -> Vec<(String, Column)> {
    named
        .iter()
        .map(|&(name, kind)| (name.into(), kind))
        .collect()
}

/// A column of labels, and then one for each target.
fn by_target(study: &Study, corner: &str, kind: Column) -> Vec<(String, Column)> {
    let targets = study
        .targets
        .iter()
        .map(|target| (target.name.clone(), kind));
    [(corner.to_owned(), Text)]
        .into_iter()
        .chain(targets)
        .collect()
}

fn shortened(text: &str, longest: usize) -> String {
    match text.chars().count() > longest {
        true => text
            .chars()
            .take(longest - 3)
            .chain("...".chars())
            .collect(),
        false => text.to_owned(),
    }
}

pub fn targets(study: &Study) -> Grid {
    let rows = study.targets.iter().map(|target| {
        let facts = [&target.version, &target.build, &target.server];
        let facts = facts.map(|fact| fact.clone().unwrap_or_default());
        [target.name.clone()].into_iter().chain(facts).collect()
    });
    let grid = Grid {
        columns: columns(&[
            ("target", Text),
            ("version", Text),
            ("build", Text),
            ("server", Text),
        ]),
        rows: rows.collect(),
    };
    grid.without_empty_columns()
}

pub fn differences(study: &Study) -> Option<Grid> {
    let row = |difference: &crate::record::study::Difference| {
        let values = difference
            .values
            .iter()
            .map(|value| match value.as_deref() {
                None => "-".to_owned(),
                Some("") => "''".to_owned(),
                Some(value) => shortened(value, LONGEST_VALUE),
            });
        [difference.name.clone()]
            .into_iter()
            .chain(values)
            .collect()
    };
    let rows: Vec<_> = study.differences().into_iter().map(row).collect();
    (!rows.is_empty()).then(|| Grid {
        columns: by_target(study, "what", Text),
        rows,
    })
}

pub fn results(study: &Study, curve: &[&Cell]) -> Grid {
    let jobs_differ = Cell::jobs_differ(curve);
    let only_if = |shown: bool, text: String| if shown { text } else { String::new() };
    let mut rows = Vec::new();
    for cell in curve {
        for (index, (target, result)) in study.targets.iter().zip(&cell.results).enumerate() {
            let labels = [
                only_if(index == 0, cell.clients.to_string()),
                only_if(index == 0 && jobs_differ, cell.jobs.to_string()),
                only_if(study.targets.len() > 1, target.name.clone()),
            ];
            rows.push(
                labels
                    .into_iter()
                    .chain(outcome(study, cell, result))
                    .collect(),
            );
        }
    }
    let latency = match curve[0].metric {
        Metric::Tps => "p99 ms".to_owned(),
        metric => format!("{metric} ms"),
    };
    let columns = columns(&[
        ("clients", Number),
        ("jobs", Number),
        ("target", Text),
        ("tps", Number),
        ("interval", Number),
        (&latency, Number),
        (&format!("{} change", curve[0].metric), Number),
        ("interval", Number),
        ("verdict", Column::Verdict),
    ]);
    Grid { columns, rows }.without_empty_columns()
}

fn outcome(study: &Study, cell: &Cell, result: &CellResult) -> [String; 6] {
    let comparison = result.comparison.as_ref();
    let change = comparison.and_then(|comparison| comparison.difference_percent);
    // Beside a change, the interval of one target's tps would only invite comparing intervals.
    let own_interval =
        (result.tps.and_then(|tps| tps.interval)).filter(|_| study.targets.len() == 1);
    let latency = match cell.metric {
        Metric::Tps if result.latency_ms.is_empty() => None,
        Metric::Tps => Some(result.latency_ms.percentile_ms(99.0)),
        Metric::Latency(_) => result.metric.map(|latency| latency.value),
    };
    let verdict = match result.error {
        Some(_) => Some("failed"),
        None => comparison.and_then(|comparison| Some(comparison.verdict?.name())),
    };
    [
        result.tps.map(|tps| figure(tps.value)),
        own_interval.map(|[low, high]| format!("{} to {}", figure(low), figure(high))),
        latency.map(figure),
        change.map(|change| format!("{:+.1}%", change.value)),
        change.and_then(|change| change.interval).map(interval),
        verdict.map(str::to_owned),
    ]
    .map(Option::unwrap_or_default)
}

pub fn statements(study: &Study, cell: &Cell) -> Option<Grid> {
    let mut lists = cell.results.iter().map(|result| &result.statements);
    let listed = lists.find(|statements| !statements.is_empty())?;
    let rows = listed.iter().enumerate().map(|(index, statement)| {
        let means = cell.results.iter().map(|result| {
            let timed = result.statements.get(index).filter(|own| own.count > 0);
            timed.map_or("-".to_owned(), |own| format!("{:.3}", own.mean_ms))
        });
        let text = shortened(&statement.text, LONGEST_STATEMENT);
        [text].into_iter().chain(means).collect()
    });
    Some(Grid {
        columns: by_target(study, "statement", Number),
        rows: rows.collect(),
    })
}
