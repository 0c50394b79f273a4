//! A meta-command as its grammar reads it, and its mistakes of syntax.

use bstr::{BString, ByteSlice};
use pest::Parser;

use super::tokens::variables_in;
use super::usage::{help_for_unknown, usage};
use super::{Text, span_of};
use crate::script::diagnostic::{Diagnostic, Parsed, Span, closest};

/// pgbench's limit, the command's name included.
const MAX_WORDS: usize = 256;
/// An expression takes far more memory to parse than its text does.
const MAX_COMMAND_BYTES: usize = 1 << 20;

#[derive(pest_derive::Parser)]
#[grammar = "grammar/characters.pest"]
#[grammar = "grammar/meta.pest"]
struct MetaGrammar;

pub struct MetaCommand<'a> {
    pub(super) text: &'a Text<'a>,
    pub(super) kind: Rule,
    span: Span,
    name: Span,
    /// The parts that follow the name, in order.
    pub(super) arguments: Vec<(Rule, Span)>,
}

/// A place where a meta-command reads a variable.
pub struct Use<'a> {
    pub name: &'a [u8],
    pub span: Span,
    /// Whether it is written `:'name'`.
    pub is_quoted: bool,
}

impl<'a> MetaCommand<'a> {
    /// `None` for a backslash alone, which pgbench ignores.
    pub fn parse(text: &'a Text<'a>, span: Span) -> Option<Self> {
        let read = |rule, start: usize| {
            let within = start..span.end.min(span.start + MAX_COMMAND_BYTES);
            MetaGrammar::parse(rule, &text.ascii[within]).ok()?.next()
        };
        let command = read(Rule::command, span.start)?;
        let start = span_of(&command, span.start).start;
        Some(MetaCommand {
            text,
            kind: command.as_rule(),
            name: span_of(&read(Rule::word, start)?, start),
            arguments: (command.into_inner().flatten())
                .map(|part| (part.as_rule(), span_of(&part, span.start)))
                .collect(),
            span,
        })
    }

    /// As written.
    pub fn name(&self) -> &'a [u8] {
        self.text.get(&self.name)
    }

    /// The whole command as written.
    pub fn label(&self) -> BString {
        self.text.get(&self.without_line_end()).into()
    }

    /// The name and the arguments, without expressions.
    pub fn words(&self) -> Vec<BString> {
        let words = self.word_spans();
        words.map(|word| self.text.get(word).into()).collect()
    }

    fn word_spans(&self) -> impl Iterator<Item = &Span> {
        let words = self.arguments.iter().filter(|(rule, span)| {
            use Rule::{bad_command, bound, column, expression};
            use Rule::{double_type, int_type, list_type, text_type};
            !span.is_empty()
                && !matches!(rule, expression | bound | bad_command)
                && !matches!(
                    rule,
                    column | text_type | int_type | double_type | list_type
                )
        });
        [&self.name].into_iter().chain(words.map(|(_, span)| span))
    }

    /// The first argument that a rule matched.
    pub(super) fn find(&self, wanted: Rule) -> Option<Span> {
        let found = self.arguments.iter().find(|(rule, _)| *rule == wanted);
        found.map(|(_, span)| span.clone())
    }

    pub(super) fn text_of(&self, wanted: Rule) -> Option<&'a [u8]> {
        self.find(wanted).map(|span| self.text.get(&span))
    }

    /// Where it names the variable that it sets, or its feed.
    pub fn subject(&self) -> Option<Span> {
        self.find(Rule::variable).or(self.find(Rule::bad_name))
    }

    pub fn is_setrandom(&self) -> bool {
        self.kind == Rule::setrandom
    }

    pub fn concerns_feed(&self) -> bool {
        matches!(self.kind, Rule::feed | Rule::next)
    }

    pub fn uses(&self) -> Vec<Use<'a>> {
        let places = self.arguments.iter().flat_map(|(rule, span)| match rule {
            Rule::reference | Rule::quoted_reference => vec![(*rule, span.clone())],
            Rule::expression | Rule::bound => (variables_in(self.text, span).into_iter())
                .map(|span| (Rule::reference, span))
                .collect(),
            _ => Vec::new(),
        });
        let uses = places.map(|(rule, span)| Use {
            name: self.referenced(rule, &span),
            is_quoted: rule == Rule::quoted_reference,
            span,
        });
        uses.collect()
    }

    /// The name in `:name` or `:'name'`.
    pub(super) fn referenced(&self, rule: Rule, span: &Span) -> &'a [u8] {
        let quote = usize::from(rule == Rule::quoted_reference);
        &self.text.bytes[span.start + 1 + quote..span.end - quote]
    }

    pub(super) fn check_syntax(&self) -> Parsed<()> {
        if self.span.len() > MAX_COMMAND_BYTES {
            let mib = MAX_COMMAND_BYTES >> 20;
            let message = format!("meta-command is longer than {mib} MiB");
            return Err(self.blame(Diagnostic::at(message, self.span.clone()), false));
        }
        if let Some(word) = self.word_spans().nth(MAX_WORDS) {
            return Err(self.blame(Diagnostic::at("too many arguments", word.clone()), false));
        }
        match (self.arguments.iter()).find_map(|(rule, span)| self.mistake(*rule, span)) {
            // pgbench does not quote a `\set` without a variable.
            Some(mistake) => Err(self.blame(mistake, self.kind != Rule::set)),
            None => Ok(()),
        }
    }

    fn mistake(&self, rule: Rule, span: &Span) -> Option<Box<Diagnostic>> {
        let word = self.text.get(span);
        let at = |message| Diagnostic::at(message, span.clone());
        let naming = |message| self.pointing_at(message, span).naming(word);
        Some(match rule {
            Rule::missing_argument => Diagnostic::at("missing argument", self.span.clone()),
            Rule::missing_command => Diagnostic::at("missing command", self.span.clone()),
            Rule::unexpected_argument => at("unexpected argument"),
            Rule::excess_argument if matches!(self.kind, Rule::sleep | Rule::setrandom) => {
                self.pointing_at("too many arguments", span)
            }
            Rule::excess_argument => at("too many arguments"),
            Rule::bad_command => at("invalid command").with_help(help_for_unknown(word)),
            Rule::bad_count => naming("invalid sleep time, must be an integer"),
            Rule::bad_unit => naming("unrecognized time unit, must be us, ms or s"),
            Rule::bad_distribution => naming("unrecognized distribution"),
            Rule::bad_name => bad_name(word, span.clone()),
            Rule::bad_delimiter => at("invalid delimiter").naming(word),
            Rule::bad_null => at("the text of NULL must be in single quotes").naming(word),
            Rule::bad_type => {
                at("unrecognized type, must be text, int, double or list").naming(word)
            }
            Rule::bad_types => at("invalid list of types"),
            Rule::bad_order => {
                let known = closest(word, ["sequential", "random", "unique"]);
                let help = known.map(|known| format!("did you mean {known}?"));
                at("unrecognized order").naming(word).with_help(help)
            }
            _ => return None,
        })
    }

    /// For the mistakes that pgbench gives a caret.
    pub(super) fn pointing_at(&self, message: &str, word: &Span) -> Box<Diagnostic> {
        // pgbench's caret slips by the length of a continuation that touches the word.
        let is_continued = self.text.bytes[word.end..].starts_with(b"\\\n");
        Diagnostic::at(message, word.clone()).with_caret(word.start + 2 * usize::from(is_continued))
    }

    /// Adds the command's name to a mistake, and its text if `quote` says so.
    pub fn blame(&self, mistake: Box<Diagnostic>, quote: bool) -> Box<Diagnostic> {
        mistake.or_help(usage(self.name())).in_command(
            self.span.start,
            self.name.clone(),
            quote.then(|| self.without_line_end()),
        )
    }

    fn without_line_end(&self) -> Span {
        let last = self.text.get(&self.span).rfind_not_byteset("\r\n");
        self.span.start..self.span.start + last.map_or(0, |last| last + 1)
    }
}

pub fn bad_name(name: &[u8], span: Span) -> Box<Diagnostic> {
    let help = match name {
        [b':', rest @ ..] => format!("write {} without the colon here", rest.as_bstr()),
        _ => "a name has letters, digits and _, and does not start with a digit".to_owned(),
    };
    Diagnostic::at("invalid name", span)
        .naming(name)
        .with_help(help)
}
