//! What stderr shows while a run goes on: `-P` for anyone, and more for a terminal.

use crate::console;
use crate::record::{Interval, Options};
use crate::report::progress;
use crate::runner::{Moment, Timeline, Watcher};
use crate::stats::{NEVER, SECOND, seconds};

/// How many seconds pass between reminders of who is being waited for.
const REMINDER_TICKS: i64 = 10;

/// Watches a run whose ticks are seconds.
pub struct Live {
    options: Options,
    epoch_timestamps: bool,
    timeline: Option<Timeline>,
    /// What the next progress line will cover.
    unreported: Option<Interval>,
    errors: u64,
    next_reminder: i64,
}

impl Live {
    pub fn new(options: &Options, epoch_timestamps: bool) -> Self {
        Live {
            options: options.clone(),
            epoch_timestamps,
            timeline: None,
            unreported: None,
            errors: 0,
            next_reminder: 0,
        }
    }

    fn report_progress(&mut self, moment: &Moment, timeline: &Timeline) {
        let (Some(every), 0..) = (self.options.progress_s, moment.tick) else {
            return;
        };
        match &mut self.unreported {
            Some(earlier) => earlier.extend(&moment.interval),
            None => self.unreported = Some(moment.interval.clone()),
        }
        let elapsed = moment.tick + 1;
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

    fn name_stragglers(&mut self, moment: &Moment) {
        if moment.busy == 0 || moment.tick < self.next_reminder {
            return;
        }
        self.next_reminder = moment.tick + REMINDER_TICKS;
        let remedy = match self.options.grace_s {
            Some(_) => "",
            None => " (Ctrl-C cancels and reports; --grace sets a limit)",
        };
        console::info(format!(
            "time is up; waiting for {} client(s){remedy}",
            moment.busy
        ));
        for in_flight in &moment.oldest {
            let backend = in_flight
                .backend_pid
                .map(|pid| format!(" (backend {pid})"))
                .unwrap_or_default();
            let (client, age) = (in_flight.client, seconds(in_flight.age));
            console::line(format!(
                "  client {client}{backend}, for {age:.1} s: {}",
                in_flight.activity
            ));
        }
    }
}

impl Watcher for Live {
    fn started(&mut self, timeline: &Timeline) {
        self.timeline = Some(*timeline);
    }

    fn tick(&mut self, moment: &Moment) {
        let Some(timeline) = self.timeline else {
            return;
        };
        self.report_progress(moment, &timeline);
        if !console::is_terminal() {
            return;
        }
        let elapsed = (moment.tick + 1) * SECOND;
        if timeline.deadline < NEVER && timeline.origin + elapsed > timeline.deadline {
            self.name_stragglers(moment);
        }
        // A program that reads progress lines may take every line for one.
        if self.options.progress_s.is_some() {
            return;
        }
        let interval = &moment.interval;
        if moment.tick == 0 {
            self.errors = 0;
        }
        self.errors += interval.transactions.failed + interval.transactions.unknown;
        let oldest = moment.oldest.first().map(|in_flight| in_flight.age);
        console::status(&progress::live(
            seconds(elapsed),
            interval,
            self.errors,
            oldest,
            &self.options,
        ));
    }
}
