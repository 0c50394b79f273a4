//! How other threads reach a worker that sleeps in its poll.

use std::io;
use std::sync::{Arc, Mutex, PoisonError};
use std::task::{Wake, Waker};

use mio::{Registry, Token};

use super::Timeline;
use crate::client::ShellResult;

pub(super) enum Mail {
    Start(Timeline),
    /// Move the deadline to now.
    Finish,
    /// Cancel what is under way, and report.
    Halt,
    /// This slot's connection attempt can go on.
    Wake(usize),
    Shell(usize, ShellResult),
}

pub(super) struct Mailbox {
    mail: Mutex<Vec<Mail>>,
    bell: mio::Waker,
}

impl Mailbox {
    pub fn new(registry: &Registry, token: Token) -> io::Result<Arc<Self>> {
        let bell = mio::Waker::new(registry, token)?;
        Ok(Arc::new(Mailbox {
            mail: Mutex::default(),
            bell,
        }))
    }

    pub fn send(&self, mail: Mail) {
        self.mail
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .push(mail);
        // Ringing cannot fail while this mailbox keeps the descriptor open.
        let _ = self.bell.wake();
    }

    pub fn take(&self) -> Vec<Mail> {
        std::mem::take(&mut self.mail.lock().unwrap_or_else(PoisonError::into_inner))
    }

    pub fn waker(self: &Arc<Self>, slot: usize) -> Waker {
        Arc::new(SlotWaker(self.clone(), slot)).into()
    }
}

struct SlotWaker(Arc<Mailbox>, usize);

impl Wake for SlotWaker {
    fn wake(self: Arc<Self>) {
        self.0.send(Mail::Wake(self.1));
    }
}
