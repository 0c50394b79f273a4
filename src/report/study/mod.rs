//! A comparison or a sweep as text, Markdown or CSV.

mod conditions;
mod csv;
mod document;
mod explanation;
mod grid;
mod method;
pub mod overview;
pub mod parts;
pub(super) mod profiles;
mod sentences;
mod tables;
#[cfg(test)]
mod tests;
mod text;
pub mod thresholds;
mod workload;

pub use self::csv::csv;
pub use document::{Document, Style};
pub use explanation::explanation;
pub use grid::{Column, Grid, VerdictMark};
pub use method::{method, option_to_go_on, rounds};
pub use sentences::{chief_notes, notes, warnings};
pub use text::{text, text_of_every_cell};
pub use workload::workload;
