//! One `rbench compare` of two targets, and what it came to.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::time::Duration;

use serde_json::Value;

use crate::harness::tested;
use crate::series::{Series, Slot};
use crate::support::{Cmd, Installation, Output, rbench};
use crate::table::Row;

pub fn compare_builds([old, new]: [&Path; 2]) -> Cmd {
    (rbench().arg("compare"))
        .arg(format!("--build=old={}", old.display()))
        .arg(format!("--build=new={}", new.display()))
}

/// For a case that times the command, and takes any verdict.
pub fn compare_equal_builds(with_options: impl FnOnce(Cmd) -> Cmd) -> Output {
    let compare = compare_builds([Installation::any().bindir(); 2]).program_at(tested());
    let output = with_options(compare)
        .time_limit(Duration::from_secs(600))
        .run();
    assert!(matches!(output.code, Some(0 | 1 | 125)), "{output}");
    output
}

pub struct Outcome {
    /// In the report's words.
    pub verdict: String,
    /// The exit code was 0.
    pub passes: bool,
    /// Of the whole command.
    pub took_s: f64,
    pub change: Option<Change>,
    caveat: Option<String>,
    rounds: Option<f64>,
    method: Value,
}

/// In percent.
#[derive(Clone, Copy)]
pub struct Change {
    pub value: f64,
    pub interval: [f64; 2],
}

impl Change {
    fn read(estimate: &Value) -> Option<Change> {
        let end = |index: usize| estimate["interval"][index].as_f64();
        Some(Change {
            value: estimate["value"].as_f64()?,
            interval: [end(0)?, end(1)?],
        })
    }

    pub fn margin(self) -> f64 {
        (self.interval[1] - self.interval[0]) / 2.0
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let [low, high] = self.interval;
        write!(f, "{:+.1}% ({low:+.1}% to {high:+.1}%)", self.value)
    }
}

impl Outcome {
    pub fn of(slot: &Slot, compare: Cmd) -> Outcome {
        let (output, study) = slot.run(compare);
        let cell = &study["cells"][0];
        let comparison = &cell["results"][1]["comparison"];
        let caveat = comparison["caveat"].as_str().map(str::to_owned);
        // The JSON has one word for three verdicts.
        let verdict = match study["verdict"].as_str().unwrap() {
            "inconclusive" if caveat.is_some() => "not judged",
            "inconclusive" if comparison["regression_excluded"] == true => "not slower",
            verdict => verdict,
        };
        Outcome {
            verdict: verdict.to_owned(),
            passes: output.code == Some(0),
            took_s: output.elapsed.as_secs_f64(),
            change: Change::read(&comparison["difference_percent"]),
            caveat,
            rounds: comparison["rounds"].as_f64(),
            method: cell["method"].clone(),
        }
    }

    /// An `equivalent` with a script that is slower is no pass, and does not count.
    pub fn is(&self, verdict: &str) -> bool {
        self.verdict == verdict && (self.passes || verdict != "equivalent")
    }

    pub fn is_sliced(&self) -> bool {
        self.method["slice_s"].is_number()
    }

    pub fn how(&self) -> String {
        let reason = self.method["reason"].as_str();
        match (self.method["slice_s"].as_f64(), reason) {
            (Some(slice_s), _) => format!("in slices of {:.0} ms", 1e3 * slice_s),
            (None, Some(reason)) => format!("in whole runs, because {reason}"),
            (None, None) => "in whole runs".to_owned(),
        }
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let pass = if self.passes { "a pass" } else { "no pass" };
        let (verdict, took_s, rounds) = (&self.verdict, self.took_s, self.rounds.unwrap_or(0.0));
        write!(
            f,
            "{verdict}, {pass}, after {took_s:.0} s and {rounds} rounds {}",
            self.how()
        )?;
        if let Some(change) = self.change {
            write!(f, ": {change}")?;
        }
        self.caveat.iter().try_for_each(|it| write!(f, "; {it}"))
    }
}

impl Series<Outcome> {
    /// Adds what the studies were like.
    pub fn described(&self, mut row: Row) -> Row {
        let mut verdicts = BTreeMap::<&str, usize>::new();
        for outcome in &self.outcomes {
            *verdicts.entry(&outcome.verdict).or_default() += 1;
        }
        if let Some([median_s, longest_s]) = self.spread(|it| Some(it.took_s)) {
            let counts = verdicts.iter().map(|(name, n)| format!("{n} `{name}`"));
            row = (row.result(counts.collect::<Vec<_>>().join(", ")))
                .result(format!("median {median_s:.0} s, longest {longest_s:.0} s"));
        }
        let figures: [fn(&Outcome) -> Option<f64>; 3] = [
            |it| it.rounds,
            |it| Some(it.change?.value),
            |it| Some(it.change?.margin()),
        ];
        match figures.map(|figure| self.spread(figure)) {
            [Some([rounds, _]), Some([change, _]), Some([margin, _])] => row.result(format!(
                "medians of {rounds} rounds and {change:+.1}% ±{margin:.1}"
            )),
            _ => row,
        }
    }

    /// The share of the studies with that verdict, which must be at least `percent`.
    pub fn called(&self, name: &str, verdict: &str, limit_s: Option<f64>, percent: usize) -> Row {
        let within = limit_s.map_or(String::new(), |limit_s| format!(" within {limit_s} s"));
        let count = self.count(|it| it.is(verdict) && limit_s.is_none_or(|s| it.took_s <= s));
        self.described(self.at_least(&format!("{name}: `{verdict}`{within}"), count, percent))
    }

    pub fn never(&self, row: Row, verdict: &str) -> Row {
        let count = self.count(|it| it.verdict == verdict);
        row.target(format!("never `{verdict}`"), count == 0)
    }
}
