//! Hiding passwords in text that may be malformed. In doubt, more is hidden.

use std::ops::Range;

use percent_encoding::percent_decode_str;

use super::keyword_string::take_value;
use super::options::{SECRET_KEYWORDS, is_secret, keyword};

pub const HIDDEN: &str = "********";

/// A command-line argument, with any password in a keyword string or URI hidden.
pub fn redact(argument: &str) -> String {
    let Some(scheme_end) = argument.find("://").map(|at| at + 3) else {
        return redact_keywords(argument);
    };
    let (scheme, rest) = argument.split_at(scheme_end);
    if redact_keywords(scheme) != scheme {
        return redact_keywords(argument);
    }
    let (address, query) = split_query(rest);
    let mut address = address.to_owned();
    if let Some(span) = password_span(rest) {
        address.replace_range(span, HIDDEN);
    }
    redact_keywords(&format!("{scheme}{address}")) + &redact_query(query)
}

/// The most that can be meant as a password, in what follows a URI's scheme.
pub fn password_span(text: &str) -> Option<Range<usize>> {
    let (address, _) = split_query(text);
    let end = address.rfind('@')?;
    Some(address[..end].find(':')? + 1..end)
}

/// A `?` that no keyword follows may be part of a password.
fn split_query(text: &str) -> (&str, &str) {
    let mut starts = text.match_indices('?').map(|(at, _)| at + 1);
    let start = starts.find(|&at| starts_with_keyword(&text[at..]));
    text.split_at(start.unwrap_or(text.len()))
}

fn starts_with_keyword(text: &str) -> bool {
    let name = text.split_once('=').map(|(name, _)| decoded(name));
    name.is_some_and(|name| keyword(&name).is_some())
}

fn decoded(name: &str) -> Vec<u8> {
    percent_decode_str(name.trim()).collect()
}

fn redact_query(query: &str) -> String {
    let mut kept = Vec::new();
    let mut in_secret = false;
    for parameter in query.split('&') {
        match parameter.split_once('=') {
            Some((name, _)) if is_secret(&decoded(name)) => {
                kept.push(format!("{name}={HIDDEN}"));
                in_secret = true;
            }
            _ if in_secret && !starts_with_keyword(parameter) => {}
            _ => {
                kept.push(redact_keywords(parameter));
                in_secret = false;
            }
        }
    }
    kept.join("&")
}

fn redact_keywords(mut text: &str) -> String {
    let mut shown = String::new();
    while let Some(equals) = text.find('=') {
        let (name, rest) = (
            text[..equals].trim_end().to_lowercase(),
            &text[equals + 1..],
        );
        shown += &text[..=equals];
        text = rest;
        if SECRET_KEYWORDS.iter().any(|secret| name.ends_with(secret)) {
            shown += HIDDEN;
            let mut after = rest.as_bytes();
            take_value(&mut after);
            // The secret runs up to the next keyword, in case it has spaces but no quotes.
            let after = &rest[rest.len() - after.len()..];
            let next = after
                .char_indices()
                .find(|&(at, c)| c.is_ascii_whitespace() && starts_with_keyword(&after[at..]));
            text = next.map_or("", |(at, _)| &after[at..]);
        }
    }
    shown + text
}
