//! What `linux` offers, for any POSIX system.

use std::collections::BTreeSet;
use std::io;
use std::os::fd::RawFd;
use std::time::Duration;

use mio::{Registry, Token};

use super::readings::CpuReading;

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

fn no_pinning() -> io::Error {
    io::Error::new(io::ErrorKind::Unsupported, "pinning needs Linux")
}

pub fn allowed_cores() -> io::Result<BTreeSet<usize>> {
    Err(no_pinning())
}

pub fn current_core() -> io::Result<usize> {
    Err(no_pinning())
}

pub fn pin_thread(_: &BTreeSet<usize>) -> io::Result<()> {
    Err(no_pinning())
}

pub fn as_user<T>(_: &nix::unistd::User, _: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    Err(io::Error::new(
        io::ErrorKind::Unsupported,
        "under root, that needs Linux",
    ))
}

pub fn evict(_: &std::fs::File) -> io::Result<()> {
    Err(io::Error::new(
        io::ErrorKind::Unsupported,
        "that needs Linux",
    ))
}

pub fn blocks_read() -> i64 {
    0
}

pub fn cpu_model() -> Option<String> {
    None
}

pub fn governor() -> Option<String> {
    None
}

pub fn is_in_memory(_: &std::path::Path) -> bool {
    false
}

pub fn kernel_has_names() -> bool {
    false
}

pub const SEES_PROCESSES: bool = false;

/// POSIX cannot list a process's children, so no server's processes are ever found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Postmaster {}

impl Postmaster {
    pub fn with_pid(_: i32) -> Option<Postmaster> {
        None
    }

    pub fn of_backend(_: i32, _: i64) -> Option<Postmaster> {
        None
    }

    pub fn pid(&self) -> i32 {
        match *self {}
    }

    pub fn program(&self) -> std::path::PathBuf {
        match *self {}
    }

    pub fn code(&self) -> Vec<(std::path::PathBuf, u64)> {
        match *self {}
    }

    pub fn processes(&self) -> Vec<i32> {
        match *self {}
    }

    pub fn has_exiting_child(&self) -> bool {
        match *self {}
    }

    pub fn peak_memory_bytes(&self) -> u64 {
        match *self {}
    }

    pub fn bytes_read(&self) -> Option<u64> {
        match *self {}
    }

    pub fn cpu(&self) -> Option<CpuReading> {
        match *self {}
    }
}

pub enum CoreClock {}

impl CoreClock {
    pub fn of(_: i32) -> Option<CoreClock> {
        None
    }

    pub fn read(&self) -> Option<[f64; 2]> {
        match *self {}
    }
}

#[cfg(any(not(target_os = "linux"), feature = "portable"))]
impl super::readings::Usage {
    pub fn read() -> Option<Self> {
        None
    }
}
