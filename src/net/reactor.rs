//! How connections are told that they can go on.

use std::task::Waker;

use mio::{Registry, Token};

/// The event loop, as one connection sees it.
pub struct Io<'a> {
    pub registry: &'a Registry,
    pub token: Token,
    /// Called from other threads.
    pub waker: &'a Waker,
}
