//! What a study found, in words. No sentence starts with a user's text, which could be markup.

use super::explanation::explanation_of;
use super::method::advice;
use super::overview::has_many_cells;
use crate::base::text::{counted, listed_up_to};
use crate::model::record::Invalidity;
use crate::model::study::{Cell, CellResult, Comparison, Kind, Study, Trend, Verdict};
use crate::report::document::notation::interval_of_changes;
use crate::report::document::{Block, Detail, FULL, Place, Section};

/// How many notes of each kind a report of many cells has.
const CHIEF_NOTES: [usize; 6] = [3, 2, 1, 2, 5, 1];
/// A page folds the others away.
const NOTES_IN_VIEW: usize = 8;

pub fn section(study: &Study) -> Option<Section> {
    let mut all = notes(study);
    let (brief, place) = match has_many_cells(study) {
        true => (chief_notes(study), Place::Middle),
        false => (all.clone(), Place::Top),
    };
    let mut section = Section::headed("Notes").placed(place);
    section.add_at(Detail::Brief..=Detail::Brief, Block::List(brief));
    section.add_at(Detail::Long..=Detail::Long, Block::List(all.clone()));
    let rest = all.split_off(all.len().min(NOTES_IN_VIEW));
    section.add_at(FULL, Block::List(all));
    let more = Section::new(counted(rest.len(), "more note")).open_if(false);
    section.add_at(FULL, more.with(Block::List(rest)));
    Some(section)
}

/// Failures, what is slower or faster and why, what cannot be judged, odd curves, and what would settle a cell.
pub fn notes(study: &Study) -> Vec<String> {
    notes_by_kind(study).concat()
}

/// The first few of each kind.
fn chief_notes(study: &Study) -> Vec<String> {
    let mut kinds = notes_by_kind(study);
    let mut left_out = 0;
    for (notes, most) in kinds.iter_mut().zip(CHIEF_NOTES) {
        left_out += notes.len().saturating_sub(most);
        notes.truncate(most);
    }
    let rest = format!(
        "The option --every-cell adds {}.",
        counted(left_out, "more note")
    );
    (kinds
        .concat()
        .into_iter()
        .chain((left_out > 0).then_some(rest)))
    .collect()
}

fn notes_by_kind(study: &Study) -> [Vec<String>; 6] {
    let (mut failures, mut unjudged, mut doubts) = (Vec::new(), Vec::new(), Vec::new());
    let mut changes: [Vec<(f64, String)>; 2] = Default::default();
    for (index, target) in study.targets.iter().enumerate() {
        let error_in = |cell: &Cell| cell.results[index].error.clone();
        let everywhere = error_in(&study.cells[0]).filter(|first| {
            study
                .cells
                .iter()
                .all(|cell| error_in(cell).as_ref() == Some(first))
        });
        if let Some(error) = everywhere {
            failures.push(format!("Target {} failed: {error}", target.name));
            continue;
        }
        for (number, cell) in study.cells.iter().enumerate() {
            let result = &cell.results[index];
            let comparison = result.comparison.as_ref();
            let size = comparison.and_then(|c| Some(c.difference_percent?.value.abs()));
            for (trend, notes) in [Trend::Loss, Trend::Gain].into_iter().zip(&mut changes) {
                notes
                    .extend(why(trend, study, number, index).map(|why| (size.unwrap_or(0.0), why)));
            }
            let list = match comparison {
                _ if result.error.is_some() => &mut failures,
                _ if result.invalidity().is_some() => &mut unjudged,
                Some(it) if it.caveat.is_some() => &mut unjudged,
                _ => &mut doubts,
            };
            let at = |text| format!("At {}, {} {text}", cell.name(), target.name);
            list.extend(remark(study, cell, result).map(at));
            doubts.extend(comparison.and_then(open_scripts).map(at));
        }
    }
    let [slower, faster] = changes.map(|mut notes| {
        notes.sort_by(|a, b| b.0.total_cmp(&a.0));
        notes.into_iter().map(|(_, why)| why).collect()
    });
    let anomalies = study.anomalies.iter().map(|found| found.message.clone());
    [
        failures,
        slower,
        faster,
        unjudged,
        anomalies.collect(),
        doubts,
    ]
}

/// `None` unless it went that way, and there is more to say than the verdict does.
fn why(trend: Trend, study: &Study, cell: usize, target: usize) -> Option<String> {
    let mut sentences = explanation_of(trend, study, cell, target);
    let cell = &study.cells[cell];
    let comparison = cell.results[target].comparison.as_ref()?;
    let mut extent = String::new();
    if comparison.verdict == Some(trend.verdict()) {
        sentences.extend((comparison.caveat.iter()).map(|caveat| format!("Also, {caveat}.")));
        let difference = cell.shown_change(&cell.results[target]);
        // The overview has no room for the interval.
        if let Some(ends) = difference
            .and_then(|d| d.interval)
            .filter(|_| has_many_cells(study))
        {
            extent = format!(" ({} {})", cell.metric, interval_of_changes(ends));
        }
    } else if !sentences.is_empty() {
        extent = " in part".to_owned();
    }
    let (name, mut why) = (&study.targets[target].name, sentences.join(" "));
    let verdict = trend.verdict().stored();
    let opening = format!("At {}, {name} is {verdict}{extent}", cell.name());
    let Some(first_letter) = why.get_mut(..1) else {
        return (!extent.is_empty()).then(|| format!("{opening}."));
    };
    first_letter.make_ascii_lowercase();
    Some(format!("{opening}: {why}"))
}

/// What a verdict that passes could hide.
fn open_scripts(comparison: &Comparison) -> Option<String> {
    let open = comparison.scripts.iter().filter(|script| script.is_open);
    let names = listed_up_to(3, open.map(|script| script.script.clone()));
    (comparison.regression_excluded && !names.is_empty())
        .then(|| format!("may yet be slower in {names}, which ran too rarely or unevenly to tell."))
}

fn remark(study: &Study, cell: &Cell, result: &CellResult) -> Option<String> {
    if let Some(error) = &result.error {
        return Some(format!("failed: {error}"));
    }
    if let (Kind::Sweep, Some(Invalidity { code, message })) = (study.kind, result.invalidity()) {
        return Some(format!(
            "has runs that are not valid, as {message} (see --expect {code})."
        ));
    }
    let comparison = result.comparison.as_ref()?;
    // Those reasons are given once, elsewhere.
    if cell.results[0].error.is_some() || comparison.rounds < study.design.rounds {
        return None;
    }
    let advice = advice(study, cell, comparison);
    match (comparison.verdict, &comparison.caveat) {
        (None | Some(Verdict::NotJudged), Some(caveat)) => {
            Some(format!("cannot be judged: {caveat}."))
        }
        (Some(Verdict::NotSlower), _) => {
            Some(format!("is not slower, and may be faster; {advice}"))
        }
        (Some(Verdict::Inconclusive), _) => Some(format!("may be slower; {advice}")),
        _ => None,
    }
}
