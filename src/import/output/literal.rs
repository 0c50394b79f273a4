//! Logged text as SQL that a script passes on untouched.
//!
//! A script replaces `:name` even within quotes, and loses a CR before a line feed. So these are
//! written as escapes, which mean the same to the server.

use crate::import::sql::{Form, Value, Values};

fn needs_escape(text: &[u8], at: usize) -> bool {
    let starts_name = |byte: &u8| byte.is_ascii_alphabetic() || *byte == b'_' || !byte.is_ascii();
    text[at].is_ascii_control() || text[at] == b':' && text.get(at + 1).is_some_and(starts_name)
}

/// `introducer` turns on escapes, and `escape` writes one.
fn write_quoted(
    text: &[u8],
    quote: u8,
    introducer: &str,
    escape: fn(u8) -> String,
    out: &mut Vec<u8>,
) {
    let has_escapes = (0..text.len()).any(|at| needs_escape(text, at));
    if has_escapes {
        out.extend_from_slice(introducer.as_bytes());
    }
    out.push(quote);
    for (at, byte) in text.iter().enumerate() {
        if needs_escape(text, at) {
            out.extend_from_slice(escape(*byte).as_bytes());
        } else if *byte == quote || *byte == b'\\' && has_escapes {
            out.extend([*byte; 2]);
        } else {
            out.push(*byte);
        }
    }
    out.push(quote);
}

pub fn write_text(text: &[u8], out: &mut Vec<u8>) {
    let escape = |byte| match byte {
        b'\n' => "\\n".to_owned(),
        _ => format!("\\x{byte:02X}"),
    };
    write_quoted(text, b'\'', "E", escape, out);
}

pub fn write_name(name: &[u8], out: &mut Vec<u8>) {
    write_quoted(name, b'"', "U&", |byte| format!("\\{byte:04X}"), out);
}

/// A list is written without brackets.
pub fn write_value(value: Value, out: &mut Vec<u8>) {
    match value.form {
        Form::Null | Form::BoundNull => out.extend_from_slice(b"NULL"),
        Form::Number | Form::Boolean => out.extend_from_slice(value.text),
        Form::Text | Form::Bound => write_text(value.text, out),
        Form::List => {
            for (index, element) in Values(value.text).enumerate() {
                out.extend_from_slice(if index == 0 { b"" } else { b", " });
                write_value(element, out);
            }
        }
    }
}

/// As PostgreSQL writes an array, which is how a feed holds a list.
pub fn write_array<'a>(elements: impl Iterator<Item = Option<&'a [u8]>>, out: &mut Vec<u8>) {
    out.push(b'{');
    for (index, element) in elements.enumerate() {
        out.extend((index > 0).then_some(b','));
        let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_.".contains(byte);
        match element {
            None => out.extend_from_slice(b"NULL"),
            Some(text)
                if !text.is_empty()
                    && text.iter().all(is_plain)
                    && !text.eq_ignore_ascii_case(b"null") =>
            {
                out.extend_from_slice(text);
            }
            Some(text) => {
                out.push(b'"');
                for byte in text {
                    out.extend(matches!(byte, b'"' | b'\\').then_some(b'\\'));
                    out.push(*byte);
                }
                out.push(b'"');
            }
        }
    }
    out.push(b'}');
}
