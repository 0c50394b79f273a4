//! Setting a run beside its baseline.

use std::collections::BTreeSet;

use super::baseline::{Baseline, Change};
use super::{Record, Threshold};

/// Thresholds that are there for their values, so that a change is of the figure that they judge.
const OF_RUN: [&str; 6] = [
    "tps>0",
    "mean>0s",
    "p50>0s",
    "p90>0s",
    "p99>0s",
    "failures>0%",
];
const OF_GROUP: [&str; 3] = ["tps>0", "p50>0s", "p99>0s"];

pub fn since(file: &str, earlier: &Record, record: &Record) -> Baseline {
    let change = |text: String| {
        let threshold = text.parse::<Threshold>().ok()?;
        let [before, now] = [earlier, record].map(|run| threshold.check(run));
        let both = before.value.zip(now.value).filter(|(old, _)| *old > 0.0);
        Some(Change {
            figure: text.rsplit_once('>')?.0.to_owned(),
            unit: now.unit,
            baseline: before.value,
            value: now.value,
            percent: both.map(|(old, new)| 100.0 * (new / old - 1.0)),
        })
    };
    let groups = record.groups.iter();
    let of_groups = groups.flat_map(|group| OF_GROUP.map(|text| format!("{}:{text}", group.name)));
    let figures = OF_RUN.map(str::to_owned).into_iter().chain(of_groups);
    Baseline {
        file: file.to_owned(),
        started_at: earlier.started_at,
        differences: differences(earlier, record),
        changes: figures.filter_map(change).collect(),
    }
}

/// What a run was given that bears on its figures.
fn conditions(record: &Record) -> [(&'static str, String); 10] {
    let (options, provenance) = (&record.options, &record.provenance);
    let or_none = |value: Option<f64>| value.map_or("none".to_owned(), |it| it.to_string());
    let scripts = record.measured.scripts.iter();
    let scripts: Vec<_> = scripts
        .map(|it| format!("{}@{}", it.name, it.weight))
        .collect();
    [
        ("kind", format!("{:?}", record.kind).to_lowercase()),
        ("scripts", scripts.join(" ")),
        ("clients", options.clients.to_string()),
        ("rate", or_none(options.rate)),
        ("duration", or_none(options.duration_s)),
        ("warm-up", options.warmup_s.to_string()),
        ("protocol", format!("{:?}", options.protocol).to_lowercase()),
        ("-C", options.connect_per_transaction.to_string()),
        ("scale", provenance.scale.to_string()),
        ("PostgreSQL", provenance.server.version.clone()),
    ]
}

fn differences(earlier: &Record, record: &Record) -> Vec<String> {
    let mut found = Vec::new();
    let mut note = |name: &str, old: &str, new: &str| {
        found.extend((old != new).then(|| format!("{name}: {old}, now {new}")));
    };
    for ((name, old), (_, new)) in conditions(earlier).iter().zip(&conditions(record)) {
        note(name, old, new);
    }
    if let [Some(old), Some(new)] = [earlier, record].map(|run| &run.provenance.server.settings) {
        for name in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
            let [old, new] = [old, new].map(|all| all.get(name).map_or("default", String::as_str));
            note(name, old, new);
        }
    }
    for (old, new) in earlier
        .measured
        .scripts
        .iter()
        .zip(&record.measured.scripts)
    {
        if old.name == new.name && old.text != new.text {
            found.push(format!("{} was edited", new.name));
        }
    }
    found
}
