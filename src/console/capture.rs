//! Keeping what would go to stderr, for a program that uses rbench as a library.

use std::cell::RefCell;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// Later messages are dropped: a long run may have no end of them.
const MOST_BYTES: usize = 1 << 20;

thread_local! {
    static CURRENT: RefCell<Option<Capture>> = const { RefCell::new(None) };
}

#[derive(Clone, Default)]
pub struct Capture(Arc<Mutex<Vec<u8>>>);

/// Restores what a thread had before, even in a panic.
struct Previous(Option<Capture>);

impl Drop for Previous {
    fn drop(&mut self) {
        CURRENT.set(self.0.take());
    }
}

impl Capture {
    pub(super) fn current() -> Option<Capture> {
        CURRENT.with_borrow(Clone::clone)
    }

    fn text(&self) -> MutexGuard<'_, Vec<u8>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn keep(&self, message: &[u8]) {
        let mut text = self.text();
        if text.len() < MOST_BYTES {
            text.extend_from_slice(message);
        }
    }
}

/// Runs `work`, and returns also what it would have printed on stderr.
pub fn capture<T>(work: impl FnOnce() -> T) -> (T, String) {
    let capture = Capture::default();
    let _previous = Previous(CURRENT.replace(Some(capture.clone())));
    let outcome = work();
    let text = String::from_utf8_lossy(&capture.text()).into_owned();
    (outcome, text)
}

/// Makes work for a new thread speak wherever this thread does.
pub fn inherited<T>(work: impl FnOnce() -> T) -> impl FnOnce() -> T {
    let capture = Capture::current();
    move || {
        CURRENT.set(capture);
        work()
    }
}
