//! What work tells its caller, and how the caller cancels it.

mod caller;
mod failure;
mod wait;

use std::ops::Range;
use std::time::Duration;

use bstr::BString;

pub use caller::{Caller, Cancelled};
pub use failure::{Failure, Level, cause, refuse};
pub use wait::{SLOW, Wait, each_second};

/// Something that happened while work goes on. The caller decides whether and how to show it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    /// A part of the work failed, and the rest goes on.
    Failed(Failure),
    /// A message in the format of PostgreSQL's programs.
    Notice(Level, BString),
    /// Text that is complete as it is, such as a server's notice.
    Text(BString),
    /// What the work is doing or waiting for. The next event replaces it; an empty one clears it.
    Status(String),
    /// A step of long work is done. A screen needs only the latest, and a log all of them.
    StepDone(String),
    Loading(Loading),
}

/// More rows were sent to a table.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Loading {
    pub table: &'static str,
    pub total: u64,
    /// Whether the user asked for few lines.
    pub quiet: bool,
    /// The rows sent, at the previous event and now.
    pub rows: Range<u64>,
    /// The time since the table's load began, likewise.
    pub time: Range<Duration>,
}
