//! Where the time of a connection attempt went.

use std::time::{Duration, Instant};

/// The phases add up to the attempt's whole time, hosts that failed included.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Phases {
    /// Resolving the name and connecting, and a request for TLS that the server declines.
    pub socket: Duration,
    pub tls: Option<Duration>,
    pub authentication: Duration,
    pub backend_ready: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Socket,
    Tls,
    Authentication,
    BackendReady,
}

pub struct Stopwatch {
    pub phases: Phases,
    lap_start: Instant,
}

impl Stopwatch {
    pub fn start() -> Stopwatch {
        Stopwatch {
            phases: Phases::default(),
            lap_start: Instant::now(),
        }
    }

    /// Adds the time since the last lap to `phase`.
    pub fn lap(&mut self, phase: Phase) {
        let total = match phase {
            Phase::Socket => &mut self.phases.socket,
            Phase::Tls => self.phases.tls.get_or_insert_default(),
            Phase::Authentication => &mut self.phases.authentication,
            Phase::BackendReady => &mut self.phases.backend_ready,
        };
        let now = Instant::now();
        *total += now - std::mem::replace(&mut self.lap_start, now);
    }
}
