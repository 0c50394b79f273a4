//! A page without its pictures, as Markdown.

use super::page::{Block, Page, Section};
use super::table::{Entry, Table};
use crate::report::study::{Column, Document, Grid, Style};

pub fn of(page: Page) -> String {
    let mut document = Document::new(Style::Markdown);
    document.heading(&match page.badge {
        Some(badge) => format!("{}: {}", page.title, badge.text),
        None => page.title,
    });
    document.paragraph(&format!("rbench {}", page.context.join(", ")));
    let figures = page.figures.iter();
    let values = figures
        .clone()
        .map(|it| format!("{} {}", it.value, it.unit));
    document.table(Grid {
        columns: figures
            .map(|it| (it.name.clone(), Column::Number))
            .collect(),
        rows: vec![values.map(|text| text.trim_end().to_owned()).collect()],
    });
    page.remarks
        .iter()
        .for_each(|text| document.paragraph(text));
    document.list("Warnings", &page.warnings);
    (page.sections.iter()).for_each(|section| add(&mut document, section));
    document.finish()
}

/// Notes that are not about a table are about a picture. Closed folds are too long for a comment.
fn add(document: &mut Document, section: &Section) {
    let is_table = |block: &Block| matches!(block, Block::Table(_));
    let has_tables = section.blocks.iter().any(is_table);
    if has_tables {
        document.heading(&section.title);
    }
    if has_tables && !section.note.is_empty() {
        document.paragraph(&section.note);
    }
    for block in &section.blocks {
        match block {
            Block::Table(table) => document.table(grid(table)),
            // A script's lines would run together, and its table has the statements.
            Block::Code(text) if text.lines().count() > 1 => {}
            Block::Note(text) | Block::Code(text) if has_tables => document.paragraph(text),
            Block::Fold { section, is_open } if *is_open => add(document, section),
            _ => {}
        }
    }
}

fn grid(table: &Table) -> Grid {
    let width = table.rows.iter().map(Vec::len).max().unwrap_or(0);
    let column = |index: usize| {
        let mut entries = table.rows.iter().filter_map(|row| row.get(index));
        let is_number = entries.any(|entry| matches!(entry, Entry::Number(_)));
        let name = table.header.get(index).cloned().unwrap_or_default();
        (
            name,
            if is_number {
                Column::Number
            } else {
                Column::Text
            },
        )
    };
    let text = |entry: Option<&Entry>| match entry {
        Some(
            Entry::Text(text) | Entry::Code(text) | Entry::Number(text) | Entry::Named(_, text),
        ) => text.clone(),
        Some(Entry::Badge(label)) => label.text.clone(),
        _ => String::new(),
    };
    let row = |row: &Vec<Entry>| (0..width).map(|index| text(row.get(index))).collect();
    let grid = Grid {
        columns: (0..width).map(column).collect(),
        rows: table.rows.iter().map(row).collect(),
    };
    grid.without_empty_columns()
}
