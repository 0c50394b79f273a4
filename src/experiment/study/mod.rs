//! Comparisons and sweeps: many runs on several targets, in an order that keeps them comparable.

mod check;
mod checksums;
mod compilation;
mod conditions;
mod connection;
mod countdown;
mod digests;
mod driver;
mod facts;
mod housekeeping;
mod method;
mod pinning;
mod preflight;
mod profiling;
mod round;
mod rounds;
mod save_file;
mod settings;
mod setup;
mod slices;
mod spec;
mod state;
mod target;
mod turn;
mod warming;
mod workload_tables;

pub use check::{MOST_CELLS, check};
pub use digests::digest_with;
pub use driver::run;

pub use setup::{Destination, SetupFile, Sql};
pub use spec::{Axis, Change, Clients, Place, Spec, TargetSpec};
