//! What the operating system tells of a server during a run.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crate::base::sys::{CoreClock, CpuReading, Postmaster};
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
    backends: Vec<CoreClock>,
    began: Instant,
    waits: CoreWaits,
}

#[derive(Default)]
struct CoreWaits {
    /// Of the busiest backend in each step.
    ran_s: f64,
    waited_s: f64,
    /// Without what cannot have been within a step, such as a wait after its last reply.
    waited_in_steps_s: f64,
}

impl CoreWaitMeter {
    /// Reading all of a server's processes takes longer than a quick step, so such steps may share
    /// a meter for this long.
    pub const SPAN: Duration = Duration::from_millis(10);

    pub fn start(postmaster: Postmaster, backends: &[i32]) -> Option<Self> {
        Some(CoreWaitMeter {
            postmaster,
            cpu: postmaster.cpu()?,
            backends: backends.iter().copied().filter_map(CoreClock::of).collect(),
            began: Instant::now(),
            waits: CoreWaits::default(),
        })
    }

    /// Does `step`, which returns its length.
    pub fn time<E>(&mut self, step: impl FnOnce() -> Result<f64, E>) -> Result<(), E> {
        let before = Vec::from_iter(self.backends.iter().map(CoreClock::read));
        let step_s = step()?;
        let rises = self
            .backends
            .iter()
            .zip(before)
            .filter_map(|(clock, before)| {
                let (before, now) = (before?, clock.read()?);
                Some([now[0] - before[0], now[1] - before[1]])
            });
        self.waits.add_step(step_s, rises);
        Ok(())
    }

    pub fn is_due(&self) -> bool {
        self.began.elapsed() >= Self::SPAN
    }

    pub fn finish(self) -> Option<f64> {
        let server_cpu_s = self.postmaster.cpu()?.since(&self.cpu).seconds;
        Some(self.waits.due_to_other_programs_s(server_cpu_s))
    }
}

impl CoreWaits {
    /// For each backend, the seconds on a core and the seconds spent waiting for one.
    fn add_step(&mut self, step_s: f64, backends: impl IntoIterator<Item = [f64; 2]>) {
        let busiest = backends.into_iter().max_by(|a, b| a[0].total_cmp(&b[0]));
        let [ran_s, waited_s] = busiest.unwrap_or_default();
        self.ran_s += ran_s;
        self.waited_s += waited_s;
        self.waited_in_steps_s += waited_s.min(step_s - ran_s).max(0.0);
    }

    /// The time in the steps that was spent waiting for a core that no other of the server's
    /// processes held.
    fn due_to_other_programs_s(&self, server_cpu_s: f64) -> f64 {
        let others_s = (server_cpu_s - self.ran_s).max(0.0);
        (self.waited_s - others_s).clamp(0.0, self.waited_in_steps_s)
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

#[cfg(test)]
mod tests {
    use super::*;

    /// For one step of 10 s.
    fn excused_s(backends: &[[f64; 2]], server_cpu_s: f64) -> f64 {
        let mut waits = CoreWaits::default();
        waits.add_step(10.0, backends.iter().copied());
        waits.due_to_other_programs_s(server_cpu_s)
    }

    #[test]
    fn only_a_wait_that_another_program_caused_within_the_step_is_excused() {
        assert_eq!(excused_s(&[[6.0, 4.0]], 6.0), 4.0);
        // The server's own workers may have held the core.
        assert_eq!(excused_s(&[[6.0, 4.0]], 9.0), 1.0);
        assert_eq!(excused_s(&[[6.0, 4.0]], 16.0), 0.0);
        // Part of this wait came after the last reply.
        assert_eq!(excused_s(&[[8.0, 5.0]], 8.0), 2.0);
        // An idle backend's wait held up nothing.
        assert_eq!(excused_s(&[[0.0, 9.0], [7.0, 1.0]], 7.0), 1.0);
        assert_eq!(excused_s(&[], 0.0), 0.0);
    }
}
