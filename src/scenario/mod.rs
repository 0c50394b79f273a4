//! The one description of a run: which clients load which servers, how, and for how long.
//!
//! The command line, plan files and the library each fill in a [`Load`]. A [`Scenario`] is made
//! from it, and only from one that passes the checks.

mod benchmark;
mod check;
mod load;
mod parts;
mod scripts;
mod storm;
mod watcher;

pub use check::{
    limit_search as check_limit_search, refuse, storm_search as check_storm_search,
    variable_name as check_variable_name,
};
pub use load::{Load, LogOptions};
pub use parts::{Group, Lifecycle, Pacing, Phase, Scenario, Visit};
pub use scripts::{Scripts, Variable};
pub use storm::{BystanderLoad, StormLoad};
pub use watcher::{Reading, Watcher};
