//! One run, as pgbench makes it.

use std::sync::Arc;

use super::datasets;
use super::{PGBENCH_VERSION, PGBENCH_VERSION_NUMBER, Scripts, Sharding, tables};
use crate::admin::Control;
use crate::console;
use crate::event::Failure;
use crate::net::{Connector, Session};
use crate::observe::Observer;
use crate::record::shard::Shard;
use crate::record::{Options, Provenance, RunKind, ServerFacts, Threshold, warnings};
use crate::runner::{self, Finished, LogOptions, Plan, Watcher};
use crate::stats::SECOND;

/// A run, described apart from the server that it will meet.
#[derive(Clone, Default)]
pub struct Benchmark {
    pub scripts: Scripts,
    pub options: Options,
    /// `-s`. Built-in scripts overrule it with what the tables hold.
    pub scale: Option<u32>,
    pub seed: u64,
    /// Whether the user named the seed, so that all shards have the same one already.
    pub seed_is_fixed: bool,
    pub sharding: Option<Sharding>,
    pub vacuum: Vacuum,
    pub log: Option<LogOptions>,
    pub thresholds: Vec<Threshold>,
    pub exit_on_abort: bool,
    pub verbose_errors: bool,
    pub debug: bool,
    /// Whether to ask the server for what provenance and warnings need.
    pub inspect: bool,
    pub observe: bool,
    /// For each control query before the run.
    pub setup_limit: Option<std::time::Duration>,
    /// Whether to print pgbench's banner on stdout, and its lines about set-up on stderr.
    pub banner: bool,
    pub narrate: bool,
    /// The command line, without passwords.
    pub command: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Vacuum {
    None,
    /// The small tables; the history is emptied.
    #[default]
    Usual,
    All,
}

impl Benchmark {
    /// For each client, when neither a number nor a duration is given.
    pub const DEFAULT_TRANSACTIONS: u64 = 10;

    /// Fails only if the run cannot start.
    pub fn run(
        &self,
        connector: &Arc<Connector>,
        watcher: &mut dyn Watcher,
    ) -> Result<Finished, Failure> {
        let run = |own: &Benchmark, watcher: &mut dyn Watcher| {
            let provenance = own.prepare(connector)?;
            own.execute(&own.plan(connector, provenance.scale), provenance, watcher)
        };
        match &self.sharding {
            Some(sharding) => sharding.take_part(self, None, connector, watcher, run),
            None => run(self, watcher),
        }
    }

    /// This process's place in the run, which is all of it without `--shard`.
    pub(super) fn part(&self) -> Shard {
        (self.sharding.as_ref()).map_or(Shard::WHOLE, |sharding| sharding.shard)
    }

    /// Everything on the control connection, which is closed before the clients need its place.
    pub(super) fn prepare(&self, connector: &Arc<Connector>) -> Result<Provenance, Failure> {
        self.scripts.check(self.options.protocol)?;
        let mut control = connect_for_setup(connector)?;
        control.set_quiet(!self.narrate);
        control.set_timeout(self.setup_limit);
        self.greet(control.session())?;
        let mut provenance = self.provenance(control.session());
        let is_standard = self.scripts.has_standard_builtin();
        if let Some(scale) = tables::loaded_scale(&self.scripts, &mut control)? {
            if self.scale.is_some() && self.narrate && is_standard {
                console::warning(format!(
                    "scale option ignored, using count from pgbench_branches table ({scale})"
                ));
            } else if self.scale.is_some_and(|asked| asked != scale) && self.narrate {
                console::warning(format!(
                    "scale option ignored, using the scale of the tables ({scale})"
                ));
            }
            (provenance.scale, provenance.server.loaded_scale) = (scale, Some(scale));
        }
        if is_standard {
            provenance.partitioning = tables::detect_partitioning(&mut control)?;
        }
        if self.vacuum != Vacuum::None && (is_standard || !self.scripts.has_builtin()) {
            tables::vacuum(&mut control, self.vacuum == Vacuum::All, !self.narrate)?;
        }
        if self.vacuum == Vacuum::All {
            for dataset in self.scripts.datasets() {
                datasets::vacuum(dataset, &mut control)?;
            }
        }
        if self.inspect {
            tables::inspect(&mut control, &mut provenance.server);
        }
        Ok(provenance)
    }

    pub(super) fn plan(&self, connector: &Arc<Connector>, scale: u32) -> Plan {
        let (workload, variables) = self.scripts.workload(self.options.protocol, scale);
        let clients = self.part().part_of(self.options.clients);
        Plan {
            options: Options {
                jobs: self.options.jobs.min(clients.len()),
                ..self.options.clone()
            },
            shard: self.sharding.as_ref().map(|sharding| sharding.shard),
            clients,
            workload,
            variables,
            seed: self.seed,
            connector: connector.clone(),
            log: self.log.clone(),
            storm: None,
            tick: SECOND,
            exit_on_abort: self.exit_on_abort,
            verbose_errors: self.verbose_errors,
            debug: self.debug,
        }
    }

    /// Runs the plan, and judges its record.
    pub(super) fn execute(
        &self,
        plan: &Plan,
        provenance: Provenance,
        watcher: &mut dyn Watcher,
    ) -> Result<Finished, Failure> {
        let observer = self.observe.then(|| Observer::new(&plan.connector));
        let mut watchers = (observer, watcher);
        let mut finished = runner::run(plan, &mut watchers)?;
        let record = &mut finished.record;
        record.observation = watchers.0.map(Observer::finish);
        record.provenance = provenance;
        for (script, (text, _)) in record
            .measured
            .scripts
            .iter_mut()
            .zip(self.scripts.weighted_texts())
        {
            script.text.clone_from(text);
        }
        if record.storm.is_some() {
            record.kind = RunKind::Storm;
        }
        record.warnings = warnings::find(record);
        record.thresholds = self
            .thresholds
            .iter()
            .map(|threshold| threshold.check(record))
            .collect();
        Ok(finished)
    }

    fn greet(&self, session: &Session) -> Result<(), Failure> {
        if self.banner {
            console::stdout(match session.server_version_num {
                PGBENCH_VERSION_NUMBER => format!("pgbench ({PGBENCH_VERSION})\n"),
                _ => format!(
                    "pgbench ({PGBENCH_VERSION}, server {})\n",
                    session.server_version
                ),
            })?;
        }
        if self.debug {
            let length = match self.options.transactions {
                Some(transactions) => format!("nxacts: {transactions}"),
                None => format!("duration: {}", self.options.duration_s.unwrap_or(0.0)),
            };
            let (
                Session {
                    host,
                    port,
                    database,
                    ..
                },
                clients,
            ) = (session, self.options.clients);
            console::info(format!(
                "pghost: {host} pgport: {port} nclients: {clients} {length} dbName: {database}"
            ));
        }
        Ok(())
    }

    fn provenance(&self, session: &Session) -> Provenance {
        let definitions = self.scripts.definitions().iter();
        let variables = definitions.map(|(name, value)| {
            let name = name.to_string();
            let value = shown_value(&name, &value.to_string());
            (name, value)
        });
        Provenance {
            rbench_version: env!("CARGO_PKG_VERSION").to_owned(),
            command: self.command.clone(),
            seed: self.seed,
            scale: self.scale.unwrap_or(1),
            requested_scale: self.scale,
            partitioning: None,
            variables: variables.collect(),
            server: ServerFacts {
                version: session.server_version.clone(),
                host: session.host.to_string(),
                port: session.port,
                database: session.database.to_string(),
                ..ServerFacts::default()
            },
        }
    }
}

pub(super) fn connect_for_setup(connector: &Arc<Connector>) -> Result<Control, Failure> {
    Control::connect(connector).map_err(|error| {
        error
            .to_failure()
            .then("could not create connection for setup")
    })
}

/// The value of a variable or setting as a result may show it.
pub fn shown_value(name: &str, value: &str) -> String {
    let name = name.to_lowercase();
    let secret = ["passw", "passph", "pwd", "secret", "token"]
        .iter()
        .any(|word| name.contains(word));
    match secret && !name.ends_with("password_encryption") {
        true => "(hidden)".to_owned(),
        false => crate::conninfo::redact(value),
    }
}
