//! What can be told of scripts without a server: all their mistakes, and the known traps.

mod flow;
mod statement;

use std::collections::HashSet;

use bstr::{BString, ByteSlice};

use super::compile::{Draft, draft};
use super::diagnostic::{Diagnostic, Span, closest};
use super::parse::{Text, bad_name, variables_in};
use super::program::Word;
use super::{
    AUTOMATIC_VARIABLES, Command, Dialect, Op, Program, Slot, Source, Symbols, is_variable_name,
    settable,
};

/// Of each severity in one script. A file with more is hardly a script.
const MOST_FINDINGS: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    Error,
    Warning,
}

pub struct Finding {
    pub severity: Severity,
    /// The place and the message.
    pub headline: String,
    /// The source with its mark, and a suggestion.
    pub excerpt: String,
}

/// Scripts that are to run together, and so share their variables.
pub struct Review {
    symbols: Symbols,
    drafts: Vec<Draft>,
}

impl Review {
    /// `defined` are the variables of `-D`.
    pub fn new<'a>(
        sources: &[Source],
        dialect: Dialect,
        defined: impl Iterator<Item = &'a [u8]>,
    ) -> Review {
        let mut symbols = Symbols::default();
        let given = defined.chain(AUTOMATIC_VARIABLES.map(str::as_bytes));
        let mut known: HashSet<Slot> = given.map(|name| symbols.intern(name)).collect();
        let mut drafts: Vec<Draft> = sources
            .iter()
            .map(|source| draft(source, dialect, &mut symbols, MOST_FINDINGS))
            .collect();
        known.extend(settable(
            drafts.iter().map(|draft| &draft.program),
            &symbols,
        ));
        let variables = KnownVariables {
            symbols: &symbols,
            is_complete: !drafts.iter().any(|draft| draft.lacks_feed),
            slots: known,
        };
        drafts
            .iter_mut()
            .for_each(|draft| examine(draft, &variables));
        Review { symbols, drafts }
    }

    /// The programs, unless there is an error.
    pub fn programs(&self) -> Option<(Symbols, Vec<Program>)> {
        let is_sound = self.drafts.iter().all(|draft| draft.mistakes.is_empty());
        let programs = self.drafts.iter().map(|draft| draft.program.clone());
        is_sound.then(|| (self.symbols.clone(), programs.collect()))
    }

    /// Adds what a trial run has found out about a command.
    pub fn add(
        &mut self,
        severity: Severity,
        (script, command): (usize, usize),
        message: BString,
        help: &str,
    ) {
        let draft = &mut self.drafts[script];
        let span = draft.program.commands[command].span.clone();
        let diagnostic = *Diagnostic::at(message, span).with_help(help.to_owned());
        match severity {
            Severity::Error => draft.mistakes.push(diagnostic),
            Severity::Warning => draft.doubts.push(diagnostic),
        }
    }

    /// Script by script, from top to bottom.
    pub fn findings(&self, color: bool) -> Vec<Finding> {
        let mut findings = Vec::new();
        for draft in &self.drafts {
            let errors = draft
                .mistakes
                .iter()
                .map(|mistake| (Severity::Error, mistake));
            let warnings = draft.doubts.iter().map(|doubt| (Severity::Warning, doubt));
            let mut found: Vec<_> = errors.chain(warnings).collect();
            found.sort_by_key(|(_, diagnostic)| diagnostic.start());
            findings.extend(found.into_iter().map(|(severity, diagnostic)| {
                let (headline, excerpt) =
                    diagnostic.annotate(&draft.program.name, &draft.text, color);
                Finding {
                    severity,
                    headline,
                    excerpt,
                }
            }));
        }
        findings
    }
}

/// The variables that something sets.
struct KnownVariables<'a> {
    symbols: &'a Symbols,
    slots: HashSet<Slot>,
    /// False if a data file, which names some, could not be read.
    is_complete: bool,
}

impl KnownVariables<'_> {
    fn lacks(&self, name: &[u8]) -> bool {
        let slot = self.symbols.get(name);
        self.is_complete && !slot.is_some_and(|slot| self.slots.contains(&slot))
    }

    fn complain(&self, name: &[u8], span: Span) -> Box<Diagnostic> {
        let names = self
            .slots
            .iter()
            .filter_map(|slot| self.symbols.name(*slot).to_str().ok());
        let name = name.as_bstr();
        let help = match closest(name, names.filter(|known| known.len() > 1)) {
            Some(known) => format!("did you mean :{known}?"),
            None => format!("set it with \\set, or pass -D {name}=VALUE here as to the run"),
        };
        Diagnostic::at(format!("nothing sets the variable \"{name}\""), span).with_help(help)
    }
}

fn examine(draft: &mut Draft, variables: &KnownVariables<'_>) {
    let Draft {
        program,
        text,
        mistakes,
        doubts,
        ..
    } = draft;
    let text = Text::new(text);
    for command in &program.commands {
        if mistakes.len() >= MOST_FINDINGS {
            break;
        }
        if matches!(command.op, Op::Sql(_)) {
            let enough = doubts.len() >= MOST_FINDINGS;
            let statement = statement::Statement::new(&text, command.span.clone());
            mistakes.extend(statement.unclosed());
            if !enough {
                doubts.extend(statement.traps(variables).into_iter().take(MOST_FINDINGS));
            }
            continue;
        }
        mistakes.extend(misnamed(command, &text));
        let unset = uses(command, &text).into_iter().filter_map(|span| {
            let name = &text.get(&span)[1..];
            variables
                .lacks(name)
                .then(|| *variables.complain(name, span))
        });
        mistakes.extend(unset.take(MOST_FINDINGS));
    }
    mistakes.extend(
        flow::pipeline_mistakes(program)
            .into_iter()
            .take(MOST_FINDINGS),
    );
    doubts.extend(flow::open_transaction(program, &text));
}

/// Where a meta-command reads a variable, colon included.
fn uses(command: &Command, text: &Text<'_>) -> Vec<Span> {
    let arguments = match &command.op {
        Op::Set { .. } | Op::For(_) => {
            place_of_word(command, 1, text).map_or(command.span.start, |name| name.end)
        }
        _ => command.span.start,
    };
    match &command.op {
        Op::Shell { command: shell, .. } => {
            let first = command.words.len() - shell.words.len();
            let named = (first..)
                .zip(&shell.words)
                .filter(|(_, word)| matches!(word, Word::Variable(_)));
            named
                .filter_map(|(index, _)| place_of_word(command, index, text))
                .collect()
        }
        _ => variables_in(text, &(arguments..command.span.end)),
    }
}

/// A name that pgbench refuses only once it comes to set it.
fn misnamed(command: &Command, text: &Text<'_>) -> Option<Diagnostic> {
    let is_refused = match &command.op {
        Op::Set { expr, .. } => expr.ends_in_bad_name(),
        Op::Shell {
            target: Some(_), ..
        } => !is_variable_name(&command.words[1]),
        _ => false,
    };
    let span = is_refused.then(|| place_of_word(command, 1, text))??;
    Some(*bad_name(&command.words[1], span))
}

fn place_of_word(command: &Command, index: usize, text: &Text<'_>) -> Option<Span> {
    let start = command.span.start;
    command
        .words
        .get(..=index)?
        .iter()
        .try_fold(start..start, |previous, word| {
            let start = previous.end + text.get(&(previous.end..command.span.end)).find(word)?;
            Some(start..start + word.len())
        })
}
