//! What a script leaves open: transaction blocks and pipelines.

use super::statement::Statement;
use crate::script::diagnostic::{Diagnostic, Span};
use crate::script::parse::{Text, is_among};
use crate::script::{Command, Op, Program};

/// Something that may be open.
#[derive(Clone)]
struct Opening {
    span: Span,
    /// Whether only some branches opened it. Whatever closes it later is then given the benefit
    /// of the doubt, as it may stand under the same condition.
    is_conditional: bool,
}

/// Follows one kind of thing through the branches of a script.
#[derive(Default)]
struct Tracker {
    open: Option<Opening>,
    /// For each `\if` around: the state that its next branch starts from, and that of the earlier ones.
    branches: Vec<(Option<Opening>, Option<Opening>)>,
    /// How many of the outer branches `close` has seen to, which keeps it linear.
    settled: usize,
}

impl Tracker {
    fn follow(&mut self, op: &Op) {
        match op {
            Op::If { .. } => self.branches.push((self.open.clone(), None)),
            Op::Elif { .. } | Op::Else { .. } => {
                if let Some((entry, earlier)) = self.branches.last_mut() {
                    *earlier = earlier.take().or(self.open.take());
                    self.open = match op {
                        Op::Else { .. } => entry.take(),
                        _ => entry.clone(),
                    };
                }
            }
            Op::EndIf => {
                if let Some((skipping, earlier)) = self.branches.pop() {
                    self.settled = self.settled.min(self.branches.len());
                    self.open = skipping.or(earlier).or(self.open.take());
                }
            }
            // It ends the script, and leaves nothing open.
            Op::Rollback => self.open = None,
            _ => {}
        }
    }

    fn open(&mut self, span: &Span) {
        self.open = Some(Opening {
            span: span.clone(),
            is_conditional: !self.branches.is_empty(),
        });
    }

    fn close(&mut self) {
        self.open = None;
        for (entry, _) in &mut self.branches[self.settled..] {
            entry.take_if(|opening| opening.is_conditional);
        }
        self.settled = self.branches.len();
    }

    fn is_surely_open(&self) -> bool {
        self.open
            .as_ref()
            .is_some_and(|opening| !opening.is_conditional)
    }
}

pub fn open_transaction(program: &Program, text: &Text<'_>) -> Option<Diagnostic> {
    let mut tracker = Tracker::default();
    for Command { op, span, .. } in &program.commands {
        tracker.follow(op);
        if !matches!(op, Op::Sql(_)) {
            continue;
        }
        let words: Vec<&[u8]> = Statement::new(text, span.clone())
            .words()
            .map(|(word, _)| word)
            .collect();
        for statement in words.split(|word| *word == b";") {
            let has = |wanted| statement.iter().any(|word| is_among(word, wanted));
            match statement {
                // A routine's body has a BEGIN and an END of its own.
                [first, ..] if is_among(first, "create") && has("atomic") => break,
                [first, ..] if is_among(first, "begin start") => tracker.open(span),
                [first, ..]
                    if is_among(first, "commit end rollback abort")
                        && !has("to")
                        && (!has("chain") || has("no")) =>
                {
                    tracker.close()
                }
                [first, second, ..]
                    if is_among(first, "prepare") && is_among(second, "transaction") =>
                {
                    tracker.close()
                }
                _ => {}
            }
        }
    }
    let doubt = Diagnostic::at(
        "this transaction may still be open at the end of the script",
        tracker.open?.span,
    );
    Some(*doubt.with_help("end it with COMMIT on every path, or the client aborts".to_owned()))
}

pub fn pipeline_mistakes(program: &Program) -> Vec<Diagnostic> {
    let mistake = |message, span: &Span, help: &str| {
        *Diagnostic::at(message, span.clone()).with_help(help.to_owned())
    };
    let (mut tracker, mut mistakes) = (Tracker::default(), Vec::new());
    let mut may_be_open = false;
    for Command { op, span, .. } in &program.commands {
        if matches!(op, Op::Rollback) && tracker.is_surely_open() {
            let message = "\\rollback is not allowed in pipeline mode";
            mistakes.push(mistake(message, span, "move it below \\endpipeline"));
            continue;
        }
        tracker.follow(op);
        match op {
            Op::StartPipeline if tracker.is_surely_open() => {
                mistakes.push(mistake(
                    "already in pipeline mode",
                    span,
                    "pipelines do not nest; use \\syncpipeline",
                ));
            }
            Op::StartPipeline => {
                tracker.open(span);
                may_be_open |= !tracker.is_surely_open();
            }
            Op::SyncPipeline | Op::EndPipeline if tracker.open.is_none() && !may_be_open => {
                mistakes.push(mistake(
                    "not in pipeline mode",
                    span,
                    "add \\startpipeline above",
                ));
            }
            Op::EndPipeline => tracker.close(),
            Op::Sql(sql) if sql.capture.is_some() && tracker.is_surely_open() => {
                let message = "\\gset and \\aset are not allowed in pipeline mode";
                mistakes.push(mistake(message, span, "move the query out of the pipeline"));
            }
            _ => {}
        }
    }
    let unclosed = tracker.open.map(|opening| opening.span);
    mistakes.extend(
        unclosed.map(|span| mistake("this pipeline is never ended", &span, "add \\endpipeline")),
    );
    mistakes
}
