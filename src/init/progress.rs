//! How far one table's load has come: pgbench's lines, or a bar on a terminal.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::Options;
use super::table::Table;
use crate::console;

const ROWS_PER_LINE: u64 = 100_000;
const QUIET_INTERVAL: Duration = Duration::from_secs(5);
/// Under `-q`, pgbench looks at the clock only at multiples of this many rows.
const QUIET_STRIDE: u64 = 100;
const BAR_INTERVAL: Duration = Duration::from_millis(100);
const BAR_WIDTH: u64 = 24;

#[derive(Clone, Copy)]
pub enum Style {
    Silent,
    Lines,
    FewLines,
    Bar,
}

impl Style {
    pub fn of(options: &Options) -> Style {
        if options.silent {
            Style::Silent
        } else if console::can_redraw() {
            Style::Bar
        } else if options.quiet {
            Style::FewLines
        } else {
            Style::Lines
        }
    }
}

/// Shared by the connections that fill one table.
pub struct Progress {
    style: Style,
    table: Table,
    total: u64,
    start: Instant,
    state: Mutex<State>,
}

struct State {
    done: u64,
    /// For the styles that go by the clock: the time since the start at which to report next.
    due: Duration,
}

impl Progress {
    pub fn start(style: Style, table: Table, total: u64) -> Progress {
        let due = match style {
            Style::Bar => BAR_INTERVAL,
            _ => QUIET_INTERVAL,
        };
        Progress {
            style,
            table,
            total,
            start: Instant::now(),
            state: Mutex::new(State { done: 0, due }),
        }
    }

    pub fn advance(&self, rows: u64) {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        let before = state.done;
        state.done += rows;
        let elapsed = self.start.elapsed();
        match self.style {
            Style::Lines => {
                for line in before / ROWS_PER_LINE + 1..=state.done / ROWS_PER_LINE {
                    console::line(self.line(line * ROWS_PER_LINE, elapsed));
                }
            }
            Style::FewLines => {
                let shown = state.done - state.done % QUIET_STRIDE;
                if shown > before && (shown == self.total || elapsed >= state.due) {
                    console::line(self.line(shown, elapsed));
                    let intervals = elapsed.div_duration_f64(QUIET_INTERVAL).floor() + 1.0;
                    state.due = QUIET_INTERVAL.mul_f64(intervals);
                }
            }
            Style::Bar if rows > 0 && elapsed >= state.due => {
                console::status(&self.bar(state.done, elapsed));
                state.due = elapsed + BAR_INTERVAL;
            }
            Style::Bar | Style::Silent => {}
        }
    }

    fn line(&self, done: u64, elapsed: Duration) -> String {
        format!(
            "{done} of {} tuples ({}%) of {} done (elapsed {:.2} s, remaining {:.2} s)",
            self.total,
            done * 100 / self.total,
            self.table.name(),
            elapsed.as_secs_f64(),
            self.seconds_left(done, elapsed)
        )
    }

    fn bar(&self, done: u64, elapsed: Duration) -> String {
        let filled = "=".repeat((done * BAR_WIDTH / self.total) as usize);
        format!(
            "{} [{filled:width$}] {:3}%  {:.0} rows/s, {:.0} s left",
            self.table.name(),
            done * 100 / self.total,
            done as f64 / elapsed.as_secs_f64(),
            self.seconds_left(done, elapsed).ceil(),
            width = BAR_WIDTH as usize
        )
    }

    fn seconds_left(&self, done: u64, elapsed: Duration) -> f64 {
        self.total.saturating_sub(done) as f64 * elapsed.as_secs_f64() / done as f64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_estimate_extends_the_pace_so_far() {
        let progress = Progress::start(Style::Silent, Table::Accounts, 400_000);
        let elapsed = Duration::from_secs(2);
        assert_eq!(
            progress.line(100_000, elapsed),
            "100000 of 400000 tuples (25%) of pgbench_accounts done (elapsed 2.00 s, remaining 6.00 s)"
        );
        assert_eq!(
            progress.bar(100_000, elapsed),
            "pgbench_accounts [======                  ]  25%  50000 rows/s, 6 s left"
        );
    }
}
