//! Slow work on other threads, whose result any number of attempts can wait for.

use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::task::Waker;
use std::thread;

type Job = Box<dyn FnOnce() + Send>;

pub struct Task<T> {
    result: OnceLock<T>,
    waiters: Mutex<Vec<Waker>>,
}

impl<T: Send + Sync + 'static> Task<T> {
    /// For work that waits on files or the network: it gets a thread of its own.
    pub fn wait_for(work: impl FnOnce() -> T + Send + 'static) -> Arc<Self> {
        Task::start(work, |job| {
            if let Some(queue) = start_threads(1) {
                return queue.send(job).map_err(|unsent| unsent.0);
            }
            Err(job)
        })
    }

    /// For work that needs a core: it queues for one of a few threads.
    pub fn compute(work: impl FnOnce() -> T + Send + 'static) -> Arc<Self> {
        static POOL: OnceLock<Option<Sender<Job>>> = OnceLock::new();
        let cores = || thread::available_parallelism().map_or(1, |cores| cores.get().min(16));
        Task::start(work, |job| {
            match POOL.get_or_init(|| start_threads(cores())) {
                Some(queue) => queue.send(job).map_err(|unsent| unsent.0),
                None => Err(job),
            }
        })
    }

    fn start(
        work: impl FnOnce() -> T + Send + 'static,
        hand_over: impl FnOnce(Job) -> Result<(), Job>,
    ) -> Arc<Self> {
        let task = Arc::new(Task {
            result: OnceLock::new(),
            waiters: Mutex::default(),
        });
        let wanted = Arc::downgrade(&task);
        let job = Box::new(move || {
            if let Some(task) = wanted.upgrade() {
                task.result.get_or_init(work);
                let waiters = std::mem::take(&mut *lock(&task.waiters));
                waiters.into_iter().for_each(Waker::wake);
            }
        });
        // With no thread to be had, a stall is better than a failure.
        if let Err(job) = hand_over(job) {
            job();
        }
        task
    }

    pub fn peek(&self) -> Option<&T> {
        self.result.get()
    }

    /// The result, or else `waker` is called when there is one.
    pub fn poll(&self, waker: &Waker) -> Option<&T> {
        self.peek().or_else(|| {
            let mut waiters = lock(&self.waiters);
            let result = self.peek();
            if result.is_none() && !waiters.last().is_some_and(|last| last.will_wake(waker)) {
                waiters.push(waker.clone());
            }
            result
        })
    }
}

/// Threads that run jobs until the queue is dropped. `None` if not even one would start.
fn start_threads(count: usize) -> Option<Sender<Job>> {
    let (queue, jobs) = mpsc::channel::<Job>();
    let jobs = Arc::new(Mutex::new(jobs));
    let start = |_: &usize| {
        let jobs = Arc::clone(&jobs);
        let next = move || lock(&jobs).recv().ok();
        let builder = thread::Builder::new().name("connect".into());
        let run = || std::iter::from_fn(next).for_each(|job| job());
        builder.spawn(run).is_ok()
    };
    ((0..count).take_while(start).count() > 0).then_some(queue)
}

/// The locks here guard caches, which a panic cannot leave half-changed.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
