//! `json_object` and `json_array`. They work on bytes, since a script need not be in UTF-8.

use std::io::Write;

use super::EvalError;
use super::texts::{Texts, check_length};
use crate::script::list;
use crate::script::value::{Kind, Value};

pub fn array(values: &[Value], texts: &mut Texts) -> Result<Value, EvalError> {
    texts.build(Kind::Json, |texts, out| {
        write_all(*b"[]", values, out, |value, out| {
            write_value(*value, texts, out)
        })
    })
}

pub fn object(pairs: &[[Value; 2]], texts: &mut Texts) -> Result<Value, EvalError> {
    texts.build(Kind::Json, |texts, out| {
        write_all(*b"{}", pairs, out, |&[key, value], out| {
            match key {
                _ if key.stands_for_null() => {
                    return Err(EvalError::new("a key of json_object must not be NULL"));
                }
                _ if key.is_textual() => write_string(texts.get(key).iter().copied(), out),
                _ => write_in_quotes(key, out),
            }
            out.push(b':');
            write_value(value, texts, out)
        })
    })
}

fn write_all<T>(
    [open, close]: [u8; 2],
    items: impl IntoIterator<Item = T>,
    out: &mut Vec<u8>,
    write: impl Fn(T, &mut Vec<u8>) -> Result<(), EvalError>,
) -> Result<(), EvalError> {
    out.push(open);
    for (index, item) in items.into_iter().enumerate() {
        if index > 0 {
            out.push(b',');
        }
        write(item, out)?;
        check_length(out)?;
    }
    out.push(close);
    Ok(())
}

fn write_value(value: Value, texts: &Texts, out: &mut Vec<u8>) -> Result<(), EvalError> {
    match value.kind {
        Kind::Null | Kind::NullColumn => out.extend_from_slice(b"null"),
        Kind::Double if !f64::from_bits(value.bits).is_finite() => write_in_quotes(value, out),
        Kind::Int | Kind::Double | Kind::Boolean => value.write(out),
        Kind::Json => out.extend_from_slice(texts.get(value)),
        Kind::Untyped if is_number(texts.get(value)) => out.extend_from_slice(texts.get(value)),
        Kind::Untyped | Kind::Text => write_string(texts.get(value).iter().copied(), out),
        Kind::List => {
            let elements = list::elements(texts.get(value));
            return write_all(*b"[]", elements, out, |element, out| {
                match element.verbatim().filter(|_| !element.is_quoted) {
                    _ if element.is_null() => out.extend_from_slice(b"null"),
                    Some(text) if is_number(text) => out.extend_from_slice(text),
                    _ => write_string(element.bytes(), out),
                }
                Ok(())
            });
        }
    }
    Ok(())
}

/// By JSON's rules, which `007` and `1.` break.
fn is_number(text: &[u8]) -> bool {
    let is_digits = |part: &[u8]| !part.is_empty() && part.iter().all(u8::is_ascii_digit);
    let mut parts = (text.strip_prefix(b"-").unwrap_or(text)).splitn(2, |it| b"eE".contains(it));
    let mut mantissa = (parts.next().unwrap_or_default()).splitn(2, |byte| *byte == b'.');
    let whole = mantissa.next().unwrap_or_default();
    is_digits(whole)
        && (whole[0] != b'0' || whole.len() == 1)
        && mantissa.all(is_digits)
        && parts.all(|exponent| match exponent {
            [b'+' | b'-', digits @ ..] | digits => is_digits(digits),
        })
}

fn write_in_quotes(scalar: Value, out: &mut Vec<u8>) {
    out.push(b'"');
    scalar.write(out);
    out.push(b'"');
}

fn write_string(text: impl Iterator<Item = u8>, out: &mut Vec<u8>) {
    out.push(b'"');
    for byte in text {
        match byte {
            b'"' | b'\\' => out.extend_from_slice(&[b'\\', byte]),
            // Writing to a Vec cannot fail.
            ..b' ' => drop(write!(out, "\\u{byte:04x}")),
            _ => out.push(byte),
        }
    }
    out.push(b'"');
}
