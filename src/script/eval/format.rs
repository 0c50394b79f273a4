//! `format`, `lpad` and `rpad`. Widths count the characters of UTF-8.

use std::io::Write;

use bstr::ByteSlice;

use super::EvalError;
use super::texts::{MAX_TEXT_BYTES, Texts, range, too_long};
use crate::script::value::Value;

/// More decimals than a double has anything to say about.
const MAX_PRECISION: usize = 100;

/// Fills `text` up to `width`, or cuts it there, as SQL's functions do.
pub fn pad(
    texts: &mut Texts,
    text: Value,
    width: i64,
    fill: Option<Value>,
    on_the_left: bool,
) -> Result<Value, EvalError> {
    let width = width.max(0) as usize;
    if width > MAX_TEXT_BYTES {
        return Err(too_long());
    }
    let text = texts.text_of(text)?;
    let fill = match fill {
        Some(fill) => texts.text_of(fill)?,
        None => texts.add(text.kind, b" ")?,
    };
    let missing = width.saturating_sub(texts.get(text).chars().count());
    let fill_width = texts.get(fill).chars().count().max(1);
    let append_start = |texts: &mut Texts, value: Value, characters: usize| {
        let kept = texts.get(value).char_indices().take(characters).last();
        let start = range(value).start;
        let end = start + kept.map_or(0, |(_, end, _)| end);
        texts.bytes.extend_from_within(start..end);
    };
    texts.make(|texts| {
        if !on_the_left {
            append_start(texts, text, width);
        }
        (0..missing / fill_width).for_each(|_| texts.append(fill));
        append_start(texts, fill, missing % fill_width);
        if on_the_left {
            append_start(texts, text, width);
        }
        Ok(())
    })
}

/// `%[-|0][WIDTH][.PRECISION]LETTER`.
struct Placeholder {
    flag: Option<u8>,
    width: usize,
    precision: Option<usize>,
    letter: u8,
}

impl Placeholder {
    /// Reads what follows a `%`, and tells how long that is.
    fn read(text: &[u8]) -> Option<(Placeholder, usize)> {
        let length = text.find_not_byteset("-.0123456789")?;
        let modifiers = text[..length].to_str().ok()?;
        let flag = modifiers.bytes().next().filter(|flag| b"-0".contains(flag));
        let sizes = &modifiers[usize::from(flag.is_some())..];
        let (width, precision) = match sizes.split_once('.') {
            Some((width, precision)) => (width, Some(precision.parse().ok()?)),
            None => (sizes, None),
        };
        let placeholder = Placeholder {
            flag,
            width: if width.is_empty() {
                0
            } else {
                width.parse().ok()?
            },
            precision,
            letter: text[length],
        };
        let is_known = match precision {
            Some(precision) => placeholder.letter == b'f' && precision <= MAX_PRECISION,
            None => b"sdxf%".contains(&placeholder.letter),
        };
        (is_known && placeholder.width <= MAX_TEXT_BYTES).then_some((placeholder, length + 1))
    }

    fn write(&self, value: Value, texts: &mut Texts) -> Result<(), EvalError> {
        let start = texts.bytes.len();
        if self.letter == b's' {
            texts.append(value);
        } else {
            let (number, out) = (texts.scalar(value)?, &mut texts.bytes);
            // Writing to a Vec cannot fail.
            let _ = match self.letter {
                b'd' => write!(out, "{}", number.to_int()?),
                b'x' => write!(out, "{:x}", number.to_int()?),
                _ => write!(
                    out,
                    "{:.*}",
                    self.precision.unwrap_or(6),
                    number.to_double()?
                ),
            };
        }
        let out = &mut texts.bytes;
        let missing = self.width.saturating_sub(out[start..].chars().count());
        let (fill, place) = match self.flag {
            Some(b'-') => (b' ', out.len()),
            Some(_) => (b'0', start + usize::from(out[start..].starts_with(b"-"))),
            None => (b' ', start),
        };
        out.resize(out.len() + missing, fill);
        out[place..].rotate_right(missing);
        Ok(())
    }
}

pub fn format(texts: &mut Texts, template: Value, values: &[Value]) -> Result<Value, EvalError> {
    let mut rest = range(texts.text_of(template)?);
    let mut values = values.iter();
    let result = texts.make(|texts| {
        let start = texts.bytes.len();
        while let Some(plain) = texts.bytes[rest.clone()].find_byte(b'%') {
            let percent = rest.start + plain;
            texts.bytes.extend_from_within(rest.start..percent);
            let (placeholder, length) = Placeholder::read(&texts.bytes[percent + 1..rest.end])
                .ok_or_else(|| {
                    EvalError::new("format knows %s, %d, %x, %f and %%, as in %-8s, %05d and %.2f")
                })?;
            rest.start = percent + 1 + length;
            if placeholder.letter == b'%' {
                texts.bytes.push(b'%');
                continue;
            }
            let value = values.next();
            let value = value.ok_or_else(|| EvalError::new("too few arguments for format"))?;
            placeholder.write(*value, texts)?;
            if texts.bytes.len() - start > MAX_TEXT_BYTES {
                return Err(too_long());
            }
        }
        texts.bytes.extend_from_within(rest);
        Ok(())
    })?;
    match values.next() {
        Some(_) => Err(EvalError::new("too many arguments for format")),
        None => Ok(result),
    }
}
