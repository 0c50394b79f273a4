//! A blocking connection for set-up and statistics.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bstr::{BString, ByteSlice};

use super::QueryError;
use super::link::{Link, Message, Patience};
use crate::console;
use crate::net::{self, ConnectError, Connector, Session};
use crate::sys::signals;
use crate::wire::backend::{self, ProtocolError};
use crate::wire::{ServerMessage, frontend};

/// How long a server gets to take a cancel request, and then again to act on it.
const CANCEL_GRACE: Duration = Duration::from_millis(500);
const COPY_DONE: &[u8] = b"c\0\0\0\x04";

type Rows = Vec<Vec<Option<String>>>;
type Fill<'a> = &'a mut dyn FnMut(&mut Vec<u8>) -> bool;

/// A signal or a timeout ends any wait, and cancels the query.
pub struct Control {
    /// `None` once the connection is lost or out of step.
    link: Option<Link>,
    session: Session,
    timeout: Option<Duration>,
    quiet: bool,
    heeds_signals: bool,
}

/// A statement that is under way.
struct Statement<'a> {
    sql: &'a str,
    fill: Option<Fill<'a>>,
    is_copying: bool,
    rows: Rows,
    error: Option<QueryError>,
}

impl Control {
    /// Prompts once for a password if the server wants one, as pgbench does.
    pub fn connect(connector: &Arc<Connector>) -> Result<Control, ConnectError> {
        let patience = Patience {
            deadline: None,
            heeds_signals: true,
        };
        match Control::open(connector, patience) {
            Err(error) if connector.prompt_after(&error) => Control::connect(connector),
            outcome => outcome,
        }
    }

    /// Never prompts. A signal that came before the call does not stop it.
    pub fn connect_within(
        connector: &Arc<Connector>,
        limit: Duration,
    ) -> Result<Control, ConnectError> {
        let patience = Patience {
            deadline: Instant::now().checked_add(limit),
            heeds_signals: signals::received().is_none(),
        };
        Control::open(connector, patience)
    }

    fn open(connector: &Arc<Connector>, patience: Patience) -> Result<Control, ConnectError> {
        let (link, session) = Link::open(connector, patience)?;
        Ok(Control {
            link: Some(link),
            session,
            timeout: None,
            quiet: false,
            heeds_signals: true,
        })
    }

    pub fn session(&self) -> &Session {
        &self.session
    }

    /// Limits each statement from now on.
    pub fn set_timeout(&mut self, timeout: Option<Duration>) {
        self.timeout = timeout;
    }

    /// Whether to drop the server's notices, which otherwise go to stderr.
    pub fn set_quiet(&mut self, quiet: bool) {
        self.quiet = quiet;
    }

    /// For cleaning up after a signal.
    pub fn ignore_signals(&mut self) {
        self.heeds_signals = false;
    }

    pub fn execute(&mut self, sql: &str) -> Result<(), QueryError> {
        self.query(sql).map(drop)
    }

    /// Over the simple protocol. Of several statements, the last that has rows gives the result.
    pub fn query(&mut self, sql: &str) -> Result<Rows, QueryError> {
        self.run(sql, None, |out| simple_query(out, sql))
    }

    pub fn query_with(&mut self, sql: &str, parameters: &[&str]) -> Result<Rows, QueryError> {
        self.run(sql, None, |out| {
            frontend::parse(out, b"", sql.as_bytes());
            frontend::execute(out, b"", parameters, |value, out| {
                out.extend_from_slice(value.as_bytes());
                true
            });
            out.extend_from_slice(frontend::SYNC);
        })
    }

    /// Runs a `COPY ... FROM STDIN`. `fill` appends a chunk to the buffer, whose earlier bytes it
    /// must leave alone, and returns false with the last one.
    pub fn copy_in(
        &mut self,
        sql: &str,
        mut fill: impl FnMut(&mut Vec<u8>) -> bool,
    ) -> Result<(), QueryError> {
        let outcome = self.run(sql, Some(&mut fill), |out| simple_query(out, sql));
        outcome.map(drop)
    }

    fn run<'a>(
        &mut self,
        sql: &'a str,
        fill: Option<Fill<'a>>,
        write_request: impl FnOnce(&mut Vec<u8>),
    ) -> Result<Rows, QueryError> {
        let patience = Patience {
            deadline: self
                .timeout
                .and_then(|limit| Instant::now().checked_add(limit)),
            heeds_signals: self.heeds_signals,
        };
        patience.check()?;
        let lost = || QueryError::Connection("no connection to the server\n".into());
        let mut link = self.link.take().ok_or_else(lost)?;
        write_request(&mut link.outbox);
        let mut statement = Statement {
            sql,
            fill,
            is_copying: false,
            rows: Vec::new(),
            error: None,
        };
        match self.converse(&mut link, &mut statement, patience) {
            Ok(()) => {
                self.link = Some(link);
                statement.error.map_or(Ok(statement.rows), Err)
            }
            Err(QueryError::Connection(loss)) => {
                let mut text = statement
                    .error
                    .map(|error| error.text())
                    .unwrap_or_default();
                text.extend_from_slice(&loss);
                Err(QueryError::Connection(text))
            }
            Err(reason) => {
                self.abandon(link, statement);
                Err(reason)
            }
        }
    }

    /// Cancels the statement, and keeps the connection if the server answers in time.
    fn abandon(&mut self, mut link: Link, mut statement: Statement) {
        net::cancel_all(std::slice::from_ref(&self.session.cancel), CANCEL_GRACE);
        statement.fill = None;
        let patience = Patience {
            deadline: Some(Instant::now() + CANCEL_GRACE),
            heeds_signals: false,
        };
        if self.converse(&mut link, &mut statement, patience).is_ok() {
            self.link = Some(link);
        }
    }

    /// Returns when the server is ready for the next statement.
    fn converse(
        &mut self,
        link: &mut Link,
        statement: &mut Statement,
        patience: Patience,
    ) -> Result<(), QueryError> {
        loop {
            let Message { tag, body } = match statement.is_copying {
                false => link.receive(patience)?,
                true => match link.send(patience)? {
                    Some(message) => message,
                    None => {
                        statement.copy_more(&mut link.outbox);
                        continue;
                    }
                },
            };
            let encoding = &mut self.session.client_encoding;
            match tag {
                b'Z' => return Ok(()),
                b'T' => statement.rows.clear(),
                b'D' => statement.rows.push(row(&body)?),
                b'G' => statement.is_copying = true,
                b'E' => statement.fail(&ServerMessage::parse(&body)?, encoding),
                b'N' if !self.quiet => {
                    console::raw(ServerMessage::parse(&body)?.render(None, encoding))
                }
                b'S' => {
                    if let (b"client_encoding", value) = backend::parameter_status(&body)? {
                        *encoding = value.to_str_lossy().into();
                    }
                }
                b'N' | b'C' | b'I' | b'A' | b'1' | b'2' | b'n' | b'H' | b'd' | b'c' => {}
                _ => return Err(ProtocolError::UnexpectedTag(tag).into()),
            }
        }
    }
}

impl Statement<'_> {
    fn copy_more(&mut self, out: &mut Vec<u8>) {
        let Some(fill) = &mut self.fill else {
            self.is_copying = false;
            return frontend::message(out, b'f', |out| out.extend(b"canceled by user\0"));
        };
        frontend::message(out, b'd', |out| self.is_copying = fill(out));
        if !self.is_copying {
            out.extend_from_slice(COPY_DONE);
        }
    }

    fn fail(&mut self, message: &ServerMessage, encoding: &str) {
        self.is_copying = false;
        let mut text: BString = self
            .error
            .take()
            .map(|first| first.text())
            .unwrap_or_default();
        text.extend_from_slice(&message.render(Some(self.sql.as_bytes()), encoding));
        let sqlstate = message.sqlstate().into();
        self.error = Some(QueryError::Server { sqlstate, text });
    }
}

fn simple_query(out: &mut Vec<u8>, sql: &str) {
    frontend::query(out, |out| out.extend_from_slice(sql.as_bytes()));
}

fn row(body: &[u8]) -> Result<Vec<Option<String>>, ProtocolError> {
    let text = |value: Option<&[u8]>| value.map(|bytes| bytes.to_str_lossy().into_owned());
    backend::row_values(body)
        .map(|value| value.map(text))
        .collect()
}
