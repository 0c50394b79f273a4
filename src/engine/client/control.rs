//! The commands that pgbench lacks: loops, `\once`, `\setup`, assertions, `\rollback` and feeds.

use super::commands::NextPosition;
use super::context::joined;
use super::{Awaiting, Client, Context, Message, Step, Workload};
use crate::base::stats::{FailureCause, Verdict};
use crate::script::{Command, Expr, Next, Op, Preamble};

/// How much text a loop generates before it gives the others a turn.
const TEXT_PER_TURN: usize = 16 << 10;

impl Client {
    pub fn preamble(&self) -> Preamble {
        self.preamble
    }

    /// Whether a new connection needs [`Client::set_up`].
    pub fn has_preamble(&self, workload: &Workload) -> bool {
        (workload.scripts.iter()).any(|script| script.program.preamble(self.preamble).is_some())
    }

    /// Runs the `\setup` of every script, or else every `\once`, and ends in [`Step::Ready`].
    pub fn set_up(&mut self, cx: &mut Context) -> Step {
        self.stream.begin(cx.now);
        match self.enter_setup(0, cx) {
            Ok(position) => {
                self.position = position as u32;
                self.run(cx)
            }
            Err(step) => step,
        }
    }

    /// Moves to the first script from `script` on that has such a block.
    pub(super) fn enter_setup(&mut self, script: usize, cx: &Context) -> NextPosition {
        let mut scripts = cx.workload.scripts.iter().enumerate().skip(script);
        let found = scripts
            .find_map(|(number, script)| Some((number, script.program.preamble(self.preamble)?)));
        self.setting_up = found.is_some();
        let (number, setup) = found.ok_or(Step::Ready)?;
        (self.script, self.position, self.seeking_branch) = (number as u32, setup as u32, false);
        Ok(setup + 1)
    }

    #[inline(never)]
    pub(super) fn execute_control(&mut self, command: &Command, cx: &mut Context) -> NextPosition {
        let next = self.position as usize + 1;
        match &command.op {
            Op::For(header) => {
                let enters = cx
                    .evaluator
                    .enter_loop(header, &mut self.variables, &mut self.stream);
                match self.evaluated(enters, command, cx)? {
                    true => Ok(next),
                    false => Ok(header.end + 1),
                }
            }
            Op::While { condition, end } => match self.holds(condition, command, cx)? {
                true => Ok(next),
                false => Ok(end + 1),
            },
            Op::EndWhile { start } => self.go_back_to(*start, cx),
            Op::Foreach { depth, end } => match self.enter_foreach(*depth, cx)? {
                true => Ok(next),
                false => Ok(end + 1),
            },
            Op::EndForeach { start } => self.repeat_foreach(*start, cx),
            Op::Break { start } => {
                let end = self.script(cx.workload).program.commands[*start]
                    .op
                    .end_of_loop();
                Ok(end.expect("the compiler has found each \\break its loop") + 1)
            }
            Op::EndCopy => Err(self.end_copy(cx)),
            Op::Preamble { end, .. } | Op::CopyRows { end } => Ok(end + 1),
            Op::EndPreamble(kind) if self.in_pipeline || self.reply.in_block => Err(self.abort_in(
                &format!("end{}", kind.name()),
                "a transaction block or a pipeline is still open",
                cx,
            )),
            Op::EndPreamble(_) => {
                // The next script's commands are not the ones that the caller is walking through.
                self.position = self.enter_setup(self.script as usize + 1, cx)? as u32;
                Err(Step::Yield)
            }
            Op::Assert { condition, message } => match self.holds(condition, command, cx)? {
                true => Ok(next),
                false => Err(self.fail_assertion(message.as_ref(), command, cx)),
            },
            // Nothing of the pipeline has been sent, so its work would be counted without being done.
            Op::Rollback if self.in_pipeline => {
                Err(self.abort_in("rollback", "\\rollback is not allowed in pipeline mode", cx))
            }
            Op::Rollback => Err(self.abandon(Verdict::RolledBack, cx)),
            Op::Next(row) => {
                let clients = cx.rules.setting.clients;
                match row.take_row(&mut self.variables, &mut self.stream, clients) {
                    true => Ok(next),
                    false => Err(self.run_out(row, command, cx)),
                }
            }
            _ => unreachable!("the caller executes pgbench's commands, and those of tight loops"),
        }
    }

    fn holds(
        &mut self,
        condition: &Expr,
        command: &Command,
        cx: &mut Context,
    ) -> Result<bool, Step> {
        let holds = (cx.evaluator).condition(condition, &mut self.variables, &mut self.stream);
        self.evaluated(holds, command, cx)
    }

    #[inline(always)]
    pub(super) fn repeat(&mut self, start: usize, cx: &mut Context) -> NextPosition {
        let Op::For(header) = &self.script(cx.workload).program.commands[start].op else {
            unreachable!("the compiler has matched each loop's ends");
        };
        if !header.advance(&mut self.variables) {
            return Ok(self.position as usize + 1);
        }
        self.go_back_to(start + 1, cx)
    }

    #[inline]
    pub(super) fn go_back_to(&mut self, position: usize, cx: &mut Context) -> NextPosition {
        if cx.evaluator.text_volume() > TEXT_PER_TURN {
            cx.evaluator.take_text_volume();
            self.position = position as u32;
            return Err(Step::Yield);
        }
        Ok(position)
    }

    fn fail_assertion(
        &mut self,
        message: Option<&Expr>,
        command: &Command,
        cx: &mut Context,
    ) -> Step {
        let index = self.command_index(self.position, cx.workload);
        if cx.workload.is_first_report(index) || cx.rules.verbose_errors || self.setting_up {
            let text = match message {
                Some(message) => cx
                    .evaluator
                    .message(message, &mut self.variables, &self.stream)
                    .map(<[u8]>::to_vec),
                None => Ok(command.label.to_vec()),
            };
            // A message that cannot be worked out must not hide the failure that it is about.
            let text = text.unwrap_or_else(|_| command.label.to_vec());
            let (id, position, script) = (self.id, self.position, self.script);
            let intro = format!(
                "client {id} failed an assertion in command {position} of script {script}: "
            );
            cx.messages.push(Message::Warning(joined(intro, text)));
        }
        match self.setting_up.then_some(self.preamble) {
            Some(Preamble::Setup) => {
                self.abort_in("assert", "the connection could not be set up", cx)
            }
            Some(Preamble::Once) => self.abort_in("assert", "the run cannot start", cx),
            None => self.abandon(Verdict::Failed(FailureCause::Assertion), cx),
        }
    }

    fn run_out(&mut self, next: &Next, command: &Command, cx: &mut Context) -> Step {
        cx.clients_out_of_rows += 1;
        if cx
            .workload
            .is_first_report(self.command_index(self.position, cx.workload))
        {
            let (name, rows) = (&command.words[1], next.feed.rows());
            cx.info(|| {
                format!("feed \"{name}\" is running out: each client ends when it has used its share of the {rows} unique rows")
            });
        }
        self.discard_pipeline();
        Step::Finish
    }

    /// Ends the transaction from within the script.
    fn abandon(&mut self, verdict: Verdict, cx: &mut Context) -> Step {
        self.discard_pipeline();
        cx.refresh();
        if !self.copy.is_sending() {
            return self.roll_back(verdict, cx);
        }
        self.fail_copy();
        self.exchange(Awaiting::CopyFailure(verdict), cx)
    }

    /// Nothing of an open pipeline has been sent, and a Sync would commit it.
    fn discard_pipeline(&mut self) {
        if std::mem::take(&mut self.in_pipeline) {
            self.outgoing.clear();
            self.reply.queued.clear();
            self.reply.syncs = 0;
        }
    }
}
