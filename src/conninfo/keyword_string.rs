//! Connection strings of the form `host=a dbname='b c'`.

use bstr::ByteSlice;

use super::is_space;
use super::options::{Options, is_secret};
use super::redact::{HIDDEN, redact};

pub fn parse(mut text: &[u8]) -> Result<Options, String> {
    let mut options = Options::default();
    let mut after_secret = false;
    while !skip_spaces(&mut text).is_empty() {
        let end = text.iter().position(|&b| b == b'=' || is_space(b));
        let (name, rest) = text.split_at(end.unwrap_or(text.len()));
        text = rest;
        // A stray word after a password is most likely the rest of it.
        let shown = || match after_secret {
            true => HIDDEN.to_owned(),
            false => redact(&name.to_str_lossy()),
        };
        text = skip_spaces(&mut text).strip_prefix(b"=").ok_or_else(|| {
            let name = shown();
            format!("missing \"=\" after \"{name}\" in connection info string")
        })?;
        let value =
            take_value(&mut text).ok_or("unterminated quoted string in connection info string")?;
        if !options.set(name, &value) {
            return Err(format!("invalid connection option \"{}\"", shown()));
        }
        after_secret = is_secret(name);
    }
    Ok(options)
}

fn skip_spaces<'a>(text: &mut &'a [u8]) -> &'a [u8] {
    *text = &text[text.iter().take_while(|&&byte| is_space(byte)).count()..];
    text
}

/// Splits off the value that follows an `=`. `None` if its quote is never closed.
pub fn take_value(text: &mut &[u8]) -> Option<Vec<u8>> {
    let quoted = skip_spaces(text).starts_with(b"'");
    *text = &text[usize::from(quoted)..];
    let mut value = Vec::new();
    while let Some(&byte) = text.first() {
        if !quoted && is_space(byte) {
            break;
        }
        *text = &text[1..];
        match byte {
            b'\\' => value.extend(text.split_off_first()),
            b'\'' if quoted => return Some(value),
            _ => value.push(byte),
        }
    }
    (!quoted).then_some(value)
}
