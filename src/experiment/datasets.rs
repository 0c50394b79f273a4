//! The tables of the built-in workloads that do not run on pgbench's.

use std::sync::Arc;
use std::time::Instant;

use bstr::ByteSlice;

use crate::admin::{Control, QueryError};
use crate::event::Failure;
use crate::init;
use crate::net::Connector;
use crate::scenario::Scripts;
use crate::script::{self, Dataset, Dialect, Quoting, Source, Symbols, Variables};

pub(super) const UNDEFINED_TABLE: &str = "42P01";

/// Loads what these scripts need: the tables of each built-in workload among them, and pgbench's
/// unless those are all that the built-ins need.
pub fn load_tables(
    connector: &Arc<Connector>,
    options: &init::Options,
    scripts: &[&Scripts],
) -> Result<(), Failure> {
    let mut datasets = Vec::new();
    for dataset in scripts.iter().flat_map(|scripts| scripts.datasets()) {
        if !datasets.contains(&dataset) {
            datasets.push(dataset);
        }
    }
    if datasets.is_empty() || scripts.iter().any(|scripts| scripts.has_standard_builtin()) {
        init::run(connector, options)?;
    }
    datasets
        .into_iter()
        .try_for_each(|dataset| load(dataset, connector, options))
}

fn load(
    dataset: &Dataset,
    connector: &Arc<Connector>,
    options: &init::Options,
) -> Result<(), Failure> {
    let mut control = Control::connect(connector).map_err(|error| {
        error
            .to_failure()
            .then("could not create connection for initialization")
    })?;
    control.set_quiet(true);
    let caller = connector.caller();
    let say = |line: String| {
        if !options.silent {
            caller.line(line);
        }
    };
    say(format!(
        "loading the {} tables at scale {}...",
        dataset.name, options.scale
    ));
    let start = Instant::now();
    let vacuum = (!options.no_vacuum).then(|| vacuum_statements(dataset));
    for statement in statements(dataset, options)
        .into_iter()
        .chain(vacuum.into_iter().flatten())
    {
        let first_line = statement.lines().next().unwrap_or_default();
        if !options.silent {
            caller.status(first_line);
        }
        let outcome = control.execute(&statement);
        caller.status("");
        outcome.map_err(|error| match error {
            QueryError::Interrupted => Failure::new(format!(
                "interrupted while loading the {} tables",
                dataset.name
            )),
            _ => error.to_failure(first_line),
        })?;
    }
    say(format!("done in {:.2} s.", start.elapsed().as_secs_f64()));
    Ok(())
}

fn statements(dataset: &Dataset, options: &init::Options) -> Vec<String> {
    let source = Source {
        name: dataset.name.to_owned(),
        text: dataset.load.into(),
        path: None,
    };
    let mut symbols = Symbols::default();
    let [scale, unlogged] = ["scale", "unlogged"].map(|name| symbols.intern(name.as_bytes()));
    let program = script::compile(&source, Dialect::Modern, &mut symbols)
        .expect("the tests load each dataset");
    let mut variables = Variables::new(&symbols);
    variables.set_int(scale, options.scale.into());
    variables.set_text(unlogged, if options.unlogged { b"UNLOGGED" } else { b"" });
    let written = program.statements().map(|sql| {
        let mut text = Vec::new();
        sql.write_simple(&variables, &Quoting::default(), &mut text);
        text.to_str_lossy().into_owned()
    });
    written.collect()
}

fn vacuum_statements(dataset: &Dataset) -> impl Iterator<Item = String> {
    dataset
        .tables
        .iter()
        .map(|table| format!("VACUUM ANALYZE {table}"))
}

pub(super) fn vacuum(dataset: &Dataset, control: &mut Control) -> Result<(), Failure> {
    vacuum_statements(dataset).try_for_each(|sql| {
        control
            .execute(&sql)
            .map_err(|error| error.to_failure(&sql))
    })
}

pub(super) fn detect_scale(dataset: &Dataset, control: &mut Control) -> Result<u32, Failure> {
    let rows = match control.query(dataset.scale_query) {
        Err(QueryError::Server { sqlstate, .. }) if sqlstate == UNDEFINED_TABLE => Vec::new(),
        answer => answer.map_err(|error| error.to_failure(dataset.scale_query))?,
    };
    let scale = rows
        .first()
        .and_then(|row| row.first()?.as_ref()?.parse().ok());
    scale.filter(|&scale| scale > 0).ok_or_else(|| {
        let (name, database) = (dataset.name, &control.session().database);
        Failure::new(format!(
            "the {name} tables are not loaded in database \"{database}\""
        ))
        .hint(format!(
            "Run {} -i with the same -b and connection options.",
            control.caller().program_name()
        ))
    })
}
