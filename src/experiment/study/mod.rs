//! Comparisons and sweeps: many runs on several targets, in an order that keeps them comparable.

mod conductor;
mod facts;
mod host;
mod housekeeping;
mod journal;
mod plan;
mod preflight;
mod progress;

use std::sync::Arc;

pub use journal::SaveFile;
pub use plan::{Axis, Change, Load, Place, Spec, Sql, TargetSpec};

use crate::admin::Control;
use crate::event::Failure;
use crate::net::Connector;
use crate::output_file::OutputFile;
use crate::record::Outcome;
use crate::record::study::{Cell, CellResult, Design, FORMAT_VERSION, Kind, Origin, Study};
use crate::stats::seconds;
use crate::sys::clock;
use conductor::Conductor;
use host::Host;
use plan::CellSpec;
use progress::Progress;

/// Fails only if the study cannot start. The journal holds it until it is closed.
pub fn run(
    plan: &Spec,
    json: Option<&OutputFile>,
    resume: bool,
    _caller: &crate::event::Caller,
) -> Result<(Study, SaveFile), Failure> {
    let cells = plan.cells();
    for CellSpec { benchmark, .. } in &cells {
        benchmark.load.scripts.check(benchmark.load.protocol)?;
    }
    let hosts = plan
        .targets
        .iter()
        .map(|contender| Host::new(plan, contender));
    let hosts: Vec<Host> = hosts.collect::<Result<_, _>>()?;
    if let (Kind::Compare, Err(failure)) = (plan.kind, &hosts[0].readiness.installation) {
        let name = &plan.targets[0].name;
        return Err(failure
            .clone()
            .then(format!("the baseline, \"{name}\", cannot be used")));
    }
    let mut study = unmeasured(plan, &hosts, &cells);
    let mut journal = SaveFile::new(json, &study);
    let mut key_seed = study.design.seed;
    if resume {
        study = journal.resume(&study)?;
        // A round that is repeated must not repeat its keys.
        key_seed ^= clock::epoch() as u64;
    } else {
        journal.spare_unfinished_work()?;
    }
    let conductor = Conductor {
        progress: Progress::start(&study),
        study: &mut study,
        journal: &mut journal,
        cells: &cells,
        hosts,
        key_seed,
    };
    conductor.run();
    Ok((study, journal))
}

fn unmeasured(plan: &Spec, hosts: &[Host], cells: &[CellSpec]) -> Study {
    let cell = |cell: &CellSpec| Cell {
        factors: cell.factors.clone(),
        clients: cell.benchmark.load.clients,
        jobs: cell.benchmark.load.jobs,
        metric: cell.metric,
        scripts: cell.benchmark.load.scripts.names().collect(),
        differences: Vec::new(),
        results: vec![CellResult::default(); hosts.len()],
    };
    let options = &plan.benchmark.load;
    Study {
        format_version: FORMAT_VERSION,
        kind: plan.kind,
        outcome: Outcome::Interrupted,
        started_at: seconds(clock::epoch()),
        provenance: Origin {
            rbench_version: env!("CARGO_PKG_VERSION").to_owned(),
            command: plan.benchmark.command.clone(),
        },
        design: Design {
            rounds: plan.rounds,
            duration_s: options.duration_s.unwrap_or_default(),
            warmup_s: options.warmup_s,
            tolerance_percent: plan.tolerance_percent,
            extensions: 0,
            seed: plan.benchmark.load.seed,
            digests: journal::digests(plan, hosts, cells),
        },
        targets: hosts
            .iter()
            .map(|host| host.readiness.target.clone())
            .collect(),
        cells: cells.iter().map(cell).collect(),
        ..Study::default()
    }
}

/// Those still worth running. A comparison needs its baseline and one more.
fn active_targets(kind: Kind, cell: &Cell) -> Vec<usize> {
    let targets = 0..cell.results.len();
    let alive: Vec<usize> = targets
        .filter(|&target| cell.results[target].error.is_none())
        .collect();
    match (kind, &alive[..]) {
        (Kind::Sweep, _) | (Kind::Compare, [0, _, ..]) => alive,
        (Kind::Compare, _) => Vec::new(),
    }
}

fn connect(connector: &Arc<Connector>) -> Result<Control, Failure> {
    let mut control = Control::connect(connector).map_err(|error| error.to_failure())?;
    control.set_quiet(true);
    Ok(control)
}

/// The first value of a query; empty if there is none.
fn answer(control: &mut Control, sql: &str) -> Result<String, Failure> {
    let rows = control.query(sql).map_err(|error| error.to_failure(sql))?;
    Ok(rows
        .into_iter()
        .flatten()
        .next()
        .flatten()
        .unwrap_or_default())
}

/// A pooler has limits of its own, and keeps backends after their clients have left.
fn is_pooled(control: &mut Control) -> bool {
    let told = control.session().backend_pid.to_string();
    answer(control, "select pg_catalog.pg_backend_pid()").is_ok_and(|pid| pid != told)
}

fn run_file(control: &mut Control, sql: &Sql) -> Result<(), Failure> {
    control
        .execute(&sql.text)
        .map_err(|error| crate::conninfo::redact_server_error(&error.text().to_string(), &sql.text))
        .map_err(|error| Failure::new(format!("could not run \"{}\": {error}", sql.file)))
}

fn one_line(text: &impl ToString) -> String {
    text.to_string()
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ")
}
