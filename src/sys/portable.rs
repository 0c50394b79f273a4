//! What `linux` offers, for any POSIX system.

use std::io;
use std::os::fd::RawFd;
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

/// POSIX counts preemptions only for a whole process.
#[cfg_attr(test, allow(dead_code))]
pub fn preemption_counter() -> Option<fn() -> u64> {
    None
}

pub fn receive(socket: RawFd, buffer: &mut [u8]) -> isize {
    // SAFETY: the pointer and the length are those of one slice.
    unsafe { libc::recv(socket, buffer.as_mut_ptr().cast(), buffer.len(), 0) }
}

pub fn send(socket: RawFd, bytes: &[u8]) -> isize {
    // SAFETY: the pointer and the length are those of one slice.
    unsafe {
        libc::send(
            socket,
            bytes.as_ptr().cast(),
            bytes.len(),
            libc::MSG_NOSIGNAL,
        )
    }
}
