//! A workload as files: scripts, their feeds and a plan.

mod directory;
mod feed;
mod literal;
mod plan;
mod script;
mod statement;

pub use directory::{PLAN, check, write};
pub use plan::protocol_name;
