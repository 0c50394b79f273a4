//! An expression as a row of tokens: the checks that need no structure.

use pest::Parser;

use super::{Text, span_of};
use crate::script::diagnostic::{Diagnostic, Parsed, Span};
use crate::script::number;
use crate::script::value::Value;

#[derive(pest_derive::Parser)]
#[grammar = "grammar/characters.pest"]
#[grammar = "grammar/expression.pest"]
pub struct ExpressionGrammar;

/// How deep parentheses, calls and CASE may nest. The parser recurses on them.
const MAX_NESTING: usize = 200;

pub fn tokens<'a>(
    text: &'a Text<'_>,
    within: &Span,
) -> impl Iterator<Item = (Rule, Span)> + use<'a> {
    let base = within.start;
    let pairs = ExpressionGrammar::parse(Rule::tokens, &text.ascii[within.clone()]);
    pairs
        .into_iter()
        .flatten()
        .map(move |pair| (pair.as_rule(), span_of(&pair, base)))
}

/// Each `:name` outside of quotes.
pub fn variables_in(text: &Text<'_>, within: &Span) -> Vec<Span> {
    let variables = tokens(text, within).filter(|(rule, _)| *rule == Rule::variable);
    variables.map(|(_, span)| span).collect()
}

/// pgbench points at the last byte that it has read.
pub fn mistake_in(message: &str, token: Span) -> Box<Diagnostic> {
    let last_byte = token.end - 1;
    Diagnostic::at(message, token).with_caret(last_byte)
}

pub fn check_nesting(text: &Text<'_>, within: &Span) -> Parsed<()> {
    if within.len() <= MAX_NESTING {
        return Ok(());
    }
    let mut depth = 0usize;
    for (rule, span) in tokens(text, within) {
        match rule {
            Rule::open | Rule::case_word if depth == MAX_NESTING => {
                let message = format!("expression is nested more than {MAX_NESTING} levels deep");
                return Err(mistake_in(&message, span)
                    .with_help("compute a part in a \\set of its own".to_owned()));
            }
            Rule::open | Rule::case_word => depth += 1,
            Rule::close | Rule::end_word => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    Ok(())
}

/// The value of an `integer` or `double` token.
pub fn constant(text: &Text<'_>, rule: Rule, span: Span) -> Parsed<Value> {
    let digits = text.get(&span);
    let (value, message) = match rule {
        Rule::integer => (
            number::parse_int(digits).map(Value::from),
            "bigint constant overflow",
        ),
        _ => (
            number::parse_double(digits).map(Value::from),
            "double constant overflow",
        ),
    };
    value.ok_or_else(|| {
        mistake_in(message, span)
            .naming(digits)
            .with_label("does not fit in 64 bits")
    })
}

/// After any mistake pgbench reads on to the end of the line, and reports the last bad token, if
/// there is one, in its place.
pub fn last_bad_token(text: &Text<'_>, within: &Span) -> Option<Box<Diagnostic>> {
    let complaints = tokens(text, within).filter_map(|(rule, span)| match rule {
        Rule::integer | Rule::double => constant(text, rule, span).err(),
        Rule::stray => Some(stray(text.get(&span), span)),
        _ => None,
    });
    complaints.last()
}

fn stray(character: &[u8], span: Span) -> Box<Diagnostic> {
    let help = match character {
        b";" => Some("a meta-command ends at the end of its line, without a semicolon"),
        b"'" => Some("close the text with another ', and double any quote inside it"),
        b"\"" => Some("text is written in single quotes"),
        b"^" => Some("use pow(base, exponent) for a power, and # for exclusive or"),
        b"!" => Some("use NOT to negate, and != or <> to compare"),
        b"$" | b":" => Some("a variable is written :name"),
        b"\\" => Some("a backslash continues a command only as the last character of a line"),
        _ => None,
    };
    mistake_in("unexpected character", span)
        .naming(character)
        .with_help(help.map(String::from))
}
