//! One connection attempt, through all hosts, addresses and fall-backs.

use std::sync::Arc;
use std::time::Instant;

use rand::seq::SliceRandom;

use super::endpoint::Endpoint;
use super::error::{ConnectError, FailureKind, Fault, Next};
use super::handshake::{Encryption, Goal, Handshake};
use super::login::Login;
use super::phases::{Phase, Stopwatch};
use super::{Connection, Connector, Io};
use crate::conninfo::SessionKind;

#[expect(clippy::large_enum_variant, reason = "it is returned, never stored")]
pub enum Progress {
    Pending { deadline: Option<Instant> },
    Ready(Connection),
    Failed(ConnectError),
}

/// Its time counts from [`Attempt::new`]. Dropping it closes the socket.
pub struct Attempt {
    connector: Arc<Connector>,
    /// The hosts that are left, the next one last, each with the session that it must offer.
    hosts: Vec<(usize, SessionKind)>,
    /// The addresses that are left of the current host, the next one last.
    endpoints: Vec<Arc<Endpoint>>,
    wanted: SessionKind,
    handshake: Option<Box<Handshake>>,
    /// For the current address, or for resolving the next host.
    deadline: Option<Instant>,
    stopwatch: Stopwatch,
    error: ConnectError,
}

impl Attempt {
    pub fn new(connector: &Arc<Connector>) -> Attempt {
        let settings = &connector.settings;
        let mut order: Vec<usize> = (0..settings.hosts.len()).rev().collect();
        if settings.shuffle_hosts {
            order.shuffle(&mut rand::rng());
        }
        let pass = |kind| order.iter().map(move |&host| (host, kind));
        let hosts = match settings.session_kind {
            kind @ SessionKind::PreferStandby => pass(SessionKind::Any).chain(pass(kind)).collect(),
            kind => pass(kind).collect(),
        };
        let mut attempt = Attempt {
            connector: Arc::clone(connector),
            hosts,
            endpoints: Vec::new(),
            wanted: SessionKind::Any,
            handshake: None,
            deadline: None,
            stopwatch: Stopwatch::start(),
            error: ConnectError::new(""),
        };
        attempt.restart_timeout();
        attempt
    }

    /// Call it once to start, and then on any event for the token, a wake, or the deadline.
    /// Further calls do no harm.
    pub fn advance(&mut self, io: &Io) -> Progress {
        loop {
            if let Some(mut handshake) = self.handshake.take() {
                let outcome = handshake.advance(&self.connector, io, &mut self.stopwatch);
                if matches!(outcome, Ok(false)) && !self.is_overdue() {
                    let times = [self.deadline, handshake.retry_at()];
                    self.handshake = Some(handshake);
                    let deadline = times.into_iter().flatten().min();
                    return Progress::Pending { deadline };
                }
                self.stopwatch.lap(handshake.phase());
                let fault = match outcome {
                    Ok(true) => return self.finish(*handshake),
                    Ok(false) => {
                        Fault::new(FailureKind::Timeout, "timeout expired").then(Next::Address)
                    }
                    Err(fault) => fault,
                };
                let (endpoint, encryption) =
                    (Arc::clone(&handshake.endpoint), handshake.encryption);
                // The next try may need this descriptor.
                drop(handshake);
                self.recover(&endpoint, encryption, &fault);
            } else if let Some(endpoint) = self.endpoints.pop() {
                self.restart_timeout();
                let mode = self.connector.settings.tls.mode;
                self.begin(&endpoint, Encryption::first(mode, &endpoint));
            } else if let Some(&(host, wanted)) = self.hosts.last() {
                if !self.resolve(host, io) {
                    let deadline = self.deadline;
                    return Progress::Pending { deadline };
                }
                self.hosts.pop();
                self.wanted = wanted;
                self.stopwatch.lap(Phase::Socket);
            } else {
                return Progress::Failed(self.error.clone());
            }
        }
    }

    fn restart_timeout(&mut self) {
        let timeout = self.connector.timeout();
        self.deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
    }

    fn is_overdue(&self) -> bool {
        self.deadline
            .is_some_and(|deadline| Instant::now() >= deadline)
    }

    /// Returns false while the host's addresses are being looked up.
    fn resolve(&mut self, host: usize, io: &Io) -> bool {
        let settings = &self.connector.settings;
        let fault = match self.connector.resolvers[host].poll(io.waker) {
            Some(Ok(endpoints)) => {
                self.endpoints = endpoints;
                match settings.shuffle_hosts {
                    true => self.endpoints.shuffle(&mut rand::rng()),
                    false => self.endpoints.reverse(),
                }
                return true;
            }
            Some(Err(text)) => Fault::other(text),
            None if self.is_overdue() => {
                let name = &settings.hosts[host].name;
                let text =
                    format!("could not translate host name \"{name}\" to address: timeout expired");
                Fault::new(FailureKind::Timeout, text)
            }
            None => return false,
        };
        self.error.add("", &fault.then(Next::Address));
        self.restart_timeout();
        true
    }

    fn begin(&mut self, endpoint: &Arc<Endpoint>, encryption: Encryption) {
        let goal = Goal::Session(Login::new(&self.connector.settings, self.wanted));
        match Handshake::new(&self.connector, endpoint, encryption, goal) {
            Ok(handshake) => self.handshake = Some(Box::new(handshake)),
            Err(fault) => self.recover(endpoint, encryption, &fault),
        }
    }

    fn recover(&mut self, endpoint: &Arc<Endpoint>, encryption: Encryption, fault: &Fault) {
        self.error.add(&endpoint.error_prefix, fault);
        match (fault.next, encryption.fallback()) {
            (Next::Encryption, Some(other)) => return self.begin(endpoint, other),
            (Next::Address, _) => {}
            (Next::Host, _) => self.endpoints.clear(),
            _ => {
                self.endpoints.clear();
                self.hosts.clear();
            }
        }
        self.restart_timeout();
    }

    fn finish(&mut self, handshake: Handshake) -> Progress {
        self.endpoints.clear();
        self.hosts.clear();
        match handshake.into_connection(&self.connector, self.stopwatch.phases) {
            Some(connection) => Progress::Ready(connection),
            None => Progress::Failed(self.error.clone()),
        }
    }
}
