//! Runs a [`Plan`]: worker threads drive the clients, and the calling thread watches over them.

mod arrivals;
mod job;
mod log;
mod log_writer;
mod mailbox;
mod monitor;
mod outages;
mod plan;
mod recording;
mod shell;
mod timers;
mod watcher;
mod worker;

use std::sync::mpsc;
use std::thread;

use crate::scenario::LogOptions;
pub use plan::{Plan, Timeline};
pub use watcher::{Direction, InFlight, Moment, Watcher};

use crate::console;
use crate::event::Failure;
use crate::record::{FORMAT_VERSION, Record, Storm};
use crate::sys::{clock, resources};
use log_writer::LogWriter;
use monitor::Monitor;
use worker::Worker;

/// A worker's poll, timer and waker.
const DESCRIPTORS_PER_THREAD: usize = 3;
/// The standard streams, a control connection, and a temporary server's watchdog.
const OTHER_DESCRIPTORS: usize = 6;

/// What a run leaves behind.
pub struct Finished {
    /// Without provenance, warnings or thresholds.
    pub record: Record,
    /// Whether `exit_on_abort` cut the run short.
    pub cut_short: bool,
    /// Whether a transaction log is incomplete, which has been said on stderr.
    pub log_failed: bool,
}

/// Fails only if the run cannot start: once it has, there is a result.
pub fn run(plan: &Plan, watcher: &mut dyn Watcher) -> Result<Finished, Failure> {
    // More threads than cores only add context switches, so jobs share threads.
    let threads = plan.options.jobs.min(resources::cores());
    reserve_descriptors(plan, threads)?;
    let launched = clock::now();
    let mut jobs = job::cast(plan);
    let writer = plan
        .log
        .as_ref()
        .map(|options| LogWriter::start(options, plan, &mut jobs));
    let writer = writer.transpose()?;

    let (events, inbox) = mpsc::channel();
    let mut jobs = jobs.into_iter();
    let workers = (0..threads).map(|number| {
        let share = jobs.len().div_ceil(threads - number);
        Worker::new(number, plan, jobs.by_ref().take(share), events.clone())
    });
    let workers: Vec<Worker> = workers
        .collect::<Result<_, _>>()
        .map_err(|error| Failure::io("could not set up a worker", &error))?;
    drop((events, jobs));

    let mailboxes = workers.iter().map(Worker::mailbox).collect();
    let monitor = Monitor::new(plan, mailboxes, launched);
    let watched = thread::scope(|scope| {
        for worker in workers {
            let spawned = thread::Builder::new()
                .name("worker".into())
                .spawn_scoped(scope, console::inherited(|| worker.run()));
            spawned
                .map_err(|error| monitor.give_up(Failure::io("could not create thread", &error)))?;
        }
        monitor.watch(&inbox, watcher)
    });
    let log_failed = writer.is_some_and(|writer| !writer.finish());
    let (mut record, cut_short) = watched?;
    record.format_version = FORMAT_VERSION;
    record.options = plan.own_options();
    record.storm = plan.storm.clone().map(|options| Storm {
        options,
        bystanders: None,
        search: None,
    });
    Ok(Finished {
        record,
        cut_short,
        log_failed,
    })
}

fn reserve_descriptors(plan: &Plan, threads: usize) -> Result<(), Failure> {
    let clients = plan.clients.len();
    let logs = if plan.log.is_some() {
        plan.options.jobs
    } else {
        0
    };
    let needed = (clients + logs + threads * DESCRIPTORS_PER_THREAD + OTHER_DESCRIPTORS) as u64;
    // Shell commands, name look-ups and cancel requests use more now and then.
    let limit =
        resources::allow_descriptors(needed + 2 * clients as u64 + 64).map_err(|error| {
            Failure::io(
                format!("need at least {needed} open files, but couldn't raise the limit"),
                &error,
            )
        })?;
    if limit < needed {
        return Err(too_few_descriptors(needed, limit));
    }
    Ok(())
}

pub fn too_few_descriptors(needed: u64, limit: u64) -> Failure {
    Failure::new(format!(
        "need at least {needed} open files, but system limit is {limit}"
    ))
    .hint("Reduce number of clients, or use limit/ulimit to increase the system limit.")
}
