//! Reading a server's log in any of its three forms, as one stream of lines.

mod csvlog;
mod input;
mod jsonlog;
mod line;
mod message;
mod prefix;
mod reader;
mod stderr;
mod time;

pub use input::open;
pub use line::{Line, Micros, Origin, Severity};
pub use message::{Message, Parameters, connection_field};
pub use prefix::Prefix;
pub use reader::Reader;
pub use time::parse_time;
