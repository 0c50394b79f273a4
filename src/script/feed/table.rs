//! CSV as people and spreadsheets save it.

use std::collections::BTreeMap;
use std::io::Read;
use std::ops::Range;
use std::thread;

use sha2::Digest;

use super::block::RowBlock;
use super::doubts;
use super::format::{ColumnType, Format};
use super::header::Header;
use super::piece::{ParsedPiece, PieceReader};
use super::rows::never_closed;
use super::window::Window;
use crate::base::event;

/// How much text one thread takes at a time, and how many threads there are at most.
const PIECE_BYTES: usize = 1 << 20;
const PIECES_AT_ONCE: usize = 8;

#[derive(Debug)]
pub struct Table {
    /// Variable names.
    pub columns: Vec<Vec<u8>>,
    /// What was assumed about the file.
    pub doubts: Vec<String>,
    pub types: Vec<ColumnType>,
    pub format: Format,
    /// For each column that has one, a warning about its first cell that a bare `:name` garbles.
    pub unfit_to_paste: BTreeMap<usize, String>,
    blocks: Vec<RowBlock>,
}

impl Table {
    pub fn parse(mut file: impl Read, format: &Format) -> Result<Table, String> {
        Self::parse_in_pieces(&mut file, format, PIECE_BYTES)
    }

    pub fn parse_in_pieces(
        file: &mut dyn Read,
        format: &Format,
        piece_bytes: usize,
    ) -> Result<Table, String> {
        let mut magic = Vec::new();
        (file.take(4).read_to_end(&mut magic)).map_err(|error| event::cause(&error))?;
        if magic == b"PK\x03\x04" || magic == b"\xD0\xCF\x11\xE0" {
            return Err("it is a workbook; save the sheet as CSV".into());
        }
        let mut file = magic.as_slice().chain(file);
        let mut window = Window::at_start(&mut file, PIECES_AT_ONCE * piece_bytes)?;
        let header = Header::read(&mut window, format)?;
        let columns: Vec<_> = header.names.iter().flatten().cloned().collect();
        let mut table = Table {
            types: format.types_of(&columns)?,
            format: format.clone(),
            columns,
            doubts: Vec::new(),
            unfit_to_paste: BTreeMap::new(),
            blocks: Vec::new(),
        };
        let (mut start, mut encoding) = (header.end, None);
        loop {
            encoding = encoding.or_else(|| doubts::encoding(&window));
            let reader = PieceReader {
                text: &window.text,
                first_line: window.first_line,
                header: &header,
                format,
                types: &table.types,
            };
            let bytes = piece_bytes.max(window.text.len() / PIECES_AT_ONCE);
            for piece in read_side_by_side(reader, &window.pieces(start, bytes))? {
                start = piece.end;
                table.add(piece);
            }
            match window.is_last {
                false => window.advance(std::mem::take(&mut start))?,
                true if start == window.text.len() => break,
                true => return Err(never_closed(window.line_at(start))),
            }
        }
        if let Some((line, delimiter)) = header.other_delimiter {
            return Err(format!(
                "line {line} is divided by {delimiter:?}, but {} is not; remove what is above the \
                 header, quote the cell, or give \\feed the file's delimiter",
                header.shown()
            ));
        }
        if table.rows() == 0 {
            return Err(format!("it has no rows below {}", header.shown()));
        }
        if format.exact_delimiter().is_none() {
            let doubts = [doubts::blanks(&header.row, header.line), encoding];
            table.doubts.extend(doubts.into_iter().flatten());
        }
        Ok(table)
    }

    fn add(&mut self, piece: ParsedPiece) {
        for (column, warning) in piece.unfit_to_paste {
            self.unfit_to_paste.entry(column).or_insert(warning);
        }
        let (mut block, before) = (piece.block, self.rows());
        block.rows = before..before + block.rows.len();
        self.blocks.push(block);
    }

    pub fn rows(&self) -> usize {
        self.blocks.last().map_or(0, |block| block.rows.end)
    }

    /// Adds the values, and nothing of how the file was saved.
    pub fn add_to(&self, digest: &mut impl Digest) {
        (self.blocks.iter()).for_each(|block| digest.update(&block.cells));
        digest.update(format!("{:?}", self.columns));
    }

    pub fn row(&self, index: usize) -> impl Iterator<Item = &[u8]> {
        let block = self.blocks.partition_point(|it| it.rows.end <= index);
        self.blocks[block].row(index, self.columns.len())
    }
}

/// Each thread assumes that its piece starts with a row. Where a quoted cell reaches into the piece
/// instead, the piece is read again from the start of that cell's row.
fn read_side_by_side(
    reader: PieceReader,
    ranges: &[Range<usize>],
) -> Result<Vec<ParsedPiece>, String> {
    thread::scope(|scope| {
        let spawn = |range: &Range<usize>| {
            let range = range.clone();
            let read = move || reader.read(range);
            thread::Builder::new().spawn_scoped(scope, read).ok()
        };
        let later: Vec<_> = ranges.iter().skip(1).map(spawn).collect();
        let mut pieces: Vec<ParsedPiece> = Vec::new();
        for (range, thread) in ranges.iter().zip([None].into_iter().chain(later)) {
            let start = pieces.last().map_or(range.start, |last| last.end);
            let early = thread.filter(|_| start == range.start);
            let early = early.and_then(|thread| thread.join().ok());
            pieces.push(early.unwrap_or_else(|| reader.read(start..range.end))?);
        }
        Ok(pieces)
    })
}
