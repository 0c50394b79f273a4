//! The thread that writes the logs, so that a slow disk never shows as latency.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::thread::{self, JoinHandle};

use super::job::Job;
use super::log::TransactionLog;
use super::{LogOptions, Plan};
use crate::console;
use crate::event::Failure;
use crate::record::shard::Shard;

/// The bytes that all the jobs' buffers hold together, and the least that one holds.
const BUFFERED_BYTES: usize = 256 << 10;
const SMALLEST_BUFFER: usize = 8 << 10;
const LONGEST_LINE: usize = 512;
/// How far the disk may fall behind. Waiting for it would falsify the run, so the log is given up.
const MOST_QUEUED_BYTES: usize = 512 << 20;

#[derive(Default)]
struct Shared {
    queued_bytes: AtomicUsize,
    failed: AtomicBool,
    spare_buffers: Mutex<Vec<Vec<u8>>>,
}

impl Shared {
    fn fail(&self, failure: &Failure) {
        if !self.failed.swap(true, Relaxed) {
            console::failure(&failure);
        }
    }

    fn spare_buffers(&self) -> std::sync::MutexGuard<'_, Vec<Vec<u8>>> {
        self.spare_buffers
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }
}

pub(super) struct LogWriter {
    thread: JoinHandle<()>,
    shared: Arc<Shared>,
}

impl LogWriter {
    /// Creates a file for each job, and gives the job its log.
    pub fn start(log: &LogOptions, plan: &Plan, jobs: &mut [Job]) -> Result<Self, Failure> {
        let shared = Arc::new(Shared::default());
        let (sender, receiver) = mpsc::channel();
        let capacity = (BUFFERED_BYTES / jobs.len()).max(SMALLEST_BUFFER);
        let mut files = Vec::new();
        for job in jobs {
            let sink = LogSink {
                buffer: Vec::with_capacity(capacity),
                capacity,
                file: files.len(),
                sender: sender.clone(),
                shared: shared.clone(),
            };
            files.push(LogFile::create(log, plan.shard, job.number)?);
            job.log = Some(TransactionLog::new(sink, log, &plan.options));
        }
        let for_thread = shared.clone();
        let thread = thread::Builder::new()
            .name("log".into())
            .spawn(move || write_all(files, &receiver, &for_thread));
        let thread = thread.map_err(|error| Failure::io("could not create thread", &error))?;
        Ok(LogWriter { thread, shared })
    }

    /// Waits until the sinks are dropped and written out, and tells whether the logs are whole.
    pub fn finish(self) -> bool {
        self.thread.join().is_ok() && !self.shared.failed.load(Relaxed)
    }
}

struct LogFile {
    path: PathBuf,
    file: File,
    length: u64,
}

impl LogFile {
    fn create(log: &LogOptions, shard: Option<Shard>, job: usize) -> Result<Self, Failure> {
        let path = log.path(shard, job);
        match File::create(&path) {
            Ok(file) => Ok(LogFile {
                path,
                file,
                length: 0,
            }),
            Err(error) => Err(Failure::io(
                format!("could not open logfile \"{}\"", path.display()),
                &error,
            )),
        }
    }

    fn append(&mut self, lines: &[u8]) -> Result<(), Failure> {
        if let Err(error) = self.file.write_all(lines) {
            // Half a line would be read as a wrong number.
            let _ = self.file.set_len(self.length);
            return Err(Failure::io(
                format!("could not write logfile \"{}\"", self.path.display()),
                &error,
            ));
        }
        self.length += lines.len() as u64;
        Ok(())
    }
}

fn write_all(mut files: Vec<LogFile>, chunks: &mpsc::Receiver<(usize, Vec<u8>)>, shared: &Shared) {
    let mut writable = true;
    for (file, mut chunk) in chunks {
        if writable && let Err(failure) = files[file].append(&chunk) {
            writable = false;
            shared.fail(&failure);
        }
        shared.queued_bytes.fetch_sub(chunk.capacity(), Relaxed);
        chunk.clear();
        shared.spare_buffers().push(chunk);
    }
}

/// One job's way to its file.
pub(super) struct LogSink {
    /// Whole lines, not yet handed over.
    pub buffer: Vec<u8>,
    capacity: usize,
    file: usize,
    sender: mpsc::Sender<(usize, Vec<u8>)>,
    shared: Arc<Shared>,
}

impl LogSink {
    #[inline]
    pub fn flush_if_full(&mut self) {
        if self.buffer.len() + LONGEST_LINE > self.capacity {
            self.flush();
        }
    }

    pub fn flush(&mut self) {
        if self.shared.queued_bytes.load(Relaxed) > MOST_QUEUED_BYTES {
            let limit = MOST_QUEUED_BYTES >> 20;
            let failure = Failure::new(format!(
                "could not write logfile: the disk is over {limit} MB behind"
            ));
            self.shared
                .fail(&failure.hint("Use --sampling-rate, --aggregate-interval or a faster disk."));
        }
        if self.buffer.is_empty() || self.shared.failed.load(Relaxed) {
            return self.buffer.clear();
        }
        let spare = self.shared.spare_buffers().pop();
        let full = std::mem::replace(
            &mut self.buffer,
            spare.unwrap_or_else(|| Vec::with_capacity(self.capacity)),
        );
        self.shared.queued_bytes.fetch_add(full.capacity(), Relaxed);
        // The writer outlives every sink.
        let _ = self.sender.send((self.file, full));
    }
}
