//! Sending and receiving the messages of a log-in.

use std::future::poll_fn;
use std::io;
use std::pin::Pin;

use bytes::{Buf, BytesMut};
use tokio::io::{AsyncRead, AsyncWriteExt, ReadBuf};

use super::async_stream::AsyncStream;
use super::error::{FailureKind, Fault};
use super::stream::Stream;
use crate::wire::backend::{Frame, HEADER_LEN};

/// A real server sends about 600 bytes. This bounds both memory and time.
const RECEIVE_LIMIT: usize = 256 << 10;

pub struct Channel {
    pub io: AsyncStream,
    /// What has arrived and was not yet taken.
    pub inbox: BytesMut,
    /// Whether the server asked for a client certificate.
    pub certificate_requested: bool,
    received: usize,
}

impl Channel {
    pub fn new(stream: Stream) -> Channel {
        Channel {
            io: AsyncStream::new(stream),
            inbox: BytesMut::new(),
            certificate_requested: false,
            received: 0,
        }
    }

    pub fn into_stream(self) -> Stream {
        let mut stream = self.io.into_stream();
        stream.unread.extend(&self.inbox[..]);
        stream
    }

    pub async fn send(&mut self, bytes: &[u8]) -> Result<(), Fault> {
        match self.io.write_all(bytes).await {
            // After a reset the server may have said why it hung up, which the next read finds out.
            Err(error) if FailureKind::of_io(&error) != FailureKind::Reset => {
                Err(self.loss(Some(&error)))
            }
            _ => Ok(()),
        }
    }

    /// Adds at least a byte to the inbox.
    pub async fn receive(&mut self) -> Result<(), Fault> {
        let read = poll_fn(|cx| {
            let mut chunk = [0; 2048];
            let mut chunk = ReadBuf::new(&mut chunk);
            let read = Pin::new(&mut self.io).poll_read(cx, &mut chunk);
            self.inbox.extend_from_slice(chunk.filled());
            read.map_ok(|()| chunk.filled().len())
        });
        match read.await {
            Ok(0) => return Err(self.loss(None)),
            Ok(count) => self.received += count,
            Err(error) => return Err(self.loss(Some(&error))),
        }
        if self.received > RECEIVE_LIMIT {
            let text = format!("server sent more than {RECEIVE_LIMIT} bytes during startup");
            return Err(Fault::other(text));
        }
        Ok(())
    }

    /// The next message's type and body. `check` sees its beginning, and may refuse it.
    pub async fn message(
        &mut self,
        check: fn(&[u8]) -> Result<bool, Fault>,
    ) -> Result<(u8, BytesMut), Fault> {
        loop {
            if check(&self.inbox)?
                && let Some(frame) = Frame::parse(&self.inbox)?
            {
                let (tag, length) = (frame.tag, frame.body.len());
                self.inbox.advance(HEADER_LEN);
                return Ok((tag, self.inbox.split_to(length)));
            }
            self.receive().await?;
        }
    }

    fn loss(&self, error: Option<&io::Error>) -> Fault {
        let kind = error.map_or(FailureKind::Reset, FailureKind::of_io);
        Fault::new(kind, self.io.stream.describe_loss(error))
    }
}
