//! Writing to stderr, whose last line may be one that the next output replaces.

use std::io::Write;
use std::sync::Once;
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

static TRANSIENT: Mutex<Transient> = Mutex::new(Transient::Nothing);

const ERASE_LINE: &str = "\r\x1b[K";
/// A status line of this age shows it. A run renews its own line sooner, after a second.
const STALE: Duration = Duration::from_millis(1500);
const REDRAW_INTERVAL: Duration = Duration::from_millis(500);

/// The last line on a terminal, if the next output is to replace it.
#[derive(Default)]
enum Transient {
    #[default]
    Nothing,
    /// Its text, and when that was given.
    Status(String, Instant),
    /// pgbench's count of the rows loaded, so many columns wide.
    Count(usize),
}

/// Prints the bytes as they are, in one write, so that threads do not mix their lines.
pub fn raw(bytes: impl AsRef<[u8]>) {
    write(bytes.as_ref(), |shown| match std::mem::take(shown) {
        Transient::Nothing => String::new(),
        // Up, and down again with a newline: what follows starts a line for a parser too.
        Transient::Status(..) => format!("{ERASE_LINE}\x1b[A\n"),
        Transient::Count(width) => format!("{:width$}\r", ""),
    });
}

/// `prepare` is told of the transient line on the screen, and returns what to write first.
fn write(bytes: &[u8], prepare: impl FnOnce(&mut Transient) -> String) {
    let mut shown = TRANSIENT.lock();
    let all = [prepare(&mut shown).as_bytes(), bytes].concat();
    // A failure to write to stderr has nowhere to be reported.
    let _ = std::io::stderr().write_all(&all);
}

pub(super) fn count(text: &str) {
    write(b"\r", |shown| {
        let width = match std::mem::replace(shown, Transient::Count(text.len())) {
            Transient::Count(width) => width,
            _ => 0,
        };
        format!("{text:width$}")
    });
}

pub(super) fn status(text: &str) {
    static AGING: Once = Once::new();
    // Without a thread the line stands still, and the work is done all the same.
    AGING.call_once(|| drop(thread::Builder::new().spawn(show_age)));
    let mut shown = TRANSIENT.lock();
    *shown = Transient::Status(text.to_owned(), Instant::now());
    draw_status(text);
}

/// Keeps the status line moving while nothing renews it, as during one slow statement.
fn show_age() {
    loop {
        thread::sleep(REDRAW_INTERVAL);
        if let Transient::Status(text, since) = &*TRANSIENT.lock()
            && since.elapsed() >= STALE
        {
            draw_status(&format!("{text} [+{:.0} s]", since.elapsed().as_secs_f64()));
        }
    }
}

/// The caller holds the lock of [`TRANSIENT`].
fn draw_status(text: &str) {
    // With wrapping off, a long line cannot scroll a narrow terminal.
    let line = format!("{ERASE_LINE}\x1b[?7l{text}\x1b[?7h");
    let _ = std::io::stderr().write_all(line.as_bytes());
}
