//! Dividing a script into SQL commands and meta-commands.

use bstr::ByteSlice;

use super::{Rule, Text};
use crate::script::diagnostic::Span;

pub enum Piece {
    Sql {
        /// What is sent.
        text: Vec<u8>,
        span: Span,
        /// Whether it closes every quote and parenthesis that it opens.
        balanced: bool,
        ends_in_semicolon: bool,
    },
    /// From the backslash up to the newline.
    Meta(Span),
}

/// Yields the pieces of a script in order.
pub struct Splitter<'a> {
    text: &'a Text<'a>,
    /// The 9.5 dialect: a newline ends SQL, and a semicolon does not.
    by_line: bool,
    position: usize,
    /// As in pgbench, this outlasts a command that a backslash has cut short.
    nesting: Nesting,
}

/// What stands between a semicolon and the end of a command.
#[derive(Default)]
struct Nesting {
    parentheses: usize,
    blocks: usize,
    /// Whether the statement creates a routine. `None` until its first word.
    in_routine: Option<bool>,
}

impl Nesting {
    fn note(&mut self, mark: Rule) {
        let counts_blocks = self.in_routine == Some(true) && self.parentheses == 0;
        match mark {
            Rule::open => self.parentheses += 1,
            Rule::close => self.parentheses = self.parentheses.saturating_sub(1),
            Rule::begin if counts_blocks => self.blocks += 1,
            Rule::case if counts_blocks && self.blocks > 0 => self.blocks += 1,
            Rule::end if counts_blocks => self.blocks = self.blocks.saturating_sub(1),
            _ => {}
        }
    }

    fn is_open(&self) -> bool {
        self.parentheses > 0 || self.blocks > 0
    }
}

impl<'a> Splitter<'a> {
    pub fn new(text: &'a Text<'a>, by_line: bool) -> Self {
        Splitter {
            text,
            by_line,
            position: 0,
            nesting: Nesting::default(),
        }
    }

    /// Matches a rule that cannot fail, and moves past it.
    fn advance(&mut self, rule: Rule, limit: usize) -> (Rule, Span) {
        let (last, span) = self
            .text
            .scan(rule, self.position..limit)
            .expect("the rule matches any text");
        self.position = span.end;
        (last, span)
    }

    fn sql(&mut self) -> Piece {
        let bytes = self.text.bytes;
        let start = self.position;
        let mut limit = bytes.len();
        if self.by_line {
            limit = bytes[start..]
                .find_byte(b'\n')
                .map_or(limit, |length| start + length);
            self.nesting = Nesting::default();
        }
        let mut text = Vec::new();
        let mut copied = start;
        let (mut balanced, mut ends_in_semicolon) = (true, false);
        let mut at_statement_start = true;
        loop {
            if std::mem::take(&mut at_statement_start) && self.nesting.in_routine.is_none() {
                let head = self.text.scan(Rule::statement_head, self.position..limit);
                self.nesting.in_routine = head.map(|(rule, _)| rule == Rule::routine);
            }
            let (mark, span) = self.advance(Rule::sql_run, limit);
            match mark {
                Rule::EOI => break,
                Rule::backslash => {
                    self.position = span.start;
                    break;
                }
                Rule::semicolon if !self.by_line && !self.nesting.is_open() => {
                    (self.nesting.in_routine, ends_in_semicolon) = (None, true);
                    break;
                }
                Rule::semicolon => at_statement_start = true,
                Rule::escape => {
                    text.extend_from_slice(&bytes[copied..span.start]);
                    copied = span.start + 1;
                    if bytes[copied] == b';' {
                        self.nesting.in_routine = None;
                    }
                    at_statement_start = true;
                }
                Rule::unclosed => balanced = false,
                Rule::close if self.nesting.parentheses == 0 => balanced = false,
                _ => self.nesting.note(mark),
            }
        }
        text.extend_from_slice(&bytes[copied..self.position]);
        balanced &= !self.nesting.is_open();
        Piece::Sql {
            text,
            span: start..self.position,
            balanced,
            ends_in_semicolon,
        }
    }
}

impl Iterator for Splitter<'_> {
    type Item = Piece;

    fn next(&mut self) -> Option<Piece> {
        let end = self.text.bytes.len();
        self.advance(Rule::padding, end);
        match self.text.bytes[self.position..] {
            [] => None,
            [b'\\', b';' | b':', ..] => Some(self.sql()),
            [b'\\', ..] => Some(Piece::Meta(self.advance(Rule::meta_command, end).1)),
            _ => Some(self.sql()),
        }
    }
}
