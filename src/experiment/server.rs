//! The server that a command runs against: the user's, or one made for the occasion.

use std::path::PathBuf;
use std::sync::Arc;

use crate::cluster::{Cluster, Installation};
use crate::conninfo::Target;
use crate::event::{Caller, Failure};
use crate::net::{self, ConnectOptions, Connector};
use crate::record::Cores;

/// `--temp-server`, and the options that shape it.
#[derive(Clone, Debug, Default)]
pub struct TemporaryServer {
    pub bindir: Option<PathBuf>,
    pub settings: Vec<(String, String)>,
    pub cores: Option<Cores>,
}

pub struct Server {
    pub connector: Arc<Connector>,
    /// Where a temporary server's programs are.
    pub bindir: Option<PathBuf>,
    /// Removed when this is dropped.
    _cluster: Option<Cluster>,
}

impl Server {
    pub fn existing(
        target: &Target,
        options: ConnectOptions,
        caller: &Caller,
    ) -> Result<Self, Failure> {
        let connector = Connector::new(target, &net::process_environment(), options, caller);
        let connector = connector.map_err(|error| error.to_failure())?;
        Ok(Server {
            connector,
            bindir: None,
            _cluster: None,
        })
    }

    /// Starts an empty server with room for that many connections.
    pub fn temporary(
        wanted: &TemporaryServer,
        connections: usize,
        options: ConnectOptions,
        caller: &Caller,
    ) -> Result<Self, Failure> {
        let installation = Installation::find(wanted.bindir.as_deref())?;
        let (version, bindir) = (installation.version(), installation.bindir().display());
        caller.line(format!(
            "starting a temporary server (PostgreSQL {version} in {bindir})..."
        ));
        let mut cluster = Cluster::create(&installation, caller)?;
        cluster.start(&wanted.settings, connections, wanted.cores.as_ref())?;
        Ok(Server {
            connector: cluster.connector(options)?,
            bindir: Some(installation.bindir().to_owned()),
            _cluster: Some(cluster),
        })
    }
}
