//! The operating system, where the standard library does not reach.

pub mod signals;
pub mod socket;
