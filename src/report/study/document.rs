//! Headings, paragraphs and tables, in which any text stays text.

use unicode_width::UnicodeWidthStr;

use super::grid::{Column, Grid, MAIL_WIDTH, VerdictMark};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    Plain,
    /// Plain, with bold headings and coloured verdicts.
    Terminal,
    Markdown,
}

pub struct Document {
    style: Style,
    blocks: Vec<String>,
}

impl Document {
    pub fn new(style: Style) -> Self {
        Document {
            style,
            blocks: Vec::new(),
        }
    }

    /// How wide a table may be.
    pub fn width(&self) -> usize {
        match self.style {
            Style::Markdown => 2 * MAIL_WIDTH,
            Style::Plain | Style::Terminal => MAIL_WIDTH,
        }
    }

    pub fn finish(self) -> String {
        self.blocks.join("\n\n") + "\n"
    }

    pub fn heading(&mut self, text: &str) {
        let text = self.escaped(text);
        self.blocks.push(match self.style {
            Style::Plain => format!("{text}\n{}", "-".repeat(text.width().min(MAIL_WIDTH))),
            Style::Terminal => format!("\x1b[1m{text}\x1b[0m"),
            Style::Markdown => format!("### {text}"),
        });
    }

    pub fn paragraph(&mut self, text: &str) {
        self.blocks.push(self.wrapped(text, "", ""));
    }

    /// Nothing, without items.
    pub fn list(&mut self, title: &str, items: &[String]) {
        if !items.is_empty() {
            self.heading(title);
            let items = items.iter().map(|item| self.wrapped(item, "- ", "  "));
            self.blocks.push(items.collect::<Vec<_>>().join("\n"));
        }
    }

    pub fn table(&mut self, grid: Grid) {
        let indent = " ".repeat(grid.indent());
        let headed = grid.columns.into_iter().map(|(name, kind)| match kind {
            Column::Marked => (VerdictMark::after(&name, None), kind),
            _ => (name, kind),
        });
        let (header, kinds): (Vec<String>, Vec<Column>) = headed.unzip();
        let mut rows: Vec<Vec<String>> = std::iter::once(&header)
            .chain(&grid.rows)
            .map(|row| row.iter().map(|cell| self.escaped(cell)).collect())
            .collect();
        if self.style == Style::Markdown {
            let rule = |kind: &Column| match kind {
                Column::Number | Column::Marked => "--:",
                Column::Text | Column::Verdict => "---",
            };
            rows.insert(1, kinds.iter().map(|kind| rule(kind).to_owned()).collect());
        }
        let full_rows = || rows.iter().filter(|row| row.len() == kinds.len());
        let width = |column: usize| full_rows().map(|row| row[column].width()).max();
        let widths: Vec<usize> = (0..kinds.len()).filter_map(width).collect();
        let line = |row: &Vec<String>| {
            let cells = row.iter().zip(&widths).zip(&kinds);
            let cells = cells.map(|((cell, &width), &kind)| self.padded(cell, width, kind));
            let cells: Vec<String> = match row.len() == kinds.len() {
                true => cells.collect(),
                false => row.clone(),
            };
            match self.style {
                Style::Markdown => format!("| {} |", cells.join(" | ")),
                _ if row.len() < kinds.len() => cells.concat(),
                _ => format!("{indent}{}", cells.join("  ").trim_end()),
            }
        };
        let lines: Vec<String> = rows.iter().map(line).collect();
        self.blocks.push(lines.join("\n"));
    }

    fn padded(&self, cell: &str, width: usize, kind: Column) -> String {
        let padding = " ".repeat(width - cell.width());
        let verdict = match kind {
            _ if self.style != Style::Terminal => "",
            Column::Verdict => cell,
            Column::Marked => {
                VerdictMark::ending(cell).map_or(cell.trim_end(), |mark| mark.meaning())
            }
            Column::Text | Column::Number => "",
        };
        let colour = match verdict {
            _ if verdict == VerdictMark::SlowerInPart.meaning() => Some("31"),
            "slower" | "failed" => Some("1;31"),
            "faster" => Some("32"),
            "inconclusive" | "not judged" => Some("33"),
            _ => None,
        };
        let cell = colour.map_or(cell.to_owned(), |it| format!("\x1b[{it}m{cell}\x1b[0m"));
        match kind {
            Column::Number | Column::Marked => format!("{padding}{cell}"),
            Column::Text | Column::Verdict => format!("{cell}{padding}"),
        }
    }

    fn wrapped(&self, text: &str, first: &str, others: &str) -> String {
        let text = self.escaped(text);
        // In Markdown, a word that began a line could begin a list.
        if self.style == Style::Markdown {
            return format!("{first}{text}");
        }
        let mut lines: Vec<String> = Vec::new();
        for word in text.split_whitespace() {
            match lines.last_mut() {
                Some(line) if line.width() + word.width() < MAIL_WIDTH => {
                    *line += &format!(" {word}")
                }
                Some(_) => lines.push(format!("{others}{word}")),
                None => lines.push(format!("{first}{word}")),
            }
        }
        lines.join("\n")
    }

    fn escaped(&self, text: &str) -> String {
        let characters: Vec<char> = text.chars().collect();
        let is_in_word = |at: usize| {
            let around = characters
                .get(at.wrapping_sub(1))
                .zip(characters.get(at + 1));
            around
                .is_some_and(|(before, after)| before.is_alphanumeric() && after.is_alphanumeric())
        };
        let mut escaped = String::new();
        for (at, &character) in characters.iter().enumerate() {
            let is_markup =
                "\\`*[]<>|&~#$".contains(character) || character == '_' && !is_in_word(at);
            if is_markup && self.style == Style::Markdown {
                escaped.push('\\');
            }
            escaped.push(if character.is_control() {
                ' '
            } else {
                character
            });
        }
        escaped
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn table(style: Style, name: &str) -> String {
        let mut document = Document::new(style);
        document.table(Grid {
            columns: vec![("a".into(), Column::Text), ("b".into(), Column::Verdict)],
            rows: vec![vec![name.into(), "slower".into()]],
        });
        document.finish().lines().last().unwrap().to_owned()
    }

    #[test]
    fn hostile_text_stays_text() {
        assert_eq!(
            table(Style::Markdown, "<b>|[x](y)\n`_a_b\\"),
            r"| \<b\>\|\[x\](y) \`\_a_b\\ | slower |"
        );
        assert_eq!(table(Style::Plain, "a\x1b[2J\nb"), "a [2J b  slower");
    }

    #[test]
    fn only_a_terminal_gets_colour_and_only_for_verdicts() {
        assert_eq!(
            table(Style::Terminal, "slower"),
            "slower  \x1b[1;31mslower\x1b[0m"
        );
    }
}
