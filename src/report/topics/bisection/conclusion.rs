//! A bisection's conclusion in words.

use std::collections::BTreeSet;

use crate::base::text::{counted, listed};
use crate::model::bisect::{
    Bisection, BisectionVerdict, Direction, Measurement, newly_missed_thresholds,
};
use crate::model::commit::short;
use crate::model::study::{Comparison, Study};
use crate::report::topics::study::conclusion::{UNFINISHED, case, change_of_metric};
use crate::report::topics::study::notes::notes;

/// The answer in one sentence, and what that has no room for.
pub fn conclusion(bisection: &Bisection) -> [String; 2] {
    let Some(verdict) = bisection.verdict else {
        return [UNFINISHED.to_owned(), String::new()];
    };
    let ends = bisection.measurements.first();
    let study = ends.and_then(|ends| ends.study.as_ref());
    let case = (ends.zip(study)).map_or("the workload".to_owned(), |(ends, study)| {
        case(study, &study.cells[ends.cell])
    });
    let scripts = study.map(unexpected_slower_scripts).unwrap_or_default();
    let missed = study.into_iter().flat_map(newly_missed_thresholds);
    let missed = listed(missed.map(str::to_owned));
    let differ = ends.is_some_and(|it| it.has_loss == Some(true));
    let may_be_more = !bisection.culprits.is_empty() && !bisection.unresolved.is_empty();
    let more = if may_be_more {
        "There may be more."
    } else {
        ""
    };
    let cause = cause(bisection, &case);
    let (answer, details) = match verdict {
        BisectionVerdict::Found => (cause, more.to_owned()),
        BisectionVerdict::NoRegression if differ => (format!("no regression, but {cause}"), more.to_owned()),
        BisectionVerdict::NoRegression if bisection.design.good_is_newer => {
            (format!("the bad revision is not slower than the good one in {case}"), String::new())
        }
        BisectionVerdict::NoRegression => (format!("no regression between the ends in {case}"), String::new()),
        BisectionVerdict::Inconclusive if differ => (format!("cannot tell, as {cause}"), more.to_owned()),
        BisectionVerdict::Inconclusive if !scripts.is_empty() => (
            format!("cannot tell, as {scripts} was found slower, but the mix as a whole was not"),
            "To find the commit, bisect that script alone. To judge the total alone, add --expect slower-script.".to_owned(),
        ),
        BisectionVerdict::Inconclusive if !missed.is_empty() => (
            format!("cannot tell, as only the bad revision missed {missed}, but it was not found slower"),
            "To find the commit, choose a --metric and a --tolerance that show the change.".to_owned(),
        ),
        BisectionVerdict::Inconclusive => (
            format!("cannot tell whether there is a regression between the ends in {case}"),
            study.map(notes).unwrap_or_default().join(" "),
        ),
    };
    [format!("Verdict: {answer}."), details]
}

/// Such as `tps -17.2% (-19.0% to -15.3%)`.
pub fn measured_change(measurement: &Measurement) -> Option<String> {
    let cell = &measurement.study.as_ref()?.cells[measurement.cell];
    Some(change_of_metric(cell, 1, measurement.difference_percent?))
}

pub fn comparative(direction: Direction) -> &'static str {
    match direction {
        Direction::Loss => "slower",
        Direction::Gain => "faster",
    }
}

fn cause(bisection: &Bisection, case: &str) -> String {
    let comparative = comparative(bisection.direction);
    match &bisection.culprits[..] {
        [] => format!(
            "the newer revision is {comparative} in {case}, but no commit was shown to be the cause"
        ),
        [only] => {
            let change = measured_change(&bisection.measurements[only.measurement]);
            let change = change.map(|it| format!(": {it}")).unwrap_or_default();
            format!(
                "commit {} made {case} {comparative}{change}",
                bisection.named(&only.commit)
            )
        }
        several => format!(
            "{} made {case} {comparative}: {}",
            counted(several.len(), "commit"),
            listed(several.iter().map(|it| short(&it.commit).to_owned()))
        ),
    }
}

/// As a list, which is empty if there are none.
fn unexpected_slower_scripts(study: &Study) -> String {
    let slower = study.comparisons().flat_map(Comparison::slower_scripts);
    let unexpected = slower.filter(|_| study.has_unexpected_slower_script());
    listed(
        BTreeSet::from_iter(unexpected)
            .into_iter()
            .map(str::to_owned),
    )
}
