//! All of a study's cells in one table: the baseline's figures, and the others' changes.

use super::verdict;
use crate::model::record::{Cost, Figure};
use crate::model::study::{Cell, CellResult, Estimate, Kind, Study, Verdict};
use crate::report::document::{
    self, Block, Column, Detail, Mark, Number, Section, Table, Tone, left, right,
};

/// With up to this many cells, or one table of this many rows, a report lists each in full.
const FEW_CELLS: usize = 6;
const FEW_ROWS: usize = 24;
/// The signs of the marks, from the worst to the best.
const LEGEND_ORDER: &str = "Ssixu?!nF=";

const MARGINS: &str =
    "Each 95% interval lies within the ± after its figure; ±? means a factor of two or more.";

pub fn section(study: &Study) -> Option<Section> {
    if !has_many_cells(study) {
        return None;
    }
    let mut section = Section::headed(caption(study)).with(Block::Shapes(shapes(study)));
    let (margins, more) = match study.kind {
        Kind::Compare => (None, "intervals and latencies"),
        Kind::Sweep => (Some(MARGINS.to_owned()), "latencies"),
    };
    let legend = Vec::from_iter(margins.into_iter().chain(legend(study))).join(" ");
    let more = format!("For {more}, add --every-cell, --csv or --html.");
    let brief = format!("{legend} {more}").trim_start().to_owned();
    section.add_at(Detail::Brief..=Detail::Brief, Block::Note(brief));
    section.add_at(Detail::Long..=Detail::Full, Block::Note(legend));
    Some(section)
}

/// Whether the full tables would be too long to take in.
pub fn has_many_cells(study: &Study) -> bool {
    let cells = study.cells.len();
    study.design.transactions.is_none()
        && cells > FEW_CELLS
        && (study.curves().len() > 1 || cells * study.targets.len() > FEW_ROWS)
}

/// What the figures are.
fn caption(study: &Study) -> String {
    let mut units: Vec<String> = Vec::new();
    for unit in study.cells.iter().map(|cell| unit(cell.metric)) {
        if !units.contains(&unit) {
            units.push(unit);
        }
    }
    let (units, baseline) = (units.join(" or "), &study.targets[0].name);
    match study.targets.len() {
        1 => format!("By clients: {units}"),
        _ => format!("By clients: {units} of {baseline}, and the change from it"),
    }
}

pub fn unit(metric: Figure) -> String {
    match metric {
        Figure::ServerCpu => format!("CPU {}", metric.unit()),
        Figure::Cost(Cost::Buffers) => metric.to_string(),
        Figure::Cost(_) => format!("{metric} {}", metric.unit()),
        Figure::Percentile(_) => format!("typical {metric} {}", metric.unit()),
        _ => metric.unit().to_owned(),
    }
}

/// What the marks in the table mean. `None` if it has none.
fn legend(study: &Study) -> Option<String> {
    let results = study.cells.iter().flat_map(|cell| &cell.results);
    let mut used: Vec<_> = results.filter_map(mark).collect();
    used.sort_by_key(|(_, mark)| LEGEND_ORDER.find(mark.sign));
    used.dedup_by_key(|(_, mark)| mark.sign);
    let explained = used
        .iter()
        .map(|(meaning, mark)| format!("{} {meaning}", mark.sign));
    let explained = explained.collect::<Vec<_>>().join(", ");
    (!used.is_empty()).then(|| format!("Marks: {explained}."))
}

fn shapes(study: &Study) -> Vec<Table> {
    let factors = &study.cells[0].factors;
    let mut shapes = vec![clients_across(study), targets_across(study)];
    let heading = |values: &[document::Cell]| {
        let named = (factors.iter().zip(values)).map(|(it, value)| format!("{}={value}", it.key));
        named.collect::<Vec<_>>().join(", ").into()
    };
    if !factors.is_empty() {
        let narrower = shapes
            .iter()
            .map(|it| it.with_headings_for(factors.len(), heading));
        shapes.extend(narrower.collect::<Vec<_>>());
    }
    shapes
}

fn clients_across(study: &Study) -> Table {
    let curves = study.curves();
    let has_targets = study.targets.len() > 1;
    let mut table = labelled(
        study,
        has_targets.then(|| left("target")),
        loads(&curves[0]),
    );
    for curve in &curves {
        for (index, target) in study.targets.iter().enumerate() {
            let mut row = labels(curve[0], index == 0);
            row.extend(has_targets.then(|| target.name.clone().into()));
            row.extend(
                curve
                    .iter()
                    .map(|cell| entry(study, cell, &cell.results[index])),
            );
            table.row(row);
        }
    }
    table
}

fn targets_across(study: &Study) -> Table {
    let names = study.targets.iter().map(|target| target.name.clone());
    let mut table = labelled(study, Some(right("clients")), names.collect());
    for curve in study.curves() {
        for (index, (cell, load)) in curve.iter().zip(loads(&curve)).enumerate() {
            let mut row = labels(cell, index == 0);
            row.push(load.into());
            row.extend(cell.results.iter().map(|it| entry(study, cell, it)));
            table.row(row);
        }
    }
    table
}

/// Without rows: a column for each factor, one that tells a curve's rows apart, and the figures'.
fn labelled(study: &Study, label: Option<Column>, figures: Vec<String>) -> Table {
    let factors = study.cells[0].factors.iter().map(|it| left(&*it.key));
    let unmarked = |name: String| right(document::Cell::Marked(Box::new(name.into()), None));
    Table::new(
        factors
            .chain(label)
            .chain(figures.into_iter().map(unmarked)),
    )
}

fn labels(cell: &Cell, is_first: bool) -> Vec<document::Cell> {
    let values = cell.factors.iter().map(|it| is_first.then_some(&*it.value));
    values.map(Into::into).collect()
}

/// As `-c` takes them.
fn loads(curve: &[&Cell]) -> Vec<String> {
    let jobs_differ = Cell::jobs_differ(curve);
    let load = |cell: &&Cell| match jobs_differ {
        true => format!("{}/{}", cell.clients, cell.jobs),
        false => cell.clients.to_string(),
    };
    curve.iter().map(load).collect()
}

fn entry(study: &Study, cell: &Cell, result: &CellResult) -> document::Cell {
    let difference = cell.shown_change(result);
    let over = if result.metric_is_lower_bound() {
        ">"
    } else if cell.amounts_without_ratio(result).is_some() {
        "to "
    } else {
        ""
    };
    let value = match (difference, cell.shown_value(result)) {
        _ if result.error.is_some() => verdict::failed().into(),
        (Some(difference), _) => document::Cell::Change(difference.value),
        (None, Some(own)) => Number::figure(own).after(over).into(),
        (None, None) => document::Cell::Missing,
    };
    let margin =
        margin(difference, result).filter(|_| study.kind == Kind::Sweep && result.error.is_none());
    let value = match margin {
        Some(margin) => format!("{value} {margin}").into(),
        None => value,
    };
    document::Cell::Marked(Box::new(value), mark(result).map(|(_, mark)| mark))
}

/// The longer arm of the entry's interval: in points for a change, and else as a share of the figure.
fn margin(change: Option<Estimate>, result: &CellResult) -> Option<String> {
    let (estimate, origin, unit) = match change {
        Some(change) => (change, 100.0, ""),
        None => (result.metric?, 0.0, "%"),
    };
    let arm = estimate.interval?[1] - estimate.value;
    let percent = 100.0 * arm / (origin + estimate.value);
    Some(match if unit.is_empty() { arm } else { percent } {
        _ if percent >= 100.0 => "±?".to_owned(),
        shown => format!("±{shown:.*}{unit}", usize::from(shown < 9.95)),
    })
}

/// What the mark means, and the mark.
fn mark(result: &CellResult) -> Option<(&'static str, Mark)> {
    let other = |meaning, sign, tone| Some((meaning, Mark { sign, tone }));
    let comparison = result.comparison.as_ref();
    match comparison.and_then(|it| it.verdict) {
        _ if result.error.is_some() || result.runs.is_empty() => None,
        Some(Verdict::Slower) => Some(verdict::described(Verdict::Slower)),
        Some(_) if comparison?.has_loss() => {
            other("a script or statement is slower", 's', Tone::PartlyBad)
        }
        Some(given) => Some(verdict::described(given)),
        None if result.invalidity().is_some() => other("not valid", 'i', Tone::Bad),
        None if result.left_work_undone() => {
            other("1% or more of the work not done", 'u', Tone::Doubtful)
        }
        None if comparison?.caveat.is_some() => Some(verdict::described(Verdict::NotJudged)),
        None => {
            let [low, high] = comparison?.difference_percent?.interval?;
            other("a change beyond the noise", '!', Tone::Plain).filter(|_| low > 0.0 || high < 0.0)
        }
    }
}
