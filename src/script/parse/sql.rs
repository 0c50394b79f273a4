//! The little that is known about the inside of an SQL command.

use pest::Parser;

use super::{Rule, ScriptGrammar, Text, span_of};
use crate::script::diagnostic::Span;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SqlToken {
    /// A keyword, or an identifier without quotes.
    Word,
    QuotedName,
    /// A string of any kind.
    Constant,
    Comment,
    /// `:'name'` or `:"name"`.
    QuotedVariable,
    /// A quote or comment that nothing closes, with all that follows.
    Unclosed,
    /// A number, a `:name` or a single character.
    Other,
}

pub fn sql_tokens(sql: &[u8]) -> Vec<(SqlToken, Span)> {
    let text = Text::new(sql);
    let pairs = ScriptGrammar::parse(Rule::sql_tokens, &text.ascii);
    let tokens = pairs.into_iter().flatten().map(|pair| {
        let token = match pair.as_rule() {
            Rule::sql_word => SqlToken::Word,
            Rule::quoted_name => SqlToken::QuotedName,
            Rule::constant => SqlToken::Constant,
            Rule::comment => SqlToken::Comment,
            Rule::quoted_variable => SqlToken::QuotedVariable,
            Rule::unclosed => SqlToken::Unclosed,
            _ => SqlToken::Other,
        };
        (token, span_of(&pair, 0))
    });
    tokens.collect()
}

/// Whether `word` is one of the blank-separated `words`, in any case.
pub fn is_among(word: &[u8], words: &str) -> bool {
    words
        .split(' ')
        .any(|known| word.eq_ignore_ascii_case(known.as_bytes()))
}
