//! From options to what a study is to measure.

use super::options::cells::MOST_CELLS;
use super::options::targets::{Location, Scoped};
use super::options::{Mode, Options};
use crate::conninfo::Target;
use crate::event::Failure;
use crate::experiment::study::{Axis, Change, Load, Place, Spec, TargetSpec};
use crate::net::ConnectOptions;
use crate::record::study::Kind;
use crate::scenario::refuse;

const DEFAULT_DURATION_S: f64 = 5.0;
const DEFAULT_TOLERANCE_PERCENT: f64 = 5.0;
/// A server that hangs must not hold up a study for ever.
const DEFAULT_GRACE_S: f64 = 60.0;

pub fn spec(kind: Kind, options: &mut Options) -> Result<Spec, Failure> {
    let targets = targets(options)?;
    let rounds = options.rounds.unwrap_or(match kind {
        Kind::Compare => 10,
        Kind::Sweep => 3,
    });
    refuse([(
        kind == Kind::Compare && rounds < 2,
        "a comparison needs two or more rounds",
    )])?;
    check_consent(options, &targets)?;
    let tables = options.tables()?;

    let axes = options
        .variations
        .iter()
        .map(|varied| varied.axis(options.dialect));
    let axes: Vec<Axis> = axes.collect::<Result<_, _>>()?;
    let levels = axes.iter().flat_map(|axis| &axis.levels);
    options.check_files(levels.flat_map(|(_, change)| match change {
        Change::Workload(scripts) => scripts.files(),
        _ => Vec::new(),
    }))?;
    let loads = options.client.take().unwrap_or(vec![Load {
        clients: 1,
        jobs: None,
    }]);
    let cells = (axes.iter()).fold(loads.len(), |cells, axis| {
        cells.saturating_mul(axis.levels.len())
    });
    refuse([(
        cells > MOST_CELLS,
        &*format!("{cells} cells are too many; the limit is {MOST_CELLS}"),
    )])?;

    options.choose_a_script()?;
    let duration_s = *options.time.get_or_insert(DEFAULT_DURATION_S);
    (options.warmup).get_or_insert((duration_s * 200.0).round() / 1e3);
    options.grace.get_or_insert(DEFAULT_GRACE_S);
    options.observe.get_or_insert(true);
    Ok(Spec {
        kind,
        targets,
        benchmark: options.benchmark(),
        tables,
        initialize: options.initialize,
        loads,
        axes,
        rounds,
        tolerance_percent: options.tolerance.unwrap_or(DEFAULT_TOLERANCE_PERCENT),
        metric: options.metric,
        reset: options.reset.iter().map(|file| file.sql.clone()).collect(),
        // A study runs unattended, and makes its connections anew for each stage.
        connect: ConnectOptions {
            no_prompt: true,
            ..options.connect_options()
        },
    })
}

fn targets(options: &Options) -> Result<Vec<TargetSpec>, Failure> {
    let target = |name: &str, place| TargetSpec {
        name: name.to_owned(),
        place,
        settings: in_scope(&options.set, name).cloned().collect(),
        setup: (in_scope(&options.setup, name).map(|file| file.sql.clone())).collect(),
    };
    let place = |location: &Location| match location {
        Location::Build(bindir) => Place::Build(bindir.clone()),
        Location::Server(conninfo) => Place::Server(Target {
            dbname: Some(conninfo.as_str().into()),
            ..options.target()
        }),
    };
    let mut targets: Vec<_> = (options.targets.iter())
        .map(|named| target(&named.name, place(&named.location)))
        .collect();
    if targets.is_empty() {
        targets.push(target("server", Place::Server(options.target())));
    }
    let scopes = options.set.iter().map(|(scope, _)| scope);
    let scopes = scopes.chain(options.setup.iter().map(|(scope, _)| scope));
    let is_unknown = |scope: &&String| targets.iter().all(|target| target.name != **scope);
    if let Some(unknown) = scopes.flatten().find(is_unknown) {
        return Err(Failure::new(format!(
            "--set or --setup is for \"{unknown}\", but no target has that name"
        )));
    }
    Ok(targets)
}

/// What is for all targets, and then what is for this one.
fn in_scope<'a, T>(items: &'a [Scoped<T>], target: &'a str) -> impl Iterator<Item = &'a T> {
    let of = |wanted| (items.iter()).filter(move |(scope, _)| scope.as_deref() == wanted);
    of(None).chain(of(Some(target))).map(|(_, item)| item)
}

/// A running server's tables are replaced only under `-i`.
fn check_consent(options: &Options, targets: &[TargetSpec]) -> Result<(), Failure> {
    let is_running = |target: &&TargetSpec| matches!(target.place, Place::Server(_));
    let shapes_tables = options.modes.contains(&Mode::Initialization)
        && targets.iter().all(|target| is_running(&target));
    if let Some(TargetSpec { name, .. }) = targets.iter().find(is_running)
        && (options.varies("scale") || options.varies("tables") || shapes_tables)
        && !options.initialize
    {
        return Err(Failure::new(format!(
            "this study needs its own tables on the running server \"{name}\""
        ))
        .hint("Add -i to let rbench drop and load the workloads' tables there."));
    }
    Ok(())
}
