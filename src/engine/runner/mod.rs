//! Runs a scenario. A [`Session`] has worker threads, which drive the clients and report to it.

mod agenda;
mod busy_wait;
mod collector;
mod edges;
mod elapsed;
mod events;
mod job;
mod log;
mod log_writer;
mod once;
mod os;
mod outages;
mod pacer;
mod recording;
mod reported;
mod results;
mod session;
mod shell;
mod system;
mod tasks;
#[cfg(test)]
pub(crate) mod tests;
mod timers;
mod worker;
mod worker_handle;

pub use agenda::Timeline;
pub use events::{RunEvent, Tick};
pub use reported::Reported;
pub use results::{GroupResult, PhaseResult};
pub use session::{Session, too_few_descriptors};
