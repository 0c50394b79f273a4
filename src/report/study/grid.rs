//! A table of texts, apart from whether it is drawn as plain text, Markdown or HTML.

use unicode_width::UnicodeWidthStr;

/// What mail programs leave unwrapped.
pub const MAIL_WIDTH: usize = 76;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Column {
    Text,
    Number,
    Verdict,
    /// Numbers, each made by [`VerdictMark::after`].
    Marked,
}

/// A verdict in one character. From the worst to the best.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum VerdictMark {
    Slower,
    SlowerInPart,
    NotJudged,
    Undone,
    Inconclusive,
    BeyondNoise,
    NotSlower,
    Faster,
    Equivalent,
}

const MARKS: [(VerdictMark, char, &str); 9] = [
    (VerdictMark::Slower, 'S', "slower"),
    (
        VerdictMark::SlowerInPart,
        's',
        "a script or statement is slower",
    ),
    (VerdictMark::NotJudged, 'x', "not judged"),
    (VerdictMark::Undone, 'u', "1% or more of the work not done"),
    (VerdictMark::Inconclusive, '?', "inconclusive"),
    (VerdictMark::BeyondNoise, '!', "a change beyond the noise"),
    (VerdictMark::NotSlower, 'n', "not slower"),
    (VerdictMark::Faster, 'F', "faster"),
    (VerdictMark::Equivalent, '=', "equivalent"),
];

impl VerdictMark {
    pub fn sign(self) -> char {
        MARKS[self as usize].1
    }

    pub fn meaning(self) -> &'static str {
        MARKS[self as usize].2
    }

    /// A text without a mark is padded, so that numbers stay aligned.
    pub fn after(text: &str, mark: Option<VerdictMark>) -> String {
        format!("{text} {}", mark.map_or(' ', VerdictMark::sign))
    }

    pub fn ending(text: &str) -> Option<VerdictMark> {
        let found = MARKS.iter().find(|(_, sign, _)| text.ends_with(*sign));
        found.map(|(mark, ..)| *mark)
    }
}

#[derive(Clone, Default)]
pub struct Grid {
    pub columns: Vec<(String, Column)>,
    /// A row with fewer texts than there are columns has one, which is a line across them all.
    pub rows: Vec<Vec<String>>,
}

impl Grid {
    pub fn is_line(&self, row: &[String]) -> bool {
        row.len() < self.columns.len()
    }

    /// Drops the columns in which no row has anything.
    pub fn without_empty_columns(mut self) -> Grid {
        for column in (0..self.columns.len()).rev() {
            let count = self.columns.len();
            let mut rows: Vec<_> =
                (self.rows.iter_mut().filter(|row| row.len() == count)).collect();
            if rows.iter().all(|row| row[column].is_empty()) {
                self.columns.remove(column);
                rows.iter_mut().for_each(|row| drop(row.remove(column)));
            }
        }
        self
    }

    /// In plain text, rows stand back from the lines that head them.
    pub fn indent(&self) -> usize {
        2 * usize::from(self.rows.iter().any(|row| self.is_line(row)))
    }

    /// In plain text.
    pub fn width(&self) -> usize {
        let widths = self
            .columns
            .iter()
            .enumerate()
            .map(|(index, (name, kind))| {
                let rows = self.rows.iter().filter(|row| !self.is_line(row));
                let heading = name.width() + if *kind == Column::Marked { 2 } else { 0 };
                rows.map(|row| row[index].width()).fold(heading, usize::max)
            });
        (self.indent() + widths.map(|width| width + 2).sum::<usize>()).saturating_sub(2)
    }

    /// A narrower table, in which what the first `count` columns held stands on lines of its own.
    pub fn with_lines_for(self, count: usize, line: impl Fn(&[String]) -> String) -> Grid {
        let mut narrow = Grid {
            columns: self.columns[count..].to_vec(),
            rows: Vec::new(),
        };
        for row in &self.rows {
            if self.is_line(row) {
                narrow.rows.push(row.clone());
                continue;
            }
            let (labels, rest) = row.split_at(count);
            if labels.iter().any(|label| !label.is_empty()) {
                narrow.rows.push(vec![line(labels)]);
            }
            narrow.rows.push(rest.to_vec());
        }
        narrow
    }
}
