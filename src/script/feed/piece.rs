//! Checking a piece of a file's text, and making a block of its rows.

use std::collections::BTreeMap;
use std::ops::Range;

use bstr::ByteSlice;

use super::block::RowBlock;
use super::doubts;
use super::format::{ColumnType, Format};
use super::header::{Header, excerpt};
use super::rows::{Row, Rows, is_filled};
use crate::base::text::line_at;

pub struct ParsedPiece {
    pub block: RowBlock,
    /// Before the end of the text, if the row that starts here goes on past it.
    pub end: usize,
    /// For each column that has one, a warning about its first cell that a bare `:name` garbles.
    pub unfit_to_paste: BTreeMap<usize, String>,
}

#[derive(Clone, Copy)]
pub struct PieceReader<'a> {
    pub text: &'a [u8],
    pub first_line: usize,
    pub header: &'a Header,
    pub format: &'a Format,
    pub types: &'a [ColumnType],
}

impl PieceReader<'_> {
    /// The range must start between two rows.
    pub fn read(self, range: Range<usize>) -> Result<ParsedPiece, String> {
        let (text, header, format) = (&self.text[..range.end], self.header, self.format);
        let (is_exact, needed) = (format.exact_delimiter().is_some(), header.names.len());
        let mut rows = Rows::from_offset(text, range.start, header.delimiter);
        rows.keeps_empty = is_exact;
        // Few rows need their line, which is counted on from the last that did.
        let mut counted = (0, self.first_line);
        let mut line_of = |row: &Row| {
            let ((from, line), to) = (counted, row.start(text));
            counted = (to, line - 1 + line_at(&text[from..], to - from));
            counted.1
        };
        let (mut cells, mut starts) = (Vec::with_capacity(range.len() + 1), Vec::new());
        let (mut row, mut unfit_to_paste) = (Row::default(), BTreeMap::new());
        while rows.read(&mut row) {
            if row.cells.len() < needed {
                let (line, count, header) = (line_of(&row), row.cells.len(), header.shown());
                return Err(format!(
                    "line {line} has {count} cell(s), but {header} has {needed}"
                ));
            }
            let all = row.cells.as_slice();
            if all == header.row.cells.as_slice()
                && row.cells == header.row.cells
                && needed > 1
                && !is_exact
            {
                let line = line_of(&row);
                return Err(format!("line {line} repeats the header; remove it"));
            }
            starts.push(cells.len() as u32);
            let comma_from = |start| all[start..].find_byte(b',').map(|it| start + it);
            let (mut next_comma, mut end, mut column) = (comma_from(0), 0, 0);
            for (index, cell) in row.cells.iter().enumerate() {
                end += cell.len();
                let has_comma = next_comma.is_some_and(|comma| comma < end);
                if has_comma {
                    next_comma = comma_from(end);
                }
                let Some(Some(name)) = header.names.get(index) else {
                    match is_filled(cell) {
                        true => return Err(unnamed(line_of(&row), index, header)),
                        false => continue,
                    }
                };
                if format.is_null(cell) {
                    (unfit_to_paste.entry(column))
                        .or_insert_with(|| doubts::null(line_of(&row), index));
                } else if let Some(expected) = self.types[column].objection(cell) {
                    let (line, cell, name) = (line_of(&row), excerpt(cell), name.as_bstr());
                    return Err(format!(
                        "line {line} has \"{cell}\" in column {name}, which is not {expected}"
                    ));
                } else if has_comma && doubts::is_comma_number(cell) {
                    (unfit_to_paste.entry(column))
                        .or_insert_with(|| doubts::comma_number(cell, line_of(&row), index));
                }
                cells.extend_from_slice(cell);
                cells.push(0);
                column += 1;
            }
        }
        Ok(ParsedPiece {
            block: RowBlock::new(cells, &starts),
            end: rows.unclosed.unwrap_or(range.end),
            unfit_to_paste,
        })
    }
}

fn unnamed(line: usize, index: usize, header: &Header) -> String {
    format!(
        "line {line} has a value in column {}, which {} does not name; remove what is above the \
         header, name the column, or quote the cell that holds the delimiter",
        index + 1,
        header.shown()
    )
}
