//! A connection that is waited on, in waits that a deadline or a signal can end.

use std::io::{self, ErrorKind, Read, Write};
use std::sync::Arc;
use std::time::Instant;

use bytes::{Buf, BytesMut};

use super::QueryError;
use crate::net::{Attempt, ConnectError, Connector, Progress, Reactor, Session, Stream};
use crate::sys::signals;
use crate::wire::backend::{Frame, HEADER_LEN};
use crate::wire::frontend;

/// What ends a wait.
#[derive(Clone, Copy)]
pub struct Patience {
    pub deadline: Option<Instant>,
    pub heeds_signals: bool,
}

impl Patience {
    pub fn check(self) -> Result<(), QueryError> {
        if self.heeds_signals && signals::received().is_some() {
            return Err(QueryError::Interrupted);
        }
        match self.deadline {
            Some(deadline) if Instant::now() >= deadline => Err(QueryError::Timeout),
            _ => Ok(()),
        }
    }
}

pub struct Message {
    pub tag: u8,
    pub body: BytesMut,
}

pub struct Link {
    reactor: Reactor,
    stream: Stream,
    inbox: BytesMut,
    /// Whole messages to send, of which the first `sent` bytes have gone.
    pub outbox: Vec<u8>,
    sent: usize,
}

impl Link {
    pub fn open(
        connector: &Arc<Connector>,
        patience: Patience,
    ) -> Result<(Link, Session), ConnectError> {
        let mut reactor =
            Reactor::new().map_err(|error| ConnectError::io("could not create socket", &error))?;
        let mut attempt = Attempt::new(connector);
        let connection = loop {
            match attempt.advance(&reactor.io()) {
                Progress::Ready(connection) => break connection,
                Progress::Failed(error) => return Err(error),
                Progress::Pending { deadline } => {
                    patience.check().map_err(|reason| match reason {
                        QueryError::Timeout => ConnectError::timeout(),
                        _ => ConnectError::new("interrupted while connecting"),
                    })?;
                    reactor.wait(deadline.into_iter().chain(patience.deadline).min());
                }
            }
        };
        let link = Link {
            reactor,
            stream: connection.stream,
            inbox: BytesMut::new(),
            outbox: Vec::new(),
            sent: 0,
        };
        Ok((link, connection.session))
    }

    /// Sends the outbox while it waits for the next message.
    pub fn receive(&mut self, patience: Patience) -> Result<Message, QueryError> {
        loop {
            if let Some(message) = self.send(patience)? {
                return Ok(message);
            }
            self.reactor.wait(patience.deadline);
        }
    }

    /// Returns when the outbox is empty, or sooner with a message from the server.
    pub fn send(&mut self, patience: Patience) -> Result<Option<Message>, QueryError> {
        loop {
            if let Some(frame) = Frame::parse(&self.inbox)? {
                let (tag, length) = (frame.tag, frame.body.len());
                self.inbox.advance(HEADER_LEN);
                let body = self.inbox.split_to(length);
                return Ok(Some(Message { tag, body }));
            }
            patience.check()?;
            // A server that hangs up says why first, so a failed write waits for the read.
            let written = self.write();
            if self.read()? {
                continue;
            }
            written.map_err(|error| self.loss(Some(&error)))?;
            if self.outbox.is_empty() {
                return Ok(None);
            }
            self.reactor.wait(patience.deadline);
        }
    }

    fn write(&mut self) -> io::Result<()> {
        while self.sent < self.outbox.len() {
            match self.stream.write(&self.outbox[self.sent..]) {
                Ok(count) => self.sent += count,
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                Err(error) => return Err(error),
            }
        }
        let is_blocked = self.sent < self.outbox.len();
        if !is_blocked {
            self.outbox.clear();
            self.sent = 0;
        }
        let io = self.reactor.io();
        self.stream.want_write(io.registry, io.token, is_blocked)
    }

    /// Returns whether anything came.
    fn read(&mut self) -> Result<bool, QueryError> {
        let mut chunk = [0; 8192];
        match self.stream.read(&mut chunk) {
            Ok(0) => Err(self.loss(None)),
            Ok(count) => {
                self.inbox.extend_from_slice(&chunk[..count]);
                Ok(true)
            }
            Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(false),
            Err(error) => Err(self.loss(Some(&error))),
        }
    }

    fn loss(&self, error: Option<&io::Error>) -> QueryError {
        QueryError::Connection(self.stream.describe_loss(error).into())
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        if self.sent == 0 {
            // Only a courtesy, which keeps a complaint out of the server's log.
            let _ = self.stream.write(frontend::TERMINATE);
        }
    }
}
