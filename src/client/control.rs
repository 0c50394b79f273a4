//! The commands that pgbench lacks: loops, `\setup`, assertions, `\rollback` and feeds.

use super::commands::Flow;
use super::context::joined;
use super::{Client, Context, Message, Step};
use crate::script::{Command, Expr, Next, Op};
use crate::stats::{FailureCause, Verdict};

/// How much text a loop generates before it gives the others a turn.
const TEXT_PER_TURN: usize = 16 << 10;

impl Client {
    /// Runs the `\setup` of every script, and ends in [`Step::Ready`].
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

    /// Moves to the first script from `script` on that has a `\setup`.
    pub(super) fn enter_setup(&mut self, script: usize, cx: &Context) -> Flow {
        let mut scripts = cx.workload.scripts.iter().enumerate().skip(script);
        let found = scripts.find_map(|(number, script)| Some((number, script.program.setup?)));
        self.setting_up = found.is_some();
        let (number, setup) = found.ok_or(Step::Ready)?;
        (self.script, self.position, self.seeking_branch) = (number as u32, setup as u32, false);
        Ok(setup + 1)
    }

    #[inline(never)]
    pub(super) fn execute_control(&mut self, command: &Command, cx: &mut Context) -> Flow {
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
            Op::EndFor { start } => self.repeat(*start, cx),
            Op::Setup { end } => Ok(end + 1),
            Op::EndSetup if self.in_pipeline || self.reply.in_block => Err(self.abort_in(
                "endsetup",
                "a transaction block or a pipeline is still open",
                cx,
            )),
            Op::EndSetup => {
                // The next script's commands are not the ones that the caller is walking through.
                self.position = self.enter_setup(self.script as usize + 1, cx)? as u32;
                Err(Step::Yield)
            }
            Op::Assert { condition, message } => {
                let holds =
                    cx.evaluator
                        .condition(condition, &mut self.variables, &mut self.stream);
                match self.evaluated(holds, command, cx)? {
                    true => Ok(next),
                    false => Err(self.fail_assertion(message.as_ref(), command, cx)),
                }
            }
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
            _ => unreachable!("pgbench's commands are executed by the caller"),
        }
    }

    fn repeat(&mut self, start: usize, cx: &mut Context) -> Flow {
        let Op::For(header) = &self.script(cx.workload).program.commands[start].op else {
            unreachable!("the compiler has matched each loop's ends");
        };
        if !header.advance(&mut self.variables) {
            return Ok(self.position as usize + 1);
        }
        if cx.evaluator.text_volume() > TEXT_PER_TURN {
            cx.evaluator.take_text_volume();
            self.position = start as u32 + 1;
            return Err(Step::Yield);
        }
        Ok(start + 1)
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
        match self.setting_up {
            true => self.abort_in("assert", "the connection could not be set up", cx),
            false => self.abandon(Verdict::Failed(FailureCause::Assertion), cx),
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
        self.roll_back(verdict, cx)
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
