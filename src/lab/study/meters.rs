//! What the operating system tells of a server during a run.

use std::collections::BTreeMap;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crate::base::sys::{CpuReading, Postmaster};
use crate::model::study::Run;

const SHORTEST_PAUSE: Duration = Duration::from_millis(50);
/// A pause is this many times as long as a reading, which takes time for each process.
const PAUSE_PER_READING: u32 = 200;

/// The fields of a [`Run`] that its record does not have.
#[derive(Clone, Copy, Default)]
pub struct ServerUsage {
    pub peak_memory_bytes: Option<u64>,
    pub disk_read_bytes: Option<u64>,
    pub core_wait_s: f64,
}

impl ServerUsage {
    pub fn add_to(self, run: &mut Run) {
        (run.peak_memory_bytes, run.disk_read_bytes) =
            (self.peak_memory_bytes, self.disk_read_bytes);
        run.core_wait_s = self.core_wait_s;
    }
}

/// The kernel forgets a process's peak when it exits, so the living ones are read now and then.
pub struct MemoryMeter(Option<(mpsc::Sender<()>, JoinHandle<u64>)>);

impl MemoryMeter {
    pub fn start(postmaster: Option<Postmaster>) -> MemoryMeter {
        MemoryMeter(postmaster.and_then(|postmaster| {
            let (running, ended) = mpsc::channel();
            let watch = move || {
                let (mut peak, mut pause) = (0, SHORTEST_PAUSE);
                loop {
                    let is_last = ended.recv_timeout(pause) != Err(RecvTimeoutError::Timeout);
                    let began = Instant::now();
                    peak = postmaster.peak_memory_bytes().max(peak);
                    pause = SHORTEST_PAUSE.max(began.elapsed() * PAUSE_PER_READING);
                    if is_last {
                        return peak;
                    }
                }
            };
            Some((running, thread::Builder::new().spawn(watch).ok()?))
        }))
    }

    pub fn finish(self) -> ServerUsage {
        let peak_memory_bytes = self.0.and_then(|(running, thread)| {
            drop(running);
            thread.join().ok()
        });
        ServerUsage {
            peak_memory_bytes,
            ..ServerUsage::default()
        }
    }
}

/// How long a server's backends wait for a core during some steps of fixed work.
pub struct CoreWaitMeter {
    postmaster: Postmaster,
    cpu: CpuReading,
    /// For each backend, the seconds on a core and the seconds spent waiting for one.
    backends: BTreeMap<i32, [f64; 2]>,
    began: Instant,
    steps_s: f64,
}

impl CoreWaitMeter {
    /// Reading takes longer than a quick step, so such steps share a meter for this long.
    const SHORTEST_SPAN: Duration = Duration::from_millis(10);

    pub fn start(postmaster: Postmaster, backends: &[i32]) -> Option<Self> {
        Some(CoreWaitMeter {
            postmaster,
            cpu: postmaster.cpu()?,
            backends: postmaster.core_times(backends),
            began: Instant::now(),
            steps_s: 0.0,
        })
    }

    pub fn add_step(&mut self, step_s: f64) {
        self.steps_s += step_s;
    }

    pub fn is_due(&self) -> bool {
        self.began.elapsed() >= Self::SHORTEST_SPAN
    }

    /// How much of the steps the busiest backend waited for a core that no other of the server's
    /// processes held.
    pub fn finish(self) -> Option<f64> {
        let cpu = self.postmaster.cpu()?.since(&self.cpu);
        let pids = Vec::from_iter(self.backends.keys().copied());
        let now = self.postmaster.core_times(&pids).into_iter();
        let rises = now.map(|(pid, now)| [0, 1].map(|it| now[it] - self.backends[&pid][it]));
        let [ran_s, waited_s] = rises.max_by(|a, b| a[0].total_cmp(&b[0]))?;
        let others_s = (cpu.seconds - ran_s).max(0.0);
        // A wait after the last reply is no part of a step.
        Some((waited_s - others_s).min(self.steps_s - ran_s).max(0.0))
    }
}

/// Does `connect`, and returns the processes that the server has gained by that.
pub fn with_new_backends<T, E>(
    postmaster: Option<Postmaster>,
    connect: impl FnOnce() -> Result<T, E>,
) -> Result<(T, Vec<i32>), E> {
    let processes = || postmaster.map_or(Vec::new(), |it| it.processes());
    let (before, connected, mut after) = (processes(), connect()?, processes());
    after.retain(|pid| !before.contains(pid));
    Ok((connected, after))
}
