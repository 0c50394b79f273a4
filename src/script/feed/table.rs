//! CSV as people and spreadsheets save it.

use std::io::Read;

use bstr::ByteSlice;
use csv::ByteRecord;
use sha2::Digest;

use crate::script::is_variable_name;
use crate::script::variables::is_name_byte;
use crate::text;

/// The first wins a tie.
const DELIMITERS: [u8; 3] = *b"\t;,";
/// How many rows are looked at to find the delimiter and the header.
const SAMPLED_ROWS: usize = 200;
const MAX_TITLE_ROWS: usize = 8;
/// Follows the file as a last row, which a quote that nothing closes would swallow.
const END_MARK: &[u8] = b"\n\0";

#[derive(Debug)]
pub struct Table {
    /// Variable names.
    pub columns: Vec<Vec<u8>>,
    /// What was assumed about the file.
    pub doubts: Vec<String>,
    /// All cells, row after row, and where each starts and the last ends.
    cells: Vec<u8>,
    bounds: Vec<u32>,
}

impl Table {
    pub fn parse(file: &[u8]) -> Result<Table, String> {
        if file.starts_with(b"PK\x03\x04") || file.starts_with(b"\xD0\xCF\x11\xE0") {
            return Err("it is a workbook; save the sheet as CSV".into());
        }
        let text = text::decode(file).map_err(|error| format!("line {}: {error}", error.line))?;
        let layout = Layout::of(&text);
        let mut rows = Rows::new(&text, layout.delimiter).skip(layout.titles);
        let header = rows.next().ok_or("it is empty")??;
        if layout.is_single_column {
            check_single_header(
                &header,
                Rows::new(&text, layout.delimiter).nth(layout.titles + 1),
            )?;
        }
        let names = header.names()?;
        let mut table = Table {
            columns: names.iter().flatten().cloned().collect(),
            doubts: Vec::new(),
            cells: Vec::new(),
            bounds: vec![0],
        };
        let mut last = None;
        for row in rows {
            table.add(last.insert(row?), &header, &names)?;
        }
        if table.rows() == 0 {
            return Err(format!(
                "it has no rows below the header on line {}",
                header.line
            ));
        }
        if layout.titles > usize::from(declared_delimiter(&text).is_some()) {
            table.doubts.push(format!(
                "line {} is taken for the header, and what is above it for a title",
                header.line
            ));
        }
        if let Some(last) = last.filter(Row::looks_like_total) {
            table.doubts.push(format!(
                "line {} looks like a row of totals, but is used like any other",
                last.line
            ));
        }
        if header.is_spaced_out() {
            table.doubts.push(format!(
                "line {} has a blank after each delimiter; in the rows, such blanks are part of the values",
                header.line
            ));
        }
        if let Err(error) = text.to_str() {
            table.doubts.push(format!(
                "line {} is not UTF-8; save the file as UTF-8, or name its encoding in PGCLIENTENCODING",
                text::line_at(&text, error.valid_up_to())
            ));
        }
        Ok(table)
    }

    fn add(&mut self, row: &Row, header: &Row, names: &[Option<Vec<u8>>]) -> Result<(), String> {
        let (line, header_line) = (row.line, header.line);
        let needed = names
            .iter()
            .rposition(Option::is_some)
            .map_or(0, |last| last + 1);
        if row.cells.len() < needed {
            return Err(format!(
                "line {line} has {} cell(s), but the header on line {header_line} has {needed}",
                row.cells.len()
            ));
        }
        if row.cells == header.cells && needed > 1 {
            return Err(format!("line {line} repeats the header; remove it"));
        }
        for (index, cell) in row.cells.iter().enumerate() {
            if names.get(index).is_some_and(Option::is_some) {
                self.cells.extend_from_slice(cell);
                self.bounds.push(self.cells.len() as u32);
            } else if is_filled(cell) {
                return Err(format!(
                    "line {line} has a value in column {}, which the header on line {header_line} \
                     does not name; name the column, or quote the cell that holds the delimiter",
                    index + 1
                ));
            }
        }
        Ok(())
    }

    pub fn rows(&self) -> usize {
        (self.bounds.len() - 1) / self.columns.len()
    }

    /// Adds the values, and nothing of how the file was saved.
    pub fn add_to(&self, digest: &mut impl Digest) {
        for cell in (0..self.rows()).flat_map(|index| self.row(index)) {
            // A cell holds no NUL.
            digest.update(cell);
            digest.update([0]);
        }
        digest.update(format!("{:?}", self.columns));
    }

    pub fn row(&self, index: usize) -> impl Iterator<Item = &[u8]> {
        let width = self.columns.len();
        let bounds = self.bounds[index * width..][..=width].windows(2);
        bounds.map(|cell| &self.cells[cell[0] as usize..cell[1] as usize])
    }
}

/// In a single column, a title, a header and a value all have the same shape.
fn check_single_header(header: &Row, next: Option<Result<Row, String>>) -> Result<(), String> {
    let is_name = |row: &Row| row.filled().all(|cell| is_variable_name(cell.trim_ascii()));
    let stands_apart = next
        .and_then(Result::ok)
        .is_some_and(|next| next.line > header.line + 1 && is_name(&next));
    if is_name(header) && !stands_apart {
        return Ok(());
    }
    Err(format!(
        "line {} (\"{}\") may be a title or a value; a file of one column must start with a \
         variable's name, directly above the values",
        header.line,
        header.filled().next().unwrap_or_default().as_bstr()
    ))
}

fn is_filled(cell: &[u8]) -> bool {
    !cell.trim_ascii().is_empty()
}

/// Excel's `sep=;` line.
fn declared_delimiter(text: &[u8]) -> Option<u8> {
    match text {
        [b's', b'e', b'p', b'=', delimiter, b'\n', ..] => Some(*delimiter),
        _ => None,
    }
}

struct Layout {
    delimiter: u8,
    /// Rows above the header.
    titles: usize,
    is_single_column: bool,
}

impl Layout {
    /// Takes the delimiter under which most rows are as wide as the header.
    fn of(text: &[u8]) -> Layout {
        let declared = declared_delimiter(text);
        let delimiters = declared
            .as_ref()
            .map_or(&DELIMITERS[..], std::slice::from_ref);
        let sample = |delimiter| -> Vec<Row> {
            Rows::new(text, delimiter)
                .take(SAMPLED_ROWS)
                .flatten()
                .collect()
        };
        let candidates = delimiters.iter().rev().filter_map(|&delimiter| {
            let rows = sample(delimiter);
            let titles = rows.iter().position(|row| row.filled().count() > 1)?;
            let width = rows[titles].cells.len();
            let fitting = rows[titles..]
                .iter()
                .filter(|row| row.cells.len() == width)
                .count();
            // A few values with a comma do not make the rows above them titles.
            let is_plausible = titles == 0
                || titles <= MAX_TITLE_ROWS && fitting > 1 && 2 * fitting > rows.len() - titles;
            is_plausible.then_some((fitting, delimiter, titles))
        });
        match candidates.max_by_key(|(fitting, ..)| *fitting) {
            Some((_, delimiter, titles)) => Layout {
                delimiter,
                titles,
                is_single_column: false,
            },
            None => {
                let pads_header = |delimiter: &&u8| {
                    sample(**delimiter)
                        .first()
                        .is_some_and(|row| row.cells.len() > 1)
                };
                Layout {
                    delimiter: delimiters.iter().find(pads_header).copied().unwrap_or(b','),
                    titles: usize::from(declared.is_some()),
                    is_single_column: true,
                }
            }
        }
    }
}

struct Row {
    line: usize,
    cells: ByteRecord,
}

impl Row {
    fn filled(&self) -> impl Iterator<Item = &[u8]> {
        self.cells.iter().filter(|cell| is_filled(cell))
    }

    fn looks_like_total(&self) -> bool {
        let label = self
            .filled()
            .next()
            .unwrap_or_default()
            .to_ascii_lowercase();
        let label = label.trim_ascii();
        let label = label.strip_suffix(b":").unwrap_or(label);
        self.cells.len() > 1 && matches!(label, b"total" | b"totals" | b"grand total" | b"sum")
    }

    fn is_spaced_out(&self) -> bool {
        self.filled().count() > 1 && self.filled().skip(1).all(|cell| cell.starts_with(b" "))
    }

    /// The variable that each cell of a header names: `Unit price` gives `Unit_price`.
    fn names(&self) -> Result<Vec<Option<Vec<u8>>>, String> {
        let (line, mut names) = (self.line, Vec::new());
        for cell in &self.cells {
            let spaced = cell.replace("\u{A0}", " ");
            let words = spaced.split(|byte| !is_name_byte(byte));
            let name = bstr::join("_", words.filter(|word| !word.is_empty()));
            let name = is_filled(cell).then_some(name);
            match &name {
                Some(name) if !is_variable_name(name) => {
                    return Err(format!(
                        "\"{}\" on line {line} cannot name a variable; the first row must be a header",
                        cell.as_bstr()
                    ));
                }
                Some(repeated) if names.contains(&name) => {
                    return Err(format!(
                        "the header on line {line} has two columns called \"{}\"",
                        repeated.as_bstr()
                    ));
                }
                _ => names.push(name),
            }
        }
        Ok(names)
    }
}

/// The rows that are not empty.
struct Rows<'a> {
    text: &'a [u8],
    reader: csv::Reader<std::io::Chain<&'a [u8], &'static [u8]>>,
    /// An offset and its line, from which the next line is counted.
    counted: (usize, usize),
}

impl<'a> Rows<'a> {
    fn new(text: &'a [u8], delimiter: u8) -> Self {
        let reader = csv::ReaderBuilder::new()
            .delimiter(delimiter)
            .has_headers(false)
            .flexible(true)
            .from_reader(text.chain(END_MARK));
        Rows {
            text,
            reader,
            counted: (0, 1),
        }
    }

    /// The line of the row that comes next. The reader's own count leaves out empty lines before it.
    fn next_line(&mut self) -> usize {
        let offset = (self.reader.position().byte() as usize).min(self.text.len());
        let offset = offset + self.text[offset..].find_not_byteset("\n").unwrap_or(0);
        let (from, line) = self.counted;
        self.counted = (
            offset,
            line + text::line_at(&self.text[from..], offset - from) - 1,
        );
        self.counted.1
    }
}

impl Iterator for Rows<'_> {
    type Item = Result<Row, String>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let mut row = Row {
                line: self.next_line(),
                cells: ByteRecord::new(),
            };
            // A flexible reader of bytes in memory has no way to fail.
            self.reader
                .read_byte_record(&mut row.cells)
                .ok()
                .filter(|more| *more)?;
            match row.cells.as_slice() {
                b"\0" => return None,
                [.., 0] => {
                    return Some(Err(format!(
                        "line {} opens a quote that is never closed",
                        row.line
                    )));
                }
                _ if row.filled().next().is_some() => return Some(Ok(row)),
                _ => {}
            }
        }
    }
}
