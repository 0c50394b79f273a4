//! A target's server, brought to the state that a stage needs with the least work.

use std::sync::Arc;

use super::housekeeping::Housekeeping;
use super::plan::{Place, Settings, Spec, Sql, Stage, TargetSpec};
use super::preflight::{self, Readiness};
use super::{answer, connect};
use crate::cluster::{Cluster, Installation};
use crate::console;
use crate::event::Failure;
use crate::experiment::{Server, load_tables};
use crate::init;
use crate::net::{ConnectOptions, Connector};
use crate::record::Warning;
use crate::scenario::Scripts;

pub struct Host<'a> {
    plan: &'a Spec,
    pub contender: &'a TargetSpec,
    pub readiness: Readiness,
    cluster: Option<Cluster>,
    /// What the cluster runs with, if it runs.
    started_with: Option<Settings>,
    loaded: Option<init::Options>,
    housekeeping: Housekeeping,
    /// `None` until a stage is entered, and again after a run has failed.
    connector: Option<Arc<Connector>>,
}

impl<'a> Host<'a> {
    /// Fails for a plan that this target cannot serve. One that is merely down says so later.
    pub fn new(plan: &'a Spec, contender: &'a TargetSpec) -> Result<Self, Failure> {
        Ok(Host {
            plan,
            contender,
            readiness: preflight::check(plan, contender)?,
            cluster: None,
            started_with: None,
            loaded: None,
            housekeeping: Housekeeping::default(),
            connector: None,
        })
    }

    /// Leaves the server with the stage's tables and settings, and at rest.
    pub fn enter(&mut self, stage: &Stage) -> Result<Arc<Connector>, Failure> {
        self.connector = None;
        let installation = self.readiness.installation.clone()?;
        let settings = [&self.contender.settings[..], &stage.settings].concat();
        let session_settings = match installation {
            Some(installation) => self.start(&installation, stage, settings)?,
            None => settings,
        };
        let connector = self.connector_with(session_settings)?;
        if self.loaded.as_ref() != Some(&stage.tables) {
            self.load(&connector, &stage.tables)?;
        }
        self.connector = Some(connector.clone());
        self.settle()?;
        Ok(connector)
    }

    /// The connector for the next run.
    pub fn ready(&mut self, stage: &Stage) -> Result<Arc<Connector>, Failure> {
        match self.connector.clone() {
            Some(connector) => Ok(connector),
            None => self.enter(stage),
        }
    }

    /// Clears away a run, and leaves the server nothing to do during another's turn.
    pub fn settle(&mut self) -> Result<(), Failure> {
        let Some(connector) = self.connector.take() else {
            return Ok(());
        };
        self.housekeeping
            .settle(&mut connect(&connector)?, self.plan)?;
        self.connector = Some(connector);
        Ok(())
    }

    /// After a failed run, so that it does not take other cells with it.
    pub fn recover(&mut self) {
        // A crash empties unlogged tables, and only a cluster of our own may be replaced.
        let unlogged = self.loaded.as_ref().filter(|tables| tables.unlogged);
        let scale = unlogged.map(|tables| tables.scale.to_string());
        let count_branches = |connector| {
            answer(
                &mut connect(connector).ok()?,
                "select count(*) from pgbench_branches",
            )
            .ok()
        };
        let is_intact = self.settle().is_ok()
            && (self.connector.as_ref())
                .is_some_and(|connector| scale.is_none() || count_branches(connector) == scale);
        if !is_intact && self.cluster.is_some() {
            self.discard_cluster();
        }
    }

    pub fn warnings(&self) -> impl Iterator<Item = Warning> {
        let troubles = self.housekeeping.troubles.iter();
        troubles
            .map(|trouble| Warning::new("not-reset", format!("{}: {trouble}", self.contender.name)))
    }

    fn discard_cluster(&mut self) {
        (self.cluster, self.started_with, self.loaded, self.connector) = (None, None, None, None);
    }

    /// Returns the settings that each session must make for itself, in place of a restart.
    fn start(
        &mut self,
        installation: &Installation,
        stage: &Stage,
        settings: Settings,
    ) -> Result<Settings, Failure> {
        // Set-up files need not be fit to run twice.
        let reloads = self.loaded.as_ref() != Some(&stage.tables);
        if reloads && !self.contender.setup.is_empty() {
            self.discard_cluster();
        }
        if let Some(changed) = self.changeable_in_session(&settings) {
            return Ok(changed);
        }
        let verb = if self.cluster.is_some() {
            "restarting"
        } else {
            "starting"
        };
        self.say(&format!("{verb} PostgreSQL {}", installation.version()));
        let cluster = match &mut self.cluster {
            Some(cluster) => cluster,
            None => self.cluster.insert(Cluster::create(installation)?),
        };
        self.started_with = None;
        cluster.start(&settings, self.plan.connections())?;
        self.started_with = Some(settings);
        Ok(Vec::new())
    }

    /// What differs from the running cluster's settings, unless that takes a restart.
    fn changeable_in_session(&self, settings: &Settings) -> Option<Settings> {
        let started_with = self.started_with.as_ref()?;
        let changed = settings
            .iter()
            .filter(|setting| !started_with.contains(setting));
        let changed: Settings = changed.cloned().collect();
        let mut control = connect(&self.connector_with(Vec::new()).ok()?).ok()?;
        let names = changed.iter().map(|(name, _)| name);
        let fixed = preflight::fixed_for_sessions(&mut control, names).ok()?;
        fixed.is_none().then_some(changed)
    }

    fn connector_with(&self, session_settings: Settings) -> Result<Arc<Connector>, Failure> {
        let options = ConnectOptions {
            session_settings,
            ..self.plan.connect.clone()
        };
        match (&self.contender.place, &self.cluster) {
            (Place::Server(target), _) => Ok(Server::existing(target, options)?.connector),
            (Place::Build(_), Some(cluster)) => cluster.connector(options),
            (Place::Build(_), None) => Err(Failure::new("its server is not running")),
        }
    }

    fn load(&mut self, connector: &Arc<Connector>, tables: &init::Options) -> Result<(), Failure> {
        self.loaded = None;
        if self.cluster.is_some() || self.plan.initialize {
            let kind = if tables.unlogged {
                "unlogged"
            } else {
                "logged"
            };
            self.say(&format!("loading {kind} tables at scale {}", tables.scale));
            // Apart, because a script of the user's own may well expect the standard tables.
            let (standard, special): (Vec<&Scripts>, _) = (self.plan.workloads().into_iter())
                .partition(|scripts| scripts.datasets().is_empty());
            for workloads in [standard, special].iter().filter(|list| !list.is_empty()) {
                load_tables(connector, tables, workloads)?;
            }
        }
        let mut control = connect(connector)?;
        (self.contender.setup.iter())
            .try_for_each(|sql: &Sql| super::run_file(&mut control, sql))?;
        self.housekeeping.forget_writes();
        self.loaded = Some(tables.clone());
        Ok(())
    }

    fn say(&self, what: &str) {
        console::line(format!("{}: {what}...", self.contender.name));
    }
}
