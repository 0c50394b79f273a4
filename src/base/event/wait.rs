//! A wait that the caller can cancel, and is told of if it grows long.

use std::pin::pin;
use std::thread;
use std::time::{Duration, Instant};

use super::caller::{Caller, Cancelled};

/// A wait that lasts this long gets the status line.
pub const SLOW: Duration = Duration::from_secs(2);
/// One that lasts this long gets a notice too, since a log has no status line.
const LONG: Duration = Duration::from_secs(60);
/// How often the status line is renewed.
const TICK: Duration = Duration::from_secs(1);

pub struct Wait {
    caller: Caller,
    what: String,
    began: Instant,
    /// How long it had lasted at the last look.
    length: Duration,
}

impl Wait {
    /// `what` follows the words "waiting for".
    pub fn new(what: impl Into<String>, caller: &Caller) -> Wait {
        Wait {
            caller: caller.clone(),
            what: what.into(),
            began: Instant::now(),
            length: Duration::ZERO,
        }
    }

    pub fn what(&self) -> &str {
        &self.what
    }

    pub fn elapsed(&self) -> Duration {
        self.began.elapsed()
    }

    /// For a loop that polls, between two tries.
    pub fn sleep(&mut self, length: Duration) -> Result<(), Cancelled> {
        self.announce(self.elapsed());
        self.caller.sleep(length)
    }

    pub async fn on<T>(mut self, work: impl Future<Output = T>) -> Result<T, Cancelled> {
        let caller = self.caller.clone();
        let mut work = pin!(caller.unless_cancelled(work));
        loop {
            if let Ok(outcome) = tokio::time::timeout(TICK, &mut work).await {
                return outcome;
            }
            self.announce(self.length + TICK);
        }
    }

    /// For work that blocks this thread, and sees to its own cancellation.
    pub fn during<T>(mut self, work: impl FnOnce() -> T) -> T {
        let caller = self.caller.clone();
        each_second(&caller, || self.announce(self.elapsed()), work)
    }

    fn announce(&mut self, length: Duration) {
        let before = std::mem::replace(&mut self.length, length);
        let has_passed = |mark| before < mark && mark <= length;
        if has_passed(LONG) {
            let (what, seconds) = (&self.what, LONG.as_secs());
            (self.caller).inform(format!("still waiting for {what}, after {seconds} s"));
        }
        if length >= SLOW && length.as_secs() > before.as_secs() {
            let (what, seconds) = (&self.what, length.as_secs());
            (self.caller).status(format!("waiting for {what} ({seconds} s)"));
        }
    }
}

/// Does `work`, while another thread calls `tick` once a second until the caller cancels.
pub fn each_second<T>(
    caller: &Caller,
    mut tick: impl FnMut() + Send,
    work: impl FnOnce() -> T,
) -> T {
    let caller = caller.child();
    thread::scope(|scope| {
        let _ends_with_the_work = caller.cancellation().clone().drop_guard();
        let watch = || {
            while caller.sleep(TICK).is_ok() {
                tick();
            }
        };
        // Without a thread there is no status line, and the work is done all the same.
        let _ = thread::Builder::new().spawn_scoped(scope, watch);
        work()
    })
}

impl Drop for Wait {
    fn drop(&mut self) {
        if self.length >= SLOW {
            self.caller.status("");
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;
    use crate::base::event::{Event, Level};

    #[tokio::test(start_paused = true)]
    async fn only_a_slow_wait_is_announced_and_then_cleared() {
        let (sender, heard) = mpsc::channel();
        let caller = Caller::absent().heard_by(move |event| sender.send(event).unwrap());
        for (what, length) in [
            ("a quick one", SLOW / 2),
            ("a slow one", SLOW + TICK * 3 / 2),
        ] {
            let wait = Wait::new(what, &caller).on(tokio::time::sleep(length));
            assert_eq!(wait.await, Ok(()));
        }
        let expected = [
            "waiting for a slow one (2 s)",
            "waiting for a slow one (3 s)",
            "",
        ]
        .map(|text| Event::Status(text.into()));
        assert_eq!(Vec::from_iter(heard.try_iter()), expected);
    }

    #[tokio::test(start_paused = true)]
    async fn a_long_wait_gets_one_notice() {
        let (sender, heard) = mpsc::channel();
        let caller = Caller::absent().heard_by(move |event| sender.send(event).unwrap());
        let wait = Wait::new("git", &caller).on(tokio::time::sleep(LONG * 9));
        assert_eq!(wait.await, Ok(()));
        let notices = heard
            .try_iter()
            .filter(|it| !matches!(it, Event::Status(_)));
        let expected = Event::Notice(Level::Info, "still waiting for git, after 60 s".into());
        assert_eq!(Vec::from_iter(notices), [expected]);
    }

    #[test]
    fn work_that_blocks_is_announced_while_it_lasts() {
        let (sender, heard) = mpsc::channel();
        let caller = Caller::absent().heard_by(move |event| sender.send(event).unwrap());
        let first = Wait::new("a copy", &caller).during(|| heard.recv().unwrap());
        assert!(matches!(first, Event::Status(text) if text.starts_with("waiting for a copy (")));
        assert_eq!(heard.try_iter().last(), Some(Event::Status(String::new())));
        assert_eq!(caller.check(), Ok(()));
    }

    #[test]
    fn a_sleep_lasts_its_length_unless_it_is_cancelled() {
        let (caller, length) = (Caller::absent(), Duration::from_millis(2));
        let mut wait = Wait::new("nothing", &caller);
        assert_eq!(wait.sleep(length), Ok(()));
        assert!(wait.elapsed() >= length);
        std::thread::scope(|scope| {
            scope.spawn(|| {
                caller
                    .sleep(length)
                    .map(|()| caller.cancellation().cancel())
            });
            assert_eq!(wait.sleep(Duration::from_secs(86_400)), Err(Cancelled));
        });
    }
}
