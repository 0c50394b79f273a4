//! What all the connections of a run share.

use std::net::IpAddr;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::task::Waker;
use std::time::Duration;

use bstr::ByteSlice;
use nix::unistd::{Uid, User};

use super::endpoint::Resolver;
use super::error::ConnectError;
use super::prompt;
use super::scram_keys::{self, Derivation, KeyCache};
use super::task::{Task, lock};
use super::tls::TlsContext;
use crate::conninfo::{Environment, Location, Secret, Settings, Target, redact};
use crate::console;
use crate::wire::scram::Challenge;
use crate::wire::startup;

/// A server's default `authentication_timeout`: one that is alive has given up by then.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ConnectOptions {
    /// Derive SCRAM keys for every connection, as libpq does.
    pub no_scram_cache: bool,
    /// Local addresses for TCP connections, used in turn.
    pub source_addresses: Vec<IpAddr>,
    pub no_prompt: bool,
    /// How long an address may take when `connect_timeout` is not set, in place of a minute.
    pub default_timeout: Option<Duration>,
    /// Server settings that each session starts with, over any in `options`.
    pub session_settings: Vec<(String, String)>,
}

pub struct Connector {
    pub(super) settings: Settings,
    options: ConnectOptions,
    /// One for each host.
    pub(super) resolvers: Vec<Resolver>,
    pub(super) startup_packet: Vec<u8>,
    pub(super) database: Arc<str>,
    /// The user that `requirepeer` names, if there is one.
    pub(super) required_peer: Option<Uid>,
    tls: OnceLock<Arc<Task<Result<TlsContext, String>>>>,
    scram_keys: KeyCache,
    has_prompted: Mutex<bool>,
    typed_password: OnceLock<Secret>,
    sources_used: AtomicUsize,
}

impl Connector {
    /// Reads the service and password files, and connects to nothing.
    pub fn new(
        target: &Target,
        environment: &Environment,
        options: ConnectOptions,
    ) -> Result<Arc<Connector>, ConnectError> {
        let mut settings = Settings::resolve(target, environment, console::program_name())
            .map_err(ConnectError::new)?;
        settings.warnings.iter().for_each(console::line);
        for (name, value) in &options.session_settings {
            settings.set_in_session(name, value);
        }
        let hosts = settings.hosts.iter().enumerate();
        let peer = settings.require_peer.as_deref();
        Ok(Arc::new(Connector {
            resolvers: hosts.map(|(i, host)| Resolver::new(i, host)).collect(),
            startup_packet: startup::packet(settings.max_protocol, &settings.parameters),
            database: redact(&settings.database.to_str_lossy()).into(),
            required_peer: peer.and_then(|name| Some(User::from_name(name).ok()??.uid)),
            settings,
            options,
            tls: OnceLock::new(),
            scram_keys: KeyCache::default(),
            has_prompted: Mutex::new(false),
            typed_password: OnceLock::new(),
            sources_used: AtomicUsize::new(0),
        }))
    }

    /// `user@host:port/database`.
    pub fn describe(&self) -> String {
        let hosts = self.settings.hosts.iter().map(|host| {
            let port = &host.port_text;
            match &host.location {
                Location::DefaultSocket => format!("[local]:{port}"),
                Location::Name(ip) | Location::Address(ip) if ip.contains(':') => {
                    format!("[{ip}]:{port}")
                }
                Location::Name(name) | Location::Address(name) | Location::Socket(name) => {
                    format!("{name}:{port}")
                }
            }
        });
        let hosts = hosts.collect::<Vec<_>>().join(",");
        format!("{}@{hosts}/{}", self.settings.user, self.database)
    }

    /// Asks the user for a password, at most once. Returns whether there is one to try.
    pub fn prompt_for_password(&self) -> bool {
        let mut has_prompted = lock(&self.has_prompted);
        if !self.options.no_prompt
            && !std::mem::replace(&mut *has_prompted, true)
            && let Some(password) = prompt::read_password("Password: ")
        {
            self.typed_password.get_or_init(|| password);
        }
        self.typed_password.get().is_some()
    }

    pub(super) fn password(&self, host: usize) -> Option<&Secret> {
        let given = self.settings.hosts[host].password.as_ref();
        given.or(self.typed_password.get())
    }

    pub(super) fn derive_keys(&self, password: &Secret, challenge: Challenge) -> Derivation {
        match self.options.no_scram_cache {
            true => scram_keys::derive(password, challenge),
            false => self.scram_keys.get(password, challenge),
        }
    }

    /// Built when a server first agrees to TLS.
    pub(super) fn tls(&self, waker: &Waker) -> Option<&Result<TlsContext, String>> {
        let task = self.tls.get_or_init(|| {
            let (settings, may_prompt) = (self.settings.tls.clone(), !self.options.no_prompt);
            Task::wait_for(move || TlsContext::new(&settings, may_prompt))
        });
        task.poll(waker)
    }

    /// How long one address may take.
    pub(super) fn timeout(&self) -> Option<Duration> {
        let timeout = self.settings.connect_timeout.clone().unwrap_or_default();
        let timeout = timeout.or(self.options.default_timeout);
        Some(timeout.unwrap_or(DEFAULT_TIMEOUT)).filter(|timeout| !timeout.is_zero())
    }

    /// The local address for the next connection to `server`, if the user gave any.
    pub(super) fn next_source(&self, server: IpAddr) -> Result<Option<IpAddr>, &'static str> {
        let sources = &self.options.source_addresses;
        if sources.is_empty() {
            return Ok(None);
        }
        let mut usable = sources.iter().filter(|ip| ip.is_ipv4() == server.is_ipv4());
        let turn = self.sources_used.fetch_add(1, Ordering::Relaxed);
        match turn.checked_rem(usable.clone().count()) {
            Some(index) => Ok(usable.nth(index).copied()),
            None => Err("no source address has the IP version of this address"),
        }
    }
}
