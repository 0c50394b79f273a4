//! The walk through a script, and its meta-commands.

use bstr::{BString, ByteSlice};

use super::context::joined;
use super::{Awaiting, Client, Context, Message, Step};
use crate::base::stats::{NEVER, Verdict};
use crate::script::{Command, EvalError, Expr, Op, is_variable_name};

/// How many commands a client runs without waiting before it gives the others a turn.
const COMMANDS_PER_TURN: usize = 512;

const EVALUATION_FAILED: &str = "evaluation of meta-command failed";
const ASSIGNMENT_FAILED: &str = "assignment of meta-command failed";
const EXECUTION_FAILED: &str = "execution of meta-command failed";
/// The one failure for which pgbench gives no reason.
const NO_VALUE: &str =
    "a variable is empty, or NULL from \\gset, where a number or a boolean is needed";

/// How a shell command ended.
#[derive(Debug)]
pub enum ShellResult {
    /// It could not be started, or was a `\shell` that exited with an error.
    Failed,
    /// The start of the first line that it printed, if that was asked for.
    Output(Vec<u8>),
}

/// Where a command leads: on to the one at this position, or out to the caller.
pub(super) type NextPosition = Result<usize, Step>;

impl Client {
    /// Goes on after [`Step::Sleep`] or [`Step::Yield`].
    pub fn resume(&mut self, cx: &mut Context) -> Step {
        match self.awaiting {
            _ if self.sleeping => self.complete_command(cx),
            Awaiting::Room => self.continue_copy(cx),
            Awaiting::LastRows(verdict) => {
                self.awaiting = Awaiting::Nothing;
                self.roll_back(verdict, cx)
            }
            _ => self.run(cx),
        }
    }

    /// Goes on after [`Step::Shell`].
    pub fn shell_finished(&mut self, result: ShellResult, cx: &mut Context) -> Step {
        let command = self.command(cx.workload);
        let Op::Shell { target, .. } = command.op else {
            unreachable!("only a shell command waits for a shell");
        };
        let words = &command.words[if target.is_some() { 2 } else { 1 }..];
        let program = &words[0];
        let complaint = match (result, target) {
            (ShellResult::Output(_), None) => return self.complete_command(cx),
            (ShellResult::Failed, _) => "could not launch shell command".into(),
            (ShellResult::Output(line), _) if line.is_empty() => {
                "could not read result of shell command".into()
            }
            (ShellResult::Output(line), Some(slot)) => match shell_integer(&line) {
                Some(_) if !is_variable_name(&command.words[1]) => {
                    cx.error(format!(
                        "setshell: invalid variable name: \"{}\"",
                        command.words[1]
                    ));
                    return self.abort_in("setshell", EXECUTION_FAILED, cx);
                }
                Some(value) => {
                    let name = words
                        .get(1)
                        .map_or(b"(null)".as_bstr(), |word| word.as_bstr());
                    let line = line.as_bstr();
                    cx.trace(|| {
                        format!("{program}: shell parameter name: \"{name}\", value: \"{line}\"")
                    });
                    self.variables.set_int(slot, value.into());
                    return self.complete_command(cx);
                }
                None => format!(
                    "shell command must return an integer (not \"{}\")",
                    line.as_bstr()
                ),
            },
        };
        cx.error(format!("{program}: {complaint}"));
        let name = if target.is_some() {
            "setshell"
        } else {
            "shell"
        };
        self.abort_in(name, EXECUTION_FAILED, cx)
    }

    /// Ends the command that was waited for, and runs those after it.
    #[inline]
    pub(super) fn complete_command(&mut self, cx: &mut Context) -> Step {
        self.sleeping = false;
        if cx.rules.time_commands {
            self.time_command(cx);
        }
        self.position += 1;
        if self.position as usize == self.script(cx.workload).program.commands.len() {
            // Nothing has run since the caller read the clock.
            return self.end_of_script(cx);
        }
        self.run(cx)
    }

    /// Runs commands from `position` until one has to wait.
    pub(super) fn run(&mut self, cx: &mut Context) -> Step {
        let commands = &self.script(cx.workload).program.commands;
        let time_commands = cx.rules.time_commands && !self.copy.is_sending();
        if time_commands {
            self.command_began = cx.now;
        }
        for _ in 0..COMMANDS_PER_TURN {
            let Some(command) = commands.get(self.position as usize) else {
                cx.refresh();
                return self.end_of_script(cx);
            };
            let next = match self.execute(command, cx) {
                Ok(next) => next,
                Err(step) => return step,
            };
            if time_commands {
                cx.refresh();
                self.time_command(cx);
            }
            self.position = next as u32;
        }
        Step::Yield
    }

    #[inline]
    fn end_of_script(&mut self, cx: &mut Context) -> Step {
        if self.in_pipeline {
            let id = self.id;
            cx.error(format!(
                "client {id} aborted: end of script reached with pipeline open"
            ));
            return Step::Abort;
        }
        Step::End(Verdict::Succeeded)
    }

    pub(super) fn time_command(&mut self, cx: &mut Context) {
        if self.setting_up || self.copy.is_sending() {
            return;
        }
        let index = self.command_index(self.position, cx.workload);
        cx.commands[index]
            .latency
            .record(cx.now - self.command_began);
        self.command_began = cx.now;
    }

    #[inline(always)]
    pub(super) fn execute(&mut self, command: &Command, cx: &mut Context) -> NextPosition {
        let next = self.position as usize + 1;
        if cx.rules.debug {
            self.trace_meta_command(command, cx);
        }
        match &command.op {
            Op::Sql(sql) => self.send_statement(sql, cx)?,
            Op::Set { slot, expr } => {
                let done = cx
                    .evaluator
                    .assign(*slot, expr, &mut self.variables, &mut self.stream);
                self.evaluated(done, command, cx)?;
            }
            Op::If {
                condition,
                otherwise,
            } => return self.branch(condition, *otherwise, command, cx),
            Op::Elif {
                condition,
                otherwise,
                ..
            } if self.seeking_branch => {
                return self.branch(condition, *otherwise, command, cx);
            }
            Op::Elif { end, .. } | Op::Else { end } => return Ok(end + 1),
            Op::EndIf => {}
            Op::Sleep(sleep) => {
                let length = cx.evaluator.sleep_micros(sleep, &self.variables);
                let length = length
                    .map_err(|error| self.abort_for(&error, "sleep", EXECUTION_FAILED, cx))?;
                if length > 0 {
                    self.sleeping = true;
                    return Err(Step::Sleep(cx.refresh() + length.min(NEVER)));
                }
            }
            Op::Shell { command, target } => {
                let name = if target.is_some() {
                    "setshell"
                } else {
                    "shell"
                };
                let line = cx.evaluator.shell_line(command, &self.variables);
                let line =
                    line.map_err(|error| self.abort_for(&error, name, EXECUTION_FAILED, cx))?;
                return Err(Step::Shell {
                    line: line.into(),
                    capture_output: target.is_some(),
                });
            }
            Op::StartPipeline => self.start_pipeline(cx)?,
            Op::SyncPipeline => self.sync_pipeline("syncpipeline", cx)?,
            Op::EndPipeline => return Err(self.end_pipeline(cx)),
            Op::EndFor { start } => return self.repeat(*start, cx),
            Op::Row(fields) => return self.add_row(fields, command, cx),
            _ => return self.execute_control(command, cx),
        }
        Ok(next)
    }

    #[inline(always)]
    fn branch(
        &mut self,
        condition: &Expr,
        otherwise: usize,
        command: &Command,
        cx: &mut Context,
    ) -> NextPosition {
        let taken = cx
            .evaluator
            .condition(condition, &mut self.variables, &mut self.stream);
        let taken = self.evaluated(taken, command, cx)?;
        let commands = &self.script(cx.workload).program.commands;
        self.seeking_branch = !taken && matches!(commands[otherwise].op, Op::Elif { .. });
        Ok(match (taken, self.seeking_branch) {
            (true, _) => self.position as usize + 1,
            (false, true) => otherwise,
            (false, false) => otherwise + 1,
        })
    }

    /// Passes on what an evaluation printed, and aborts if it failed.
    #[inline(always)]
    pub(super) fn evaluated<T>(
        &self,
        result: Result<T, EvalError>,
        command: &Command,
        cx: &mut Context,
    ) -> Result<T, Step> {
        if !cx.evaluator.debug_output.is_empty() {
            self.show_debug_values(cx);
        }
        result.map_err(|error| self.abort_evaluation(error, command, cx))
    }

    #[cold]
    fn abort_evaluation(&self, error: EvalError, command: &Command, cx: &mut Context) -> Step {
        let (name, reason) = match error.in_assignment() {
            true => ("set".into(), ASSIGNMENT_FAILED),
            false => (command.words[0].to_str_lossy(), EVALUATION_FAILED),
        };
        self.abort_for(&error, &name, reason, cx)
    }

    #[cold]
    fn show_debug_values(&self, cx: &mut Context) {
        let (script, command) = (self.script, self.position + 1);
        let lines = cx.evaluator.debug_output.drain(..).map(|value| {
            Message::Verbatim(format!("debug(script={script},command={command}): {value}\n").into())
        });
        cx.messages.extend(lines);
    }

    #[cold]
    fn trace_meta_command(&self, command: &Command, cx: &mut Context) {
        if !matches!(command.op, Op::Sql(_)) {
            let words = bstr::join(" ", &command.words);
            cx.trace(|| joined(format!("client {} executing \\", self.id), words));
        }
    }

    #[cold]
    fn abort_for(&self, error: &EvalError, name: &str, reason: &str, cx: &mut Context) -> Step {
        error
            .messages()
            .iter()
            .for_each(|line| cx.error(BString::clone(line)));
        let step = self.abort_in(name, reason, cx);
        if error.messages().is_empty() {
            cx.messages.push(Message::Advice(NO_VALUE));
        }
        step
    }

    #[cold]
    pub(super) fn abort_in(&self, command_name: &str, reason: &str, cx: &mut Context) -> Step {
        cx.error(format!(
            "client {} aborted in command {} ({command_name}) of script {}; {reason}",
            self.id, self.position, self.script
        ));
        Step::Abort
    }
}

/// A line as C's `strtol` reads it, cut to 32 bits as pgbench does. Blanks alone are 0.
fn shell_integer(line: &[u8]) -> Option<i32> {
    use std::num::IntErrorKind::{Empty, NegOverflow, PosOverflow};
    let wide = match line.trim_ascii().to_str().ok()?.parse::<i64>() {
        Ok(value) => value,
        Err(error) => match error.kind() {
            Empty => 0,
            PosOverflow => i64::MAX,
            NegOverflow => i64::MIN,
            _ => return None,
        },
    };
    Some(wide as i32)
}
