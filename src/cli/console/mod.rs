//! What rbench says, in the format of PostgreSQL's client programs.

mod loading;
mod transient;

pub use transient::raw;

use crate::base::text::{TERMINAL_WIDTH, wrapped};
use std::io::{IsTerminal, Write};
use std::sync::OnceLock;

use crate::base::event::{Caller, Event, Failure, Level};
use crate::base::sys::signals;

static PROGRAM_NAME: OnceLock<String> = OnceLock::new();

const DEFAULT_COLORS: &str = "error=01;31:warning=01;35:note=01;36:locus=01";

/// Sets the name that prefixes messages. Only the first call counts.
pub fn set_program_name(name: &str) {
    PROGRAM_NAME.get_or_init(|| name.to_owned());
}

/// The name that the binary was called by.
pub fn program_name() -> &'static str {
    PROGRAM_NAME.get().map_or("rbench", String::as_str)
}

pub fn is_called_as_pgbench() -> bool {
    program_name() == "pgbench"
}

/// Whether a terminal gets only what pgbench would show there.
fn is_plain() -> bool {
    is_called_as_pgbench() || is_set("RBENCH_PLAIN")
}

fn is_set(variable: &str) -> bool {
    std::env::var_os(variable).is_some_and(|value| !value.is_empty())
}

fn stderr_is_tty() -> bool {
    static TTY: OnceLock<bool> = OnceLock::new();
    *TTY.get_or_init(|| std::io::stderr().is_terminal())
}

/// Whether a person is reading stderr, so that it may carry more than pgbench prints.
pub fn is_terminal() -> bool {
    stderr_is_tty() && !is_plain()
}

/// Whether stderr can erase and redraw a line.
pub fn can_redraw() -> bool {
    is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
}

/// Whether stderr gets colours: `PG_COLOR` decides, and `NO_COLOR` overrides all but `always`.
pub fn uses_color() -> bool {
    match std::env::var("PG_COLOR").as_deref() {
        Ok("always") => true,
        Ok("never") => false,
        _ if is_set("NO_COLOR") => false,
        Ok("auto") if is_plain() => stderr_is_tty(),
        _ => can_redraw(),
    }
}

/// The text in the colour that `PG_COLORS` gives to that part of a message.
fn painted(part: &str, text: &str) -> String {
    if text.is_empty() || !uses_color() {
        return text.to_owned();
    }
    let palette = std::env::var("PG_COLORS").unwrap_or_else(|_| DEFAULT_COLORS.to_owned());
    let mut entries = palette
        .rsplit(':')
        .filter_map(|entry| entry.split_once('='));
    match entries.find(|(name, _)| *name == part) {
        Some((_, color)) => format!("\x1b[{color}m{text}\x1b[0m"),
        None => text.to_owned(),
    }
}

fn prefixed(level: Level, message: &[u8]) -> Vec<u8> {
    let name = painted("locus", &format!("{}: ", program_name()));
    let part = match level {
        Level::Error => "error",
        Level::Warning => "warning",
        _ => "note",
    };
    let mut line = (name + &painted(part, level.label())).into_bytes();
    let message = message.strip_suffix(b"\n").unwrap_or(message);
    let is_prose = matches!(level, Level::Warning | Level::Hint) && !message.contains(&b'\n');
    match str::from_utf8(message) {
        Ok(text) if is_prose && is_terminal() => {
            let taken = format!("{}: {}", program_name(), level.label());
            let lines = wrapped(&taken, text, 2, TERMINAL_WIDTH);
            line.extend(lines.bytes().skip(taken.len()));
        }
        _ => line.extend_from_slice(message),
    }
    line.push(b'\n');
    line
}

/// Prints `NAME: error: MESSAGE`. One final newline in the message is dropped, here and below.
pub fn error(message: impl AsRef<[u8]>) {
    raw(prefixed(Level::Error, message.as_ref()));
}

/// Prints `NAME: warning: MESSAGE`.
pub fn warning(message: impl AsRef<[u8]>) {
    raw(prefixed(Level::Warning, message.as_ref()));
}

/// Prints `NAME: hint: MESSAGE`.
pub fn hint(message: impl AsRef<[u8]>) {
    raw(prefixed(Level::Hint, message.as_ref()));
}

/// Prints `NAME: MESSAGE`.
pub fn info(message: impl AsRef<[u8]>) {
    raw(prefixed(Level::Info, message.as_ref()));
}

/// Prints the text and a newline, without a prefix.
pub fn line(text: impl AsRef<[u8]>) {
    raw([text.as_ref(), b"\n"].concat());
}

/// Shows a line that the next output replaces. Does nothing unless stderr can redraw.
pub fn status(text: &str) {
    if can_redraw() {
        transient::status(text);
    }
}

/// Shows how many rows are loaded. On a terminal, pgbench writes each count over the last.
fn count(text: &str) {
    if !stderr_is_tty() {
        return line(text);
    }
    transient::count(text);
}

/// Erases the line that [`status`] drew.
pub fn clear_status() {
    raw("");
}

/// Prints the failure on stderr.
pub fn failure(failure: &Failure) {
    let failure = failure.as_shown(is_terminal(), uses_color());
    let lines = failure.lines(is_terminal()).map(|line| match line {
        (Some(level), text) => prefixed(level, text),
        (None, text) => [text, b"\n"].concat(),
    });
    raw(lines.flatten().collect::<Vec<u8>>());
}

/// The user at the command line, who reads events on stderr and cancels with a signal.
pub fn caller() -> Caller {
    let show = |event| match event {
        Event::Failed(failed) => failure(&failed),
        Event::Notice(level, text) => raw(prefixed(level, &text)),
        Event::Text(text) => raw(text),
        Event::Status(text) if text.is_empty() => clear_status(),
        Event::Status(text) => status(&text),
        Event::Loading(rows) if can_redraw() => {
            loading::bar(&rows).iter().for_each(|bar| status(bar))
        }
        Event::Loading(rows) => loading::lines(&rows).iter().for_each(|it| count(it)),
        Event::StepDone(text) if can_redraw() => status(&text),
        Event::StepDone(text) => line(text),
    };
    Caller::new(program_name(), show, signals::cancellation())
}

/// Writes to stdout, where only results go.
pub fn stdout(bytes: impl AsRef<[u8]>) -> Result<(), Failure> {
    clear_status();
    let mut stdout = std::io::stdout().lock();
    let written = stdout
        .write_all(bytes.as_ref())
        .and_then(|()| stdout.flush());
    written.map_err(|error| Failure::io("could not write to standard output", &error))
}

/// Whether a person is reading stdout, so that it may carry more than pgbench prints.
pub fn stdout_is_terminal() -> bool {
    std::io::stdout().is_terminal() && !is_plain()
}
