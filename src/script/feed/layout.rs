//! Finding a file's delimiter and its header.

use super::rows::{Row, Rows};
use crate::script::{is_variable_name, number};

/// The first wins a tie.
const DELIMITERS: [u8; 3] = *b"\t;,";
/// ASCII's unit separator, which stands in no line that a person wrote.
const NO_DELIMITER: u8 = 0x1F;
/// How many rows are looked at.
pub const SAMPLED_ROWS: usize = 200;
const MAX_TITLE_ROWS: usize = 8;

pub struct Layout {
    pub delimiter: u8,
    /// Rows above the header.
    pub titles: usize,
    pub is_single_column: bool,
    /// What was assumed.
    pub doubt: Option<String>,
}

impl Layout {
    /// Of a file whose first line is its header.
    pub fn exact(delimiter: u8) -> Layout {
        Layout {
            delimiter,
            titles: 0,
            is_single_column: false,
            doubt: None,
        }
    }

    /// Unless it is `given`, takes the delimiter under which most rows are as wide as the header.
    pub fn of(text: &[u8], given: Option<u8>) -> Layout {
        let announced = announced_delimiter(text);
        let known = given.or(announced);
        let delimiters = known.as_ref().map_or(&DELIMITERS[..], std::slice::from_ref);
        let sample = |&delimiter: &u8| {
            let rows = Rows::new(text, delimiter).take(SAMPLED_ROWS);
            (delimiter, rows.flatten().collect::<Vec<Row>>())
        };
        let samples: Vec<_> = delimiters.iter().map(sample).collect();
        let candidates = samples.iter().rev().filter_map(|(delimiter, rows)| {
            let titles = rows.iter().position(|row| row.filled().count() > 1)?;
            let width = rows[titles].cells.len();
            let fitting = (rows[titles..].iter()).filter(|row| row.cells.len() == width);
            let fitting = fitting.count();
            // A few values with a comma do not make the rows above them titles.
            let is_plausible = titles == 0
                || titles <= MAX_TITLE_ROWS
                    && fitting > 1
                    && 2 * fitting > rows.len() - titles
                    && (known.is_some() || !looks_like_one_column(rows, titles));
            is_plausible.then_some((fitting, *delimiter, titles))
        });
        let announcement = usize::from(announced.is_some());
        if let Some((_, delimiter, titles)) = candidates.max_by_key(|(fitting, ..)| *fitting) {
            let header = Rows::new(text, delimiter).flatten().nth(titles);
            let doubt = header.filter(|_| titles > announcement).map(|header| {
                let line = header.line;
                format!("line {line} is taken for the header, and what is above it for a title")
            });
            return Layout {
                delimiter,
                titles,
                is_single_column: false,
                doubt,
            };
        }
        let padding = samples
            .iter()
            .find_map(|(delimiter, rows)| (rows.first()?.cells.len() > 1).then_some(*delimiter));
        let divided = samples.iter().find_map(|(delimiter, rows)| {
            let row = rows.iter().find(|row| row.filled().count() > 1)?;
            Some((char::from(*delimiter), row.line))
        });
        let divided = divided.filter(|_| known.or(padding).is_none());
        Layout {
            delimiter: (known.or(padding)).unwrap_or(divided.map_or(b',', |_| NO_DELIMITER)),
            titles: announcement,
            is_single_column: true,
            doubt: divided.map(|(delimiter, line)| {
                format!(
                    "it is read as one column, although line {line} holds {delimiter:?}; \
                     quote such cells, or give \\feed the file's delimiter"
                )
            }),
        }
    }
}

/// Whether the first row is a variable's name, directly above values that happen to hold a
/// delimiter. A real header below a title has names, where its rows have some numbers.
fn looks_like_one_column(rows: &[Row], titles: usize) -> bool {
    let has_number = |row: &Row| (row.filled()).any(|cell| number::is_decimal(cell.trim_ascii()));
    let (first, second) = (&rows[0], &rows[1]);
    let is_header = !has_number(&rows[titles]) && rows[titles + 1..].iter().any(has_number);
    first.cells.len() == 1
        && is_variable_name(first.cells[0].trim_ascii())
        && second.line == first.line + 1
        && !is_header
}

/// Excel's `sep=;` line.
fn announced_delimiter(text: &[u8]) -> Option<u8> {
    match text {
        [b's', b'e', b'p', b'=', delimiter, b'\n', ..] => Some(*delimiter),
        _ => None,
    }
}
