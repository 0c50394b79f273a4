//! Whole jobs, from the first control query to the finished record.

mod auditing;
mod benchmark;
pub mod bisect;
mod bystanders;
mod check;
mod cpu_meter;
mod datasets;
mod groups;
mod identity;
mod kept_tables;
mod preparation;
mod profiler;
mod resume_file;
mod run;
mod search;
mod server;
mod shard;
mod storm;
pub mod study;
mod turns;

pub use benchmark::{Benchmark, Update, Vacuum, check_cores, shown_value};
pub use check::check;
pub use datasets::{check_tables, load_tables};
pub use profiler::Profiler;
pub use run::Finished;
pub use server::{Server, TemporaryServer};
pub use shard::Sharding;
pub use storm::StormRun;
