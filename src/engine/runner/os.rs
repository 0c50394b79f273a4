//! The operating system, as a worker uses it.
//!
//! One poll has all its sockets, from before the log-in on. tokio keeps the timers of log-ins, and
//! runs shell commands and cancel requests.

use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use futures_util::{FutureExt, StreamExt};
use mio::{Events, Poll, Registry, Token};

use super::busy_wait::{BusyWait, LONGEST_POLL};
use super::shell;
use super::system::{Interest, LoggedIn, System, Transport, Wake};
use super::tasks::Tasks;
use crate::base::stats::Micros;
use crate::base::sys::{self, Alarm, clock};
use crate::engine::client::ShellResult;
use crate::postgres::net::{self, CancelKey, Connector, Stream, Watch};
use crate::script::Quoting;

/// The poll, twice, with its timer and waker.
pub const DESCRIPTORS: usize = 4;

/// Any other token is a slot.
const ALARM: Token = Token(usize::MAX);
const MAIL: Token = Token(usize::MAX - 1);

const EVENTS_PER_WAIT: usize = 256;
/// One look at the poll takes far less than this, unless another thread ran meanwhile.
const LONGEST_LOOK: Micros = 10;
/// Each cancel request costs the server a process, and the client a descriptor.
const MOST_CANCEL_REQUESTS: usize = 64;
const MOST_LEFT_RUNNING: usize = 10_000;

pub struct Os {
    connector: Arc<Connector>,
    tasks: Tasks<Wake<Socket>>,
    /// Of tasks that ended as soon as they were started.
    ended: Vec<Wake<Socket>>,
    poll: Poll,
    registry: Arc<Registry>,
    events: Events,
    alarm: Alarm,
    busy_wait: Option<BusyWait>,
    /// The latest connections that were closed with a statement running.
    left_running: VecDeque<CancelKey>,
}

pub struct Socket {
    stream: Stream,
    cancel: CancelKey,
    backend_pid: i32,
}

impl Os {
    pub fn new(connector: &Arc<Connector>) -> io::Result<Self> {
        let poll = Poll::new()?;
        Ok(Os {
            connector: connector.clone(),
            tasks: Tasks::new(mio::Waker::new(poll.registry(), MAIL)?)?,
            ended: Vec::new(),
            registry: Arc::new(poll.registry().try_clone()?),
            events: Events::with_capacity(EVENTS_PER_WAIT),
            alarm: Alarm::new(poll.registry(), ALARM)?,
            busy_wait: sys::preemption_counter().map(BusyWait::new),
            left_running: VecDeque::new(),
            poll,
        })
    }

    #[inline]
    fn poll(&mut self, timeout: Option<Duration>, wakes: &mut Vec<Wake<Socket>>) -> io::Result<()> {
        match self.poll.poll(&mut self.events, timeout) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            polled => polled?,
        }
        for event in &self.events {
            match event.token() {
                ALARM => {}
                MAIL => {
                    wakes.push(Wake::Mail);
                    for slot in self.tasks.take_woken() {
                        wakes.extend(self.tasks.poll(slot));
                    }
                }
                Token(slot) => {
                    let closing = event.is_read_closed() || event.is_error();
                    let is_logging_in = self.tasks.pass_event(slot);
                    if is_logging_in {
                        wakes.extend(self.tasks.poll(slot));
                    }
                    if closing || !is_logging_in {
                        let readable = event.is_readable();
                        wakes.push(Wake::Socket {
                            slot,
                            readable,
                            closing,
                        });
                    }
                }
            }
        }
        Ok(())
    }

    fn poll_briefly(
        &mut self,
        policy: &mut BusyWait,
        due: Micros,
        wakes: &mut Vec<Wake<Socket>>,
    ) -> bool {
        let mut now = clock::now();
        if !policy.is_worthwhile(now) {
            return false;
        }
        let give_up = due.min(now + LONGEST_POLL);
        // If the poll fails, so will the wait that follows.
        while self.poll(Some(Duration::ZERO), wakes).is_ok() && wakes.is_empty() && now < give_up {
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
}

impl System for Os {
    type Connection = Socket;

    #[inline]
    fn now() -> Micros {
        clock::now()
    }

    fn waker(&self) -> Waker {
        self.tasks.waker(None)
    }

    #[inline]
    fn wait(&mut self, due: Option<Micros>, wakes: &mut Vec<Wake<Socket>>) -> io::Result<()> {
        let timeout = match due {
            Some(due) if self.ended.is_empty() => self.alarm.set(due)?,
            _ => {
                wakes.append(&mut self.ended);
                Some(Duration::ZERO)
            }
        };
        self.poll(timeout, wakes)
    }

    #[inline]
    fn busy_wait(&mut self, due: Micros, wakes: &mut Vec<Wake<Socket>>) -> bool {
        let Some(mut policy) = self.busy_wait.take_if(|_| self.ended.is_empty()) else {
            return false;
        };
        let has_news = self.poll_briefly(&mut policy, due, wakes);
        self.busy_wait = Some(policy);
        has_news
    }

    fn take_busy_wait_time(&mut self) -> Micros {
        (self.busy_wait.as_mut()).map_or(0, |policy| std::mem::take(&mut policy.spent))
    }

    fn connect(&mut self, slot: usize) {
        let watch = Arc::new(Watch::new(self.registry.clone(), Token(slot)));
        let (connector, watched) = (self.connector.clone(), watch.clone());
        let log_in = async move {
            let outcome = connector
                .connect_in(Some(watched))
                .await
                .map(|connection| LoggedIn {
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
                    server: connection.session.server,
                    is_balanced: connection.session.is_balanced,
                });
            Wake::LogIn(slot, Box::new(outcome))
        };
        (self.ended).extend(self.tasks.start(slot, log_in.boxed(), Some(watch)));
    }

    fn run_shell(&mut self, slot: usize, line: Box<[u8]>, capture_output: bool) {
        let command = async move {
            let result = shell::run(&line, capture_output).await;
            Wake::Shell(slot, Box::new(result.unwrap_or(ShellResult::Failed)))
        };
        (self.ended).extend(self.tasks.start(slot, command.boxed(), None));
    }

    fn abandon(&mut self, slot: usize) {
        self.tasks.abandon(slot);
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
        if sockets.is_empty() && left_running.is_empty() {
            return;
        }
        let keys = sockets.iter().map(|socket| &socket.cancel);
        let requests = futures_util::stream::iter(keys.chain(left_running.iter().rev()));
        let all = requests.for_each_concurrent(MOST_CANCEL_REQUESTS, |key| async {
            // Nothing more can be done about a request that fails.
            let _ = net::cancel(key).await;
        });
        let limit = Duration::from_micros(limit.max(0) as u64);
        (self.tasks.runtime).block_on(async { tokio::time::timeout(limit, all).await.ok() });
    }

    fn cancel_later(&mut self, socket: &Socket) {
        if self.left_running.len() == MOST_LEFT_RUNNING {
            self.left_running.pop_front();
        }
        self.left_running.push_back(socket.cancel.clone());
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
