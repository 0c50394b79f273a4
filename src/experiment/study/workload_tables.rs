//! The tables that a study's scripts name. Any other on a running server is someone else's.

use std::collections::BTreeSet;

/// The words that a table's name follows.
const BEFORE_A_TABLE: [&str; 9] = [
    "copy", "from", "into", "join", "only", "table", "truncate", "update", "using",
];
const STANDARD_PREFIX: &str = "pgbench_";

pub struct WorkloadTables {
    /// As the scripts write them, in lower case and without quotes.
    names: BTreeSet<String>,
}

impl WorkloadTables {
    pub fn named_in<'a>(scripts: impl Iterator<Item = &'a String>) -> Self {
        let mut names = BTreeSet::new();
        for script in scripts {
            let script = script.to_lowercase().replace('"', "");
            let lines = script.lines().filter_map(|line| line.split("--").next());
            let is_separator = |c: char| !c.is_alphanumeric() && !"_.$".contains(c);
            let words = lines.flat_map(|line| line.split(is_separator));
            let words: Vec<&str> = words.filter(|word| !word.is_empty()).collect();
            let pairs = words.windows(2);
            let tables = pairs.filter(|pair| BEFORE_A_TABLE.contains(&pair[0]));
            names.extend(tables.map(|pair| pair[1].to_owned()));
        }
        WorkloadTables { names }
    }

    /// `is_visible` says whether the search path finds this table by its bare name.
    pub fn contains(&self, schema: &str, name: &str, is_visible: bool) -> bool {
        let (schema, name) = (schema.to_lowercase(), name.to_lowercase());
        // pgbench's tables are one set: whoever uses one of them is benchmarking.
        let is_standard = |name: &String| name.starts_with(STANDARD_PREFIX);
        self.names.contains(&format!("{schema}.{name}"))
            || is_visible && self.names.contains(&name)
            || is_visible && is_standard(&name) && self.names.iter().any(is_standard)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
                tables.contains(schema, name, is_visible),
                expected,
                "{name}"
            );
        }
    }
}
