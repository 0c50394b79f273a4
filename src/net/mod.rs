//! Opening connections as libpq does, without blocking the thread.
//!
//! A [`Connector`] holds what all connections share. An [`Attempt`] walks through hosts, addresses
//! and TLS fall-backs, with one `Handshake` (socket, TLS, `Login`) for each.

mod attempt;
mod authentication;
mod cancel;
mod connector;
mod dial;
mod endpoint;
mod error;
mod handshake;
mod login;
mod phases;
mod prompt;
mod reactor;
mod scram_keys;
mod stream;
mod task;
#[cfg(test)]
mod tests;
mod tls;

use std::sync::Arc;

use nix::unistd::{Uid, User};

pub use attempt::{Attempt, Progress};
pub use cancel::{CancelKey, cancel};
pub use connector::{ConnectOptions, Connector};
pub use error::{ConnectError, FailureKind};
pub use phases::Phases;
pub use reactor::{Io, Reactor};
pub use stream::Stream;

use crate::conninfo::Environment;

/// A session that is ready for its first query.
pub struct Connection {
    pub stream: Stream,
    pub session: Session,
    pub phases: Phases,
}

/// What is known of a session once it has started.
#[derive(Clone)]
pub struct Session {
    pub cancel: CancelKey,
    pub backend_pid: i32,
    pub server_version: String,
    pub server_version_num: u32,
    pub client_encoding: String,
    pub standard_conforming_strings: bool,
    /// A name, an address or a socket's directory.
    pub host: Arc<str>,
    pub port: u16,
    pub database: Arc<str>,
}

/// The variables, user and home directory of this process.
pub fn process_environment() -> Environment {
    let user = User::from_uid(Uid::effective()).ok().flatten();
    let (name, home) = user.map(|user| (user.name, user.dir)).unzip();
    let home_variable = std::env::var_os("HOME").filter(|home| !home.is_empty());
    let home = home_variable.map(Into::into).or(home);
    Environment::new(std::env::vars_os(), name, home)
}
