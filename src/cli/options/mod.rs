//! The options: what each is called, and what its value means, on a command line or in a plan.

pub mod baseline;
pub mod cells;
mod definition;
mod keys;
pub mod parse;
pub mod scripts;
pub mod shard;
mod table;
pub mod targets;
mod value;
mod written;

pub(super) use definition::sections;
pub use definition::{Mode, Opt, Section, Stop, Takes};
pub use keys::{Context, Keys};
pub use table::{GroupTable, Options};
pub use value::{Syntax, Value, path_from};
