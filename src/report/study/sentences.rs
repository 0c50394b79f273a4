//! What a study found, in words. No sentence starts with a user's text, which could be markup.

use crate::record::study::{Cell, CellResult, Comparison, Kind, Study, Verdict};
use crate::record::{Outcome, Warning};
use crate::text::counted;

const CAUSES_NAMED: usize = 3;
const WIDEST_SHOWN_PERCENT: f64 = 10_000.0;

/// With at least three significant digits.
pub fn figure(value: f64) -> String {
    let steps = [100.0, 10.0, 1.0].into_iter();
    let decimals = steps.filter(|&step| value < step && value != 0.0).count();
    format!("{value:.decimals$}")
}

pub fn interval([low, high]: [f64; 2]) -> String {
    match high < WIDEST_SHOWN_PERCENT {
        true => format!("{low:+.1}% to {high:+.1}%"),
        false => format!("{low:+.1}% or more"),
    }
}

/// Such as `-17.2% (-19.0% to -15.3%)`; empty if nothing was compared.
fn difference(comparison: &Comparison) -> String {
    let Some(change) = comparison.difference_percent else {
        return String::new();
    };
    let bounds = change.interval.map(|b| format!(" ({})", interval(b)));
    format!("{:+.1}%{}", change.value, bounds.unwrap_or_default())
}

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
    if study.targets.len() > 1 {
        text += &format!(
            " Changes are from {}; their intervals hold together with 95% confidence.",
            study.targets[0].name
        );
    }
    if study.kind == Kind::Compare {
        text += &format!(" The tolerance is {}%.", design.tolerance_percent);
    }
    text
}

/// The whole study in a sentence or two.
pub fn headline(study: &Study) -> String {
    let cells = study.cells.len();
    let has_error = |cell: &&Cell| cell.results.iter().any(|result| result.error.is_some());
    let failed = study.cells.iter().filter(has_error).count();
    if study.outcome == Outcome::Interrupted {
        return "Unfinished: the same command with --resume goes on from here.".to_owned();
    }
    let Some(verdict) = study.verdict else {
        return format!(
            "Measured {} of {} in full.",
            cells - failed,
            counted(cells, "cell")
        );
    };
    if study.baseline_failed() {
        let baseline = &study.targets[0].name;
        return format!("No verdict: the baseline, {baseline}, failed.");
    }
    let candidates = study.targets.iter().enumerate().skip(1);
    let summaries: Vec<String> = candidates
        .map(|(index, target)| format!("{} {}", target.name, standing(study, index)))
        .collect();
    let excluded = study.comparisons().all(|c| c.regression_excluded);
    let overall = match verdict {
        Verdict::Inconclusive if excluded => "no regression",
        _ => verdict.name(),
    };
    format!(
        "Verdict: {overall}. Against {}, {}.",
        study.targets[0].name,
        summaries.join("; ")
    )
}

/// Such as `is slower in 2 and equivalent in 1 of 3 cells`.
fn standing(study: &Study, target: usize) -> String {
    if (study.cells.iter()).all(|cell| cell.results[target].error.is_some()) {
        return "failed".to_owned();
    }
    let comparisons =
        (study.cells.iter()).filter_map(|cell| cell.results[target].comparison.as_ref());
    let comparisons: Vec<&Comparison> = comparisons.collect();
    if let [only] = comparisons[..] {
        let verdict = only.verdict.unwrap_or(Verdict::Inconclusive).name();
        return match difference(only).as_str() {
            "" => format!("is {verdict}"),
            change => format!("is {verdict}: {} {change}", study.cells[0].metric),
        };
    }
    use Verdict::{Equivalent, Faster, Inconclusive, Slower};
    let tallies = [Slower, Faster, Equivalent, Inconclusive].map(|verdict| {
        let count = (comparisons.iter())
            .filter(|c| c.verdict == Some(verdict))
            .count();
        (count > 0).then(|| format!("{} in {count}", verdict.name()))
    });
    let tallies = listed(tallies.into_iter().flatten());
    format!("is {tallies} of {} cells", comparisons.len())
}

/// Such as `a, b and c`.
fn listed(items: impl Iterator<Item = String>) -> String {
    match &items.collect::<Vec<_>>()[..] {
        [others @ .., last] if !others.is_empty() => format!("{} and {last}", others.join(", ")),
        few => few.concat(),
    }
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
        for cell in &study.cells {
            let result = &cell.results[index];
            let is_doubt = (result.comparison.as_ref())
                .is_some_and(|c| c.verdict == Some(Verdict::Inconclusive) && c.caveat.is_none());
            let list = if is_doubt { &mut doubts } else { &mut notes };
            let remark = remark(study, cell, result);
            list.extend(remark.map(|text| format!("At {}, {} {text}", cell.name(), target.name)));
        }
    }
    notes.extend(study.anomalies.iter().map(|found| found.message.clone()));
    notes.extend(doubts);
    notes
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
    if let Some(caveat) = &comparison.caveat {
        return Some(format!("cannot be judged: {caveat}."));
    }
    match comparison.verdict? {
        Verdict::Slower => Some(format!("is slower: {}.", causes(comparison)?)),
        Verdict::Inconclusive => {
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
        _ => None,
    }
}

/// `None` if nothing was seen to grow.
fn causes(comparison: &Comparison) -> Option<String> {
    let waits = comparison
        .grown_waits
        .iter()
        .take(CAUSES_NAMED)
        .map(|wait| {
            let [before, after] = [wait.before_ms, wait.after_ms].map(figure);
            format!("{} ({before} to {after} ms)", wait.event)
        });
    let counters = comparison
        .grown_counters
        .iter()
        .take(CAUSES_NAMED)
        .map(|rise| {
            let [before, after] = [rise.before, rise.after].map(figure);
            format!("{} ({before} to {after})", rise.counter)
        });
    let clauses = [
        ("spends longer in", listed(waits)),
        ("takes more", listed(counters)),
    ];
    let clauses = clauses.into_iter().filter(|(_, items)| !items.is_empty());
    let clauses: Vec<String> = clauses
        .map(|(verb, items)| format!("{verb} {items}"))
        .collect();
    (!clauses.is_empty()).then(|| format!("a transaction {}", clauses.join(", and ")))
}

/// The study's own, and the first of each kind that its runs gave.
pub fn warnings(study: &Study) -> Vec<String> {
    let mut kinds: Vec<(&Warning, String, usize)> = Vec::new();
    for cell in &study.cells {
        for (target, result) in study.targets.iter().zip(&cell.results) {
            for warning in &result.warnings {
                match kinds.iter_mut().find(|kind| kind.0.code == warning.code) {
                    Some((_, _, others)) => *others += 1,
                    None => kinds.push((warning, format!("{} at {}", target.name, cell.name()), 0)),
                }
            }
        }
    }
    let own = (study.warnings.iter()).map(|w| format!("[{}] {}", w.code, w.message));
    let of_runs = kinds.into_iter().map(|(warning, place, others)| {
        let others = match others {
            0 => String::new(),
            _ => format!(", and {others} more"),
        };
        format!("[{}] {place}{others}: {}", warning.code, warning.message)
    });
    own.chain(of_runs).collect()
}
