//! The operating system, where the standard library does not reach.
//!
//! Linux's own calls are in `linux`; `portable` offers the same with POSIX's alone.

pub mod clock;
#[cfg(all(target_os = "linux", not(feature = "portable")))]
mod linux;
#[cfg(any(test, not(target_os = "linux"), feature = "portable"))]
mod portable;
pub mod resources;
pub mod signals;
pub mod socket;

#[cfg(all(target_os = "linux", not(feature = "portable")))]
pub use linux::*;
#[cfg(any(not(target_os = "linux"), feature = "portable"))]
pub use portable::*;

/// The variable that tells the dynamic linker where else to look.
pub const LIBRARY_PATH: &str = if cfg!(target_os = "macos") {
    "DYLD_LIBRARY_PATH"
} else {
    "LD_LIBRARY_PATH"
};

#[cfg(test)]
mod tests {
    use mio::{Events, Poll, Token};

    use super::clock;

    macro_rules! alarm_wakes_a_poll_and_never_early {
        ($name:ident, $alarm:ty) => {
            #[test]
            fn $name() {
                let mut poll = Poll::new().unwrap();
                let mut events = Events::with_capacity(4);
                let mut alarm = <$alarm>::new(poll.registry(), Token(0)).unwrap();
                for delay in [300, 2_500, -10] {
                    let due = clock::now() + delay;
                    let timeout = alarm.set(due).unwrap();
                    poll.poll(&mut events, timeout).unwrap();
                    assert!(clock::now() >= due);
                }
            }
        };
    }

    alarm_wakes_a_poll_and_never_early!(native_alarm, super::Alarm);
    alarm_wakes_a_poll_and_never_early!(portable_alarm, super::portable::Alarm);
}
