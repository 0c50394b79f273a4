//! Values as SQL literals and identifiers, and as fields of COPY.

/// The settings of a connection that decide how the server reads a literal.
#[derive(Clone, Debug)]
pub struct Quoting {
    pub client_encoding: String,
    pub standard_conforming_strings: bool,
}

impl Default for Quoting {
    fn default() -> Self {
        Quoting {
            client_encoding: String::new(),
            standard_conforming_strings: true,
        }
    }
}

impl Quoting {
    pub(super) fn write_literal(&self, text: &[u8], out: &mut Vec<u8>) {
        if self.standard_conforming_strings || !text.contains(&b'\\') {
            return write_quoted(text, b'\'', out);
        }
        self.write_escape_string(text.iter().copied(), out);
    }

    pub(super) fn write_escape_string(&self, text: impl Iterator<Item = u8>, out: &mut Vec<u8>) {
        // The blank keeps the E from joining a word before it.
        out.extend_from_slice(b" E'");
        let mut is_second_byte = false;
        for byte in text {
            if byte == b'\'' || byte == b'\\' && !is_second_byte {
                out.push(byte);
            }
            out.push(byte);
            is_second_byte = !is_second_byte && self.starts_pair(byte);
        }
        out.push(b'\'');
    }

    /// Appends a value in COPY's text format.
    #[inline]
    pub(super) fn write_copy_field(&self, text: &[u8], out: &mut Vec<u8>) {
        match is_plain_copy_field(text) {
            true => out.extend_from_slice(text),
            false => self.write_escaped_field(text, out),
        }
    }

    #[inline(never)]
    fn write_escaped_field(&self, text: &[u8], out: &mut Vec<u8>) {
        let mut is_second_byte = false;
        for &byte in text {
            match byte {
                b'\\' if !is_second_byte => out.extend_from_slice(br"\\"),
                b'\t' => out.extend_from_slice(br"\t"),
                b'\n' => out.extend_from_slice(br"\n"),
                b'\r' => out.extend_from_slice(br"\r"),
                _ => out.push(byte),
            }
            is_second_byte = !is_second_byte && self.starts_pair(byte);
        }
    }

    /// Whether the next byte belongs to the same character, even if it looks like a backslash.
    /// GB18030's four-byte characters pass as two pairs.
    fn starts_pair(&self, byte: u8) -> bool {
        !byte.is_ascii()
            && match self.client_encoding.as_str() {
                "SJIS" | "SHIFT_JIS_2004" => !(0xA1..=0xDF).contains(&byte),
                "BIG5" | "GBK" | "GB18030" | "UHC" | "JOHAB" => true,
                _ => false,
            }
    }
}

/// Whether the text surely needs no escapes in COPY's text format.
#[inline]
pub(super) fn is_plain_copy_field(text: &[u8]) -> bool {
    // The last chunk overlaps the others, so that no byte is left to be tested alone.
    let Some(last) = text.last_chunk::<16>() else {
        return !has_control_or_backslash(text);
    };
    let mut chunks = text.as_chunks::<16>().0.iter();
    !has_control_or_backslash(last) && !chunks.any(|it| has_control_or_backslash(it))
}

/// Without an early exit, the compiler tests all bytes of a chunk at once.
#[inline(always)]
fn has_control_or_backslash(bytes: &[u8]) -> bool {
    let test = |found, &byte| found | (byte < b' ') | (byte == b'\\');
    bytes.iter().fold(false, test)
}

/// No encoding has a quote as part of another character.
pub(super) fn write_quoted(text: &[u8], quote: u8, out: &mut Vec<u8>) {
    out.push(quote);
    let mut copied = 0;
    for place in memchr::memchr_iter(quote, text) {
        out.extend_from_slice(&text[copied..=place]);
        copied = place;
    }
    out.extend_from_slice(&text[copied..]);
    out.push(quote);
}
