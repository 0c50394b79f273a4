//! A transaction without a server, for `rbench check`. Nothing is sent, slept or run in a shell.

use bstr::{BString, ByteSlice, ByteVec};

use super::commands::NextPosition;
use super::{Client, Context, Message, Step};
use crate::script::{Command, Copying, Op};

/// A sample ends here, however long its loops are.
const MOST_COMMANDS: usize = 100_000;
const MOST_BYTES: usize = 16 << 20;

/// What stands in for a value that only a server or a shell could give.
const ASSUMED_VALUE: &str = "1";

#[derive(Default)]
pub struct Sample {
    /// SQL, and comments on all else.
    pub text: BString,
    /// Whether any value was made up.
    pub has_assumed: bool,
    pub is_out_of_rows: bool,
    /// The script and the command that could not be evaluated, and why.
    pub failure: Option<((usize, usize), BString)>,
}

impl Sample {
    fn comment(&mut self, text: impl AsRef<[u8]>) {
        for line in text.as_ref().lines() {
            self.text.push_str([b"-- ", line, b"\n"].concat());
        }
    }
}

impl Client {
    /// Goes through a script, or for `None` through all the blocks of [`Client::set_up`].
    pub fn rehearse(&mut self, script: Option<usize>, cx: &mut Context) -> Sample {
        let mut sample = Sample::default();
        self.stream.begin(cx.refresh());
        (self.script, self.seeking_branch) = (script.unwrap_or(0) as u32, false);
        let mut flow = script.map_or_else(|| self.enter_setup(0, cx), |_| Ok(0));
        let mut generated = 0;
        for _ in 0..MOST_COMMANDS {
            match flow {
                Ok(position) => self.position = position as u32,
                Err(Step::Yield) => {}
                Err(step) => {
                    self.end_rehearsal(step, &mut sample, cx);
                    return sample;
                }
            }
            generated += cx.evaluator.take_text_volume();
            if generated.max(sample.text.len()) > MOST_BYTES {
                break;
            }
            flow = match self
                .script(cx.workload)
                .program
                .commands
                .get(self.position as usize)
            {
                Some(command) => self.rehearse_command(command, &mut sample, cx),
                None => Err(Step::Ready),
            };
        }
        sample.comment("and so on");
        sample
    }

    fn rehearse_command(
        &mut self,
        command: &Command,
        sample: &mut Sample,
        cx: &mut Context,
    ) -> NextPosition {
        match &command.op {
            Op::Sql(sql) => {
                let text = self.simple_text(sql);
                let text = text.trim_ascii_end();
                sample.text.push_str(text);
                let may_end_in_comment = text
                    .lines()
                    .next_back()
                    .is_some_and(|line| line.contains_str("--"));
                sample.text.push_str(match text.ends_with(b";") {
                    true => "\n",
                    false if may_end_in_comment => "\n;\n",
                    false => ";\n",
                });
                if let Some(Copying::File(file)) = &sql.copying {
                    sample.comment(format!("the rows of {}", file.path.display()));
                }
            }
            Op::Rollback => {
                sample.text.push_str("ROLLBACK;\n");
                return Err(Step::Ready);
            }
            Op::Sleep(_)
            | Op::Shell { .. }
            | Op::StartPipeline
            | Op::SyncPipeline
            | Op::EndPipeline => sample.comment(&command.label),
            Op::Row(fields) => {
                let (variables, stream, text) =
                    (&mut self.variables, &mut self.stream, &mut sample.text);
                let written =
                    (cx.evaluator).write_row(fields, variables, stream, &self.quoting, text);
                self.evaluated(written, command, cx)?;
            }
            Op::EndCopy => sample.text.push_str("\\.\n"),
            Op::Foreach { .. } => sample.comment("for each row:"),
            Op::EndForeach { .. } => sample.comment("and so on for the other rows"),
            Op::EndWhile { start } if self.asks_outside_since(*start, cx) => {
                sample.comment("and again, if the answers say so")
            }
            Op::Assert { .. } | Op::CopyRows { .. } => {}
            _ => return self.execute(command, cx),
        }
        let symbols = &cx.workload.symbols;
        for slot in command.op.targets(symbols) {
            if !self.variables.is_set(slot) {
                self.variables.set_text(slot, ASSUMED_VALUE.as_bytes());
                sample.has_assumed = true;
                sample.comment(format!(
                    "assuming that :{} is {ASSUMED_VALUE}",
                    symbols.name(slot)
                ));
            }
        }
        Ok(self.position as usize + 1)
    }

    /// Whether a server or a shell, and so no sample, may decide how long a loop goes on.
    fn asks_outside_since(&self, start: usize, cx: &Context) -> bool {
        let body = &self.script(cx.workload).program.commands[start..self.position as usize];
        body.iter().any(|Command { op, .. }| {
            op.capture().is_some()
                || matches!(
                    op,
                    Op::Shell {
                        target: Some(_),
                        ..
                    }
                )
        })
    }

    fn end_rehearsal(&self, step: Step, sample: &mut Sample, cx: &mut Context) {
        let reason = cx.messages.drain(..).find_map(|message| match message {
            Message::Error(text) => Some(text),
            _ => None,
        });
        sample.is_out_of_rows = step == Step::Finish;
        sample.failure =
            reason.map(|reason| ((self.script as usize, self.position as usize), reason));
    }
}
