//! Text files as editors save them.

use std::borrow::Cow;

use bstr::ByteSlice;

/// Why a file is not text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    #[error("the file contains a NUL byte")]
    Nul { line: usize },
    #[error("the file starts as UTF-16, but is not valid UTF-16")]
    BrokenUtf16 { line: usize },
    #[error("the file is in UTF-32; save it as UTF-8")]
    Utf32,
}

impl DecodeError {
    /// The line of the fault, from 1.
    pub fn line(&self) -> usize {
        match *self {
            DecodeError::Nul { line } | DecodeError::BrokenUtf16 { line } => line,
            DecodeError::Utf32 => 1,
        }
    }
}

/// Drops a byte order mark, and turns UTF-16 into UTF-8 and line endings into LF.
/// Other bytes pass, so a file may be in any ASCII-compatible encoding.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, [u8]>, DecodeError> {
    let text = match bytes {
        [0xFF, 0xFE, 0, 0, ..] | [0, 0, 0xFE, 0xFF, ..] => return Err(DecodeError::Utf32),
        [0xEF, 0xBB, 0xBF, rest @ ..] => Cow::Borrowed(rest),
        [0xFF, 0xFE, rest @ ..] => from_utf16(rest, u16::from_le_bytes)?.into(),
        [0xFE, 0xFF, rest @ ..] => from_utf16(rest, u16::from_be_bytes)?.into(),
        // Without a mark, UTF-16 shows in the zero halves of its first ASCII characters.
        [1..128, 0, 1..128, 0, ..] => from_utf16(bytes, u16::from_le_bytes)?.into(),
        [0, 1..128, 0, 1..128, ..] => from_utf16(bytes, u16::from_be_bytes)?.into(),
        _ => Cow::Borrowed(bytes),
    };
    if let Some(offset) = text.find_byte(0) {
        let line = line_at(&text, offset);
        return Err(DecodeError::Nul { line });
    }
    // A lone CR ends a line only in a file that has no other line ending.
    let line_end = if text.contains(&b'\n') { "\r\n" } else { "\r" };
    if text.contains_str(line_end) {
        return Ok(text.replace(line_end, "\n").into());
    }
    Ok(text)
}

/// The line, from 1, that holds an offset. Takes time in proportion to the offset.
pub fn line_at(text: &[u8], offset: usize) -> usize {
    1 + memchr::memchr_iter(b'\n', &text[..offset]).count()
}

fn from_utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<Vec<u8>, DecodeError> {
    let broken = |text: &str| DecodeError::BrokenUtf16 {
        line: line_at(text.as_bytes(), text.len()),
    };
    let (pairs, odd_byte) = bytes.as_chunks();
    let mut text = String::with_capacity(pairs.len());
    for character in char::decode_utf16(pairs.iter().copied().map(unit)) {
        text.push(character.map_err(|_| broken(&text))?);
    }
    match odd_byte {
        [] => Ok(text.into_bytes()),
        _ => Err(broken(&text)),
    }
}

/// Such as `1 cell` or `8 cells`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
        text.encode_utf16().flat_map(bytes).collect()
    }

    #[test]
    fn every_saved_form_gives_the_clean_text() {
        let clean = "select 'é𝄞';\nselect 2;\n";
        let windows = clean.replace('\n', "\r\n");
        for text in [
            format!("\u{FEFF}{windows}"),
            windows,
            clean.replace('\n', "\r"),
        ] {
            let little = utf16(&text, u16::to_le_bytes);
            let big = utf16(&text, u16::to_be_bytes);
            for file in [little, big, text.into_bytes()] {
                assert_eq!(decode(&file).unwrap(), clean.as_bytes());
            }
        }
    }

    #[test]
    fn other_bytes_pass() {
        let latin1 = b"select '\xE9\r\xFF'\n";
        assert_eq!(*decode(latin1).unwrap(), *latin1);
    }

    #[test]
    fn faults_name_their_line() {
        assert_eq!(decode(b"a\nb\nc\0"), Err(DecodeError::Nul { line: 3 }));
        for file in [&b"\xFF\xFEa\0\n\0b"[..], b"\xFF\xFEa\0\n\0\0\xD8a\0"] {
            assert_eq!(decode(file), Err(DecodeError::BrokenUtf16 { line: 2 }));
        }
        assert_eq!(decode(b"\xFF\xFE\0\0a\0\0\0"), Err(DecodeError::Utf32));
    }
}
