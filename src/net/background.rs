//! Blocking work on other threads, whose result any number of connections can wait for.

use std::collections::VecDeque;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

use tokio::runtime::{Builder, Runtime};
use tokio::sync::SetOnce;

pub type Shared<T> = Arc<SetOnce<T>>;

// The pools belong to no caller's runtime. A result is shared between runtimes, and dropping one
// would wait for a name server that does not answer.
static IO_POOL: LazyLock<Runtime> = LazyLock::new(|| pool(64));
static CPU_POOL: LazyLock<Runtime> =
    LazyLock::new(|| pool(std::thread::available_parallelism().map_or(1, usize::from)));

fn pool(threads: usize) -> Runtime {
    let mut builder = Builder::new_current_thread();
    let built = builder.max_blocking_threads(threads).build();
    built.expect("a runtime without drivers asks the system for nothing")
}

/// For work that waits on files or the network.
pub fn spawn_io<T: Send + Sync + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Shared<T> {
    spawn(&IO_POOL, work)
}

/// For work that needs a core.
pub fn spawn_cpu<T: Send + Sync + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Shared<T> {
    spawn(&CPU_POOL, work)
}

/// The work is skipped if nobody wants its result by the time that a thread is free.
fn spawn<T: Send + Sync + 'static>(
    pool: &Runtime,
    work: impl FnOnce() -> T + Send + 'static,
) -> Shared<T> {
    let result = Arc::new(SetOnce::new());
    let wanted = Arc::downgrade(&result);
    pool.spawn_blocking(move || wanted.upgrade().map(|result| result.set(work()).is_ok()));
    result
}

/// The latest results, by what they were made from. Work that is under way is shared too.
pub struct Cache<K, V>(Mutex<VecDeque<(K, Shared<V>)>>);

impl<K: PartialEq, V> Cache<K, V> {
    /// A pooler may make up a new salt for every connection.
    const CAPACITY: usize = 64;

    pub fn new() -> Self {
        Cache(Mutex::default())
    }

    pub fn get(&self, key: K, start: impl FnOnce(&K) -> Shared<V>) -> Shared<V> {
        let mut entries = lock(&self.0);
        if let Some((_, value)) = entries.iter().find(|(known, _)| *known == key) {
            return Arc::clone(value);
        }
        let value = start(&key);
        entries.truncate(Self::CAPACITY - 1);
        entries.push_front((key, Arc::clone(&value)));
        value
    }
}

/// The locks here guard caches, which a panic cannot leave half-changed.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
