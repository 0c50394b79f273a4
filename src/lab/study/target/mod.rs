//! A target's server, brought to the state that a stage needs with the least work.

mod loading;
mod restarting;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use super::compilation;
use super::facts::{self, TableSizes, TargetFacts};
use super::housekeeping::{Housekeeping, wait_for_stragglers, write_mark};
use super::named_tables::NamedTables;
use super::preflight::{self, TargetError};
use super::settings;
use super::spec::{Settings, Spec, Stage, TargetSpec};
use crate::base::event::{Caller, Failure};
use crate::base::sys::Postmaster;

use crate::engine::init;
use crate::lab::cluster::{Cluster, ClusterOptions, Installation};

use crate::lab::setup::check_reset_settings;
use crate::lab::timed_control::TimedControl;
use crate::model::plan::Scripts;
use crate::model::record::warnings::Code;
use crate::model::record::{Cores, Warning};
use crate::model::study::Target;
use crate::postgres::net::Connector;

/// The port tells a Unix socket from TCP.
const IDENTITY: &str = "select pg_catalog.date_part('epoch', pg_catalog.pg_postmaster_start_time()), \
    pg_catalog.current_database(), current_user, pg_catalog.inet_server_port()";

pub struct TargetServer<'a> {
    spec: &'a Spec,
    pub target: &'a TargetSpec,
    caller: &'a Caller,
    pub description: Target,
    /// `None` for a running server; an error for a target that cannot take part.
    pub installation: Result<Option<Installation>, Failure>,
    /// Whether the set-up files were run before the study was resumed.
    pub was_set_up: bool,
    /// Where a build's server is pinned.
    pub cores: Option<Cores>,
    /// The target's, and what makes it like the others.
    pub cluster_options: ClusterOptions,
    /// Of a running server on this machine, as it last answered.
    postmaster: Option<Postmaster>,
    cluster: Option<Cluster>,
    /// The clusters of other stages' tables, whose servers are stopped.
    parked: Vec<Parked>,
    /// The tables whose clusters have snapshots, and get one again if they are replaced.
    restored_tables: Vec<init::Options>,
    /// Whether its clusters are to have snapshots.
    expects_snapshot: bool,
    /// The one that the server was last brought to.
    stage: Option<Stage>,
    /// Whether nothing has run since a build's server was started and warmed.
    is_fresh: bool,
    /// The time spent on stopping, copying, starting and warming, since the server was last fresh.
    restart_time: Duration,
    loaded: Option<init::Options>,
    /// As they were when the tables had been loaded.
    table_sizes: TableSizes,
    housekeeping: Housekeeping,
    /// Of a running server: what last answered, and whether through a pooler.
    identity: Option<(Vec<String>, bool)>,
    /// Whether another postmaster has answered since, where the connection string did not ask for that.
    pub has_changed: bool,
    /// The names of the settings that nothing is known to read.
    pub unknown_settings: BTreeSet<String>,
    /// Each warning's code and message.
    warnings: BTreeSet<(Code, String)>,
    /// `None` until a stage is entered, and again after the server has failed.
    connector: Option<Arc<Connector>>,
}

/// A loaded cluster that waits for its stages' turn.
struct Parked {
    tables: init::Options,
    cluster: Cluster,
    table_sizes: TableSizes,
    housekeeping: Housekeeping,
}

impl<'a> TargetServer<'a> {
    /// Fails for a study that this target cannot serve. One that is merely down says so later.
    pub fn new(
        spec: &'a Spec,
        target: &'a TargetSpec,
        caller: &'a Caller,
    ) -> Result<Self, Failure> {
        let files = target.setup.iter().map(|file| file.sql.file.clone());
        let mut description = Target {
            name: target.name.clone(),
            revision: target.revision.clone(),
            setup: files.collect(),
            ..Target::default()
        };
        let installation = match preflight::check(spec, target, &mut description, caller) {
            Ok(installation) => Ok(installation),
            Err(TargetError::Server(failure)) => Err(failure),
            Err(TargetError::Spec(failure)) => return Err(failure),
        };
        let only_tables = (!target.is_build()).then(|| tables_of(&spec.workloads()));
        Ok(TargetServer {
            spec,
            target,
            caller,
            description,
            installation,
            was_set_up: false,
            cores: None,
            cluster_options: target.cluster.clone(),
            postmaster: None,
            cluster: None,
            parked: Vec::new(),
            restored_tables: Vec::new(),
            stage: None,
            expects_snapshot: spec.restores_data(),
            is_fresh: false,
            restart_time: Duration::ZERO,
            loaded: None,
            table_sizes: TableSizes::new(),
            housekeeping: Housekeeping::new(only_tables),
            identity: None,
            has_changed: false,
            unknown_settings: BTreeSet::new(),
            warnings: BTreeSet::new(),
            connector: None,
        })
    }

    /// `None` for a running server, and for a build that was not found.
    pub fn build(&self) -> Option<&Installation> {
        self.installation.as_ref().ok()?.as_ref()
    }

    /// Leaves the server with the stage's tables and settings, and at rest.
    pub fn enter(&mut self, stage: &Stage) -> Result<Arc<Connector>, TargetError> {
        self.connector = None;
        self.choose_cluster(&stage.tables)?;
        let settings = self.settings_in(stage);
        if let (Some(installation), None) = (self.installation.clone()?, &self.cluster) {
            self.say(&format!("starting PostgreSQL {}", installation.version()));
            self.cluster = Some(self.new_cluster(&installation, stage, &settings)?);
        }
        let connector = self.start(stage)?;
        self.check_settings(&connector, &settings)?;
        if self.loaded.as_ref() != Some(&stage.tables) {
            self.load(&connector, &stage.tables)?;
            // A set-up file can give the database or the role settings of its own.
            self.check_settings(&connector, &settings)?;
        }
        self.note_unread_settings(&connector, &settings)?;
        self.connector = Some(connector.clone());
        self.settle()?;
        Ok(connector)
    }

    pub fn facts(&mut self, connector: &Arc<Connector>) -> Result<TargetFacts, Failure> {
        let workloads = self.spec.workloads().into_iter();
        let workloads: Vec<_> = workloads.map(|scripts| tables_of(&[scripts])).collect();
        let (mut connection, asked) = (self.connect(connector)?, &self.target.settings);
        self.description.compilation = Some(compilation::ask(&mut connection, self.build())?);
        let mut facts =
            TargetFacts::gather(&mut connection, asked, &workloads, &mut self.table_sizes)?;
        drop(connection);
        self.add_clients_view(connector, &mut facts)?;
        // Counting rows sets hint bits and prunes pages, which fixed work may be there to measure.
        if self.spec.transactions().is_some() {
            self.mark_as_used();
        }
        Ok(facts)
    }

    /// Over a new connection.
    pub fn write_mark(&self) -> Option<u64> {
        write_mark(&mut self.connect(self.connector.as_ref()?).ok()?)
    }

    /// Runs the `--reset` files, and returns when the server has counted their work.
    pub fn reset(&self, connector: &Arc<Connector>) -> Result<(), Failure> {
        if self.spec.reset.is_empty() {
            return Ok(());
        }
        self.reset_over(&mut self.connect(connector)?, connector)?;
        match self.is_pooled() {
            true => Ok(()),
            false => wait_for_stragglers(&mut self.connect(connector)?),
        }
    }

    fn reset_over(
        &self,
        connection: &mut TimedControl,
        connector: &Arc<Connector>,
    ) -> Result<(), Failure> {
        for sql in &self.spec.reset {
            let answer = connection.work(&format!("\"{}\"", sql.file), &sql.text)?;
            answer.check_file(&sql.file)?;
        }
        connection.check_committed("--reset")?;
        check_reset_settings(&self.spec.reset, connection, || self.connect(connector))
    }

    /// Clears away a run, and leaves the server nothing to do during another's turn.
    pub fn settle(&mut self) -> Result<(), Failure> {
        if self.is_stopped() {
            return Ok(());
        }
        if let Some(connector) = self.connector.take() {
            let mut connection = self.connect(&connector)?;
            self.mark_as_used();
            // The snapshot undoes the writes. Some, such as a VACUUM's, take no transaction number.
            let is_fixed = self.spec.transactions().is_some();
            let is_spent = is_fixed || !self.spec.reset.is_empty();
            if self.is_restored() && (is_spent || !self.housekeeping.is_at_rest(&mut connection)?) {
                drop(connection);
                self.connector = Some(connector);
                return self.stop();
            }
            if self.cluster.is_none() {
                self.postmaster = connection.control.postmaster();
            }
            if !connection.is_pooled()? {
                wait_for_stragglers(&mut connection)?;
            }
            // Otherwise it follows each restart, or comes before each transaction.
            if !self.expects_snapshot && !is_fixed {
                self.reset_over(&mut connection, &connector)?;
            }
            self.housekeeping.settle(&mut connection, self.spec)?;
            self.note_identity(&mut connection)?;
            self.connector = Some(connector);
        }
        Ok(())
    }

    /// Of a server on this machine, once a stage has been entered.
    pub fn postmaster(&self) -> Option<Postmaster> {
        (self.cluster.as_ref()).map_or(self.postmaster, Cluster::postmaster)
    }

    fn note_identity(&mut self, connection: &mut TimedControl) -> Result<(), Failure> {
        if self.cluster.is_some() {
            return Ok(());
        }
        let Some(now) = connection.ask("its state", IDENTITY)?.rows().pop() else {
            return Ok(());
        };
        if (self.identity.as_ref()).is_some_and(|(before, _)| before.first() != now.first()) {
            let message = "its server was restarted during the study, or another took its place.";
            self.warnings
                .insert((Code::ServerChanged, message.to_owned()));
            self.has_changed |= !connection.control.session().is_balanced;
        }
        self.identity = Some((now, connection.is_pooled()?));
        Ok(())
    }

    /// When it last settled.
    pub fn has_refused_vacuum(&self) -> bool {
        self.housekeeping.was_refused
    }

    pub fn is_pooled(&self) -> bool {
        matches!(self.identity, Some((_, true)))
    }

    /// Whether one of these, besides itself, is on its server.
    pub fn shares_server_with(&self, targets: &[&TargetServer]) -> bool {
        let started = |server: &TargetServer| server.identity.as_ref()?.0.first().cloned();
        let mut others = targets
            .iter()
            .filter(|it| it.target.name != self.target.name);
        started(self).is_some() && others.any(|other| started(other) == started(self))
    }

    pub fn is_directly_on_same_database(&self, other: &TargetServer) -> bool {
        matches!(self.identity, Some((_, false))) && self.identity == other.identity
    }

    fn note_unread_settings(
        &mut self,
        connector: &Arc<Connector>,
        asked: &Settings,
    ) -> Result<(), Failure> {
        let workloads = self.spec.workloads().into_iter();
        let scripts = workloads.flat_map(|scripts| scripts.weighted_texts().map(|(text, _)| text));
        let files = self.target.setup.iter().map(|file| &file.sql);
        let files = files.chain(&self.spec.reset);
        let texts: Vec<&String> = scripts.chain(files.map(|sql| &sql.text)).collect();
        for name in settings::unread(&mut self.connect(connector)?, asked, &texts)? {
            let message = format!(
                "the server does not know the setting \"{name}\", and no SQL names it, so it may \
                 have had no effect. Check its spelling, and that its module is loaded."
            );
            self.warnings.insert((Code::UnknownSetting, message));
            self.unknown_settings.insert(name.clone());
        }
        Ok(())
    }

    /// Adds what a build's log says, if its server has crashed.
    pub fn with_crash(&mut self, failure: Failure) -> Failure {
        match &mut self.cluster {
            Some(cluster) => cluster.with_crash(failure),
            None => failure,
        }
    }

    /// After a failed run, so that it does not take other cells with it.
    pub fn recover(&mut self) {
        let is_intact = self.settle().is_ok() && self.has_its_rows();
        // Only a cluster of our own may be replaced.
        if !is_intact && self.cluster.is_some() {
            self.discard_cluster();
        }
    }

    /// A crash empties unlogged tables.
    fn has_its_rows(&self) -> bool {
        match (&self.connector, &self.loaded) {
            (Some(connector), Some(tables)) if tables.unlogged && !self.is_restored() => {
                let count = (self.connect(connector))
                    .and_then(|mut connection| facts::count_branches(&mut connection));
                count == Ok(Some(tables.scale.to_string()))
            }
            (connector, _) => connector.is_some(),
        }
    }

    pub fn warnings(&self) -> impl Iterator<Item = Warning> {
        let housekeeping = self.parked.iter().map(|it| &it.housekeeping);
        let omissions = housekeeping
            .chain([&self.housekeeping])
            .flat_map(|it| &it.omissions);
        let omissions = omissions.map(|what| (Code::NotReset, what));
        let all = omissions.chain(self.warnings.iter().map(|(code, what)| (*code, what)));
        all.map(|(code, what)| code.warning(format!("{}: {what}", self.target.name)))
    }

    fn discard_cluster(&mut self) {
        (self.cluster, self.loaded, self.connector) = (None, None, None);
        self.is_fresh = false;
    }

    fn say(&self, what: &str) {
        let step = format!("{}: {what}", self.target.name);
        self.caller.line(format!("{step}..."));
        self.caller.status(step);
    }
}

pub fn any_is_shared(servers: &[&TargetServer]) -> bool {
    (servers.iter()).any(|server| server.shares_server_with(servers))
}

pub fn tables_of(workloads: &[&Scripts]) -> NamedTables {
    let scripts = workloads
        .iter()
        .flat_map(|scripts| scripts.weighted_texts());
    NamedTables::named_in(scripts.map(|(text, _)| text))
}
