//! A compiled script.

use std::path::PathBuf;

use bstr::BString;

use super::diagnostic::Span;
use super::{Capture, Expr, Field, Next, Slot, Sql};

#[derive(Clone, Debug)]
pub struct Program {
    pub name: String,
    /// A command's index is its number in pgbench's messages.
    pub commands: Vec<Command>,
    /// The index of its `\setup`, and of its `\once`.
    pub setup: Option<usize>,
    pub once: Option<usize>,
    /// The files that it includes.
    pub included: Vec<PathBuf>,
    /// Its text with theirs, if there are any.
    pub expanded_text: Option<Vec<u8>>,
    /// Whether it was read a command a line without the user's having said so.
    pub is_guessed_legacy: bool,
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Command {
    pub op: Op,
    /// The text that `-r` shows.
    pub label: BString,
    /// A meta-command's name and arguments, without its expression, as `--debug` shows them.
    pub words: Vec<BString>,
    pub(super) span: Span,
}

/// What a command does. `otherwise` is the index of the next `Elif`, `Else` or `EndIf` of the same
/// `\if`, and `end` that of its `EndIf`.
#[derive(Clone, Debug)]
#[repr(u8)] // A plain tag is quicker to dispatch on than one folded into a field.
pub enum Op {
    Sql(Sql),
    Set {
        slot: Slot,
        expr: Expr,
    },
    Sleep(Sleep),
    If {
        condition: Expr,
        otherwise: usize,
    },
    Elif {
        condition: Expr,
        otherwise: usize,
        end: usize,
    },
    Else {
        end: usize,
    },
    EndIf,
    /// `\shell`, or `\setshell` with its variable.
    Shell {
        command: ShellCommand,
        target: Option<Slot>,
    },
    StartPipeline,
    SyncPipeline,
    EndPipeline,
    For(Box<Loop>),
    EndFor {
        start: usize,
    },
    While {
        condition: Expr,
        end: usize,
    },
    EndWhile {
        start: usize,
    },
    /// Follows the statement whose rows it takes. `depth` counts the `Foreach` loops around it.
    Foreach {
        depth: usize,
        end: usize,
    },
    EndForeach {
        start: usize,
    },
    /// `start` is the index of the loop that it leaves.
    Break {
        start: usize,
    },
    Preamble {
        kind: Preamble,
        end: usize,
    },
    EndPreamble(Preamble),
    /// Follows its `COPY`, which runs the block. It is reached once that is over, and skips it.
    CopyRows {
        end: usize,
    },
    Row(Box<[Field]>),
    EndCopy,
    Assert {
        condition: Expr,
        message: Option<Expr>,
    },
    Rollback,
    Next(Next),
}

impl Op {
    pub fn capture(&self) -> Option<&Capture> {
        match self {
            Op::Sql(sql) => sql.capture.as_ref(),
            _ => None,
        }
    }

    /// For the first command of a loop, the index of its last.
    pub fn end_of_loop(&self) -> Option<usize> {
        match self {
            Op::For(header) => Some(header.end),
            Op::While { end, .. } | Op::Foreach { end, .. } => Some(*end),
            _ => None,
        }
    }
}

/// A block that runs apart from the transactions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Preamble {
    /// Before the run, for all clients.
    Once,
    /// On each connection.
    Setup,
}

impl Preamble {
    pub fn name(self) -> &'static str {
        match self {
            Preamble::Once => "once",
            Preamble::Setup => "setup",
        }
    }
}

impl Program {
    /// The index of the command that opens such a block.
    pub fn preamble(&self, kind: Preamble) -> Option<usize> {
        match kind {
            Preamble::Once => self.once,
            Preamble::Setup => self.setup,
        }
    }
}

/// A `\for`. It counts in slots of its own, so its body cannot derail it.
#[derive(Clone, Debug)]
pub struct Loop {
    pub(super) variable: Slot,
    pub(super) from: Expr,
    pub(super) to: Expr,
    pub(super) current: Slot,
    pub(super) last: Slot,
    /// The index of its `EndFor`.
    pub end: usize,
}

#[derive(Clone, Debug)]
pub struct Sleep {
    /// The command's name as written, which messages repeat.
    pub(super) name: BString,
    pub(super) count: SleepCount,
    pub(super) unit_micros: i64,
}

#[derive(Clone, Debug)]
pub struct ShellCommand {
    /// The first word as written, which messages name.
    pub(super) program: BString,
    pub(super) words: Vec<ShellWord>,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum SleepCount {
    Fixed(i64),
    Variable(Slot),
}

#[derive(Clone, Debug)]
pub(super) enum ShellWord {
    Literal(BString),
    /// `:name`, whose value the shell interprets.
    Variable(Slot),
    /// `:'name'`, whose value is one word to the shell.
    Quoted(Slot),
}
