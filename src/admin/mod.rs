//! Queries outside the measured path.

mod control;
mod error;
mod link;
mod quote;
#[cfg(test)]
mod tests;

pub use control::Control;
pub use error::QueryError;
pub use quote::{quote_identifier, quote_literal};
