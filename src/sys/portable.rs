//! What `linux` offers, for any POSIX system.

use std::io;
use std::time::Duration;

use mio::{Registry, Token};

/// Ends a poll at a given time, as finely as the poll's own timeout can.
pub struct Alarm;

impl Alarm {
    pub fn new(_: &Registry, _: Token) -> io::Result<Self> {
        Ok(Alarm)
    }

    /// Returns the timeout that ends the next poll by `due`.
    pub fn set(&mut self, due: i64) -> io::Result<Option<Duration>> {
        let left = (due - super::clock::now()).max(0);
        Ok(Some(Duration::from_micros(left as u64)))
    }
}
