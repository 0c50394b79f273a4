//! SIGINT and SIGTERM as a flag that long-running work polls.

use std::io;
use std::sync::atomic::{AtomicI32, AtomicI64, Ordering};
use std::time::Duration;

/// How long any wait may last before it looks at [`received`] again.
pub const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// `timeout` signals a process and then its group, which is one request and not two.
const ECHO_MICROS: i64 = 50_000;

static RECEIVED: AtomicI32 = AtomicI32::new(0);
static FIRST_AT: AtomicI64 = AtomicI64::new(i64::MAX);

/// From now on the first signal sets the flag, and a second one ends the process.
pub fn catch() -> io::Result<()> {
    for signal in [libc::SIGINT, libc::SIGTERM] {
        let handler = move || {
            let now = super::clock::now();
            let first_at = FIRST_AT.fetch_min(now, Ordering::SeqCst).min(now);
            let earlier = RECEIVED.swap(signal, Ordering::SeqCst);
            let is_echo = earlier == signal && now - first_at < ECHO_MICROS;
            if earlier != 0 && !is_echo {
                // SAFETY: `_exit` is async-signal-safe.
                unsafe { libc::_exit(exit_code(signal).into()) }
            }
        };
        // SAFETY: the handler only touches atomics, reads the clock and calls `_exit`.
        unsafe { signal_hook_registry::register(signal, handler) }?;
    }
    // A file that reaches its size limit is then a failed write, not the end of the process.
    // SAFETY: the handler does nothing.
    unsafe { signal_hook_registry::register(libc::SIGXFSZ, || ()) }.map(drop)
}

/// The signal that asked rbench to stop, if any did.
pub fn received() -> Option<i32> {
    Some(RECEIVED.load(Ordering::Relaxed)).filter(|&signal| signal != 0)
}

/// The shell's convention for a process that a signal ended.
pub fn exit_code(signal: i32) -> u8 {
    128 + signal as u8
}
