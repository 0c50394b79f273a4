//! A study's conclusion in words. No sentence starts with a user's text, which could be markup.

use std::collections::BTreeMap;

use super::overview::unit;
use super::verdict;
use crate::base::text::{counted, counted_as, figure, listed, listed_up_to};
use crate::model::record::Outcome;
use crate::model::study::{
    Cell, CellResult, Comparison, Estimate, Kind, PartComparison, Query, Study, Verdict,
};
use crate::report::document::notation::{change, interval_of_changes, shortened};

pub const UNFINISHED: &str = "Unfinished: the same command with --resume goes on from here.";
/// The tables have the other slower scripts and statements.
const PARTS_NAMED: usize = 3;
const LONGEST_STATEMENT: usize = 60;

/// One candidate in one cell.
#[derive(Clone, Copy)]
struct Finding<'a> {
    cell: &'a Cell,
    target: usize,
    comparison: &'a Comparison,
}

/// The answer, in one sentence.
pub fn sentence(study: &Study) -> String {
    match (study.final_verdict(), chief_finding(study)) {
        _ if study.outcome == Outcome::Interrupted => UNFINISHED.to_owned(),
        _ if study.kind == Kind::Sweep => {
            let is_whole = |cell: &&Cell| !cell.has_failed() && !cell.has_invalid_runs();
            let whole = study.cells.iter().filter(is_whole).count();
            format!(
                "Measured {whole} of {} in full.",
                counted(study.cells.len(), "cell")
            )
        }
        (Some(_), Some(chief)) => format!("Verdict: {}.", chief.in_words(study)),
        _ => format!(
            "No verdict: the baseline, {}, failed.",
            study.targets[0].name
        ),
    }
}

/// What the one sentence has no room for.
pub fn details(study: &Study) -> String {
    let mut sentences = match study.final_verdict() {
        _ if study.outcome == Outcome::Interrupted => return String::new(),
        _ if study.kind == Kind::Sweep => of_sweep(study),
        None => return String::new(),
        Some(worst) => of_comparison(study, worst),
    };
    sentences.extend(study.cells_within_thresholds().map(|within| {
        format!(
            "The thresholds held in {within} of {}.",
            counted(study.cells.len(), "cell")
        )
    }));
    sentences.join(" ")
}

fn findings(study: &Study) -> impl Iterator<Item = Finding<'_>> {
    study.cells.iter().flat_map(|cell| {
        let results = cell.results.iter().enumerate();
        results.filter_map(move |(target, result)| {
            let comparison = result.comparison.as_ref()?;
            Some(Finding {
                cell,
                target,
                comparison,
            })
        })
    })
}

/// The worst verdict, and of those the largest change.
fn chief_finding(study: &Study) -> Option<Finding<'_>> {
    let size = |it: &Finding| {
        let percent = it.comparison.difference_percent;
        percent.map_or(0.0, |it| (it.value / 100.0).ln_1p().abs())
    };
    let rank = |it: &Finding| {
        let has_slower_part = it.comparison.has_loss() || !it.slower_queries(study).is_empty();
        (
            it.verdict() == Verdict::Slower,
            has_slower_part,
            it.verdict(),
        )
    };
    findings(study).max_by(|a, b| rank(a).cmp(&rank(b)).then(size(a).total_cmp(&size(b))))
}

impl Finding<'_> {
    fn verdict(&self) -> Verdict {
        self.comparison.verdict.unwrap_or(Verdict::Inconclusive)
    }

    fn slower_queries<'a>(&self, study: &'a Study) -> Vec<(usize, &'a Query)> {
        study.queries_that_are(Verdict::Slower, self.target)
    }

    /// Such as `new is slower than old in a.sql at 4 clients: tps -17.2% (-19.0% to -15.3%)`.
    fn in_words(&self, study: &Study) -> String {
        let [old, new] = [0, self.target].map(|it| &study.targets[it].name);
        let (case, verdict) = (case(study, self.cell), self.verdict());
        if let Some(error) = &self.cell.results[self.target].error {
            // The notes of other reports have the reason.
            let reason = study
                .replay
                .as_ref()
                .map(|_| format!(": {}", error.trim_end_matches('.')));
            return format!("{new} failed in {case}{}", reason.unwrap_or_default());
        }
        let percent = self.comparison.difference_percent;
        let change = percent.map(|it| change_of_metric(self.cell, self.target, it));
        if let count @ 1.. = self.slower_queries(study).len() {
            let all = counted_as(study.queries.len(), "query", "queries");
            let total = change
                .map(|it| format!("; over all calls, {it}"))
                .unwrap_or_default();
            return format!("{new} is slower than {old} in {count} of {all} of {case}{total}");
        }
        let worst_part = slower_parts(study, self.target).into_iter().next();
        if let Some((part, cells)) = worst_part.filter(|_| verdict != Verdict::Slower) {
            let (part, whole) = (loss(study, part, cells), verdict::name(verdict));
            return format!(
                "{new} is slower than {old} in {part}, but {whole} in the workload as a whole"
            );
        }
        let relation = match verdict {
            Verdict::Equivalent => "is equivalent to",
            Verdict::Faster => "is faster than",
            Verdict::NotSlower => "is not slower than",
            Verdict::Inconclusive => "may be slower than",
            Verdict::NotJudged => "cannot be judged against",
            Verdict::Slower => "is slower than",
        };
        let opening = if verdict == Verdict::Inconclusive {
            "inconclusive, as "
        } else {
            ""
        };
        let evidence = match verdict {
            Verdict::NotJudged => self.comparison.caveat.clone(),
            _ => change,
        };
        let evidence = evidence.map(|it| format!(": {it}")).unwrap_or_default();
        format!(
            "{opening}{new} {relation} {old} in {}{case}{evidence}",
            self.extent(study)
        )
    }

    /// Such as `2 of 3 cells, such as `. A single cell needs none.
    fn extent(&self, study: &Study) -> String {
        let is_like = |it: &Finding| it.target == self.target && it.verdict() == self.verdict();
        match (findings(study).filter(is_like).count(), study.cells.len()) {
            (_, 1) => String::new(),
            (1, all) => format!("1 of {all} cells, "),
            (some, all) if some == all => format!("all {all} cells, such as "),
            (some, all) => format!("{some} of {all} cells, such as "),
        }
    }
}

/// Such as `a.sql at 4 clients`.
pub fn case(study: &Study, cell: &Cell) -> String {
    let few = |names: &[String], noun| match names.len() {
        1..=PARTS_NAMED => listed(names.iter().map(|it| file_name(it).to_owned())),
        count => counted(count, noun),
    };
    if let Some(replay) = &study.replay {
        return few(&replay.logs, "log");
    }
    let factors = cell.factors.iter().filter(|it| it.key != "workload");
    let mut load = Vec::from_iter(factors.map(|it| format!("{}={}", it.key, it.value)));
    if study.design.transactions.is_none() || cell.clients > 1 {
        load.push(counted(cell.clients, "client"));
    }
    match (few(&cell.scripts, "script"), load.join(", ")) {
        _ if cell.scripts.is_empty() => cell.name(),
        (scripts, load) if load.is_empty() => scripts,
        (scripts, load) => format!("{scripts} at {load}"),
    }
}

/// Directories would take the room of what matters.
pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

fn of_sweep(study: &Study) -> Vec<String> {
    let count = |holds: fn(&Cell) -> bool| study.cells.iter().filter(|it| holds(it)).count();
    let has_work_undone = |cell: &Cell| cell.results.iter().any(CellResult::left_work_undone);
    let troubles = [
        (count(Cell::has_invalid_runs), "runs are not valid"),
        (
            count(has_work_undone),
            "1% or more of the work was not done",
        ),
    ];
    let found = troubles.into_iter().filter(|(count, _)| *count > 0);
    (found.map(|(count, trouble)| format!("In {}, {trouble}.", counted(count, "cell")))).collect()
}

fn of_comparison(study: &Study, worst: Verdict) -> Vec<String> {
    let mut sentences = Vec::new();
    let chief = chief_finding(study);
    let is_whole_slower = worst == Verdict::Slower;
    // The verdict of a cell that is not judged has its caveat, unless a slower part took its place.
    let is_told = |it: &Finding| it.verdict() == Verdict::NotJudged && exception(study).is_none();
    let caveat = chief
        .filter(|it| !is_told(it))
        .and_then(|it| it.comparison.caveat.as_ref());
    sentences.extend(caveat.map(|caveat| format!("Also, {caveat}.")));
    for (target, candidate) in study.targets.iter().enumerate().skip(1) {
        let is_chief = chief.is_some_and(|it| it.target == target);
        let tally = tally(study, target).filter(|(_, kinds)| !is_chief || *kinds > 1);
        sentences.extend(tally.map(|(tally, _)| format!("Target {} is {tally}.", candidate.name)));
        let losses = losses(study, target, usize::from(is_chief && !is_whole_slower));
        if !losses.is_empty() {
            sentences.push(format!("Slower on {}: {losses}.", candidate.name));
        }
    }
    if study.replay.is_some() && worst != Verdict::NotJudged && !study.has_slower_query() {
        let all = counted_as(study.queries.len(), "query", "queries");
        sentences.push(format!("Of {all}, none was found slower."));
    }
    if worst.passes() && study.design.transactions.is_none() {
        sentences.push(evidence(study));
    }
    sentences
}

/// Of the candidate and the cell that were watched least.
fn evidence(study: &Study) -> String {
    let results = study.cells.iter().flat_map(|cell| &cell.results[1..]);
    let least = results.min_by(|a, b| a.watched_s().total_cmp(&b.watched_s()));
    let watched = figure(least.map_or(0.0, CellResult::watched_s));
    match least.and_then(|it| it.plain_run.as_ref()) {
        Some(run) => format!(
            "Each target was measured for {watched} s, {} s of it in one plain run.",
            figure(run.elapsed_s)
        ),
        None => format!("Each target was measured for only {watched} s, with no plain run."),
    }
}

/// What a verdict other than `slower` would hide.
pub fn exception(study: &Study) -> Option<&'static str> {
    match study.final_verdict()? {
        Verdict::Slower => None,
        _ if study.has_slower_query() => Some("a query is slower"),
        _ if study.has_slower_script() => Some("a script is slower"),
        _ if study.comparisons().any(Comparison::has_loss) => Some("a statement is slower"),
        _ => None,
    }
}

/// Such as `slower in 2 and equivalent in 1 of 3 cells`, and how many different verdicts that is.
fn tally(study: &Study, target: usize) -> Option<(String, usize)> {
    let own = Vec::from_iter(findings(study).filter(|it| it.target == target));
    let mut counts: BTreeMap<Verdict, usize> = BTreeMap::new();
    own.iter()
        .for_each(|it| *counts.entry(it.verdict()).or_default() += 1);
    let text = match own[..] {
        [] => return None,
        [only] => {
            let percent = only.comparison.difference_percent;
            let change = percent.map(|it| format!(": {}", change_of_metric(only.cell, target, it)));
            verdict::name(only.verdict()).to_owned() + &change.unwrap_or_default()
        }
        _ => {
            let worst_first = counts.iter().rev();
            let each = worst_first.map(|(it, count)| format!("{} in {count}", verdict::name(*it)));
            format!("{} of {} cells", listed(each), own.len())
        }
    };
    Some((text, counts.len()))
}

/// Such as `tps -17.2% (-19.0% to -15.3%)`. A bisection's `percent` may be from the candidate.
pub fn change_of_metric(cell: &Cell, target: usize, percent: Estimate) -> String {
    let result = &cell.results[target];
    if let Some([a, b]) = cell.amounts_without_ratio(result) {
        let own = (result.comparison.as_ref()).and_then(|it| it.difference_percent);
        let is_reversed = own.is_some_and(|own| own.value * percent.value < 0.0);
        let [from, to] = if is_reversed { [b, a] } else { [a, b] }.map(figure);
        return format!("{} from {from} to {to}", unit(cell.metric));
    }
    let mut text = format!("{} {}", cell.metric, change(percent.value));
    text.extend((percent.interval).map(|ends| format!(" ({})", interval_of_changes(ends))));
    text
}

/// A list of the target's slower parts, without the first `told`.
fn losses(study: &Study, target: usize, told: usize) -> String {
    let parts = slower_parts(study, target).into_iter().skip(told);
    listed_up_to(
        PARTS_NAMED,
        parts.map(|(part, cells)| loss(study, part, cells)),
    )
}

/// Slower scripts, and then the slower statements of other scripts, each kind with the worst first.
/// Each is given where it is worst, with the number of cells in which it is slower.
fn slower_parts(study: &Study, target: usize) -> Vec<(&PartComparison, usize)> {
    let comparisons = (study.cells.iter()).flat_map(|cell| &cell.results[target].comparison);
    let mut all: Vec<_> = comparisons.flat_map(Comparison::slower_parts).collect();
    let loss = |part: &PartComparison| part.difference_percent.map_or(0.0, |d| d.value);
    all.sort_by(|a, b| loss(b).total_cmp(&loss(a)));
    let mut distinct: Vec<(&PartComparison, usize)> = Vec::new();
    for part in all {
        let name = (&part.script, &part.statement);
        match (distinct.iter_mut()).find(|(known, _)| (&known.script, &known.statement) == name) {
            Some((_, cells)) => *cells += 1,
            None => distinct.push((part, 1)),
        }
    }
    let (scripts, mut statements): (Vec<_>, Vec<_>) = distinct
        .into_iter()
        .partition(|(part, _)| part.statement.is_none());
    statements.retain(|(part, _)| scripts.iter().all(|(it, _)| it.script != part.script));
    [scripts, statements].concat()
}

/// Such as `search.sql (latency +510.2%, +480.0% to +541.9%)`.
fn loss(study: &Study, part: &PartComparison, cells: usize) -> String {
    let name = match &part.statement {
        Some(name) => format!("\"{}\"", shortened(name, LONGEST_STATEMENT)),
        None => part.script.clone(),
    };
    let Some(Estimate {
        value,
        interval: Some(ends),
    }) = part.difference_percent
    else {
        return name;
    };
    let value = change(value);
    match study.cells.len() {
        1 => format!("{name} (latency {value}, {})", interval_of_changes(ends)),
        _ => format!(
            "{name} (in {}, latency up to {value})",
            counted(cells, "cell")
        ),
    }
}
