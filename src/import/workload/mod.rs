//! From samples of transactions to scripts whose values are tied together.

mod assemble;
mod draft;
mod fresh;
mod keys;
mod loops;
mod names;
mod passwords;
mod recent;
mod returned;
mod schema;

pub use assemble::Workload;
pub use draft::{Cell, Draft, Source, Use, Variable};
pub use keys::Key;
pub use recent::NEW;
