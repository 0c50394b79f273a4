//! The values of expressions.

use bstr::ByteSlice;

use super::EvalError;
use super::number::{self, Fixed};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Int,
    Double,
    Boolean,
    Null,
    /// The bits of this kind and of those below are a place in the evaluator's `Texts`.
    Text,
    /// Text from outside, such as a file's cell, which is a number where one is needed.
    Untyped,
    /// The literal of an array of one dimension.
    List,
    /// Text that `json_object` and `json_array` take in without quoting it.
    Json,
    /// A NULL from `\gset` or `\aset`, which is also the empty text that pgbench makes of it.
    NullColumn,
}

/// A kind and 64 bits rather than an enum with fields, so that it travels in two registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Value {
    pub kind: Kind,
    pub bits: u64,
}

impl From<i64> for Value {
    fn from(int: i64) -> Self {
        Value {
            kind: Kind::Int,
            bits: int as u64,
        }
    }
}

impl From<f64> for Value {
    fn from(double: f64) -> Self {
        Value {
            kind: Kind::Double,
            bits: double.to_bits(),
        }
    }
}

impl From<bool> for Value {
    fn from(boolean: bool) -> Self {
        Value {
            kind: Kind::Boolean,
            bits: boolean.into(),
        }
    }
}

impl Value {
    pub const NULL: Value = Value {
        kind: Kind::Null,
        bits: 0,
    };

    /// The number, boolean or NULL that a text spells, if any.
    pub fn read(text: &[u8]) -> Option<Value> {
        let abbreviates = |word: &str| {
            let start = word.as_bytes().get(..text.len());
            start.is_some_and(|start| start.eq_ignore_ascii_case(text))
        };
        let is = |word: &str| text.eq_ignore_ascii_case(word.as_bytes());

        if text.is_empty() {
            None
        } else if let Some(int) = number::parse_int(text) {
            Some(int.into())
        } else if is("null") {
            Some(Value::NULL)
        } else if abbreviates("true") || abbreviates("yes") || is("on") {
            Some(true.into())
        } else if abbreviates("false") || abbreviates("no") || is("off") || is("of") {
            Some(false.into())
        } else if number::digits_of_int(text).is_some() {
            None
        } else {
            number::parse_double(text).map(Value::from)
        }
    }

    /// Types the text of the variable `name`, which `-D` or `\gset` has set.
    pub fn from_text(name: &[u8], text: &[u8]) -> Result<Value, EvalError> {
        Value::read(text).ok_or_else(|| match number::digits_of_int(text) {
            _ if text.is_empty() => EvalError::unexplained(),
            Some([]) => {
                EvalError::join(&[b"invalid input syntax for type bigint: \"", text, b"\""])
            }
            Some(_) => EvalError::join(&[b"value \"", text, b"\" is out of range for type bigint"]),
            None => {
                EvalError::join(&[b"malformed variable \"", name, b"\" value: \"", text, b"\""])
            }
        })
    }

    pub fn is_number(self) -> bool {
        self.kind <= Kind::Double
    }

    #[inline]
    pub fn is_textual(self) -> bool {
        self.kind > Kind::Null
    }

    pub fn is_null(self) -> bool {
        self.kind == Kind::Null
    }

    /// Whether it is NULL to SQL and to `IS NULL`.
    pub fn stands_for_null(self) -> bool {
        matches!(self.kind, Kind::Null | Kind::NullColumn)
    }

    /// Whether `\if` and `CASE` take their branch.
    #[inline]
    pub fn is_truthy(self) -> bool {
        match self.kind {
            Kind::Double => f64::from_bits(self.bits) != 0.0,
            _ => self.bits != 0,
        }
    }

    /// A double is rounded, half to even.
    #[inline]
    pub fn to_int(self) -> Result<i64, EvalError> {
        match self.kind {
            Kind::Int => Ok(self.bits as i64),
            Kind::Double => round(f64::from_bits(self.bits)),
            _ => Err(self.cannot_become("int")),
        }
    }

    #[inline]
    pub fn to_double(self) -> Result<f64, EvalError> {
        match self.kind {
            Kind::Int => Ok(self.bits as i64 as f64),
            Kind::Double => Ok(f64::from_bits(self.bits)),
            _ => Err(self.cannot_become("double")),
        }
    }

    #[inline]
    pub fn to_boolean(self) -> Result<bool, EvalError> {
        match self.kind {
            Kind::Boolean => Ok(self.bits != 0),
            _ => Err(self.cannot_become("boolean")),
        }
    }

    /// Appends the text that stands for the value in SQL.
    #[inline(always)]
    pub fn write(self, out: &mut Vec<u8>) {
        match self.kind {
            Kind::Int => {
                out.extend_from_slice(itoa::Buffer::new().format(self.bits as i64).as_bytes())
            }
            Kind::Double => number::write_double(f64::from_bits(self.bits), out),
            Kind::Boolean if self.bits != 0 => out.extend_from_slice(b"true"),
            Kind::Boolean => out.extend_from_slice(b"false"),
            Kind::Null => out.extend_from_slice(b"NULL"),
            _ => unreachable!("text is written by whoever holds it"),
        }
    }

    /// The kind and the value, as `debug()` shows them.
    pub fn describe(self) -> String {
        if self.is_null() {
            return self.kind.name().to_owned();
        }
        let mut text = Vec::new();
        self.write(&mut text);
        format!("{} {}", self.kind.name(), text.as_bstr())
    }

    #[cold]
    fn cannot_become(self, wanted: &str) -> EvalError {
        EvalError::new(format!("cannot coerce {} to {wanted}", self.kind.name()))
    }
}

impl Kind {
    fn name(self) -> &'static str {
        match self {
            Kind::Int => "int",
            Kind::Double => "double",
            Kind::Boolean => "boolean",
            Kind::Null => "null",
            _ => "text",
        }
    }
}

fn round(double: f64) -> Result<i64, EvalError> {
    let rounded = double.round_ties_even();
    number::truncate(rounded)
        .ok_or_else(|| EvalError::new(format!("double to int overflow for {}", Fixed(rounded))))
}
