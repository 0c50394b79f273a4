//! COPY through the client. Rows go out a piece at a time, and those that come in are only counted.
//!
//! The server takes no parameters for a COPY, so it is a simple query in every protocol. All its
//! time, rows and bytes are its statement's, and the commands that make its rows are not timed.

use super::commands::NextPosition;
use super::copy_state::CopyStage;
use super::{Awaiting, Client, Context, Message, Step};
use crate::base::stats::Verdict;
use crate::postgres::wire::backend::HEADER_LEN;
use crate::postgres::wire::frontend;
use crate::script::{Command, CopyFile, Copying, Field, Op};

/// How much is sent at a time.
const PIECE_BYTES: usize = 64 << 10;

const NOT_IN_PGBENCH: &str = "COPY is not supported in pgbench, aborting";
const WHAT_IS_SUPPORTED: &str = "outside a pipeline, rbench runs COPY ... TO STDOUT, and \
    COPY ... FROM STDIN that ends in \\copyrows or \\copyfile";

impl Client {
    /// Whether the client awaits no reply, and is to be resumed once all that it queued is sent.
    #[inline]
    pub fn awaits_room(&self) -> bool {
        matches!(self.awaiting, Awaiting::Room | Awaiting::LastRows(_)) && self.outgoing.is_empty()
    }

    /// Takes a CopyInResponse, a CopyOutResponse or a CopyBothResponse.
    pub(super) fn copy_begins(&mut self, tag: u8, cx: &mut Context) -> Result<(), Step> {
        let is_due = self.awaiting == Awaiting::Statement && !self.copy.is_under_way();
        let copying = match &self.command(cx.workload).op {
            Op::Sql(sql) if is_due => sql.copying.as_ref(),
            _ => None,
        };
        (self.copy.statement, self.copy.bytes) = (self.position, 0);
        match (tag, copying) {
            (b'H', None | Some(Copying::Out)) if is_due => self.copy.stage = CopyStage::Receiving,
            (b'G', Some(source @ (Copying::Rows | Copying::File(_)))) => {
                // An error may follow in the same read, so the rows wait for the next turn.
                (self.copy.stage, self.awaiting) = (CopyStage::Sending, Awaiting::Room);
                if let Copying::Rows = source {
                    self.position += 2;
                }
            }
            _ => {
                cx.error(NOT_IN_PGBENCH);
                cx.messages.push(Message::Advice(WHAT_IS_SUPPORTED));
                if tag == b'G' {
                    self.end_empty_copy(cx);
                }
                return Err(Step::Abort);
            }
        }
        Ok(())
    }

    /// Lets the server take a goodbye.
    fn end_empty_copy(&mut self, cx: &Context) {
        self.outgoing.extend_from_slice(frontend::COPY_DONE);
        if cx.workload.protocol != frontend::Protocol::Simple {
            self.queue_sync();
        }
    }

    /// Goes on when the last piece is sent.
    pub(super) fn continue_copy(&mut self, cx: &mut Context) -> Step {
        self.awaiting = Awaiting::Nothing;
        match &self.command(cx.workload).op {
            Op::Sql(sql) => match &sql.copying {
                Some(Copying::File(file)) => self.send_piece_of(file, cx),
                _ => unreachable!("no SQL stands among the rows of a COPY"),
            },
            _ => self.run(cx),
        }
    }

    fn send_piece_of(&mut self, file: &CopyFile, cx: &mut Context) -> Step {
        let offset = self.copy.bytes;
        let read = frontend::copy_data(&mut self.outgoing, |out| {
            file.read(offset, PIECE_BYTES, out)
        });
        match read {
            Ok(0) => {
                self.outgoing.clear();
                self.end_copy(cx)
            }
            Ok(_) => self.send_piece(),
            Err(error) => {
                let (path, cause) = (file.path.display(), crate::base::event::cause(&error));
                self.abort_in("SQL", &format!("could not read \"{path}\": {cause}"), cx)
            }
        }
    }

    #[inline(always)]
    pub(super) fn add_row(
        &mut self,
        fields: &[Field],
        command: &Command,
        cx: &mut Context,
    ) -> NextPosition {
        let (variables, stream) = (&mut self.variables, &mut self.stream);
        let written = frontend::copy_data(&mut self.outgoing, |out| {
            (cx.evaluator).write_row(fields, variables, stream, &self.quoting, out)
        });
        self.evaluated(written, command, cx)
            .inspect_err(|_| self.outgoing.clear())?;
        if self.outgoing.len() < PIECE_BYTES {
            return Ok(self.position as usize + 1);
        }
        self.position += 1;
        cx.refresh();
        Err(self.send_piece())
    }

    fn send_piece(&mut self) -> Step {
        self.count_piece();
        self.awaiting = Awaiting::Room;
        Step::Send
    }

    fn count_piece(&mut self) {
        self.copy.bytes += self.outgoing.len().saturating_sub(HEADER_LEN) as u64;
    }

    pub(super) fn end_copy(&mut self, cx: &mut Context) -> Step {
        self.count_piece();
        self.outgoing.extend_from_slice(frontend::COPY_DONE);
        (self.copy.stage, self.position) = (CopyStage::Sent, self.copy.statement);
        cx.refresh();
        self.exchange(Awaiting::Statement, cx)
    }

    /// Has the server drop the rows that it has been sent, if it is still taking any.
    pub(super) fn fail_copy(&mut self) {
        if self.copy.is_sending() {
            frontend::copy_fail(&mut self.outgoing, "the client gave up the transaction");
        }
        self.copy.forget();
    }

    /// Goes on at the ReadyForQuery of what failed, which may overtake the rows of a COPY. A Sync
    /// behind them would be simpler, but PgBouncer can drop its answer.
    pub(super) fn roll_back_once_sent(&mut self, verdict: Verdict, cx: &mut Context) -> Step {
        if self.outgoing.is_empty() {
            return self.roll_back(verdict, cx);
        }
        self.awaiting = Awaiting::LastRows(verdict);
        Step::Receive
    }

    /// Lays an error from the server at the door of the COPY, and not of the `\row` being made.
    pub(super) fn return_to_copy_statement(&mut self) {
        if self.copy.is_sending() {
            self.position = self.copy.statement;
        }
    }
}
