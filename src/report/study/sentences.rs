//! What a study found, in words. No sentence starts with a user's text, which could be markup.

use super::explanation;
use crate::record::Warning;
use crate::record::study::figures::listed;
use crate::record::study::{Cell, CellResult, Kind, Metric, Standing, Study};
use crate::text::counted;

pub fn method(study: &Study) -> String {
    let design = &study.design;
    let mut results = study.cells.iter().flat_map(|cell| &cell.results);
    let ran = match results.all(|result| result.runs.len() >= design.rounds) {
        true => "ran",
        false => "was to run",
    };
    let mut text = format!(
        "Each target {ran} {} of {} s, each after a warm-up of {} s.",
        counted(design.rounds, "round"),
        design.duration_s,
        design.warmup_s
    );
    if let Some(Metric::Latency(percentile)) =
        (study.cells.iter().map(|cell| cell.metric)).find(|&metric| metric != Metric::Tps)
    {
        text += &format!(
            " The typical p{percentile} is the geometric mean of the rounds' own, in which work that was not done counts as the slowest."
        );
    }
    if (study.cells.iter().flat_map(|cell| &cell.options)).any(|o| o.connect_per_transaction) {
        text += " Latency includes connecting.";
    }
    let baseline = &study.targets[0].name;
    text += &match (study.comparisons().count(), study.kind) {
        (0, _) => String::new(),
        (1, _) => format!(" The change is from {baseline}, with a 95% interval."),
        (_, Kind::Sweep) => format!(
            " Changes are from {baseline}; their intervals hold together with 95% confidence."
        ),
        (_, Kind::Compare) => format!(
            " Changes are from {baseline}, with 95% intervals. Except where they show only that a target is equivalent or not slower, they are widened to hold together."
        ),
    };
    if study.kind == Kind::Compare {
        text += &format!(" The tolerance is {}%.", design.tolerance_percent);
    }
    text
}

/// Failures, the waits that grew, odd curves, and last what would settle a cell.
pub fn notes(study: &Study) -> Vec<String> {
    let (mut notes, mut doubts) = (Vec::new(), Vec::new());
    for (index, target) in study.targets.iter().enumerate() {
        let error_in = |cell: &Cell| cell.results[index].error.clone();
        let everywhere = error_in(&study.cells[0]).filter(|first| {
            study
                .cells
                .iter()
                .all(|cell| error_in(cell).as_ref() == Some(first))
        });
        if let Some(error) = everywhere {
            notes.push(format!("Target {} failed: {error}", target.name));
            continue;
        }
        for (number, cell) in study.cells.iter().enumerate() {
            let result = &cell.results[index];
            notes.extend(why_slower(study, number, index));
            let is_doubt = (result.comparison.as_ref()).is_some_and(|c| {
                matches!(c.standing(), Standing::Inconclusive | Standing::NotSlower)
            });
            let list = if is_doubt { &mut doubts } else { &mut notes };
            let remark = remark(study, cell, result);
            list.extend(remark.map(|text| format!("At {}, {} {text}", cell.name(), target.name)));
        }
    }
    notes.extend(study.anomalies.iter().map(|found| found.message.clone()));
    notes.extend(doubts);
    notes
}

/// `None` if nothing was seen to grow.
fn why_slower(study: &Study, cell: usize, target: usize) -> Option<String> {
    let mut sentences = explanation(study, cell, target);
    let cell = &study.cells[cell];
    let comparison = cell.results[target].comparison.as_ref()?;
    let extent = match comparison.standing() {
        Standing::Slower => {
            sentences
                .extend((comparison.caveat.iter()).map(|caveat| format!("Besides, {caveat}.")));
            ""
        }
        _ => " in part",
    };
    let mut text = sentences.join(" ");
    text.get_mut(..1)?.make_ascii_lowercase();
    let name = &study.targets[target].name;
    Some(format!(
        "At {}, {name} is slower{extent}: {text}",
        cell.name()
    ))
}

fn remark(study: &Study, cell: &Cell, result: &CellResult) -> Option<String> {
    if let Some(error) = &result.error {
        return Some(format!("failed: {error}"));
    }
    let comparison = result.comparison.as_ref()?;
    // Those reasons are given once, elsewhere.
    if cell.results[0].error.is_some() || comparison.rounds < study.design.rounds {
        return None;
    }
    match comparison.standing() {
        Standing::NotJudged => Some(format!(
            "cannot be judged: {}.",
            comparison.caveat.as_ref()?
        )),
        _ if study.kind == Kind::Sweep => None,
        Standing::Inconclusive | Standing::NotSlower => {
            let known = match comparison.regression_excluded {
                true => "is not slower, and may be faster",
                false => "may be slower",
            };
            Some(match comparison.more_rounds {
                Some(more) => format!(
                    "{known}; about {} would settle it.",
                    counted(more, "more round")
                ),
                None => format!(
                    "{known}; more rounds are unlikely to settle it. Try a longer -T or another --tolerance."
                ),
            })
        }
        Standing::Slower | Standing::Faster | Standing::Equivalent => None,
    }
}

/// The study's own, and the first of each kind that each target's runs gave.
pub fn warnings(study: &Study) -> Vec<String> {
    let own = (study.warnings.iter()).map(|w| format!("[{}] {}", w.code, w.message));
    let mut lines: Vec<String> = own.collect();
    if (study.cells.iter()).any(|cell| cell.has_miscounted_runs(&study.design)) {
        lines.push(
            "[miscounted] An earlier release made runs of this study. With so few transactions \
             after a warm-up, its tps and verdicts can be wrong. Run the study anew."
                .to_owned(),
        );
    }
    // Each warning with the targets and the cells that gave it.
    let mut kinds: Vec<(&Warning, Vec<&str>, Vec<&Cell>)> = Vec::new();
    for (index, target) in study.targets.iter().enumerate() {
        let mut of_target: Vec<(&Warning, Vec<&Cell>)> = Vec::new();
        for cell in &study.cells {
            for warning in &cell.results[index].warnings {
                match of_target
                    .iter_mut()
                    .find(|kind| kind.0.code == warning.code)
                {
                    Some((_, cells)) => cells.push(cell),
                    None => of_target.push((warning, vec![cell])),
                }
            }
        }
        for (warning, cells) in of_target {
            let place = |cells: &[&Cell]| (cells[0].name(), cells.len());
            let mut known = kinds.iter_mut();
            match known.find(|kind| kind.0 == warning && place(&kind.2) == place(&cells)) {
                Some((_, targets, _)) => targets.push(&target.name),
                None => kinds.push((warning, vec![&target.name], cells)),
            }
        }
    }
    kinds.sort_by_key(|(warning, ..)| &warning.code);
    lines.extend(kinds.into_iter().map(|(warning, targets, cells)| {
        let others = match cells.len() - 1 {
            0 => String::new(),
            others => format!(", and in {}", counted(others, "more cell")),
        };
        let (targets, first) = (
            listed(targets.into_iter().map(str::to_owned)),
            cells[0].name(),
        );
        format!(
            "[{}] {targets} at {first}{others}: {}",
            warning.code, warning.message
        )
    }));
    lines
}
