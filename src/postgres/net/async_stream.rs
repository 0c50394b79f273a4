//! A [`Stream`] that tasks can wait on.

use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::{AsRawFd, RawFd};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll, ready};

use mio::{Registry, Token};
use tokio::io::unix::AsyncFd;
use tokio::io::{AsyncRead, AsyncWrite, Interest, ReadBuf};

use super::stream::Stream;

/// A place for a socket in the caller's own poll, which spares handing it over after the log-in.
/// At an event for `token`, the caller sets `has_event` and polls the future.
pub struct Watch {
    registry: Arc<Registry>,
    token: Token,
    pub has_event: AtomicBool,
}

impl Watch {
    pub fn new(registry: Arc<Registry>, token: Token) -> Watch {
        Watch {
            registry,
            token,
            has_event: AtomicBool::new(false),
        }
    }
}

/// Registers with the runtime only when it has to wait: that costs two system calls, and a
/// server on the same machine has often answered by the first read.
pub struct AsyncStream {
    /// It stands first so that it is dropped while the socket is open.
    registration: Option<(AsyncFd<RawFd>, Interest)>,
    /// In place of the runtime.
    pub(super) watch: Option<Arc<Watch>>,
    pub stream: Stream,
    read_would_block: bool,
    write_would_block: bool,
}

impl AsyncStream {
    pub fn new(stream: Stream) -> AsyncStream {
        AsyncStream {
            registration: None,
            watch: None,
            stream,
            read_would_block: false,
            write_would_block: false,
        }
    }

    /// In the caller's poll, waiting costs no system call that the socket would not need anyway.
    pub(super) fn wait_before_next_read(&mut self) {
        self.read_would_block = self.watch.is_some();
    }

    pub(super) fn into_stream(self) -> Stream {
        self.stream
    }

    /// Waits for the next event. The caller then goes on until the socket would block.
    pub(super) fn poll_ready(
        &mut self,
        cx: &mut Context,
        wanted: Interest,
    ) -> Poll<io::Result<()>> {
        if let Some(watch) = &self.watch {
            if watch.has_event.swap(false, Relaxed) {
                return Poll::Ready(Ok(()));
            }
            (self.stream).want_write(&watch.registry, watch.token, wanted.is_writable())?;
            return Poll::Pending;
        }
        let interest = wanted | Interest::READABLE;
        if (self
            .registration
            .take_if(|(_, had)| *had != *had | interest))
        .is_some()
        {
            // A read that waited on the old registration has to wait on the new one.
            cx.waker().wake_by_ref();
        }
        let (socket, _) = match &mut self.registration {
            Some(registration) => registration,
            vacant => {
                let socket = self.stream.socket.as_raw_fd();
                // SAFETY: `stream` keeps its socket open, and outlives the registration.
                let socket = unsafe { AsyncFd::register_with_interest(socket, interest) }?;
                vacant.insert((socket, interest))
            }
        };
        let event = match wanted.is_writable() {
            true => socket.poll_write_ready(cx),
            false => socket.poll_read_ready(cx),
        };
        event.map_ok(|mut event| event.clear_ready())
    }

    pub(super) async fn ready(&mut self, wanted: Interest) -> io::Result<()> {
        std::future::poll_fn(|cx| self.poll_ready(cx, wanted)).await
    }
}

impl AsyncRead for AsyncStream {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        loop {
            if self.read_would_block {
                ready!(self.poll_ready(cx, Interest::READABLE))?;
            }
            let result = self.stream.read(buffer.initialize_unfilled());
            self.read_would_block = would_block(&result);
            if !self.read_would_block {
                buffer.advance(result?);
                self.read_would_block = (self.registration.is_some() || self.watch.is_some())
                    && buffer.remaining() > 0
                    && self.stream.short_read_drains();
                return Poll::Ready(Ok(()));
            }
        }
    }
}

impl AsyncWrite for AsyncStream {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        loop {
            if self.write_would_block {
                ready!(self.poll_ready(cx, Interest::WRITABLE))?;
            }
            let result = self.stream.write(bytes);
            self.write_would_block = would_block(&result);
            if !self.write_would_block {
                return Poll::Ready(result);
            }
        }
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}

fn would_block(result: &io::Result<usize>) -> bool {
    matches!(result, Err(error) if error.kind() == ErrorKind::WouldBlock)
}
