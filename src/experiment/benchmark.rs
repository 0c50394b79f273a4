//! One run, as pgbench makes it.

use std::sync::Arc;

use super::datasets;
use super::{PGBENCH_VERSION, PGBENCH_VERSION_NUMBER, Sharding, tables};
use crate::admin::Control;
use crate::console;
use crate::event::Failure;
use crate::net::{Connector, Session};
use crate::observe::Observer;
use crate::record::shard::Shard;
use crate::record::{Options, Provenance, RunKind, ServerFacts, Threshold, warnings};
use crate::runner::{self, Finished, Plan, Watcher};
use crate::scenario::Load;
use crate::stats::SECOND;

/// A run, described apart from the server that it will meet.
#[derive(Clone, Default)]
pub struct Benchmark {
    pub load: Load,
    /// Whether the user named the seed, so that all shards have the same one already.
    pub seed_is_fixed: bool,
    pub sharding: Option<Sharding>,
    pub vacuum: Vacuum,
    pub thresholds: Vec<Threshold>,
    /// `-P` and `--percentiles`, which a saved result needs to give the same report.
    pub progress_s: Option<u32>,
    pub percentiles: Option<Vec<f64>>,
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
    /// What was asked, as a result stores it.
    pub fn options(&self) -> Options {
        let load = &self.load;
        Options {
            clients: load.clients,
            jobs: load.jobs,
            protocol: load.protocol,
            transactions: load.quota(),
            duration_s: load.duration_s,
            warmup_s: load.warmup_s,
            ramp_s: load.ramp_s,
            grace_s: load.grace_s,
            rate: load.rate,
            latency_limit_ms: load.latency_limit_ms,
            max_tries: load.max_tries,
            connect_per_transaction: load.connect_per_transaction,
            continue_on_error: load.continue_on_error,
            reconnect: load.reconnect,
            progress_s: self.progress_s,
            report_per_command: load.report_per_command,
            failures_detailed: load.log.failures_detailed,
            percentiles: self.percentiles.clone(),
        }
    }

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
        self.load.scripts.check(self.load.protocol)?;
        let mut control = connect_for_setup(connector)?;
        control.set_quiet(!self.narrate);
        control.set_timeout(self.setup_limit);
        self.greet(control.session())?;
        let mut provenance = self.provenance(control.session());
        let is_standard = self.load.scripts.has_standard_builtin();
        if let Some(scale) = tables::loaded_scale(&self.load.scripts, &mut control)? {
            if self.load.scale.is_some() && self.narrate && is_standard {
                console::warning(format!(
                    "scale option ignored, using count from pgbench_branches table ({scale})"
                ));
            } else if self.load.scale.is_some_and(|asked| asked != scale) && self.narrate {
                console::warning(format!(
                    "scale option ignored, using the scale of the tables ({scale})"
                ));
            }
            (provenance.scale, provenance.server.loaded_scale) = (scale, Some(scale));
        }
        if is_standard {
            provenance.partitioning = tables::detect_partitioning(&mut control)?;
        }
        if self.vacuum != Vacuum::None && (is_standard || !self.load.scripts.has_builtin()) {
            tables::vacuum(&mut control, self.vacuum == Vacuum::All, !self.narrate)?;
        }
        if self.vacuum == Vacuum::All {
            for dataset in self.load.scripts.datasets() {
                datasets::vacuum(dataset, &mut control)?;
            }
        }
        if self.inspect {
            tables::inspect(&mut control, &mut provenance.server);
        }
        Ok(provenance)
    }

    pub(super) fn plan(&self, connector: &Arc<Connector>, scale: u32) -> Plan {
        let (workload, variables) = self.load.scripts.workload(self.load.protocol, scale);
        let clients = self.part().part_of(self.load.clients);
        Plan {
            options: Options {
                jobs: self.load.jobs.min(clients.len()),
                ..self.options()
            },
            shard: self.sharding.as_ref().map(|sharding| sharding.shard),
            clients,
            workload,
            variables,
            seed: self.load.seed,
            connector: connector.clone(),
            log: self.load.logging.then(|| self.load.log.clone()),
            storm: None,
            tick: SECOND,
            exit_on_abort: self.load.exit_on_abort,
            verbose_errors: self.load.verbose_errors,
            debug: self.load.debug,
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
            .zip(self.load.scripts.weighted_texts())
        {
            script.text = crate::conninfo::redact_sql(text);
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
        if self.load.debug {
            let length = match self.load.quota() {
                Some(transactions) => format!("nxacts: {transactions}"),
                None => format!("duration: {}", self.load.duration_s.unwrap_or(0.0)),
            };
            let (
                Session {
                    host,
                    port,
                    database,
                    ..
                },
                clients,
            ) = (session, self.load.clients);
            console::info(format!(
                "pghost: {host} pgport: {port} nclients: {clients} {length} dbName: {database}"
            ));
        }
        Ok(())
    }

    fn provenance(&self, session: &Session) -> Provenance {
        let definitions = self.load.scripts.definitions().iter();
        let variables = definitions.map(|(name, value)| {
            let name = name.to_string();
            let value = shown_value(&name, &value.to_string());
            (name, value)
        });
        Provenance {
            rbench_version: env!("CARGO_PKG_VERSION").to_owned(),
            command: self.command.clone(),
            seed: self.load.seed,
            scale: self.load.scale.unwrap_or(1),
            requested_scale: self.load.scale,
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
