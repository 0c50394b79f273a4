//! What a client keeps of the reply that it is reading.

use crate::stats::FailureCause;

#[derive(Default)]
pub(super) struct Reply {
    /// Bytes not yet looked at: the start of a message, or what followed the last reply.
    pub backlog: Vec<u8>,
    /// How much of a row is still to be passed over.
    pub skip: usize,
    /// Syncs sent and not yet answered.
    pub syncs: u32,
    /// The number that messages give the next result.
    pub result_number: u32,
    /// The positions of a pipeline's statements, and how many have their result.
    pub queued: Vec<u32>,
    pub answered: usize,
    /// Whether the server last reported an open transaction block.
    pub in_block: bool,
    /// An error that the transaction ends on once the server is ready again.
    pub failure: Option<FailureCause>,
    pub capturing: bool,
    pub captured: Option<Box<Captured>>,
}

impl Reply {
    #[inline]
    pub fn expect(&mut self, capture: bool) {
        self.result_number = 0;
        self.failure = None;
        self.capturing = capture;
        if capture {
            self.captured.get_or_insert_default().reset();
        }
    }
}

/// The latest result's description and last row, as the server sent them.
#[derive(Default)]
pub(super) struct Captured {
    pub description: Vec<u8>,
    pub last_row: Vec<u8>,
    pub rows: u64,
    pub complete: bool,
}

impl Captured {
    pub fn reset(&mut self) {
        self.rows = 0;
        self.complete = false;
    }

    pub fn describe(&mut self, body: &[u8]) {
        self.reset();
        body.clone_into(&mut self.description);
    }

    pub fn keep_row(&mut self, body: &[u8]) {
        self.rows += 1;
        body.clone_into(&mut self.last_row);
    }
}
