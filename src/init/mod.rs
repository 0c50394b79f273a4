//! `-i`: creates and fills pgbench's tables.
//!
//! With pgbench's options alone, the statements and the lines on stderr are pgbench's.

mod crew;
mod finish;
mod hash;
mod load;
mod partitions;
mod progress;
mod schema;
mod steps;
mod table;

use std::sync::Arc;
use std::time::Instant;

use crate::console;
use crate::event::Failure;
use crate::net::Connector;
use crate::sys::signals;
use crew::Crew;
use steps::Step;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PartitionMethod {
    Range,
    Hash,
}

/// What to create and how to load it. The default is pgbench's.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Options {
    pub scale: u32,
    /// `-I`, as typed.
    pub steps: Option<String>,
    pub no_vacuum: bool,
    pub foreign_keys: bool,
    pub fillfactor: u32,
    /// Report progress every five seconds instead of every 100,000 rows.
    pub quiet: bool,
    pub unlogged: bool,
    /// 0 leaves the accounts unpartitioned.
    pub partitions: u32,
    /// `None` means by range.
    pub partition_method: Option<PartitionMethod>,
    pub tablespace: Option<String>,
    pub index_tablespace: Option<String>,
    /// How many connections share the work.
    pub jobs: usize,
    pub no_freeze: bool,
    pub no_fillfactor: bool,
    /// Commit after this many rows.
    pub batch_size: Option<u64>,
    /// Print nothing.
    pub silent: bool,
}

impl Default for Options {
    fn default() -> Self {
        Options {
            scale: 1,
            steps: None,
            no_vacuum: false,
            foreign_keys: false,
            fillfactor: 100,
            quiet: false,
            unlogged: false,
            partitions: 0,
            partition_method: None,
            tablespace: None,
            index_tablespace: None,
            jobs: 1,
            no_freeze: false,
            no_fillfactor: false,
            batch_size: None,
            silent: false,
        }
    }
}

impl Options {
    fn say(&self, line: &str) {
        if !self.silent {
            console::line(line);
        }
    }
}

/// Checks the argument of `-I`.
pub fn check_steps(steps: &str) -> Result<(), Failure> {
    steps::parse(steps).map(drop)
}

/// Runs the steps. A signal cancels the current one.
pub fn run(connector: &Arc<Connector>, options: &Options) -> Result<(), Failure> {
    let steps = steps::of(options)?;
    let mut crew = Crew::connect(connector, options)?;

    let mut total = 0.0;
    let mut timings = Vec::new();
    for step in steps {
        options.say(step.announcement());
        let start = Instant::now();
        let outcome = perform(step, &mut crew, options);
        console::clear_status();
        if signals::received().is_some() {
            return Err(Failure::new(format!(
                "interrupted in step \"{}\": the tables are incomplete",
                step.label()
            ))
            .hint("Initialize them again before running a benchmark."));
        }
        outcome?;
        let seconds = start.elapsed().as_secs_f64();
        total += seconds;
        timings.push(format!("{} {seconds:.2} s", step.label()));
    }
    options.say(&format!("done in {total:.2} s ({}).", timings.join(", ")));
    Ok(())
}

fn perform(step: Step, crew: &mut Crew, options: &Options) -> Result<(), Failure> {
    match step {
        Step::Drop => schema::drop_tables(crew.leader()),
        Step::Create => schema::create_tables(crew.leader(), options),
        Step::GenerateOnClient => load::run(crew, options, load::Side::Client),
        Step::GenerateOnServer => load::run(crew, options, load::Side::Server),
        Step::Vacuum => finish::vacuum(crew),
        Step::PrimaryKeys => finish::add_primary_keys(crew, options),
        Step::ForeignKeys => finish::add_foreign_keys(crew.leader()),
    }
}
