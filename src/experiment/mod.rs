//! Whole jobs, from the first control query to the finished record.

mod benchmark;
mod bystanders;
mod check;
mod datasets;
mod live;
mod server;
mod shard;
mod storm;
pub mod study;
mod tables;

pub use benchmark::{Benchmark, Vacuum, shown_value};
pub use check::check;
pub use datasets::load_tables;
pub use live::Live;
pub use server::{Server, TemporaryServer};
pub use shard::Sharding;
pub use storm::StormRun;

/// The release whose behaviour rbench has, as text and as `server_version_num` would give it.
pub const PGBENCH_VERSION: &str = "18.6";
const PGBENCH_VERSION_NUMBER: u32 = 180_006;
