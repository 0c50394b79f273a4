//! A wait that the caller can cancel, and is told of if it grows long.

use std::pin::pin;
use std::time::{Duration, Instant};

use super::caller::{Caller, Cancelled};

/// The caller is told of a wait that lasts this long.
pub const SLOW: Duration = Duration::from_secs(4);

pub struct Wait {
    caller: Caller,
    what: String,
    began: Instant,
    is_announced: bool,
}

impl Wait {
    /// `what` follows the words "waiting for".
    pub fn new(what: impl Into<String>, caller: &Caller) -> Wait {
        Wait {
            caller: caller.clone(),
            what: what.into(),
            began: Instant::now(),
            is_announced: false,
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
        if self.elapsed() >= SLOW {
            self.announce();
        }
        self.caller.sleep(length)
    }

    pub async fn on<T>(mut self, work: impl Future<Output = T>) -> Result<T, Cancelled> {
        let caller = self.caller.clone();
        let mut work = pin!(caller.unless_cancelled(work));
        if let Ok(outcome) = tokio::time::timeout(SLOW, &mut work).await {
            return outcome;
        }
        self.announce();
        work.await
    }

    fn announce(&mut self) {
        if !std::mem::replace(&mut self.is_announced, true) {
            self.caller.status(format!("waiting for {}", self.what));
        }
    }
}

impl Drop for Wait {
    fn drop(&mut self) {
        if self.is_announced {
            self.caller.status("");
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;
    use crate::event::Event;

    #[tokio::test(start_paused = true)]
    async fn only_a_slow_wait_is_announced_and_then_cleared() {
        let (sender, heard) = mpsc::channel();
        let caller = Caller::absent().heard_by(move |event| sender.send(event).unwrap());
        for (what, length) in [("a quick one", SLOW / 2), ("a slow one", SLOW * 9)] {
            let wait = Wait::new(what, &caller).on(tokio::time::sleep(length));
            assert_eq!(wait.await, Ok(()));
        }
        let expected = ["waiting for a slow one", ""].map(|text| Event::Status(text.into()));
        assert_eq!(Vec::from_iter(heard.try_iter()), expected);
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
