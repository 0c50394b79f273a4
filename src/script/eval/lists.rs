//! The functions that make and read lists.

use super::EvalError;
use super::texts::{Texts, check_length};
use crate::script::list::{self, Element};
use crate::script::value::{Kind, Value};

pub fn of(
    values: impl Iterator<Item = Result<Value, EvalError>>,
    texts: &mut Texts,
) -> Result<Value, EvalError> {
    texts.build(Kind::List, |texts, out| {
        out.push(b'{');
        for value in values {
            if out.len() > 1 {
                out.push(b',');
            }
            match value? {
                value if value.stands_for_null() => Value::NULL.write(out),
                value if value.is_textual() => {
                    list::write_element(texts.get(value), value.kind != Kind::Untyped, out)
                }
                value => value.write(out),
            }
            check_length(out)?;
        }
        out.push(b'}');
        Ok(())
    })
}

/// Takes any text that spells a list, such as an array from the server.
pub fn to_list(value: Value, texts: &mut Texts) -> Result<Value, EvalError> {
    if value.kind == Kind::List {
        return Ok(value);
    }
    let (text, kind) = (texts.text_of(value)?, Kind::List);
    match list::is_list(texts.get(text)) {
        true => Ok(Value { kind, ..text }),
        false => Err(texts.refuse(text, b"\" as a list, which is written {1,2,\"a b\"}")),
    }
}

pub fn cardinality(list: Value, texts: &mut Texts) -> Result<Value, EvalError> {
    let list = to_list(list, texts)?;
    Ok((list::elements(texts.get(list)).count() as i64).into())
}

/// The index, from 0, of the element with this number.
pub fn index(number: Value, texts: &Texts) -> Result<Option<usize>, EvalError> {
    Ok(match texts.scalar(number)? {
        Value::NULL => None,
        number => usize::try_from(number.to_int()?.saturating_sub(1)).ok(),
    })
}

pub fn element(list: Value, number: Value, texts: &mut Texts) -> Result<Value, EvalError> {
    let (list, index) = (to_list(list, texts)?, index(number, texts)?);
    let mut kind = Kind::Null;
    let value = texts.build(Kind::Text, |texts, out| {
        let element = index.and_then(|index| list::elements(texts.get(list)).nth(index));
        kind = write(element, out);
        Ok(())
    })?;
    Ok(with_kind(value, kind))
}

/// The value of an element that is held outside `texts`.
pub fn value_of(element: Option<Element<'_>>, texts: &mut Texts) -> Result<Value, EvalError> {
    let mut kind = Kind::Null;
    let value = texts.make(|texts| {
        kind = write(element, &mut texts.bytes);
        Ok(())
    })?;
    Ok(with_kind(value, kind))
}

fn write(element: Option<Element<'_>>, out: &mut Vec<u8>) -> Kind {
    let Some(element) = element.filter(|element| !element.is_null()) else {
        return Kind::Null;
    };
    element.write(out);
    match element.is_quoted {
        true => Kind::Text,
        false => Kind::Untyped,
    }
}

fn with_kind(text: Value, kind: Kind) -> Value {
    match kind {
        Kind::Null => Value::NULL,
        _ => Value { kind, ..text },
    }
}
