//! Cancelling the queries of other connections.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::endpoint::Endpoint;
use super::error::{FailureKind, Fault};
use super::handshake::{Encryption, Goal, Handshake};
use super::phases::Stopwatch;
use super::{Connector, Reactor};
use crate::wire::startup;

/// Each request costs the server a process, and the client a descriptor.
const MOST_IN_FLIGHT: usize = 128;

#[derive(Clone)]
pub struct CancelKey {
    pub(super) connector: Arc<Connector>,
    pub(super) endpoint: Arc<Endpoint>,
    /// The key travels as the session does.
    pub(super) tls: bool,
    /// Empty if the server gave none.
    pub(super) key_data: Box<[u8]>,
}

impl CancelKey {
    fn request(&self) -> Result<Handshake, Fault> {
        let encryption = Encryption {
            tls: self.tls,
            has_fallback: false,
        };
        let goal = Goal::Cancel(startup::cancel_request(&self.key_data));
        Handshake::new(&self.connector, &self.endpoint, encryption, goal)
    }
}

/// Asks the servers to cancel what these sessions are running, and waits at most `limit` for
/// them to take note. A request that fails is dropped.
pub fn cancel(keys: &[CancelKey], limit: Duration) {
    let started = Instant::now();
    let Ok(mut reactor) = Reactor::new() else {
        return;
    };
    let mut waiting = keys
        .iter()
        .filter(|key| !key.key_data.is_empty())
        .peekable();
    let mut in_flight = Vec::new();
    let mut stopwatch = Stopwatch::start();
    loop {
        while let Some(key) = waiting.peek().filter(|_| in_flight.len() < MOST_IN_FLIGHT) {
            match key.request() {
                Ok(request) => in_flight.push((&key.connector, request)),
                Err(fault)
                    if fault.kind == FailureKind::OutOfDescriptors && !in_flight.is_empty() =>
                {
                    break;
                }
                Err(_) => {}
            }
            waiting.next();
        }
        in_flight.retain_mut(|(connector, request)| {
            request
                .advance(connector, &reactor.io(), &mut stopwatch)
                .is_ok()
        });
        if started.elapsed() >= limit || (in_flight.is_empty() && waiting.peek().is_none()) {
            return;
        }
        if !in_flight.is_empty() {
            let retries = in_flight
                .iter()
                .filter_map(|(_, request)| request.retry_at());
            reactor.wait(retries.chain(started.checked_add(limit)).min());
        }
    }
}
