//! `substr`, `replace` and `split_part`, as SQL has them.

use bstr::ByteSlice;

use super::EvalError;
use super::texts::{Texts, check_length, range, spanning};
use crate::script::value::{Kind, Value};

/// `first` counts characters from 1, and may lie before the text.
pub fn substr(
    text: Value,
    first: i64,
    count: Option<i64>,
    texts: &mut Texts,
) -> Result<Value, EvalError> {
    if count.is_some_and(|count| count < 0) {
        return Err(EvalError::new("substr count must not be negative"));
    }
    let text = texts.text_of(text)?;
    let offset_of = |number: i64| {
        let index = number.saturating_sub(1).max(0) as usize;
        let character = texts.get(text).char_indices().nth(index);
        character.map_or(range(text).end, |(offset, ..)| range(text).start + offset)
    };
    let end = count.map_or(range(text).end, |it| offset_of(first.saturating_add(it)));
    spanning(Kind::Text, offset_of(first)..end)
}

pub fn replace(arguments: &[Value], texts: &mut Texts) -> Result<Value, EvalError> {
    let mut text_at = |index: usize| texts.text_of(arguments[index]);
    let (text, old, new) = (text_at(0)?, text_at(1)?, text_at(2)?);
    if range(old).is_empty() {
        return Ok(text);
    }
    texts.build(Kind::Text, |texts, out| {
        for (index, part) in texts.get(text).split_str(texts.get(old)).enumerate() {
            if index > 0 {
                out.extend_from_slice(texts.get(new));
            }
            out.extend_from_slice(part);
            check_length(out)?;
        }
        Ok(())
    })
}

/// A negative `number` counts from the end.
pub fn split_part(
    text: Value,
    delimiter: Value,
    number: i64,
    texts: &mut Texts,
) -> Result<Value, EvalError> {
    if number == 0 {
        return Err(EvalError::new("split_part counts parts from 1, or from -1"));
    }
    let (text, delimiter) = (texts.text_of(text)?, texts.text_of(delimiter)?);
    texts.build(Kind::Text, |texts, out| {
        let (text, delimiter) = (texts.get(text), texts.get(delimiter));
        let most = if delimiter.is_empty() { 1 } else { usize::MAX };
        let parts = || text.splitn_str(most, delimiter);
        let index = match number {
            1.. => number - 1,
            _ => parts().count() as i64 + number,
        };
        let part = usize::try_from(index).ok().and_then(|it| parts().nth(it));
        out.extend_from_slice(part.unwrap_or_default());
        Ok(())
    })
}
