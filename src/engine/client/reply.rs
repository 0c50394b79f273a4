//! Reading the server's reply. Rows are passed over unless variables are to be set from them.

use bstr::{BString, ByteSlice};

use super::failure::SYNTAX_ERROR;
use super::{Awaiting, Client, Context, Message, Step};
use crate::base::stats::Verdict;
use crate::postgres::conninfo::{redact_server_error, redact_sql};
use crate::postgres::wire::ServerMessage;
use crate::postgres::wire::backend::{
    HEADER_LEN, Header, KEPT_MESSAGE_LIMIT, ProtocolError, parameter_status,
};

/// A client gives back a larger backlog's memory, so that 10,000 of them stay small.
const KEPT_BACKLOG_CAPACITY: usize = 512;

impl Client {
    /// Takes the next bytes from the server.
    #[inline]
    pub fn receive(&mut self, bytes: &[u8], cx: &mut Context) -> Step {
        if cx.rules.debug && !self.is_preparing() {
            self.trace_receiving(cx);
        }
        let skipped = self.reply.skip.min(bytes.len());
        self.reply.skip -= skipped;
        let mut bytes = &bytes[skipped..];
        if !self.reply.backlog.is_empty() {
            return self.receive_after_backlog(bytes, cx);
        }
        let step = self.read_messages(&mut bytes, cx);
        if !bytes.is_empty() {
            self.reply.backlog.extend_from_slice(bytes);
        }
        step
    }

    #[inline]
    pub(super) fn trace_receiving(&self, cx: &mut Context) {
        cx.trace(|| format!("client {} receiving", self.id));
    }

    #[cold]
    pub(super) fn receive_after_backlog(&mut self, bytes: &[u8], cx: &mut Context) -> Step {
        let mut backlog = std::mem::take(&mut self.reply.backlog);
        if backlog.len() > HEADER_LEN + KEPT_MESSAGE_LIMIT {
            // No one message is this long: the server answers what it was not asked.
            return self.protocol_violated(ProtocolError::UnexpectedTag(backlog[0]), cx);
        }
        backlog.extend_from_slice(bytes);
        let mut rest = backlog.as_slice();
        let step = self.read_messages(&mut rest, cx);
        let used = backlog.len() - rest.len();
        if used > 0 {
            backlog.drain(..used);
            backlog.shrink_to(KEPT_BACKLOG_CAPACITY);
        }
        self.reply.backlog = backlog;
        step
    }

    /// Consumes whole messages until the bytes or the reply end.
    fn read_messages(&mut self, bytes: &mut &[u8], cx: &mut Context) -> Step {
        loop {
            if !self.reply.capturing {
                *bytes = skip_rows(bytes);
            }
            let header = match Header::parse(bytes) {
                Ok(Some(header)) => header,
                Ok(None) => return Step::Receive,
                Err(error) => return self.protocol_violated(error, cx),
            };
            let unwanted = match header.tag {
                b'D' | b'T' => !self.reply.capturing,
                b'd' => self.copy.receive(header.body_len),
                _ => false,
            };
            let Some((message, rest)) = bytes.split_at_checked(HEADER_LEN + header.body_len) else {
                if unwanted {
                    self.reply.skip = HEADER_LEN + header.body_len - bytes.len();
                    *bytes = &[];
                } else if let Err(error) = check_partial(header) {
                    return self.protocol_violated(error, cx);
                }
                return Step::Receive;
            };
            *bytes = rest;
            if unwanted || matches!(header.tag, b'1' | b'2' | b'n') {
                continue;
            }
            if let Err(step) = self.read_message(header.tag, &message[HEADER_LEN..], cx) {
                return step;
            }
        }
    }

    /// `Err` ends the reading, with the step to take.
    #[inline(always)]
    pub(super) fn read_message(
        &mut self,
        tag: u8,
        body: &[u8],
        cx: &mut Context,
    ) -> Result<(), Step> {
        match (tag, body) {
            (b'C' | b'I', _) => self.result_complete(body, cx),
            (b'Z', &[status @ (b'I' | b'T' | b'E')]) => {
                self.reply.in_block = status != b'I';
                self.ready_for_query(cx)
            }
            _ => self.read_rare_message(tag, body, cx),
        }
    }

    #[inline(never)]
    fn read_rare_message(&mut self, tag: u8, body: &[u8], cx: &mut Context) -> Result<(), Step> {
        match tag {
            b'T' => self.reply.captured.get_or_insert_default().describe(body),
            b'D' => self.capture_row(body, cx)?,
            b'E' | b'N' => match ServerMessage::parse(body) {
                Ok(error) if tag == b'E' => self.server_error(&error, cx)?,
                Ok(notice) => {
                    let notice = self.render(&notice, cx);
                    cx.messages.push(Message::Verbatim(notice));
                }
                Err(error) => return Err(self.protocol_violated(error, cx)),
            },
            b'S' => match parameter_status(body) {
                Ok((b"client_encoding", value)) => {
                    self.quoting.client_encoding = value.to_str_lossy().into_owned()
                }
                Ok((b"standard_conforming_strings", value)) => {
                    self.quoting.standard_conforming_strings = value == b"on"
                }
                Ok(_) => {}
                Err(error) => return Err(self.protocol_violated(error, cx)),
            },
            b'A' => {}
            b'G' | b'H' | b'W' => self.copy_begins(tag, cx)?,
            b'c' if self.copy.is_receiving() => {}
            b'Z' => return Err(self.protocol_violated(ProtocolError::Malformed(tag), cx)),
            _ => return Err(self.protocol_violated(ProtocolError::UnexpectedTag(tag), cx)),
        }
        Ok(())
    }

    /// For stderr.
    pub(super) fn render(&self, message: &ServerMessage, cx: &Context) -> BString {
        self.render_with(message, cx.rules.verbatim_errors, cx)
    }

    pub(super) fn render_with(
        &self,
        message: &ServerMessage,
        shows_passwords: bool,
        cx: &Context,
    ) -> BString {
        let query = self.query_text(cx);
        let text = message.render(query.as_deref(), &self.quoting.client_encoding);
        if shows_passwords {
            return text;
        }
        let (sql, lossy) = (
            query.as_deref().unwrap_or_default().to_str_lossy(),
            text.to_str_lossy(),
        );
        // An excerpt may begin within a password, and a faulty statement may have one anywhere.
        let shown = match message.sqlstate() == SYNTAX_ERROR || redact_sql(&sql) != sql {
            true => redact_server_error(&lossy, &sql),
            false => redact_sql(&lossy),
        };
        if shown == lossy { text } else { shown.into() }
    }

    #[inline]
    fn result_complete(&mut self, tag: &[u8], cx: &mut Context) -> Result<(), Step> {
        if let Some(position) = self.answering()
            && let Some(rows) = row_count(tag)
        {
            self.rows_of_try.push((position, rows));
            let tally = &mut cx.commands[self.command_index(position, cx.workload)];
            if [b"SELE", b"UPDA", b"DELE", b"MERG"]
                .iter()
                .any(|verb| tag.starts_with(*verb))
            {
                tally.searches += 1;
                tally.empty_searches += u64::from(rows == 0);
            }
        }
        if self.copy.is_under_way() {
            self.copy.complete();
        }
        if self.reply.capturing {
            self.capture_result(cx)?;
        }
        // pgbench reads a pipeline a statement at a time, and numbers results within each read.
        if self.in_pipeline {
            self.reply.answered += 1;
            self.reply.result_number = 0;
        } else {
            self.reply.result_number += 1;
        }
        Ok(())
    }

    #[inline]
    fn ready_for_query(&mut self, cx: &mut Context) -> Result<(), Step> {
        if self.awaiting == Awaiting::Pipeline {
            let (id, syncs) = (self.id, self.reply.syncs);
            cx.trace(|| format!("client {id} pipeline ending, ongoing syncs: {syncs}"));
            if syncs > 1 {
                self.trace_receiving(cx);
            }
            self.reply.result_number += 1;
        }
        self.reply.syncs = self.reply.syncs.saturating_sub(1);
        if self.reply.syncs > 0 {
            return Ok(());
        }
        self.in_pipeline = false;
        self.reply.queued.clear();
        self.reply.answered = 0;
        Err(
            match std::mem::replace(&mut self.awaiting, Awaiting::Nothing) {
                Awaiting::Statement => self.statement_answered(cx),
                Awaiting::Pipeline => self.complete_command(cx),
                Awaiting::Prepare(position) => self.after_prepare(position, cx),
                Awaiting::Drain(cause) => self.roll_back_once_sent(Verdict::Failed(cause), cx),
                Awaiting::Rollback(verdict) => self.conclude(verdict, cx),
                Awaiting::CopyFailure(verdict) => self.roll_back_once_sent(verdict, cx),
                Awaiting::Nothing | Awaiting::Room | Awaiting::LastRows(_) => {
                    self.protocol_violated(ProtocolError::UnexpectedTag(b'Z'), cx)
                }
            },
        )
    }

    #[inline]
    fn statement_answered(&mut self, cx: &mut Context) -> Step {
        if let Some(cause) = self.reply.failure {
            return self.roll_back(Verdict::Failed(cause), cx);
        }
        if self.reply.result_number == 0 {
            cx.error(format!(
                "client {} command {}: no results",
                self.id, self.position
            ));
            return Step::Abort;
        }
        if self.reply.capturing
            && let Err(step) = self.capture_last_result(cx)
        {
            return step;
        }
        self.complete_command(cx)
    }
}

/// Passes over whole rows, and the descriptions and acknowledgements that come before them.
#[inline]
fn skip_rows(mut bytes: &[u8]) -> &[u8] {
    while let Ok(Some(header)) = Header::parse(bytes)
        && matches!(header.tag, b'D' | b'T' | b'2')
        && let Some(rest) = bytes.get(HEADER_LEN + header.body_len..)
    {
        bytes = rest;
    }
    bytes
}

/// The number that ends a command tag such as `SELECT 12` or `INSERT 0 1`.
#[inline]
fn row_count(tag: &[u8]) -> Option<u64> {
    if let [.., b' ', digit @ b'0'..=b'9', 0] = tag {
        return Some((digit - b'0').into());
    }
    let tag = tag.strip_suffix(b"\0")?;
    let start = tag.iter().rposition(|byte| !byte.is_ascii_digit())? + 1;
    let append =
        |count: u64, digit: &u8| count.wrapping_mul(10).wrapping_add((digit - b'0').into());
    (start < tag.len()).then(|| tag[start..].iter().fold(0, append))
}

/// Refuses to wait for the rest of a message that could not be used anyway.
fn check_partial(header: Header) -> Result<(), ProtocolError> {
    if !b"12nCIZTDENSAGHWc".contains(&header.tag) {
        return Err(ProtocolError::UnexpectedTag(header.tag));
    }
    header.check_keepable()
}
