//! The event loop of one thread. Its work per wake-up does not grow with the number of clients.

mod cancelling;
mod connecting;
mod event_loop;
mod failover;
mod phases;
mod shifts;
mod slot;
mod state;
mod streaming;
mod transactions;
mod transport;
mod visits;

pub use event_loop::{run, run_inline};
pub use state::Assignment;
