//! Keeping the status line moving while nothing renews it, as during one slow statement.

use std::sync::Once;
use std::thread;
use std::time::Duration;

use super::{TRANSIENT, Transient, draw_status};

/// Longer than the second after which a run renews its own line.
const STALE: Duration = Duration::from_millis(1500);
const INTERVAL: Duration = Duration::from_millis(500);

/// Only the first call counts.
pub(super) fn start() {
    static STARTED: Once = Once::new();
    let beat = || loop {
        thread::sleep(INTERVAL);
        if let Transient::Status(text, since) = &*TRANSIENT.lock()
            && since.elapsed() >= STALE
        {
            draw_status(&format!("{text} [+{:.0} s]", since.elapsed().as_secs_f64()));
        }
    };
    // Without a thread the line stands still, and the work is done all the same.
    STARTED.call_once(|| drop(thread::Builder::new().spawn(beat)));
}
