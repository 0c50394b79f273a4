//! A session's hold on one of its workers.

use std::io;
use std::sync::mpsc;
use std::task::Waker;
use std::thread::{self, JoinHandle};

use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;

use super::agenda::Orders;
use super::system::System;
use super::worker::{self, Assignment};

pub struct WorkerHandle {
    pub group: usize,
    orders: mpsc::Sender<Orders>,
    /// `None` once it has exited.
    host: Option<Host>,
}

/// The thread that a worker runs on.
enum Host {
    Own(JoinHandle<()>, Waker),
    Session(LocalBoxFuture<'static, ()>),
}

impl WorkerHandle {
    /// An inline worker has no thread, and works only in [`Self::work_inline`].
    pub fn start(
        group: usize,
        orders: mpsc::Sender<Orders>,
        assignment: Assignment,
        system: impl System,
        is_inline: bool,
    ) -> io::Result<Self> {
        let host = if is_inline {
            Host::Session(worker::run_inline(assignment, system).boxed_local())
        } else {
            let waker = system.waker();
            let work = move || drop(worker::run(assignment, system));
            let thread = thread::Builder::new().name("worker".into());
            Host::Own(thread.spawn(work)?, waker)
        };
        Ok(WorkerHandle {
            group,
            orders,
            host: Some(host),
        })
    }

    pub fn is_alive(&self) -> bool {
        self.host.is_some()
    }

    pub fn give(&self, orders: Orders) {
        // A worker that has just exited says so in an event.
        let _ = self.orders.send(orders);
        if let Some(Host::Own(_, waker)) = &self.host {
            waker.wake_by_ref();
        }
    }

    /// Lets an inline worker work until it may have sent an event. Returns false for any other.
    pub fn work_inline(&mut self) -> bool {
        let is_inline = |host: &mut Host| matches!(host, Host::Session(_));
        // Taken out, so that a future that has panicked is not polled again.
        let Some(Host::Session(mut life)) = self.host.take_if(is_inline) else {
            return false;
        };
        if life.as_mut().now_or_never().is_none() {
            self.host = Some(Host::Session(life));
        }
        true
    }

    /// The worker must have been halted, or have exited.
    pub fn join(&mut self) {
        while self.work_inline() {}
        if let Some(Host::Own(thread, _)) = self.host.take() {
            // A crash has been reported, or no longer matters.
            let _ = thread.join();
        }
    }
}
