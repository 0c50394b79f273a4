//! The conversation from the start-up packet to a session of the wanted kind, without I/O.

use std::task::Waker;

use bstr::{BString, ByteSlice};

use super::authentication::{Authentication, Channel};
use super::error::{FailureKind, Fault, Next};
use super::phases::{Phase, Stopwatch};
use crate::conninfo::{SessionKind, Settings, redact};
use crate::console;
use crate::wire::backend::{self, Frame, HEADER_LEN};
use crate::wire::startup::{self, AuthRequest, Version};
use crate::wire::{ServerMessage, frontend};

/// libpq's bounds on messages before authentication.
const REQUEST_LIMIT: u32 = 2000;
const ERROR_LIMIT: u32 = 30_000;
/// The server cuts names to this many bytes.
const NAME_LIMIT: usize = 63;

const READ_ONLY_QUERY: &str = "SHOW transaction_read_only";
const STANDBY_QUERY: &str = "SELECT pg_catalog.pg_is_in_recovery()";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Authenticating,
    Starting,
    /// Asking an older server what a newer one announces.
    Asking {
        answer: Option<bool>,
    },
    Ready,
}

/// What the server has said of the session.
#[derive(Default)]
pub struct Facts {
    /// The body of BackendKeyData.
    pub key_data: Box<[u8]>,
    pub server_version: String,
    pub client_encoding: String,
    pub standard_conforming_strings: bool,
    read_only_by_default: Option<bool>,
    in_hot_standby: Option<bool>,
}

pub struct Login {
    stage: Stage,
    authentication: Authentication,
    version: Version,
    wanted: SessionKind,
    /// Whether the time up to the server's acceptance is yet to be given to a phase.
    just_accepted: bool,
    pub facts: Facts,
}

impl Login {
    pub fn new(settings: &Settings, wanted: SessionKind) -> Login {
        Login {
            stage: Stage::Authenticating,
            authentication: Authentication::default(),
            version: settings.max_protocol,
            wanted,
            just_accepted: false,
            facts: Facts::default(),
        }
    }

    pub fn is_ready(&self) -> bool {
        self.stage == Stage::Ready
    }

    pub fn phase(&self) -> Phase {
        match self.stage {
            Stage::Authenticating => Phase::Authentication,
            _ => Phase::BackendReady,
        }
    }

    /// Takes the whole messages off the front of `inbox`, and appends the answers to `out`.
    pub fn consume(
        &mut self,
        inbox: &mut Vec<u8>,
        out: &mut Vec<u8>,
        channel: &Channel,
        waker: &Waker,
        stopwatch: &mut Stopwatch,
    ) -> Result<(), Fault> {
        let mut rest = &inbox[..];
        while !self.is_ready() && self.authentication.resume(waker, out)? {
            let Some(frame) = self.next_frame(rest)? else {
                break;
            };
            rest = &rest[frame.wire_len()..];
            match self.stage {
                Stage::Authenticating => self.authenticate(frame, channel, out)?,
                _ => self.start_session(frame, channel, out)?,
            }
        }
        inbox.drain(..inbox.len() - rest.len());

        // PostgreSQL holds its acceptance back until the backend is ready. When the two come
        // together after a hash was sent, the wait was for the backend.
        let was_held_back =
            self.stage != Stage::Starting && self.authentication.was_checked_by_hash();
        if std::mem::take(&mut self.just_accepted) && !was_held_back {
            stopwatch.lap(Phase::Authentication);
        } else if !out.is_empty() {
            stopwatch.lap(self.phase());
        }
        Ok(())
    }

    /// Before authentication anything may be on the other end, so little is taken on trust.
    fn next_frame<'a>(&self, bytes: &'a [u8]) -> Result<Option<Frame<'a>>, Fault> {
        if self.stage != Stage::Authenticating {
            return Ok(Frame::parse(bytes)?);
        }
        let (limit, what) = match bytes.first() {
            None => return Ok(None),
            Some(b'R') => (REQUEST_LIMIT, "authentication request"),
            Some(b'v') => (REQUEST_LIMIT, "protocol negotiation message"),
            Some(b'E') => (ERROR_LIMIT, "error message"),
            Some(other) => {
                return Err(Fault::other(format!(
                    "expected authentication request from server, but received {}",
                    other.escape_ascii()
                )));
            }
        };
        let Some(&[tag, a, b, c, d]) = bytes.first_chunk::<HEADER_LEN>() else {
            return Ok(None);
        };
        if (8..=limit).contains(&u32::from_be_bytes([a, b, c, d])) {
            return Ok(Frame::parse(bytes)?);
        }
        if tag == b'E' && a >= b' ' {
            // A server that cannot fork says so in the bare text of protocol 2.
            match backend::take_cstr(&mut &bytes[1..]) {
                Some(text) => return Err(Fault::other(text).then(Next::Encryption)),
                None if bytes.len() < limit as usize => return Ok(None),
                None => {}
            }
        }
        Err(Fault::other(format!("received invalid {what}")))
    }

    fn authenticate(
        &mut self,
        frame: Frame,
        channel: &Channel,
        out: &mut Vec<u8>,
    ) -> Result<(), Fault> {
        let settings = &channel.connector.settings;
        match frame.tag {
            b'R' => {
                let request = AuthRequest::parse(frame.body)
                    .ok_or_else(|| Fault::other("received invalid authentication request"))?;
                if request == AuthRequest::Ok {
                    (self.stage, self.just_accepted) = (Stage::Starting, true);
                }
                self.authentication.answer(request, channel, out)
            }
            b'v' => {
                let version = startup::negotiated_version(frame.body, self.version);
                self.version = version.map_err(Fault::other)?;
                match self.version < settings.min_protocol {
                    true => Err(Fault::other(format!(
                        "server only supports protocol version {}, but \"min_protocol_version\" was set to {}",
                        self.version, settings.min_protocol
                    ))),
                    false => Ok(()),
                }
            }
            _ => {
                let message = ServerMessage::parse(frame.body)
                    .map_err(|_| Fault::other("received invalid error message"))?;
                let mut fault = rejection(&message, settings);
                if let Some(path) = &settings.password_file
                    && message.sqlstate() == "28P01"
                    && settings.hosts[channel.host].password.is_some()
                {
                    let note = format!("password retrieved from file \"{}\"", path.display());
                    fault.text.extend(note.bytes());
                }
                Err(match fault.kind {
                    FailureKind::StartingUp => fault.then(Next::Host),
                    _ => fault.then(Next::Encryption),
                })
            }
        }
    }

    fn start_session(
        &mut self,
        frame: Frame,
        channel: &Channel,
        out: &mut Vec<u8>,
    ) -> Result<(), Fault> {
        match (frame.tag, self.stage) {
            (b'S', _) => self.facts.note(backend::parameter_status(frame.body)?),
            (b'N', _) => console::raw(ServerMessage::parse(frame.body)?.render(None, "")),
            (b'K', Stage::Starting) => {
                self.check_key_length(frame.body.len().saturating_sub(4))?;
                self.facts.key_data = frame.body.into();
            }
            (b'E', Stage::Starting) => {
                let message = ServerMessage::parse(frame.body)?;
                return Err(rejection(&message, &channel.connector.settings));
            }
            (b'Z', Stage::Starting) => match self.announced_answer() {
                Some(answer) => self.judge(answer, out)?,
                None => {
                    frontend::query(out, |out| out.extend(self.question().bytes()));
                    self.stage = Stage::Asking { answer: None };
                }
            },
            (b'T' | b'C' | b'E', Stage::Asking { .. }) => {}
            (b'D', Stage::Asking { .. }) => {
                let value = backend::row_values(frame.body)
                    .next()
                    .transpose()?
                    .flatten();
                let answer = value.map(|value| matches!(value, b"on" | b"t"));
                self.stage = Stage::Asking { answer };
            }
            (b'Z', Stage::Asking { answer: Some(yes) }) => self.judge(yes, out)?,
            (b'Z', Stage::Asking { answer: None }) => {
                let query = self.question().replace("pg_catalog.", "");
                return Err(leave(&format!("\"{query}\" failed"), out));
            }
            _ => {
                return Err(Fault::other(
                    "unexpected message from server during startup",
                ));
            }
        }
        Ok(())
    }

    fn check_key_length(&self, length: usize) -> Result<(), Fault> {
        let fault = match length {
            4 => return Ok(()),
            _ if self.version == Version::V3_0 => {
                "not allowed in protocol version 3.0 (must be 4 bytes)"
            }
            ..4 => "is too short (minimum 4 bytes)",
            257.. => "is too long (maximum 256 bytes)",
            _ => return Ok(()),
        };
        Err(Fault::other(format!(
            "received invalid BackendKeyData message: cancel key with length {length} {fault}"
        )))
    }

    /// The query that tells whether the session is of the wanted kind.
    fn question(&self) -> &'static str {
        match self.wanted {
            SessionKind::ReadWrite | SessionKind::ReadOnly => READ_ONLY_QUERY,
            _ => STANDBY_QUERY,
        }
    }

    fn announced_answer(&self) -> Option<bool> {
        match self.wanted {
            SessionKind::Any => Some(false),
            SessionKind::ReadWrite | SessionKind::ReadOnly => {
                Some(self.facts.read_only_by_default? | self.facts.in_hot_standby?)
            }
            _ => self.facts.in_hot_standby,
        }
    }

    fn judge(&mut self, answer: bool, out: &mut Vec<u8>) -> Result<(), Fault> {
        let mismatch = match (self.wanted, answer) {
            (SessionKind::ReadWrite, true) => "session is read-only",
            (SessionKind::ReadOnly, false) => "session is not read-only",
            (SessionKind::Primary, true) => "server is in hot standby mode",
            (SessionKind::Standby | SessionKind::PreferStandby, false) => {
                "server is not in hot standby mode"
            }
            _ => {
                self.stage = Stage::Ready;
                return Ok(());
            }
        };
        Err(leave(mismatch, out))
    }
}

/// Ends a working session politely, to try the next host.
fn leave(reason: &str, out: &mut Vec<u8>) -> Fault {
    out.extend_from_slice(frontend::TERMINATE);
    Fault::other(reason).then(Next::Host)
}

fn rejection(message: &ServerMessage, settings: &Settings) -> Fault {
    let mut text = message.render(None, "");
    // A URI with a mistyped scheme is taken for a database name, which the server repeats.
    let database = settings.database.to_str_lossy();
    let shown = redact(&database);
    if shown != database {
        let cut = &settings.database[..settings.database.len().min(NAME_LIMIT)];
        text = BString::from(
            text.replace(&settings.database, &shown)
                .replace(cut, &shown),
        );
    }
    Fault::new(FailureKind::of(message), text)
}

impl Facts {
    fn note(&mut self, (name, value): (&[u8], &[u8])) {
        let is_on = value == b"on";
        match name {
            b"server_version" => self.server_version = value.to_str_lossy().into(),
            b"client_encoding" => self.client_encoding = value.to_str_lossy().into(),
            b"standard_conforming_strings" => self.standard_conforming_strings = is_on,
            b"default_transaction_read_only" => self.read_only_by_default = Some(is_on),
            b"in_hot_standby" => self.in_hot_standby = Some(is_on),
            _ => {}
        }
    }
}
