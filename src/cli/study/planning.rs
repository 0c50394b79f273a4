//! From arguments to a plan, refusing what cannot work or would do harm.

use super::lists::{self, MOST_CELLS};
use super::options::{Location, Named, Scoped, StudyArguments, Variation};
use crate::cli::Arguments;
use crate::cli::benchmark::{DEFAULT_SCRIPT, check_tables};
use crate::cli::definition::{Command, Mode};
use crate::cli::options::scripts::builtin_named;
use crate::conninfo::Target;
use crate::event::Failure;
use crate::experiment::study::{Axis, Change, Load, Place, Spec, TargetSpec};
use crate::net::ConnectOptions;
use crate::record::study::Kind;
use crate::scenario::refuse;
use crate::script::Dialect;

const DEFAULT_DURATION_S: f64 = 5.0;
const DEFAULT_TOLERANCE_PERCENT: f64 = 5.0;
/// A server that hangs must not hold up a study for ever.
const DEFAULT_GRACE_S: f64 = 60.0;

pub fn plan(command: &Command, kind: Kind, mut arguments: Arguments) -> Result<Spec, Failure> {
    let contenders = contenders(&arguments.study, &arguments.target, kind)?;
    let rounds = arguments.study.rounds.unwrap_or(match kind {
        Kind::Compare => 10,
        Kind::Sweep => 3,
    });
    if kind == Kind::Compare && contenders.len() < 2 {
        let failure =
            Failure::new("a comparison needs two or more targets, each a --build or a --server");
        return Err(command.suggest_help(failure));
    }
    refuse([(
        kind == Kind::Compare && rounds < 2,
        "a comparison needs two or more rounds",
    )])?;
    override_planned_variations(&mut arguments);
    check_combinations(&arguments, &contenders)?;
    complete_benchmark(&mut arguments)?;

    let axes =
        (arguments.study.variations.iter()).map(|variation| axis(variation, arguments.dialect));
    let axes: Vec<Axis> = axes.collect::<Result<_, _>>()?;
    let levels = axes.iter().flat_map(|axis| &axis.levels);
    arguments.check_files(levels.flat_map(|(_, change)| match change {
        Change::Workload(scripts) => scripts.files(),
        _ => Vec::new(),
    }))?;
    let study = arguments.study;
    let loads = study.loads.unwrap_or(vec![Load {
        clients: 1,
        jobs: None,
    }]);
    let cells = axes
        .iter()
        .map(|axis| axis.levels.len())
        .fold(loads.len(), usize::saturating_mul);
    refuse([(
        cells > MOST_CELLS,
        &*format!("{cells} cells are too many; the limit is {MOST_CELLS}"),
    )])?;
    Ok(Spec {
        kind,
        targets: contenders,
        benchmark: arguments.benchmark,
        tables: arguments.tables,
        initialize: arguments.initialize,
        loads,
        axes,
        rounds,
        tolerance_percent: study.tolerance_percent.unwrap_or(DEFAULT_TOLERANCE_PERCENT),
        metric: study.metric,
        reset: study.reset,
        // A study runs unattended, and makes its connections anew for each stage.
        connect: ConnectOptions {
            no_prompt: true,
            ..arguments.connect
        },
    })
}

fn complete_benchmark(arguments: &mut Arguments) -> Result<(), Failure> {
    let (benchmark, study) = (&mut arguments.benchmark, &arguments.study);
    if benchmark.load.scripts.is_empty() {
        benchmark.load.scripts = study
            .planned_scripts
            .with_variables_of(&benchmark.load.scripts);
    }
    if benchmark.load.scripts.is_empty() {
        benchmark
            .load
            .scripts
            .add_builtin(builtin_named(DEFAULT_SCRIPT)?, 1)?;
    }
    let options = &mut benchmark.load;
    let duration_s = *options.duration_s.get_or_insert(DEFAULT_DURATION_S);
    options.warmup_s = study.warmup_s.unwrap_or((duration_s * 200.0).round() / 1e3);
    options.grace_s.get_or_insert(DEFAULT_GRACE_S);
    benchmark.observe = !study.no_observe;
    Ok(())
}

fn contenders(
    study: &StudyArguments,
    defaults: &Target,
    kind: Kind,
) -> Result<Vec<TargetSpec>, Failure> {
    let place = |target: &Named| match &target.location {
        Location::Build(bindir) => Place::Build(bindir.clone()),
        Location::Server(conninfo) => Place::Server(Target {
            dbname: Some(conninfo.as_str().into()),
            ..defaults.clone()
        }),
    };
    let mut places: Vec<_> = (study.targets.iter())
        .map(|target| (&*target.name, place(target)))
        .collect();
    if places.is_empty() && kind == Kind::Sweep {
        places.push(("server", Place::Server(defaults.clone())));
    }
    let scopes = study.settings.iter().map(|(scope, _)| scope);
    let mut scopes = scopes
        .chain(study.setup.iter().map(|(scope, _)| scope))
        .flatten();
    if let Some(unknown) = scopes.find(|&scope| places.iter().all(|(name, _)| name != scope)) {
        return Err(Failure::new(format!(
            "--set or --setup is for \"{unknown}\", but no target has that name"
        )));
    }
    let contender = |(name, place): (&str, Place)| TargetSpec {
        name: name.to_owned(),
        place,
        settings: in_scope(&study.settings, name),
        setup: in_scope(&study.setup, name),
    };
    Ok(places.into_iter().map(contender).collect())
}

/// What is for all targets, and then what is for this one.
fn in_scope<T: Clone>(items: &[Scoped<T>], target: &str) -> Vec<T> {
    let of = |wanted| {
        items
            .iter()
            .filter(move |(scope, _)| scope.as_deref() == wanted)
    };
    of(None)
        .chain(of(Some(target)))
        .map(|(_, item)| item.clone())
        .collect()
}

fn axis(variation: &Variation, dialect: Dialect) -> Result<Axis, Failure> {
    let Variation {
        key,
        values,
        directory,
        ..
    } = variation;
    let distinct: std::collections::BTreeSet<&str> = values.iter().map(String::as_str).collect();
    if values.is_empty() || distinct.len() < values.len() || distinct.contains("") {
        return Err(Failure::new(format!(
            "cannot vary {key}: a value is missing or repeated"
        )));
    }
    let level = |value: &String| {
        Ok((
            value.clone(),
            lists::change(key, value, directory, dialect)?,
        ))
    };
    Ok(Axis {
        key: key.clone(),
        levels: values.iter().map(level).collect::<Result<_, Failure>>()?,
    })
}

/// One value on the command line takes the place of a plan's several.
fn override_planned_variations(arguments: &mut Arguments) {
    let has_scripts = !arguments.benchmark.load.scripts.is_empty();
    let study = &mut arguments.study;
    let mut variations = std::mem::take(&mut study.variations);
    let is_given = |key: &str| study.is_fixed(key, false) || key == "workload" && has_scripts;
    variations.retain(|varied| !(varied.is_from_plan && is_given(&varied.key)));
    study.variations = variations;
}

fn check_combinations(arguments: &Arguments, contenders: &[TargetSpec]) -> Result<(), Failure> {
    let study = &arguments.study;
    let varies = |key: &str| {
        study
            .variations
            .iter()
            .any(|variation| variation.key == key)
    };
    let clashing = (study.variations.iter())
        .filter(|varied| study.is_fixed(&varied.key, varied.is_from_plan))
        .map(|varied| &varied.key);
    let settings = study.settings.iter().map(|(_, (name, _))| name);
    if let Some(name) = clashing.chain(settings.filter(|name| varies(name))).next() {
        return Err(Failure::new(format!("\"{name}\" is both set and varied")));
    }
    refuse([(
        varies("workload") && !arguments.benchmark.load.scripts.is_empty(),
        "--vary workload cannot be used with -b, -f, -S or -N",
    )])?;
    let is_running = |contender: &&TargetSpec| matches!(contender.place, Place::Server(_));
    let shapes_tables = arguments.modes.contains(&Mode::Initialization)
        && contenders.iter().all(|contender| is_running(&contender));
    if let Some(TargetSpec { name, .. }) = contenders.iter().find(is_running)
        && (varies("scale") || varies("tables") || shapes_tables)
        && !arguments.initialize
    {
        return Err(Failure::new(format!(
            "this study needs its own tables on the running server \"{name}\""
        ))
        .hint("Add -i to let rbench drop and load the workloads' tables there."));
    }
    check_tables(&arguments.tables)
}
