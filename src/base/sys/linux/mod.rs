//! What only Linux offers.

mod affinity;
mod files;
mod machine;
mod postmaster;
mod proc;
mod waiting;

pub use affinity::{allowed_cores, current_core, pin_thread};
pub use files::{as_user, blocks_read, evict};
pub use machine::{cpu_model, governor, is_in_memory, kernel_has_names};
pub use postmaster::{CoreClock, Postmaster};
pub use waiting::{Alarm, preemption_counter, receive, send};

/// Whether a [`Postmaster`] can be found.
pub const SEES_PROCESSES: bool = true;
