//! Queries outside the measured path, on tokio-postgres.

mod adapter;
mod async_control;
mod control;
mod driver;
mod error;
mod quote;
#[cfg(test)]
mod tests;

pub use async_control::AsyncControl;
pub use control::Control;
pub use error::QueryError;
pub use quote::{quote_identifier, quote_literal};
