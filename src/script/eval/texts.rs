//! The text of the expression being evaluated. A text value is a range of it.

use std::ops::Range;

use super::EvalError;
use super::operator::Operator;
use crate::script::value::{Kind, Value};

/// The longest text, so that a slip such as `\set s :s || :s` ends in a message.
pub const MAX_TEXT_BYTES: usize = 16 << 20;
/// All the texts of one expression, the intermediate ones included.
const MAX_TOTAL_BYTES: usize = 256 << 20;

#[derive(Default)]
pub struct Texts {
    pub(super) bytes: Vec<u8>,
    /// How many bytes were written since this was last taken.
    pub(super) written: usize,
    /// Where a text is built that is made by reading others.
    draft: Vec<u8>,
}

pub(super) fn range(value: Value) -> Range<usize> {
    (value.bits >> 32) as usize..value.bits as u32 as usize
}

pub(super) fn spanning(kind: Kind, range: Range<usize>) -> Result<Value, EvalError> {
    if range.len() > MAX_TEXT_BYTES || range.end > MAX_TOTAL_BYTES {
        return Err(too_long());
    }
    let bits = (range.start as u64) << 32 | range.end as u64;
    Ok(Value { kind, bits })
}

pub(super) fn too_long() -> EvalError {
    EvalError::new(format!("text is longer than {} MiB", MAX_TEXT_BYTES >> 20))
}

pub(super) fn check_length(text: &[u8]) -> Result<(), EvalError> {
    match text.len() > MAX_TEXT_BYTES {
        true => Err(too_long()),
        false => Ok(()),
    }
}

impl Texts {
    /// The bytes of a textual value.
    pub fn get(&self, value: Value) -> &[u8] {
        &self.bytes[range(value)]
    }

    pub fn add(&mut self, kind: Kind, text: &[u8]) -> Result<Value, EvalError> {
        let start = self.bytes.len();
        self.bytes.extend_from_slice(text);
        self.close(kind, start)
    }

    /// Makes text of what `write` appends.
    pub(super) fn make(
        &mut self,
        write: impl FnOnce(&mut Texts) -> Result<(), EvalError>,
    ) -> Result<Value, EvalError> {
        let start = self.bytes.len();
        write(self)?;
        self.close(Kind::Text, start)
    }

    /// Makes a value of what `write` puts into an empty buffer, while it reads other texts.
    pub(super) fn build(
        &mut self,
        kind: Kind,
        write: impl FnOnce(&Texts, &mut Vec<u8>) -> Result<(), EvalError>,
    ) -> Result<Value, EvalError> {
        let mut draft = std::mem::take(&mut self.draft);
        draft.clear();
        let value = write(self, &mut draft).and_then(|()| self.add(kind, &draft));
        self.draft = draft;
        value
    }

    fn close(&mut self, kind: Kind, start: usize) -> Result<Value, EvalError> {
        self.written += self.bytes.len() - start;
        spanning(kind, start..self.bytes.len())
    }

    /// Appends any value as it would stand in SQL.
    pub(super) fn append(&mut self, value: Value) {
        match value.is_textual() {
            true => self.bytes.extend_from_within(range(value)),
            false => value.write(&mut self.bytes),
        }
    }

    pub(super) fn text_of(&mut self, value: Value) -> Result<Value, EvalError> {
        if value.is_textual() {
            return spanning(Kind::Text, range(value));
        }
        let start = self.bytes.len();
        self.append(value);
        self.close(Kind::Text, start)
    }

    /// The value for arithmetic or logic: untyped text is read, and other text refused.
    #[inline]
    pub(super) fn scalar(&self, value: Value) -> Result<Value, EvalError> {
        match value.is_textual() {
            true => self.read(value),
            false => Ok(value),
        }
    }

    #[cold]
    fn read(&self, value: Value) -> Result<Value, EvalError> {
        match value.kind {
            Kind::Untyped | Kind::NullColumn => self.parse(value),
            _ => Err(self.refuse(value, b"\" where a number or a boolean is needed")),
        }
    }

    /// Reads any text as a number, a boolean or NULL.
    pub(super) fn parse(&self, value: Value) -> Result<Value, EvalError> {
        Value::read(self.get(value))
            .ok_or_else(|| self.refuse(value, b"\" as a number or a boolean"))
    }

    pub(super) fn refuse(&self, value: Value, ending: &[u8]) -> EvalError {
        let text = self.get(value);
        EvalError::join(&[
            b"cannot use the text \"",
            &text[..text.len().min(80)],
            ending,
        ])
    }

    pub(super) fn concatenate(&mut self, left: Value, right: Value) -> Result<Value, EvalError> {
        if left.is_null() || right.is_null() {
            return Ok(Value::NULL);
        }
        let (left, right) = (self.text_of(left)?, self.text_of(right)?);
        if range(left).end == range(right).start {
            return spanning(Kind::Text, range(left).start..range(right).end);
        }
        self.make(|texts| {
            texts.append(left);
            texts.append(right);
            Ok(())
        })
    }

    #[inline(always)]
    pub(super) fn apply(
        &self,
        operator: Operator,
        left: Value,
        right: Value,
    ) -> Result<Value, EvalError> {
        if left.kind == Kind::Int && right.kind == Kind::Int {
            operator.on_ints(left.bits as i64, right.bits as i64)
        } else {
            self.apply_to_mixed(operator, left, right)
        }
    }

    #[inline(never)]
    fn apply_to_mixed(
        &self,
        operator: Operator,
        left: Value,
        right: Value,
    ) -> Result<Value, EvalError> {
        if !left.is_textual() && !right.is_textual() {
            return operator.on_mixed(left, right);
        }
        let read = |value: Value| match value.kind {
            Kind::Untyped => Value::read(self.get(value)),
            Kind::NullColumn => Some(Value::NULL),
            _ if value.is_textual() => None,
            _ => Some(value),
        };
        if operator == Operator::Is {
            return Ok((read(left) == Some(right)).into());
        }
        if left.is_null() || right.is_null() {
            return Ok(Value::NULL);
        }
        let is_number = |value| read(value).is_some_and(Value::is_number);
        if operator.compares()
            && left.is_textual()
            && right.is_textual()
            && !(is_number(left) && is_number(right))
        {
            return operator.on_ints(self.get(left).cmp(self.get(right)) as i64, 0);
        }
        operator.apply(self.scalar(left)?, self.scalar(right)?)
    }

    /// The kind and the value, as `debug()` shows them.
    pub(super) fn describe(&self, value: Value) -> String {
        let kind = match value.kind {
            _ if !value.is_textual() => return value.describe(),
            Kind::NullColumn => return Value::NULL.describe(),
            Kind::List => "list",
            _ => "text",
        };
        format!("{kind} {}", String::from_utf8_lossy(self.get(value)))
    }
}
