//! The operating system, as a worker uses it.
//!
//! Log-ins, shell commands and cancel requests are tasks on a tokio runtime. Open connections are
//! in a poll of their own, so a worker without tasks makes one system call to wait and no more.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, RawFd};
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll::Ready;
use std::task::Waker;
use std::time::Duration;

use futures_util::future::{AbortHandle, Abortable, BoxFuture, abortable};
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use mio::{Events, Poll, Token};
use tokio::io::unix::AsyncFd;
use tokio::runtime::Runtime;

use super::busy_wait::{BusyWait, LONGEST_POLL};
use super::shell;
use super::system::{Interest, LoggedIn, System, Transport, Wake};
use crate::client::ShellResult;
use crate::net::{self, CancelKey, Connector, Stream};
use crate::script::Quoting;
use crate::stats::Micros;
use crate::sys::{self, Alarm, clock};

/// The poll with its timer and waker, and the runtime's.
pub const DESCRIPTORS: usize = 7;

/// Any other token is a slot.
const ALARM: Token = Token(usize::MAX);
const MAIL: Token = Token(usize::MAX - 1);

const EVENTS_PER_WAIT: usize = 256;
/// After this many waits without a task, the runtime stops watching the poll, which costs a
/// little on every reply.
const WAITS_UNTIL_UNWATCHED: u32 = 64;
/// One look at the poll takes far less than this, unless another thread ran meanwhile.
const LONGEST_LOOK: Micros = 10;
/// Each cancel request costs the server a process, and the client a descriptor.
const MOST_CANCEL_REQUESTS: usize = 64;
const MOST_LEFT_RUNNING: usize = 10_000;

pub struct Os {
    connector: Arc<Connector>,
    tasks: FuturesUnordered<Abortable<BoxFuture<'static, Wake<Socket>>>>,
    /// The poll as the runtime watches it.
    watched: Option<AsyncFd<RawFd>>,
    waits_without_task: u32,
    runtime: Runtime,
    poll: Poll,
    events: Events,
    alarm: Alarm,
    bell: Arc<Bell>,
    busy_wait: Option<BusyWait>,
    /// The latest connections that were closed with a statement running.
    left_running: VecDeque<CancelKey>,
}

pub struct Socket {
    stream: Stream,
    cancel: CancelKey,
    backend_pid: i32,
}

pub struct Task(AbortHandle);

struct Bell(mio::Waker);

impl Os {
    pub fn new(connector: &Arc<Connector>) -> io::Result<Self> {
        let poll = Poll::new()?;
        Ok(Os {
            connector: connector.clone(),
            tasks: FuturesUnordered::new(),
            watched: None,
            waits_without_task: 0,
            runtime: sys::runtime()?,
            events: Events::with_capacity(EVENTS_PER_WAIT),
            alarm: Alarm::new(poll.registry(), ALARM)?,
            bell: Arc::new(Bell(mio::Waker::new(poll.registry(), MAIL)?)),
            busy_wait: sys::preemption_counter().map(BusyWait::new),
            left_running: VecDeque::new(),
            poll,
        })
    }

    fn start(&mut self, task: impl Future<Output = Wake<Socket>> + Send + 'static) -> Task {
        let (task, handle) = abortable(task.boxed());
        self.tasks.push(task);
        Task(handle)
    }

    /// Runs the tasks until one ends or the poll has events, and tells whether it may have.
    fn run_tasks(
        &mut self,
        timeout: Option<Duration>,
        wakes: &mut Vec<Wake<Socket>>,
    ) -> io::Result<bool> {
        self.waits_without_task = 0;
        self.runtime.block_on(async {
            let watched = match &mut self.watched {
                Some(watched) => watched,
                // SAFETY: the poll is never replaced, and is dropped after `watched`.
                none => none.insert(unsafe {
                    AsyncFd::register_with_interest(
                        self.poll.as_raw_fd(),
                        tokio::io::Interest::READABLE,
                    )
                }?),
            };
            let mut time_is_up = pin!(sleep(timeout));
            poll_fn(|cx| {
                while let Ready(Some(ended)) = self.tasks.poll_next_unpin(cx) {
                    wakes.extend(ended);
                }
                if let Ready(ready) = watched.poll_read_ready(cx) {
                    ready?.clear_ready();
                    return Ready(Ok(true));
                }
                match wakes.is_empty() && !self.tasks.is_empty() {
                    true => time_is_up.as_mut().poll(cx).map(|()| Ok(false)),
                    false => Ready(Ok(false)),
                }
            })
            .await
        })
    }
}

#[inline]
fn poll(
    poll: &mut Poll,
    events: &mut Events,
    timeout: Option<Duration>,
    wakes: &mut Vec<Wake<Socket>>,
) -> io::Result<()> {
    match poll.poll(events, timeout) {
        Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
        polled => polled?,
    }
    for event in events.iter() {
        match event.token() {
            ALARM => {}
            MAIL => wakes.push(Wake::Mail),
            Token(slot) => wakes.push(Wake::Socket {
                slot,
                readable: event.is_readable(),
                closing: event.is_read_closed() || event.is_error(),
            }),
        }
    }
    Ok(())
}

async fn sleep(timeout: Option<Duration>) {
    match timeout {
        // The runtime looks at its sockets once.
        Some(Duration::ZERO) => tokio::task::yield_now().await,
        Some(timeout) => tokio::time::sleep(timeout).await,
        None => std::future::pending().await,
    }
}

impl System for Os {
    type Connection = Socket;
    type Task = Task;

    #[inline]
    fn now() -> Micros {
        clock::now()
    }

    fn waker(&self) -> Waker {
        self.bell.clone().into()
    }

    #[inline]
    fn wait(&mut self, due: Option<Micros>, wakes: &mut Vec<Wake<Socket>>) -> io::Result<()> {
        // The runtime would not tell again of the events that the last poll had no room for.
        let was_full = self.events.iter().nth(EVENTS_PER_WAIT - 1).is_some();
        let mut timeout = match due {
            Some(due) if !was_full => self.alarm.set(due)?,
            _ => Some(Duration::ZERO),
        };
        if !self.tasks.is_empty() {
            if !self.run_tasks(timeout, wakes)? && timeout != Some(Duration::ZERO) {
                return Ok(());
            }
            timeout = Some(Duration::ZERO);
        } else if self.watched.is_some() {
            self.waits_without_task += 1;
            (self.watched).take_if(|_| self.waits_without_task > WAITS_UNTIL_UNWATCHED);
        }
        poll(&mut self.poll, &mut self.events, timeout, wakes)
    }

    #[inline]
    fn busy_wait(&mut self, due: Micros, wakes: &mut Vec<Wake<Socket>>) -> bool {
        let (Some(policy), true) = (&mut self.busy_wait, self.tasks.is_empty()) else {
            return false;
        };
        let mut now = clock::now();
        if !policy.is_worthwhile(now) {
            return false;
        }
        let give_up = now + LONGEST_POLL;
        // If the poll fails, so will the wait that follows.
        while poll(
            &mut self.poll,
            &mut self.events,
            Some(Duration::ZERO),
            wakes,
        )
        .is_ok()
            && wakes.is_empty()
            && now < due.min(give_up)
        {
            std::thread::yield_now();
            let before = std::mem::replace(&mut now, clock::now());
            policy.spent += (now - before).min(LONGEST_LOOK);
            if now - before > LONGEST_LOOK && !policy.is_still_free(now) {
                return false;
            }
        }
        let has_news = !wakes.is_empty() || now >= due;
        policy.note_poll(has_news);
        has_news
    }

    fn take_busy_wait_time(&mut self) -> Micros {
        (self.busy_wait.as_mut()).map_or(0, |policy| std::mem::take(&mut policy.spent))
    }

    fn connect(&mut self, slot: usize) -> Task {
        let connector = self.connector.clone();
        self.start(async move {
            let outcome = connector.connect().await.map(|connection| LoggedIn {
                connection: Socket {
                    stream: connection.stream,
                    cancel: connection.session.cancel,
                    backend_pid: connection.session.backend_pid,
                },
                phases: connection.phases,
                quoting: Quoting {
                    client_encoding: connection.session.client_encoding,
                    standard_conforming_strings: connection.session.standard_conforming_strings,
                },
                notices: connection.notices,
            });
            Wake::LogIn(slot, Box::new(outcome))
        })
    }

    fn run_shell(&mut self, slot: usize, line: Box<[u8]>, capture_output: bool) -> Task {
        self.start(async move {
            let result = shell::run(&line, capture_output).await;
            Wake::Shell(slot, Box::new(result.unwrap_or(ShellResult::Failed)))
        })
    }

    fn watch(&mut self, socket: &mut Socket, slot: usize, interest: Interest) -> io::Result<()> {
        let (registry, writing) = (
            self.poll.registry(),
            interest == Interest::ReadingAndWriting,
        );
        match interest {
            Interest::Nothing => socket.stream.mute(registry),
            _ => socket.stream.want_write(registry, Token(slot), writing),
        }
    }

    fn cancel(&mut self, sockets: &[&Socket], limit: Micros) {
        let left_running = std::mem::take(&mut self.left_running);
        let keys = sockets.iter().map(|socket| &socket.cancel);
        let requests = futures_util::stream::iter(keys.chain(left_running.iter().rev()));
        let all = requests.for_each_concurrent(MOST_CANCEL_REQUESTS, |key| async {
            // Nothing more can be done about a request that fails.
            let _ = net::cancel(key).await;
        });
        let limit = Duration::from_micros(limit.max(0) as u64);
        (self.runtime).block_on(async { tokio::time::timeout(limit, all).await.ok() });
    }

    fn cancel_later(&mut self, socket: &Socket) {
        if self.left_running.len() == MOST_LEFT_RUNNING {
            self.left_running.pop_front();
        }
        self.left_running.push_back(socket.cancel.clone());
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        self.0.abort();
    }
}

impl std::task::Wake for Bell {
    fn wake(self: Arc<Self>) {
        // Ringing cannot fail while the bell keeps its descriptor open.
        let _ = self.0.wake();
    }
}

impl Transport for Socket {
    #[inline]
    fn short_read_drains(&self) -> bool {
        self.stream.short_read_drains()
    }

    fn describe_loss(&self, error: Option<&io::Error>) -> String {
        self.stream.describe_loss(error)
    }

    fn backend_pid(&self) -> i32 {
        self.backend_pid
    }
}

impl Read for Socket {
    #[inline]
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.stream.read(buffer)
    }
}

impl Write for Socket {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.stream.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
