//! The tables that a study's scripts name. Any other on a running server is someone else's.

use std::collections::BTreeSet;

/// The words that a table's name follows.
const BEFORE_A_TABLE: [&str; 9] = [
    "copy", "from", "into", "join", "only", "table", "truncate", "update", "using",
];
/// Before a table that a script fills or empties.
const BEFORE_A_RESIZED_TABLE: [&str; 4] = ["copy", "delete", "into", "truncate"];
const STANDARD_PREFIX: &str = "pgbench_";

/// Names are as the scripts write them, in lower case and without quotes.
pub struct WorkloadTables {
    names: BTreeSet<String>,
    resized: BTreeSet<String>,
}

/// A table as the server knows it.
pub struct TableName {
    pub schema: String,
    pub name: String,
    /// Whether the search path finds this table by its bare name.
    pub is_visible: bool,
}

impl TableName {
    fn is_among(&self, names: &BTreeSet<String>) -> bool {
        let (schema, name) = (self.schema.to_lowercase(), self.name.to_lowercase());
        names.contains(&format!("{schema}.{name}")) || self.is_visible && names.contains(&name)
    }
}

impl WorkloadTables {
    pub fn named_in<'a>(scripts: impl Iterator<Item = &'a String>) -> Self {
        let (mut names, mut resized) = (BTreeSet::new(), BTreeSet::new());
        for script in scripts {
            let script = script.to_lowercase().replace('"', "");
            let lines = script.lines().filter_map(|line| line.split("--").next());
            let is_separator = |c: char| !c.is_alphanumeric() && !"_.$".contains(c);
            let words = lines.flat_map(|line| line.split(is_separator));
            let mut words: Vec<&str> = words.filter(|word| !word.is_empty()).collect();
            names.extend(following(&words, &BEFORE_A_TABLE));
            words.retain(|word| !["from", "only", "table"].contains(word));
            resized.extend(following(&words, &BEFORE_A_RESIZED_TABLE));
        }
        WorkloadTables { names, resized }
    }

    pub fn contains(&self, table: &TableName) -> bool {
        // pgbench's tables are one set: whoever uses one of them is benchmarking.
        let is_standard = |name: &String| name.starts_with(STANDARD_PREFIX);
        table.is_among(&self.names)
            || table.is_visible && is_standard(&table.name) && self.names.iter().any(is_standard)
    }

    /// Whether the scripts name this very table, and leave it as large as it is.
    pub fn keeps_size_of(&self, table: &TableName) -> bool {
        table.is_among(&self.names) && !table.is_among(&self.resized)
    }
}

fn following<'a>(words: &'a [&str], keywords: &'a [&str]) -> impl Iterator<Item = String> {
    let pairs = words.windows(2).filter(|pair| keywords.contains(&pair[0]));
    pairs.map(|pair| pair[1].to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn table(schema: &str, name: &str, is_visible: bool) -> TableName {
        TableName {
            schema: schema.into(),
            name: name.into(),
            is_visible,
        }
    }

    #[test]
    fn only_a_table_that_is_read_or_updated_keeps_its_size() {
        let script = "SELECT FROM a JOIN b ON true; UPDATE ONLY d SET n = 1; SELECT FROM e; \
            DELETE FROM ONLY e; INSERT INTO public.b SELECT FROM pgbench_tellers; TRUNCATE TABLE f;";
        let tables = WorkloadTables::named_in([script.to_owned()].iter());
        let mut names = vec![
            "a",
            "b",
            "d",
            "e",
            "f",
            "pgbench_tellers",
            "pgbench_history",
        ];
        names.retain(|name| tables.keeps_size_of(&table("public", name, true)));
        assert_eq!(names, ["a", "d", "pgbench_tellers"]);
    }

    #[test]
    fn a_table_is_not_named_by_a_column_a_comment_or_its_namesake() {
        let script = "-- copied from notes\nUPDATE\n ONLY \"Orders\" SET status = 1;\n\
            INSERT INTO app.log(n) SELECT 1 FROM items;";
        let tables = WorkloadTables::named_in([script.to_owned()].iter());
        for (schema, name, is_visible, expected) in [
            ("public", "Orders", true, true),
            ("public", "items", true, true),
            ("app", "log", false, true),
            ("public", "log", true, false),
            ("other", "items", false, false),
            ("public", "status", true, false),
            ("public", "notes", true, false),
            ("public", "pgbench_history", true, false),
        ] {
            assert_eq!(
                tables.contains(&table(schema, name, is_visible)),
                expected,
                "{name}"
            );
        }
    }
}
