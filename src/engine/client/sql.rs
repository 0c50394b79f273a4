//! Statements and pipelines, as the messages that libpq would send for them.

use super::context::joined;
use super::{Awaiting, Client, Context, Step};
use crate::postgres::wire::frontend::{self, Protocol};
use crate::script::{Copying, Op, Sql};

/// A pipeline is built whole before it is sent, so a runaway one must be stopped.
const PIPELINE_BYTE_LIMIT: usize = 1 << 30;

impl Client {
    /// Sends a statement, or only queues it when a pipeline is open.
    #[inline(always)]
    pub(super) fn send_statement(&mut self, sql: &Sql, cx: &mut Context) -> Result<(), Step> {
        if self.in_pipeline {
            self.check_pipelinable(sql, cx)?;
        }
        let index = self.command_index(self.position, cx.workload);
        match self.protocol_for(sql, cx) {
            Protocol::Simple => return Err(self.send_simple(sql, cx)),
            _ if sql.has_list(&self.variables) => {
                self.queue_with_lists(sql, cx)?;
                return self.send_queued_statement(cx);
            }
            _ if sql.varies() => self.parse_afresh(sql, b"", cx),
            Protocol::Extended => {
                cx.trace(|| joined(format!("client {} sending ", self.id), sql.parameterized()));
                frontend::parse(&mut self.outgoing, b"", sql.parameterized());
            }
            Protocol::Prepared => {
                self.prepare(self.position, sql, cx)?;
                let (id, workload) = (self.id, cx.workload);
                cx.trace(move || format!("client {id} sending {}", workload.statement_name(index)));
            }
        }
        let start = self.outgoing.len();
        (self.outgoing).extend_from_slice(cx.workload.bind_head(index));
        frontend::finish_bind(
            &mut self.outgoing,
            start,
            sql.parameters(),
            |parameter, out| parameter.write(&self.variables, out),
        );
        self.send_queued_statement(cx)
    }

    fn send_simple(&mut self, sql: &Sql, cx: &mut Context) -> Step {
        frontend::query(&mut self.outgoing, |out| {
            sql.write_simple(&self.variables, &self.quoting, out)
        });
        cx.trace(|| {
            joined(
                format!("client {} sending ", self.id),
                self.simple_text(sql),
            )
        });
        self.exchange(Awaiting::Statement, cx)
    }

    #[inline]
    pub(super) fn protocol_for(&self, sql: &Sql, cx: &Context) -> Protocol {
        match sql.copying.is_some() && !self.in_pipeline {
            true => Protocol::Simple,
            false => cx.workload.protocol,
        }
    }

    #[inline]
    fn send_queued_statement(&mut self, cx: &mut Context) -> Result<(), Step> {
        if self.in_pipeline {
            self.reply.queued.push(self.position);
            return Ok(());
        }
        self.queue_sync();
        Err(self.exchange(Awaiting::Statement, cx))
    }

    #[inline(never)]
    pub(super) fn parse_afresh(&mut self, sql: &Sql, name: &[u8], cx: &mut Context) {
        let mut text = std::mem::take(&mut cx.scratch);
        text.clear();
        sql.write_with_parameters(Some(&self.variables), &mut text);
        cx.trace(|| joined(format!("client {} sending ", self.id), &text));
        frontend::parse(&mut self.outgoing, name, &text);
        cx.scratch = text;
    }

    #[inline]
    fn check_pipelinable(&self, sql: &Sql, cx: &mut Context) -> Result<(), Step> {
        if let Some(capture) = &sql.capture {
            let name = capture.kind.name();
            return Err(self.abort_in(
                name,
                &format!("\\{name} is not allowed in pipeline mode"),
                cx,
            ));
        }
        if let Some(Copying::Rows | Copying::File(_)) = sql.copying {
            return Err(self.abort_in("SQL", "COPY is not allowed in pipeline mode", cx));
        }
        if self.outgoing.len() > PIPELINE_BYTE_LIMIT {
            return Err(self.abort_in("SQL", "the pipeline is larger than 1 GB", cx));
        }
        Ok(())
    }

    /// Prepares the statement at `position` in a round trip of its own, unless that was done.
    #[inline]
    fn prepare(&mut self, position: u32, sql: &Sql, cx: &mut Context) -> Result<(), Step> {
        match self.is_prepared(self.command_index(position, cx.workload)) {
            true => Ok(()),
            false => self.send_parse(position, sql, cx),
        }
    }

    #[cold]
    fn send_parse(&mut self, position: u32, sql: &Sql, cx: &mut Context) -> Result<(), Step> {
        let index = self.command_index(position, cx.workload);
        self.mark_prepared(index);
        let name = cx.workload.statement_name(index);
        cx.trace(|| format!("client {} preparing {name}", self.id));
        if self.in_pipeline {
            cx.error("synchronous command execution functions are not allowed in pipeline mode");
            return Ok(());
        }
        frontend::parse(&mut self.outgoing, name.as_bytes(), sql.parameterized());
        self.queue_sync();
        Err(self.exchange(Awaiting::Prepare(position), cx))
    }

    /// Goes on with the command that needed the statement at `position` prepared.
    pub(super) fn after_prepare(&mut self, position: u32, cx: &mut Context) -> Step {
        let done = match &self.command(cx.workload).op {
            Op::Sql(sql) => self.send_statement(sql, cx),
            _ => self.prepare_pipeline(position + 1, cx),
        };
        done.err().unwrap_or_else(|| {
            self.in_pipeline = true;
            self.complete_command(cx)
        })
    }

    pub(super) fn start_pipeline(&mut self, cx: &mut Context) -> Result<(), Step> {
        let protocol = cx.workload.protocol;
        if protocol == Protocol::Simple {
            let reason = "cannot use pipeline mode with the simple query protocol";
            return Err(self.abort_in("startpipeline", reason, cx));
        }
        if self.in_pipeline {
            return Err(self.abort_in("startpipeline", "already in pipeline mode", cx));
        }
        let index = self.command_index(self.position, cx.workload);
        if protocol == Protocol::Prepared && !self.is_prepared(index) {
            self.mark_prepared(index);
            self.prepare_pipeline(self.position + 1, cx)?;
        }
        self.in_pipeline = true;
        Ok(())
    }

    /// Prepares each statement from `first` up to `\endpipeline`, in untaken branches too.
    fn prepare_pipeline(&mut self, first: u32, cx: &mut Context) -> Result<(), Step> {
        let commands = &self.script(cx.workload).program.commands[first as usize..];
        for (position, command) in (first..).zip(commands) {
            match &command.op {
                Op::EndPipeline => break,
                Op::Sql(sql) if !sql.varies() => self.prepare(position, sql, cx)?,
                _ => {}
            }
        }
        Ok(())
    }

    pub(super) fn sync_pipeline(
        &mut self,
        command_name: &str,
        cx: &mut Context,
    ) -> Result<(), Step> {
        if !self.in_pipeline {
            return Err(self.abort_in(command_name, "not in pipeline mode", cx));
        }
        self.queue_sync();
        Ok(())
    }

    pub(super) fn end_pipeline(&mut self, cx: &mut Context) -> Step {
        let synced = self.sync_pipeline("endpipeline", cx);
        synced
            .err()
            .unwrap_or_else(|| self.exchange(Awaiting::Pipeline, cx))
    }

    #[inline]
    pub(super) fn queue_sync(&mut self) {
        self.outgoing.extend_from_slice(frontend::SYNC);
        self.reply.syncs += 1;
    }

    /// Hands `outgoing` to the caller, and expects the reply to it.
    #[inline]
    pub(super) fn exchange(&mut self, awaiting: Awaiting, cx: &mut Context) -> Step {
        if matches!(
            awaiting,
            Awaiting::Statement | Awaiting::Pipeline | Awaiting::Rollback(_)
        ) {
            self.trace_receiving(cx);
        }
        let capture = match awaiting {
            Awaiting::Statement => self.command(cx.workload).op.capture().map(|it| it.kind),
            _ => None,
        };
        self.awaiting = awaiting;
        self.reply.expect(capture);
        Step::Send
    }

    /// The text that the server is working on, which an error's position points into.
    pub(super) fn query_text(&self, cx: &Context) -> Option<Vec<u8>> {
        let position = self.answering()?;
        let Op::Sql(sql) = &self.script(cx.workload).program.commands[position as usize].op else {
            return None;
        };
        match (self.protocol_for(sql, cx), self.awaiting) {
            (Protocol::Simple, _) => Some(self.simple_text(sql)),
            _ if sql.varies() || sql.has_list(&self.variables) => {
                let mut text = Vec::new();
                sql.write_with_parameters(Some(&self.variables), &mut text);
                Some(text)
            }
            (Protocol::Extended, _) | (_, Awaiting::Prepare(_)) => {
                Some(sql.parameterized().to_vec())
            }
            (Protocol::Prepared, _) => None,
        }
    }

    /// The position of the statement whose result comes next.
    #[inline]
    pub(super) fn answering(&self) -> Option<u32> {
        match self.awaiting {
            Awaiting::Statement => Some(self.position),
            Awaiting::Prepare(position) => Some(position),
            Awaiting::Pipeline => self.reply.queued.get(self.reply.answered).copied(),
            _ => None,
        }
    }

    pub(super) fn simple_text(&self, sql: &Sql) -> Vec<u8> {
        let mut text = Vec::new();
        sql.write_simple(&self.variables, &self.quoting, &mut text);
        text
    }

    #[inline]
    fn is_prepared(&self, index: usize) -> bool {
        let word = self.prepared.get(index / 64);
        word.is_some_and(|word| word >> (index % 64) & 1 == 1)
    }

    fn mark_prepared(&mut self, index: usize) {
        if self.prepared.len() <= index / 64 {
            self.prepared.resize(index / 64 + 1, 0);
        }
        self.prepared[index / 64] |= 1 << (index % 64);
    }
}
