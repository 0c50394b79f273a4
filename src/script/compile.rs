//! From a script's file to its program.

use std::collections::HashSet;
use std::path::PathBuf;

use bstr::BString;

use super::diagnostic::{Diagnostic, Parsed, ScriptError, Span};
use super::parse::{Directive, MetaCommand, Piece, Splitter, Text, is_legacy};
use super::{Capture, Command, Op, Program, Sql, Symbols, is_variable_name};
use crate::text;

/// The largest script file. A reader may stop one byte past it, and leave the refusal to [`compile`].
pub const MAX_SCRIPT_BYTES: usize = 32 << 20;

/// A command may take one byte of a file, but takes a few hundred of memory.
const MAX_COMMANDS: usize = 1_000_000;

/// How a script divides into commands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Dialect {
    /// `Legacy` for a script that only pgbench 9.5 would take, else `Modern`.
    #[default]
    Auto,
    /// SQL ends at a semicolon.
    Modern,
    /// SQL ends with its line.
    Legacy,
}

/// A script as it was read.
#[derive(Clone, Debug)]
pub struct Source {
    /// What reports and messages call it.
    pub name: String,
    pub text: Vec<u8>,
    /// Where its file is.
    pub directory: Option<PathBuf>,
}

/// Compiles a script, and adds the variables that it names to `symbols`.
pub fn compile(
    source: &Source,
    dialect: Dialect,
    symbols: &mut Symbols,
) -> Result<Program, ScriptError> {
    let name = &source.name;
    if source.text.len() > MAX_SCRIPT_BYTES {
        let message = format!(
            "script \"{name}\" is larger than {} MiB",
            MAX_SCRIPT_BYTES >> 20
        );
        return Err(ScriptError::new(name, &[], Diagnostic::bare(message, None)));
    }
    let bytes = text::decode(&source.text).map_err(|error| {
        ScriptError::new(
            name,
            &[],
            Diagnostic::on_line(error.to_string(), error.line()),
        )
    })?;
    let text = Text::new(&bytes);
    let compiler = Compiler {
        text: &text,
        legacy: dialect == Dialect::Legacy || dialect == Dialect::Auto && is_legacy(&text),
        symbols,
        program: Program {
            name: name.clone(),
            commands: Vec::new(),
            warnings: Vec::new(),
        },
        spans: Vec::new(),
        legacy_names: HashSet::new(),
        counted: (0, 1),
    };
    compiler
        .run()
        .map_err(|diagnostic| ScriptError::new(name, &bytes, diagnostic))
}

struct Compiler<'a> {
    text: &'a Text<'a>,
    legacy: bool,
    symbols: &'a mut Symbols,
    program: Program,
    /// The place of each command.
    spans: Vec<Span>,
    /// What a 9.5 script has set so far. Only these names may start with a digit in SQL, which
    /// leaves `'12:30'` alone.
    legacy_names: HashSet<Vec<u8>>,
    /// An offset and its line, from which the next line is counted.
    counted: (usize, usize),
}

impl Compiler<'_> {
    fn run(mut self) -> Parsed<Program> {
        for piece in Splitter::new(self.text, self.legacy) {
            match piece {
                Piece::Sql { text, span, .. } => self.add_sql(text, span),
                Piece::Meta(span) => self.add_meta_command(span)?,
            }
            if let Some(excess) = self.spans.get(MAX_COMMANDS) {
                let message = format!("script has more than {MAX_COMMANDS} commands");
                return Err(Diagnostic::at(message, excess.clone()));
            }
        }
        if self.program.commands.is_empty() {
            let message = format!("empty command list for script \"{}\"", self.program.name);
            return Err(Diagnostic::bare(message, None));
        }
        link_conditionals(&mut self.program.commands).map_err(|fault| {
            let (name, number) = (&self.program.name, fault.reported_at + 1);
            let message = format!(
                "condition error in script \"{name}\" command {number}: {}",
                fault.problem
            );
            Diagnostic::bare(message, Some(self.spans[fault.culprit].clone()))
        })?;
        Ok(self.program)
    }

    fn add(&mut self, op: Op, label: BString, words: Vec<BString>, span: Span) {
        self.program.commands.push(Command { op, label, words });
        self.spans.push(span);
    }

    fn add_sql(&mut self, text: Vec<u8>, span: Span) {
        let sql = Sql::new(text, |name| {
            (is_variable_name(name) || self.legacy_names.contains(name))
                .then(|| self.symbols.intern(name))
        });
        let label = sql.label();
        self.add(Op::Sql(sql), label, Vec::new(), span);
    }

    fn add_meta_command(&mut self, span: Span) -> Parsed<()> {
        let Some(mut command) = MetaCommand::open(self.text, span.clone(), self.legacy) else {
            return Ok(());
        };
        let op = match command.parse(self.symbols)? {
            Directive::Run(op) => op,
            Directive::Capture(capture) => return self.attach(capture, span),
        };
        for warning in &command.warnings {
            let line = self.line_at(span.start);
            self.program
                .warnings
                .push(format!("{}:{line}: {warning}", self.program.name));
        }
        if let (true, Op::Set { slot, .. }) = (self.legacy, &op) {
            self.legacy_names.insert(self.symbols.name(*slot).to_vec());
        }
        self.add(op, command.label(), command.words(), span);
        Ok(())
    }

    fn attach(&mut self, capture: Capture, span: Span) -> Parsed<()> {
        let misplaced = || Diagnostic::at("\\gset must follow an SQL command", span);
        match self.program.commands.last_mut() {
            Some(Command {
                op: Op::Sql(sql), ..
            }) if sql.capture.is_none() => {
                sql.capture = Some(capture);
                Ok(())
            }
            Some(Command { op: Op::Sql(_), .. }) | None => Err(misplaced()),
            Some(meta_command) => Err(misplaced().naming(&meta_command.label)),
        }
    }

    /// Offsets must not decrease from call to call.
    fn line_at(&mut self, offset: usize) -> usize {
        let (from, line) = self.counted;
        let line = line + text::line_at(self.text.get(&(from..offset)), offset - from) - 1;
        self.counted = (offset, line);
        line
    }
}

/// A misplaced or missing part of an `\if`.
struct ConditionFault {
    problem: &'static str,
    /// The index of the command to show.
    culprit: usize,
    /// The index that pgbench names.
    reported_at: usize,
}

/// Fills in the jumps of every `\if`, `\elif` and `\else`.
fn link_conditionals(commands: &mut [Command]) -> Result<(), ConditionFault> {
    // For each open `\if`, the indexes of its branches so far.
    let mut open: Vec<Vec<usize>> = Vec::new();
    for index in 0..commands.len() {
        let fault = |problem| ConditionFault {
            problem,
            culprit: index,
            reported_at: index,
        };
        let (unmatched, after_else) = match commands[index].op {
            Op::If { .. } => {
                open.push(vec![index]);
                continue;
            }
            Op::Elif { .. } => ("\\elif without matching \\if", Some("\\elif after \\else")),
            Op::Else { .. } => ("\\else without matching \\if", Some("\\else after \\else")),
            Op::EndIf => ("\\endif without matching \\if", None),
            _ => continue,
        };
        let mut branches = open.pop().ok_or_else(|| fault(unmatched))?;
        match (&mut commands[branches[branches.len() - 1]].op, after_else) {
            (Op::If { otherwise, .. } | Op::Elif { otherwise, .. }, _) => *otherwise = index,
            (_, Some(problem)) => return Err(fault(problem)),
            (_, None) => {}
        }
        if matches!(commands[index].op, Op::EndIf) {
            for branch in branches {
                if let Op::Elif { end, .. } | Op::Else { end } = &mut commands[branch].op {
                    *end = index;
                }
            }
        } else {
            branches.push(index);
            open.push(branches);
        }
    }
    match open.last() {
        Some(branches) => Err(ConditionFault {
            problem: "\\if without matching \\endif",
            culprit: branches[0],
            reported_at: commands.len(),
        }),
        None => Ok(()),
    }
}
