//! Warnings of cells that may not reach the server as they were meant.

use bstr::ByteSlice;

use super::rows::Row;
use super::window::Window;

pub fn blanks(header: &Row, line: usize) -> Option<String> {
    let mut later = header.filled().skip(1).peekable();
    (later.peek().is_some() && later.all(|cell| cell.starts_with(b" "))).then(|| {

        format!("line {line} has a blank after each delimiter; in the rows, such blanks are part of the values")
    })
}

pub fn encoding(window: &Window) -> Option<String> {
    let error = simdutf8::compat::from_utf8(&window.text).err()?;
    let line = window.line_at(error.valid_up_to());
    Some(format!(
        "line {line} is not UTF-8; save the file as UTF-8, or name its encoding in PGCLIENTENCODING"
    ))
}

/// Such as `12,50`, `1.234,50` or `1,234.50`.
pub fn is_comma_number(cell: &[u8]) -> bool {
    let cell = cell.trim_ascii();
    let is_digits = |group: &[u8]| !group.is_empty() && group.iter().all(u8::is_ascii_digit);
    let unsigned = cell.strip_prefix(b"-").unwrap_or(cell);
    if !unsigned.first().is_some_and(u8::is_ascii_digit) {
        return false;
    }
    let mut groups = unsigned.split(|byte| b",.".contains(byte));
    // In a list such as `1,2,3`, the groups in the middle are not of thousands.
    let ends = groups.next().zip(groups.next_back());
    ends.is_some_and(|(first, last)| is_digits(first) && is_digits(last))
        && groups.all(|group| group.len() == 3 && is_digits(group))
        && cell.contains(&b',')
}

pub fn comma_number(cell: &[u8], line: usize, column: usize) -> String {
    format!(
        "line {line} has \"{}\" in column {}, which SQL reads as more than one number; \
         write it with a decimal point and no commas",
        cell.as_bstr(),
        column + 1
    )
}

pub fn null(line: usize, column: usize) -> String {
    format!(
        "line {line} has a NULL in column {}, which a bare :name sends as the text NULL \
         unless -M simple is used; write :'name'",
        column + 1
    )
}
