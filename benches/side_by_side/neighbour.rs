//! A noisy neighbour: four threads, each busy and idle by turns for 0.5 to 8 s, on any core.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

const THREADS: usize = 4;
const STRETCH_S: std::ops::Range<f64> = 0.5..8.0;

/// It stops when it is dropped.
pub struct Neighbour {
    stop: Arc<AtomicBool>,
    threads: Vec<JoinHandle<()>>,
}

impl Neighbour {
    pub fn start() -> Neighbour {
        let stop = Arc::new(AtomicBool::new(false));
        let spawn = |_| {
            let stop = stop.clone();
            thread::spawn(move || work_by_turns(&stop))
        };
        Neighbour {
            threads: (0..THREADS).map(spawn).collect(),
            stop,
        }
    }
}

fn work_by_turns(stop: &AtomicBool) {
    let mut is_busy: bool = rand::random();
    while !stop.load(Relaxed) {
        let end = Instant::now() + Duration::from_secs_f64(rand::random_range(STRETCH_S));
        while Instant::now() < end && !stop.load(Relaxed) {
            if !is_busy {
                thread::park_timeout(end.saturating_duration_since(Instant::now()));
            }
        }
        is_busy = !is_busy;
    }
}

impl Drop for Neighbour {
    fn drop(&mut self) {
        self.stop.store(true, Relaxed);
        for thread in self.threads.drain(..) {
            thread.thread().unpark();
            thread.join().unwrap();
        }
    }
}
