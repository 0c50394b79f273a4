//! A comparison or a sweep as text, Markdown or CSV.

mod csv;
mod document;
mod explanation;
mod sentences;
mod tables;
mod workload;

pub use self::csv::csv;
pub use document::{Column, Document, Grid, Style};
pub use explanation::explanation;
pub use sentences::{method, notes, warnings};
pub use workload::workload;

use crate::record::study::Study;

pub fn text(study: &Study, style: Style) -> String {
    let mut document = Document::new(style);
    document.table(tables::targets(study));
    document.paragraph(&method(study));
    let facts = workload(study).into_iter();
    let facts: Vec<String> = facts
        .map(|(name, value)| format!("{name}: {value}"))
        .collect();
    document.list("What was run", &facts);
    if let Some(table) = tables::differences(study) {
        document.heading("Differences between the targets");
        document.table(table);
    }
    for curve in study.curves() {
        match curve[0].curve_name().as_str() {
            "" => document.heading(&format!("Results for {}", curve[0].scripts.join(", "))),
            name => document.heading(&format!("Results for {name}")),
        }
        document.table(tables::results(study, &curve));
        for cell in curve {
            if let Some(table) = tables::statements(study, cell) {
                document.heading(&format!("Mean latencies in ms at {}", cell.name()));
                document.table(table);
            }
        }
    }
    document.list("Notes", &notes(study));
    document.list("Warnings", &sentences::warnings(study));
    document.paragraph(&study.conclusion().sentence);
    document.finish()
}
