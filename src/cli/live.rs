//! What stderr shows while a run goes on: `-P` for anyone, and more for a terminal.

use super::console;
use super::version::{PGBENCH_VERSION, PGBENCH_VERSION_NUMBER};
use crate::base::stats::{NEVER, SECOND, seconds};
use crate::engine::driver::Update;
use crate::engine::runner::{Tick, Timeline};
use crate::model::record::{Interval, Options};
use crate::postgres::net::SessionFacts;
use crate::report::progress;

/// How many seconds pass between reminders of who is being waited for.
const REMINDER_TICKS: i64 = 10;

/// Watches a run whose ticks are seconds.
pub struct Live {
    options: Options,
    epoch_timestamps: bool,
    /// Whether to print pgbench's first line.
    pub banner: bool,
    timeline: Option<Timeline>,
    /// What the next progress line will cover.
    unreported: Option<Interval>,
    errors: u64,
    next_reminder: i64,
}

impl Live {
    pub fn new(options: Options, epoch_timestamps: bool) -> Self {
        Live {
            options,
            epoch_timestamps,
            banner: false,
            timeline: None,
            unreported: None,
            errors: 0,
            next_reminder: 0,
        }
    }

    fn report_progress(&mut self, tick: &Tick, timeline: &Timeline) {
        let (Some(every), 0..) = (self.options.progress_s, tick.number) else {
            return;
        };
        match &mut self.unreported {
            Some(earlier) => earlier.extend(&tick.interval),
            None => self.unreported = Some(tick.interval.clone()),
        }
        let elapsed = tick.number + 1;
        if let Some(interval) = self.unreported.take_if(|_| elapsed % i64::from(every) == 0) {
            let when = match self.epoch_timestamps {
                true => format!(
                    "{:.3}",
                    seconds(timeline.origin + timeline.epoch_shift + elapsed * SECOND)
                ),
                false => format!("{elapsed}.0"),
            };
            console::line(progress::line(&when, &interval, &self.options));
        }
    }

    fn name_stragglers(&mut self, tick: &Tick) {
        if tick.busy == 0 || tick.number < self.next_reminder {
            return;
        }
        self.next_reminder = tick.number + REMINDER_TICKS;
        let remedy = match self.options.grace_s {
            Some(_) => "",
            None => " (Ctrl-C cancels and reports; --grace sets a limit)",
        };
        console::info(format!(
            "time is up; waiting for {} client(s){remedy}",
            tick.busy
        ));
        for busy in &tick.oldest {
            let backend = busy
                .backend_pid
                .map(|pid| format!(" (backend {pid})"))
                .unwrap_or_default();
            let (client, age) = (busy.client, seconds(busy.age));
            console::line(format!(
                "  client {client}{backend}, for {age:.1} s: {}",
                busy.activity
            ));
        }
    }

    pub fn show(&mut self, update: Update) {
        match update {
            // A closed stdout is told of when the report cannot be written.
            Update::Connected(session) if self.banner => drop(console::stdout(banner(session))),
            Update::Connected(_) => {}
            // A search starts a run for each step.
            Update::Started(timeline) => {
                (self.timeline, self.unreported, self.next_reminder) = (Some(*timeline), None, 0);
            }
            Update::Tick(tick) => self.tick(tick),
        }
    }

    fn tick(&mut self, tick: &Tick) {
        let Some(timeline) = self.timeline else {
            return;
        };
        self.report_progress(tick, &timeline);
        if !console::is_terminal() {
            return;
        }
        let elapsed = (tick.number + 1) * SECOND;
        if timeline.deadline < NEVER && timeline.origin + elapsed > timeline.deadline {
            self.name_stragglers(tick);
        }
        // A program that reads progress lines may take every line for one.
        if self.options.progress_s.is_some() {
            return;
        }
        let interval = &tick.interval;
        if tick.number == 0 {
            self.errors = 0;
        }
        self.errors += interval.transactions.failed + interval.transactions.unknown;
        let oldest = tick.oldest.first().map(|busy| busy.age);
        console::status(&progress::live(
            seconds(elapsed),
            interval,
            self.errors,
            oldest,
            &self.options,
        ));
    }
}

fn banner(session: &SessionFacts) -> String {
    match session.server_version_num() {
        PGBENCH_VERSION_NUMBER => format!("pgbench ({PGBENCH_VERSION})\n"),
        _ => format!(
            "pgbench ({PGBENCH_VERSION}, server {})\n",
            session.server_version
        ),
    }
}
