//! One try at one address: the socket, TLS, and then a login or a cancel request.

use std::io::{self, ErrorKind, Read, Write};
use std::sync::Arc;
use std::time::Instant;

use openssl::ssl::SslStream;

use super::authentication::Channel;
use super::dial::{self, Dial};
use super::endpoint::Endpoint;
use super::error::{FailureKind, Fault, Next};
use super::login::Login;
use super::phases::{Phase, Stopwatch};
use super::{CancelKey, Connection, Connector, Io, Phases, Session, Stream, tls};
use crate::conninfo::SslMode;
use crate::wire::startup;

/// A real server sends about 600 bytes. This bounds both memory and time.
const RECEIVE_LIMIT: usize = 256 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Encryption {
    pub tls: bool,
    /// Whether the other choice is allowed, and not yet tried.
    pub has_fallback: bool,
}

impl Encryption {
    pub fn first(mode: SslMode, endpoint: &Endpoint) -> Encryption {
        let is_tcp = !endpoint.address.is_unix();
        Encryption {
            tls: is_tcp && mode >= SslMode::Prefer,
            has_fallback: is_tcp && matches!(mode, SslMode::Allow | SslMode::Prefer),
        }
    }

    pub fn fallback(self) -> Option<Encryption> {
        self.has_fallback.then_some(Encryption {
            tls: !self.tls,
            has_fallback: false,
        })
    }
}

pub enum Goal {
    Session(Login),
    /// Sends this packet, and is done when the server hangs up.
    Cancel(Vec<u8>),
}

enum Step {
    Dialling(Dial),
    AskingForTls,
    Securing,
    Talking,
    Done,
}

pub struct Handshake {
    pub endpoint: Arc<Endpoint>,
    pub encryption: Encryption,
    goal: Goal,
    step: Step,
    stream: Stream,
    inbox: Vec<u8>,
    outbox: Vec<u8>,
    received: usize,
    certificate_requested: bool,
}

impl Handshake {
    pub fn new(
        connector: &Connector,
        endpoint: &Arc<Endpoint>,
        encryption: Encryption,
        goal: Goal,
    ) -> Result<Handshake, Fault> {
        Ok(Handshake {
            stream: dial::open(connector, endpoint)?,
            endpoint: Arc::clone(endpoint),
            encryption,
            goal,
            step: Step::Dialling(Dial::NotStarted),
            inbox: Vec::new(),
            outbox: Vec::new(),
            received: 0,
            certificate_requested: false,
        })
    }

    /// Goes as far as it can without waiting. Returns whether the goal is reached.
    pub fn advance(
        &mut self,
        connector: &Connector,
        io: &Io,
        stopwatch: &mut Stopwatch,
    ) -> Result<bool, Fault> {
        loop {
            let moved = match self.step {
                Step::Dialling(_) => self.dial(connector, io, stopwatch)?,
                Step::AskingForTls => self.ask_for_tls(connector, io, stopwatch)?,
                Step::Securing => self
                    .secure(connector, io, stopwatch)
                    .map_err(|fault| fault.then(Next::Encryption))?,
                Step::Talking => self.talk(connector, io, stopwatch)?,
                Step::Done => return Ok(true),
            };
            if !moved {
                return Ok(false);
            }
        }
    }

    /// When to advance again although no event came.
    pub fn retry_at(&self) -> Option<Instant> {
        match self.step {
            Step::Dialling(Dial::QueueFull { retry_at, .. }) => Some(retry_at),
            _ => None,
        }
    }

    pub fn phase(&self) -> Phase {
        match (&self.step, &self.goal) {
            (Step::Securing, _) => Phase::Tls,
            (Step::Talking | Step::Done, Goal::Session(login)) => login.phase(),
            _ => Phase::Socket,
        }
    }

    fn dial(
        &mut self,
        connector: &Connector,
        io: &Io,
        stopwatch: &mut Stopwatch,
    ) -> Result<bool, Fault> {
        if let Step::Dialling(dial) = &mut self.step
            && !dial.advance(&mut self.stream, &self.endpoint, io)?
        {
            return Ok(false);
        }
        stopwatch.lap(Phase::Socket);
        connector
            .settings
            .connect_timeout
            .clone()
            .map_err(Fault::other)?;
        if self.endpoint.address.is_unix() {
            dial::check_peer(connector, &self.stream)?;
        }
        if !self.encryption.tls {
            self.start_talking(connector);
        } else if connector.settings.tls.direct {
            self.step = Step::Securing;
        } else {
            self.outbox.extend_from_slice(startup::SSL_REQUEST);
            self.step = Step::AskingForTls;
        }
        Ok(true)
    }

    fn ask_for_tls(
        &mut self,
        connector: &Connector,
        io: &Io,
        stopwatch: &mut Stopwatch,
    ) -> Result<bool, Fault> {
        self.send(io)?;
        if !self.receive()? {
            return Ok(false);
        }
        let fault = match (&self.inbox[..], self.encryption.fallback()) {
            ([b'S'], _) => {
                self.inbox.clear();
                self.step = Step::Securing;
                return Ok(true);
            }
            ([b'N', ..], Some(plain)) => {
                self.inbox.remove(0);
                self.encryption = plain;
                stopwatch.lap(Phase::Socket);
                self.start_talking(connector);
                return Ok(true);
            }
            ([b'N', ..], None) => "server does not support SSL, but SSL was required".into(),
            ([b'S', ..], _) => "received unencrypted data after SSL response".into(),
            // The text is not shown: nothing proves that it comes from the server.
            ([b'E', ..], _) => "server sent an error response during SSL exchange".into(),
            (other, _) => {
                let first = other[0].escape_ascii();
                format!("received invalid response to SSL negotiation: {first}")
            }
        };
        Err(Fault::other(fault))
    }

    fn secure(
        &mut self,
        connector: &Connector,
        io: &Io,
        stopwatch: &mut Stopwatch,
    ) -> Result<bool, Fault> {
        let settings = &connector.settings;
        let host = &settings.hosts[self.endpoint.host].name;
        let descriptor = self.stream.descriptor();
        let stream = match &mut self.stream.tls {
            Some(stream) => stream,
            vacant => {
                let Some(context) = connector.tls(io.waker) else {
                    return Ok(false);
                };
                let context = context
                    .as_ref()
                    .map_err(|text| Fault::other(text.as_str()))?;
                let stream =
                    SslStream::new(context.session(host).map_err(Fault::other)?, descriptor);
                vacant.insert(Box::new(stream.map_err(|e| Fault::other(e.to_string()))?))
            }
        };
        let step = tls::advance(stream, &settings.tls, &mut self.certificate_requested)?;
        if !matches!(step, tls::Step::Done) {
            let writable = matches!(step, tls::Step::WantsWrite);
            return dial::watch(&mut self.stream, io, writable).map(|()| false);
        }
        tls::check_server(stream.ssl(), &settings.tls, host).map_err(Fault::other)?;
        stopwatch.lap(Phase::Tls);
        self.start_talking(connector);
        Ok(true)
    }

    fn start_talking(&mut self, connector: &Connector) {
        self.outbox.extend_from_slice(match &self.goal {
            Goal::Session(_) => &connector.startup_packet,
            Goal::Cancel(packet) => packet,
        });
        self.step = Step::Talking;
    }

    fn talk(
        &mut self,
        connector: &Connector,
        io: &Io,
        stopwatch: &mut Stopwatch,
    ) -> Result<bool, Fault> {
        if let Goal::Session(login) = &mut self.goal {
            let channel = Channel {
                connector,
                host: self.endpoint.host,
                tls: self.stream.tls.as_deref().map(SslStream::ssl),
                certificate_requested: self.certificate_requested,
            };
            let result = login.consume(
                &mut self.inbox,
                &mut self.outbox,
                &channel,
                io.waker,
                stopwatch,
            );
            if let Err(fault) = result {
                if fault.next == Next::Host {
                    // A farewell, if there is one; the fault stands either way.
                    let _ = self.send(io);
                }
                return Err(fault);
            }
            if login.is_ready() {
                self.step = Step::Done;
                return dial::watch(&mut self.stream, io, false).map(|()| true);
            }
        }
        self.send(io)?;
        self.receive()
    }

    fn send(&mut self, io: &Io) -> Result<(), Fault> {
        while !self.outbox.is_empty() {
            match self.stream.write(&self.outbox) {
                Ok(count) => drop(self.outbox.drain(..count)),
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                // The server may have said why it hung up, which the next read finds out.
                Err(error) if FailureKind::of_io(&error) == FailureKind::Reset => {
                    self.outbox.clear()
                }
                Err(error) => return Err(self.loss(Some(&error))),
            }
        }
        dial::watch(&mut self.stream, io, !self.outbox.is_empty())
    }

    /// Returns whether anything came.
    fn receive(&mut self) -> Result<bool, Fault> {
        let mut chunk = [0; 2048];
        match self.stream.read(&mut chunk) {
            Ok(0) => Err(self.loss(None)),
            Ok(count) if self.received + count > RECEIVE_LIMIT => Err(Fault::other(format!(
                "server sent more than {RECEIVE_LIMIT} bytes during startup"
            ))),
            Ok(count) => {
                self.received += count;
                self.inbox.extend_from_slice(&chunk[..count]);
                Ok(true)
            }
            Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(false),
            Err(error) => Err(self.loss(Some(&error))),
        }
    }

    fn loss(&self, error: Option<&io::Error>) -> Fault {
        let kind = error.map_or(FailureKind::Reset, FailureKind::of_io);
        Fault::new(kind, self.stream.describe_loss(error))
    }

    /// `None` for a cancel request.
    pub fn into_connection(
        mut self,
        connector: &Arc<Connector>,
        phases: Phases,
    ) -> Option<Connection> {
        let Goal::Session(Login { facts, .. }) = self.goal else {
            return None;
        };
        self.stream.unread.extend(self.inbox);
        let pid = facts.key_data.first_chunk().copied();
        let session = Session {
            backend_pid: pid.map_or(0, i32::from_be_bytes),
            server_version_num: startup::server_version_number(&facts.server_version),
            server_version: facts.server_version,
            client_encoding: facts.client_encoding,
            standard_conforming_strings: facts.standard_conforming_strings,
            host: Arc::clone(&self.endpoint.name),
            port: self.endpoint.port,
            database: Arc::clone(&connector.database),
            cancel: CancelKey {
                connector: Arc::clone(connector),
                endpoint: self.endpoint,
                tls: self.encryption.tls,
                key_data: facts.key_data,
            },
        };
        Some(Connection {
            stream: self.stream,
            session,
            phases,
        })
    }
}
