//! SQL's tokens, without blanks and comments.

use std::ops::Range;

use bstr::ByteSlice;
use memchr::{memchr, memchr2};

use crate::import::quotes::closing;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Token {
    Word,
    QuotedName,
    Number,
    /// In plain, `E` or dollar quotes.
    Text,
    /// `B'01'`, `X'1F'` or `N'a'`, whose letter must touch the quote.
    PrefixedText,
    Parameter,
    /// `::`, or one byte.
    Symbol,
    /// `/*+ ... */`, which an extension may act on.
    Hint,
    /// What no server would accept: an open quote or comment, a backslash, a control character.
    Invalid,
}

#[derive(Clone, Copy)]
pub struct Lexer<'a> {
    pub sql: &'a [u8],
    pub at: usize,
}

const WORD_BYTES: [bool; 256] = {
    let (mut table, mut byte) = ([true; 256], 0_u8);
    while byte < 128 {
        table[byte as usize] = byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'$';
        byte += 1;
    }
    table
};

#[inline]
pub fn is_word_byte(byte: u8) -> bool {
    WORD_BYTES[usize::from(byte)]
}

impl Iterator for Lexer<'_> {
    type Item = (Token, Range<usize>);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let (start, rest) = (self.at, &self.sql[self.at..]);
            let quoted =
                |from: usize, quote| closing(&rest[from..], quote).map(|end| from + end + 1);
            let (token, length) = match rest {
                [] => return None,
                [b' ' | b'\t'..=b'\r', ..] => {
                    self.at += 1;
                    continue;
                }
                [b'-', b'-', ..] => {
                    self.at += memchr2(b'\n', b'\r', rest).unwrap_or(rest.len());
                    continue;
                }
                [b'/', b'*', ..] => match comment_length(rest) {
                    Some(length) if rest[2] != b'+' => {
                        self.at += length;
                        continue;
                    }
                    length => (Token::Hint, length),
                },
                [b'"', ..] => (Token::QuotedName, quoted(1, b'"')),
                [b'\'', ..] => (Token::Text, quoted(1, b'\'')),
                [b'E' | b'e', b'\'', ..] => (Token::Text, escaped_length(rest)),
                [b'B' | b'b' | b'X' | b'x' | b'N' | b'n', b'\'', ..] => {
                    (Token::PrefixedText, quoted(2, b'\''))
                }
                [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => {
                    (Token::Number, Some(number_length(rest)))
                }
                [b'$', b'0'..=b'9', ..] => {
                    let digits = rest[1..].iter().take_while(|it| it.is_ascii_digit());
                    (Token::Parameter, Some(1 + digits.count()))
                }
                [b'$', ..] => (Token::Text, dollar_quoted_length(rest)),
                [b':', b':', ..] => (Token::Symbol, Some(2)),
                [b'\\' | ..b' ', ..] => (Token::Invalid, None),
                [first, ..] if is_word_byte(*first) => {
                    let word = rest.iter().take_while(|byte| is_word_byte(**byte));
                    (Token::Word, Some(word.count()))
                }
                _ => (Token::Symbol, Some(1)),
            };
            self.at += length.unwrap_or(rest.len());
            return Some((length.map_or(Token::Invalid, |_| token), start..self.at));
        }
    }
}

/// Comments nest.
fn comment_length(text: &[u8]) -> Option<usize> {
    let (mut at, mut depth) = (2, 1_usize);
    while depth > 0 {
        at += memchr2(b'*', b'/', &text[at..])?;
        (depth, at) = match &text[at..] {
            [b'*', b'/', ..] => (depth - 1, at + 2),
            [b'/', b'*', ..] => (depth + 1, at + 2),
            _ => (depth, at + 1),
        };
    }
    Some(at)
}

fn escaped_length(text: &[u8]) -> Option<usize> {
    let mut at = 2;
    loop {
        at += memchr2(b'\'', b'\\', text.get(at..)?)?;
        if text[at] == b'\'' && text.get(at + 1) != Some(&b'\'') {
            return Some(at + 1);
        }
        at += 2;
    }
}

fn dollar_quoted_length(text: &[u8]) -> Option<usize> {
    let tag = &text[..memchr(b'$', &text[1..])? + 2];
    let end = tag
        .iter()
        .all(|byte| is_word_byte(*byte))
        .then(|| text[tag.len()..].find(tag))??;
    Some(end + 2 * tag.len())
}

fn number_length(text: &[u8]) -> usize {
    let belongs = |at: &usize| match text[*at] {
        b'+' | b'-' => {
            matches!(text[at - 1], b'e' | b'E')
                && !text[..*at].starts_with(b"0x")
                && text.get(at + 1).is_some_and(u8::is_ascii_digit)
        }
        byte => byte.is_ascii_alphanumeric() || byte == b'.' || byte == b'_',
    };
    1 + (1..text.len()).take_while(belongs).count()
}
