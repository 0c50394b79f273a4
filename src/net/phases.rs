//! Where the time of a connection attempt went.

use std::time::{Duration, Instant};

/// The phases add up to the attempt's whole time, hosts that failed included.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Phases {
    /// Resolving the name and connecting, and a request for TLS that the server declines.
    pub socket: Duration,
    /// The handshake of TLS, or of GSSAPI encryption.
    pub tls: Option<Duration>,
    pub authentication: Duration,
    pub backend_ready: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Socket,
    Encryption,
    Authentication,
    BackendReady,
}

pub struct Stopwatch {
    phases: Phases,
    current: Phase,
    began: Instant,
}

impl Stopwatch {
    pub fn start() -> Stopwatch {
        Stopwatch {
            phases: Phases::default(),
            current: Phase::Socket,
            began: Instant::now(),
        }
    }

    /// Adds the time since the last call to the current phase, and goes on with `next`.
    pub fn begin(&mut self, next: Phase) {
        let total = match std::mem::replace(&mut self.current, next) {
            Phase::Socket => &mut self.phases.socket,
            Phase::Encryption => self.phases.tls.get_or_insert_default(),
            Phase::Authentication => &mut self.phases.authentication,
            Phase::BackendReady => &mut self.phases.backend_ready,
        };
        let now = Instant::now();
        *total += now - std::mem::replace(&mut self.began, now);
    }

    /// The time since the last [`Self::begin`] has turned out to belong to `phase`.
    pub fn count_as(&mut self, phase: Phase) {
        self.current = phase;
    }

    pub fn stop(&mut self) -> Phases {
        self.begin(self.current);
        self.phases
    }
}
