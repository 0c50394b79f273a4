//! Meta-commands and their arguments.

use std::path::PathBuf;

use bstr::{BString, ByteSlice};

use super::expression::parse_expression;
use super::{Rule, Text};
use crate::script::diagnostic::{Diagnostic, Parsed, Span, closest};
use crate::script::eval::{Callee, Function, Node, NodeId, Tree};
use crate::script::feed::Order;
use crate::script::program::{Loop, Word};
use crate::script::value::Value;
use crate::script::{
    Capture, EvalError, Expr, Op, ShellCommand, Sleep, Symbols, is_variable_name, number,
};

/// pgbench's limit, the command's name included.
const MAX_WORDS: usize = 256;
/// An expression takes far more memory to parse than its text does.
const MAX_COMMAND_BYTES: usize = 1 << 20;

/// Each command, and how it is written.
const USAGES: &[(&str, &str)] = &[
    ("aset", "[PREFIX]"),
    ("assert", "EXPRESSION ['MESSAGE']"),
    ("elif", "EXPRESSION"),
    ("else", ""),
    ("endfor", ""),
    ("endif", ""),
    ("endpipeline", ""),
    ("endsetup", ""),
    ("feed", "NAME 'FILE' sequential | random | unique"),
    ("for", "VARIABLE FROM TO"),
    ("gset", "[PREFIX]"),
    ("if", "EXPRESSION"),
    ("next", "FEED [PREFIX]"),
    ("rollback", ""),
    ("set", "VARIABLE EXPRESSION"),
    (
        "setrandom",
        "VARIABLE MIN MAX [uniform | gaussian PARAMETER | exponential PARAMETER]",
    ),
    ("setshell", "VARIABLE COMMAND [ARGUMENT ...]"),
    ("setup", ""),
    ("shell", "COMMAND [ARGUMENT ...]"),
    ("sleep", "NUMBER [us | ms | s]"),
    ("startpipeline", ""),
    ("syncpipeline", ""),
];

/// What a meta-command asks for.
pub enum Directive {
    /// A command of its own. Its jumps are still to be filled in.
    Run(Op),
    /// An addition to the SQL command before it.
    Capture(Capture),
    /// `\feed`. Its name is the second word.
    Feed { path: PathBuf, order: Order },
    /// `\next`. The feed is the second word, and any prefix the third.
    Next,
}

/// One meta-command, while it is read.
pub struct MetaCommand<'a> {
    pub(super) text: &'a Text<'a>,
    span: Span,
    /// The words read so far, the name first.
    pub words: Vec<Span>,
    /// Whether variable names may start with a digit.
    legacy: bool,
    /// Doubtful things that were accepted.
    pub warnings: Vec<String>,
}

impl<'a> MetaCommand<'a> {
    /// Reads the name. `None` for a backslash alone, which pgbench ignores.
    pub fn open(text: &'a Text<'a>, span: Span, legacy: bool) -> Option<Self> {
        let (_, name) = text.scan(Rule::next_word, span.start + 1..span.end)?;
        Some(MetaCommand {
            text,
            span,
            words: vec![name],
            legacy,
            warnings: Vec::new(),
        })
    }

    /// The whole command as written.
    pub fn label(&self) -> BString {
        self.text.get(&self.quoted()).into()
    }

    pub fn words(&self) -> Vec<BString> {
        self.words
            .iter()
            .map(|word| self.text.get(word).into())
            .collect()
    }

    pub fn parse(&mut self, symbols: &mut Symbols) -> Parsed<Directive> {
        if self.span.len() > MAX_COMMAND_BYTES {
            let message = format!(
                "meta-command is longer than {} MiB",
                MAX_COMMAND_BYTES >> 20
            );
            return Err(self.blame(Diagnostic::at(message, self.span.clone()), false));
        }
        let name = self.word(0).to_ascii_lowercase();
        let added = match &name[..] {
            b"assert" => self.assertion(symbols),
            b"feed" => self.feed(),
            b"for" => self.for_loop(symbols),
            b"next" => self.next(),
            _ => return self.parse_as_pgbench(&name, symbols),
        };
        added.map_err(|mistake| self.blame(mistake, true))
    }

    /// What to put in place of a faulty command, so that its mistake causes no others.
    pub fn stand_in(&self, symbols: &mut Symbols) -> Option<Op> {
        let (condition, otherwise, end) = (Expr::default(), 0, 0);
        let slot = match self.words.get(1) {
            Some(name) => symbols.intern(self.text.get(name).trim_start_with(|c| c == ':')),
            None => symbols.nameless(),
        };
        Some(match &self.word(0).to_ascii_lowercase()[..] {
            b"set" | b"setrandom" | b"setshell" => Op::Set {
                slot,
                expr: condition,
            },
            b"if" => Op::If {
                condition,
                otherwise,
            },
            b"elif" => Op::Elif {
                condition,
                otherwise,
                end,
            },
            b"for" => Op::For(Box::new(Loop {
                variable: slot,
                from: Expr::default(),
                to: Expr::default(),
                current: slot,
                last: slot,
                end,
            })),
            name => without_arguments(name)?,
        })
    }

    fn parse_as_pgbench(&mut self, name: &[u8], symbols: &mut Symbols) -> Parsed<Directive> {
        Ok(Directive::Run(match name {
            b"set" => self.set(symbols)?,
            b"if" => Op::If {
                condition: self.expression(symbols)?,
                otherwise: 0,
            },
            b"elif" => Op::Elif {
                condition: self.expression(symbols)?,
                otherwise: 0,
                end: 0,
            },
            _ => return self.parse_words(name, symbols),
        }))
    }

    /// The commands that take no expression.
    fn parse_words(&mut self, name: &[u8], symbols: &mut Symbols) -> Parsed<Directive> {
        while self.read_word() {
            if self.words.len() > MAX_WORDS {
                return Err(self.blame(self.about_word("too many arguments", MAX_WORDS), false));
            }
        }
        let op = match name {
            b"gset" | b"aset" => self.capture(name == b"aset").map(Directive::Capture),
            _ => self.op(name, symbols).map(Directive::Run),
        };
        op.map_err(|mistake| self.blame(mistake, true))
    }

    fn op(&mut self, name: &[u8], symbols: &mut Symbols) -> Parsed<Op> {
        let op = match name {
            b"sleep" => return self.sleep(symbols),
            b"setrandom" => return self.setrandom(symbols),
            b"shell" if self.words.len() < 2 => return Err(self.lacking("missing command")),
            b"shell" => return Ok(self.shell(1, symbols)),
            b"setshell" if self.words.len() < 3 => return Err(self.lacking("missing argument")),
            b"setshell" => return Ok(self.shell(2, symbols)),
            _ => without_arguments(name).ok_or_else(|| {
                let known = closest(name, USAGES.iter().map(|(known, _)| *known));
                let help = known.map(|known| format!("did you mean \\{known}?"));
                let help = help.unwrap_or_else(|| {
                    let names: Vec<_> = USAGES.iter().map(|(known, _)| *known).collect();
                    format!("the commands are \\{}", names.join(", \\"))
                });
                self.about_word("invalid command", 0).with_help(help)
            })?,
        };
        match self.words.len() {
            1 => Ok(op),
            _ => Err(self.about_word("unexpected argument", 1)),
        }
    }

    fn set(&mut self, symbols: &mut Symbols) -> Parsed<Op> {
        if !self.read_word() {
            return Err(self.blame(self.lacking("missing argument"), false));
        }
        let expr = self.expression(symbols)?;
        Ok(self.assignment(expr, symbols))
    }

    /// Sets the variable that the second word names. pgbench refuses a bad name only when it runs.
    fn assignment(&self, mut expr: Expr, symbols: &mut Symbols) -> Op {
        let name = self.word(1);
        if !(is_variable_name(name) || self.legacy && is_variable_name(&[b"_", name].concat())) {
            expr = expr.then_fail(EvalError::invalid_name(self.word(0), name));
        }
        Op::Set {
            slot: symbols.intern(name),
            expr,
        }
    }

    fn expression(&self, symbols: &mut Symbols) -> Parsed<Expr> {
        parse_expression(self.text, self.unread(), symbols)
            .map_err(|mistake| self.blame(mistake, true))
    }

    fn capture(&self, all_results: bool) -> Parsed<Capture> {
        let prefix = match &self.words[1..] {
            [] => BString::default(),
            [prefix] => self.text.get(prefix).into(),
            _ => return Err(self.about_word("too many arguments", 2)),
        };
        Ok(Capture {
            all_results,
            prefix,
        })
    }

    fn sleep(&mut self, symbols: &mut Symbols) -> Parsed<Op> {
        match self.words.len() {
            1 => return Err(self.lacking("missing argument")),
            2 | 3 => {}
            _ => return Err(self.pointing_at("too many arguments", 3)),
        }
        let written = self.word(1);
        let count = match written {
            [b':', name @ ..] => Word::Variable(symbols.intern(name)),
            _ => {
                let (number, suffix) = written.split_at(number::leading_int_length(written));
                if !suffix.is_empty() {
                    if self.words.len() == 3 || !number.last().is_some_and(u8::is_ascii_digit) {
                        let mistake = self.pointing_at("invalid sleep time, must be an integer", 1);
                        return Err(mistake.naming(written));
                    }
                    // The unit of `5ms` becomes a word of its own.
                    self.words
                        .push(self.words[1].start + number.len()..self.words[1].end);
                }
                Word::Literal(number.into())
            }
        };
        let unit = self
            .words
            .get(2)
            .map(|unit| self.text.get(unit).to_ascii_lowercase());
        let unit_micros = match unit.as_deref() {
            Some(b"us") => 1,
            Some(b"ms") => 1_000,
            Some(b"s") | None => 1_000_000,
            Some(_) => {
                let mistake = self.pointing_at("unrecognized time unit, must be us, ms or s", 2);
                return Err(mistake.naming(self.word(2)));
            }
        };
        Ok(Op::Sleep(Sleep {
            name: self.word(0).into(),
            count,
            unit_micros,
        }))
    }

    /// The command line starts at the word `first`; a word before it names the variable to set.
    fn shell(&self, first: usize, symbols: &mut Symbols) -> Op {
        let target = (first > 1).then(|| symbols.intern(self.word(1)));
        let words = self.words[first..]
            .iter()
            .map(|word| match self.text.get(word) {
                [b':', escaped @ ..] if escaped.starts_with(b":") => Word::Literal(escaped.into()),
                [b':', name @ ..] => Word::Variable(symbols.intern(name)),
                literal => Word::Literal(literal.into()),
            });
        let command = ShellCommand {
            program: self.word(first).into(),
            words: words.collect(),
        };
        Op::Shell { command, target }
    }

    /// pgbench 9.5's way to draw a number, as a call of the matching function.
    fn setrandom(&mut self, symbols: &mut Symbols) -> Parsed<Op> {
        let distribution = self
            .words
            .get(4)
            .map(|word| self.text.get(word).to_ascii_lowercase());
        let (function, word_count) = match distribution.as_deref() {
            None => (Function::Random, 4),
            Some(b"uniform") => (Function::Random, 5),
            Some(b"gaussian") => (Function::RandomGaussian, 6),
            Some(b"exponential") => (Function::RandomExponential, 6),
            Some(_) => {
                return Err(self
                    .pointing_at("unrecognized distribution", 4)
                    .naming(self.word(4)));
            }
        };
        if self.words.len() < word_count {
            return Err(self.lacking("missing argument"));
        }
        if self.words.len() > word_count {
            return Err(self.pointing_at("too many arguments", word_count));
        }
        let mut tree = Tree::default();
        let mut arguments: Vec<NodeId> = Vec::new();
        for index in [2, 3, 5].into_iter().filter(|&index| index < word_count) {
            let node = match self.word(index) {
                [b':', name @ ..] if is_variable_name(&[b"_", name].concat()) => {
                    Node::Variable(symbols.intern(name))
                }
                _ => Node::Constant(self.lenient_number(index, index == 5)?),
            };
            arguments.push(tree.add(node));
        }
        let call = tree.add(Node::Call(Callee::Pgbench(function), arguments));
        Ok(self.assignment(tree.compile(call), symbols))
    }

    /// Reads the number that a word starts with, and warns of anything after it, as 9.5 did.
    fn lenient_number(&mut self, index: usize, real: bool) -> Parsed<Value> {
        let word = self.word(index);
        let (number, junk) = word.split_at(match real {
            true => word
                .find_not_byteset("0123456789+-.eE")
                .unwrap_or(word.len()),
            false => number::leading_int_length(word),
        });
        let value = match real {
            true => number::parse_double(number).map(Value::from),
            false => number::parse_int(number).map(Value::from),
        };
        if !junk.is_empty() {
            self.warnings.push(format!(
                "\\setrandom reads \"{}\" as {}",
                word.as_bstr(),
                number.as_bstr()
            ));
        }
        value.ok_or_else(|| {
            self.pointing_at("expected a number or a variable", index)
                .naming(word)
        })
    }

    pub(super) fn word(&self, index: usize) -> &'a [u8] {
        self.text.get(&self.words[index])
    }

    pub(super) fn unread(&self) -> Span {
        self.words[self.words.len() - 1].end..self.span.end
    }

    pub(super) fn read_word(&mut self) -> bool {
        let word = self.text.scan(Rule::next_word, self.unread());
        word.map(|(_, span)| self.words.push(span)).is_some()
    }

    /// The command without the line breaks that end it.
    fn quoted(&self) -> Span {
        let last = self.text.get(&self.span).rfind_not_byteset("\r\n");
        self.span.start..self.span.start + last.map_or(0, |last| last + 1)
    }

    pub fn blame(&self, mistake: Box<Diagnostic>, quote: bool) -> Box<Diagnostic> {
        mistake.or_help(self.usage()).in_command(
            self.span.start,
            self.words[0].clone(),
            quote.then(|| self.quoted()),
        )
    }

    pub(super) fn lacking(&self, message: &str) -> Box<Diagnostic> {
        Diagnostic::at(message, self.span.clone()).with_help(self.usage())
    }

    pub(super) fn about_word(&self, message: &str, index: usize) -> Box<Diagnostic> {
        Diagnostic::at(message, self.words[index].clone()).with_help(self.usage())
    }

    /// Like `about_word`, for the mistakes that pgbench gives a caret.
    fn pointing_at(&self, message: &str, index: usize) -> Box<Diagnostic> {
        let word = &self.words[index];
        // pgbench's caret slips by the length of a continuation that touches the word.
        let is_continued = self.text.bytes[word.end..].starts_with(b"\\\n");
        self.about_word(message, index)
            .with_caret(word.start + 2 * usize::from(is_continued))
    }

    fn usage(&self) -> Option<String> {
        let (name, arguments) = USAGES
            .iter()
            .find(|(name, _)| name.as_bytes().eq_ignore_ascii_case(self.word(0)))?;
        Some(match *arguments {
            "" => format!("\\{name} stands alone on its line"),
            _ => format!("it is written \\{name} {arguments}"),
        })
    }
}

fn without_arguments(name: &[u8]) -> Option<Op> {
    Some(match name {
        b"else" => Op::Else { end: 0 },
        b"endif" => Op::EndIf,
        b"startpipeline" => Op::StartPipeline,
        b"syncpipeline" => Op::SyncPipeline,
        b"endpipeline" => Op::EndPipeline,
        b"endfor" => Op::EndFor { start: 0 },
        b"setup" => Op::Setup { end: 0 },
        b"endsetup" => Op::EndSetup,
        b"rollback" => Op::Rollback,
        _ => return None,
    })
}
