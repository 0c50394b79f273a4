use comfy_table::{CellAlignment, presets};

/// Text in aligned columns: the first to the left, the others to the right.
pub struct Table(comfy_table::Table);

impl Table {
    pub fn new(header: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let mut table = Table(comfy_table::Table::new());
        table.row(header);
        table.0.load_style(presets::NOTHING);
        for (index, column) in table.0.column_iter_mut().enumerate() {
            column.set_padding((0, 2));
            if index > 0 {
                column.set_cell_alignment(CellAlignment::Right);
            }
        }
        table
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = impl Into<String>>) {
        self.0.add_row(cells.into_iter().map(Into::<String>::into));
    }

    pub fn render(&self, indent: &str) -> String {
        let line = |line: String| format!("{indent}{}\n", line.trim_end());
        self.0.lines().map(line).collect()
    }
}
