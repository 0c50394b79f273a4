//! `\once`: before a group's clients connect, a worker with one client runs these blocks.

use std::io;
use std::sync::{Arc, mpsc};
use std::thread;

use super::events::{Outbox, WorkerEvent};
use super::job::jobs_of;
use super::system::System;
use super::worker::{self, Assignment};
use crate::client::{Client, Seeding};
use crate::event::{Caller, Failure};
use crate::scenario::{Group, Lifecycle};
use crate::stats::Micros;

/// Returns the client that ran the blocks, if the group's scripts have any. Its wait ends at `limit`.
pub fn run<S: System>(
    group: &Group,
    limit: Micros,
    system: impl Fn(&Group) -> io::Result<S>,
    caller: &Caller,
) -> Result<Option<Client>, Failure> {
    if !group.scripts.has_once() {
        return Ok(None);
    }
    let system = system(group).map_err(|error| Failure::io("could not set up a worker", &error))?;
    let (workload, variables) =
        (group.scripts).workload(group.protocol, group.scale, &group.variables);
    let (seeding, _) = Seeding::new(group.seed, group.clients, &workload.symbols, &variables);
    let mut alone = Group {
        clients: 1,
        own_clients: 0..1,
        jobs: 1,
        lifecycle: Lifecycle::Persistent,
        ramp: 0,
        paces: Vec::new(),
        ..group.clone()
    };
    // The client then says why it lost its connection.
    alone.rules.reconnect = false;
    let mut jobs = jobs_of(&alone, &workload, &variables, None);
    jobs[0].clients = vec![seeding.once_client(group.own_clients.start)];

    let ((_orders, inbox), (sender, events)) = (mpsc::channel(), mpsc::channel());
    let halt = caller.cancellation().child_token();
    let assignment = Assignment {
        group: Arc::new(alone),
        workload: Arc::new(workload),
        jobs,
        opening_limit: limit,
        inbox,
        outbox: Outbox {
            worker: 0,
            events: sender,
            notices: Arc::default(),
        },
        halt: halt.clone(),
        cancellations: Arc::default(),
    };
    let thread = thread::Builder::new()
        .name("worker".into())
        .spawn(move || worker::run(assignment, system).pop())
        .map_err(|error| Failure::io("could not create thread", &error))?;
    let outcome = loop {
        match events.recv().map(|(_, event)| event) {
            Ok(WorkerEvent::Notice(notice)) => caller.tell(notice),
            Ok(WorkerEvent::Ready) => break Ok(()),
            Ok(WorkerEvent::CannotStart(failure)) => break Err(failure),
            _ => break Err(Failure::new("interrupted during \\once")),
        }
    };
    halt.cancel();
    let client = (thread.join()).map_err(|_| Failure::new("a worker thread crashed"))?;
    outcome.map(|()| client)
}
