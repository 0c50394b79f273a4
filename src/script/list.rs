//! Lists. One is kept as the literal of a PostgreSQL array, such as `{1,"a b",NULL}`.

use bstr::ByteSlice;

/// An element as it is written in its list.
#[derive(Clone, Copy, Debug)]
pub struct Element<'a> {
    /// Without its quotes, and with its backslashes.
    written: &'a [u8],
    pub(super) is_quoted: bool,
}

impl<'a> Element<'a> {
    pub(super) const NULL: Element<'static> = Element {
        written: b"NULL",
        is_quoted: false,
    };

    pub(super) fn is_null(self) -> bool {
        !self.is_quoted && self.written.eq_ignore_ascii_case(b"null")
    }

    /// Its value, unless that differs from what is written.
    pub(super) fn verbatim(self) -> Option<&'a [u8]> {
        (!self.written.contains(&b'\\')).then_some(self.written)
    }

    pub(super) fn bytes(self) -> impl Iterator<Item = u8> {
        let mut written = self.written.iter().copied();
        std::iter::from_fn(move || match written.next()? {
            b'\\' => written.next(),
            byte => Some(byte),
        })
    }

    pub(super) fn write(self, out: &mut Vec<u8>) {
        match self.verbatim() {
            Some(value) => out.extend_from_slice(value),
            None => out.extend(self.bytes()),
        }
    }
}

/// Yields elements up to the end of a list, or up to its first flaw.
pub struct Elements<'a> {
    list: &'a [u8],
    /// Just past the brace or the comma before the next element.
    pub offset: usize,
}

pub fn elements(list: &[u8]) -> Elements<'_> {
    Elements { list, offset: 1 }
}

impl<'a> Iterator for Elements<'a> {
    type Item = Element<'a>;

    fn next(&mut self) -> Option<Element<'a>> {
        let rest = self.list.get(self.offset..)?.trim_ascii_start();
        let (written, after) = match rest {
            [b'"', quoted @ ..] => {
                let mut length = quoted.find_byteset("\"\\")?;
                while quoted[length] == b'\\' {
                    length += 2 + quoted.get(length + 2..)?.find_byteset("\"\\")?;
                }
                (&quoted[..length], quoted[length + 1..].trim_ascii_start())
            }
            _ => {
                let ends = |byte: &u8| matches!(byte, b',' | b'{' | b'}' | b'"' | b'\\');
                let length = rest.iter().position(ends).filter(|length| *length > 0)?;
                (rest[..length].trim_ascii_end(), &rest[length..])
            }
        };
        let ([b',', _, ..] | [b'}']) = after else {
            return None;
        };
        self.offset = self.list.len() - after.len() + 1;
        let is_quoted = rest[0] == b'"';
        Some(Element { written, is_quoted })
    }
}

pub fn is_list(text: &[u8]) -> bool {
    let [b'{', inner @ .., b'}'] = text else {
        return false;
    };
    let mut elements = elements(text);
    elements.by_ref().for_each(drop);
    elements.offset == text.len() || inner.trim_ascii().is_empty()
}

/// Appends a text as an element. Without quotes, it can be read back as a number.
pub fn write_element(text: &[u8], always_quoted: bool, out: &mut Vec<u8>) {
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"+-._".contains(byte);
    let is_word = !text.is_empty() && text.iter().all(is_plain);
    if is_word && !always_quoted && !text.eq_ignore_ascii_case(b"null") {
        return out.extend_from_slice(text);
    }
    out.push(b'"');
    for &byte in text {
        if matches!(byte, b'"' | b'\\') {
            out.push(b'\\');
        }
        out.push(byte);
    }
    out.push(b'"');
}
