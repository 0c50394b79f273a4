//! How connections are told that they can go on.

use std::io;
use std::sync::Arc;
use std::task::{Wake, Waker};
use std::time::{Duration, Instant};

use mio::{Events, Poll, Registry, Token};

use crate::sys::signals::POLL_INTERVAL;

/// The event loop, as one connection sees it.
pub struct Io<'a> {
    pub registry: &'a Registry,
    pub token: Token,
    /// Called from other threads.
    pub waker: &'a Waker,
}

/// An event loop for code that waits.
pub struct Reactor {
    poll: Poll,
    events: Events,
    waker: Waker,
}

struct PollWaker(mio::Waker);

impl Wake for PollWaker {
    fn wake(self: Arc<Self>) {
        // A lost wake costs one `POLL_INTERVAL`.
        let _ = self.0.wake();
    }
}

impl Reactor {
    pub fn new() -> io::Result<Reactor> {
        let poll = Poll::new()?;
        let waker = mio::Waker::new(poll.registry(), Token(usize::MAX))?;
        Ok(Reactor {
            poll,
            events: Events::with_capacity(16),
            waker: Arc::new(PollWaker(waker)).into(),
        })
    }

    /// Connections share one token: after a wait, the caller tries each of them.
    pub fn io(&self) -> Io<'_> {
        Io {
            registry: self.poll.registry(),
            token: Token(0),
            waker: &self.waker,
        }
    }

    /// Returns at an event or the deadline, and soon enough for the caller to notice a signal.
    pub fn wait(&mut self, deadline: Option<Instant>) {
        let left = |deadline: Instant| deadline.saturating_duration_since(Instant::now());
        let timeout = deadline.map_or(Duration::MAX, left).min(POLL_INTERVAL);
        // The only error of a valid poll is EINTR, which is one more early return.
        let _ = self.poll.poll(&mut self.events, Some(timeout));
    }
}
