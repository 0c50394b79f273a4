use std::task::Waker;

use super::streaming::Flow;
use crate::client::Client;
use crate::net::{Attempt, Connection};
use crate::runner::shell::Shell;
use crate::stats::Micros;

/// What a slot is waiting for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// For the run, or its place in the ramp.
    Unstarted,
    /// For its turn to choose a transaction.
    Between,
    /// For its turn to look for a slot of the schedule that is not too old.
    Skipping,
    /// For its transaction's time.
    Scheduled,
    Connecting,
    /// For its turn to begin the transaction that it connected for.
    Connected,
    /// Between two attempts to connect.
    BackingOff,
    /// For the server's reply.
    Exchanging,
    Sleeping,
    /// For its turn to go on with a long script.
    Yielded,
    InShell,
    /// In a storm: for an arrival, and for the time to leave.
    Vacant,
    Holding,
    Done,
}

impl Stage {
    pub fn is_in_transaction(self) -> bool {
        matches!(
            self,
            Stage::Exchanging | Stage::Sleeping | Stage::Yielded | Stage::InShell
        )
    }
}

#[expect(
    clippy::large_enum_variant,
    reason = "every round trip would follow the pointer"
)]
pub enum Link {
    Closed,
    Opening(Box<(Attempt, Waker)>),
    Open(Connection),
}

/// A client, with its connection and its place in the run.
pub struct Slot {
    pub client: Client,
    pub link: Link,
    pub stage: Stage,
    /// Among the worker's jobs.
    pub job: usize,

    /// Whether a transaction is chosen and has yet to begin.
    pub pending: bool,
    pub script: usize,
    pub scheduled: Micros,
    pub began: Micros,
    /// Transactions that count toward `-t`.
    pub completed: u64,
    /// Whether the transaction has waited for anything, and so has let the others run.
    pub has_waited: bool,

    /// Polling is edge-triggered: whether the socket may hold bytes, and whether it has an end.
    pub readable: bool,
    pub closing: bool,
    pub read_queued: bool,
    pub flow: Flow,
    /// How much of the client's outgoing bytes is sent, when the socket would not take them all.
    pub blocked_at: Option<usize>,
    /// When the query or connection attempt under way began.
    pub waiting_since: Micros,
    /// Whether that query is still being prepared, and whether the connection has had one before.
    pub preparing: bool,
    pub has_queried: bool,

    /// When the `\setup` under way began.
    pub setup_began: Option<Micros>,
    /// When the connection was lost, until there is a new one.
    pub down_since: Option<Micros>,
    pub failed_attempts: u32,
    /// In a storm: whether it counts toward the cap.
    pub in_flight: bool,
    pub shell: Option<Shell>,
}

impl Slot {
    pub fn new(client: Client, job: usize) -> Self {
        Slot {
            client,
            link: Link::Closed,
            stage: Stage::Unstarted,
            job,
            pending: false,
            script: 0,
            scheduled: 0,
            began: 0,
            completed: 0,
            has_waited: false,
            readable: false,
            closing: false,
            read_queued: false,
            flow: Flow::default(),
            blocked_at: None,
            waiting_since: 0,
            preparing: false,
            has_queried: false,
            setup_began: None,
            down_since: None,
            failed_attempts: 0,
            in_flight: false,
            shell: None,
        }
    }

    /// Whether ending the run now would cut a transaction off, or the connection that is its start.
    pub fn is_under_way(&self) -> bool {
        self.stage.is_in_transaction()
            || self.in_flight
            || self.stage == Stage::Connecting && self.pending
    }

    pub fn is_connected(&self) -> bool {
        matches!(self.link, Link::Open(_))
    }
}
