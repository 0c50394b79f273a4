//! The workloads in `scripts/`, compiled into the binary.

use super::Source;

/// A script that `-b` can name.
#[derive(Debug)]
pub struct Builtin {
    pub name: &'static str,
    /// What reports call it.
    pub description: &'static str,
    listing: &'static str,
}

macro_rules! builtin {
    ($name:literal, $description:literal) => {
        Builtin {
            name: $name,
            description: concat!("<builtin: ", $description, ">"),
            listing: concat!(include_str!(concat!("../../scripts/", $name, ".sql")), "\n"),
        }
    };
}

/// pgbench's own come first.
pub const BUILTINS: &[Builtin] = &[
    builtin!("tpcb-like", "TPC-B (sort of)"),
    builtin!("simple-update", "simple update"),
    builtin!("select-only", "select only"),
    builtin!("dilip", "commit-log contention"),
];

const PGBENCH_BUILTINS: usize = 3;

impl Builtin {
    pub fn source(&self) -> Source {
        Source {
            name: self.description.to_owned(),
            text: self.listing.into(),
            directory: None,
        }
    }

    /// What `--show-script` prints, final newlines included.
    pub fn listing(&self) -> &'static str {
        self.listing
    }
}

/// Finds the script that a prefix names, or says how many match it.
/// pgbench's are tried first, so that adding a script never breaks an abbreviation of theirs.
pub fn find_builtin(prefix: &str) -> Result<&'static Builtin, usize> {
    let (pgbench, ours) = BUILTINS.split_at(PGBENCH_BUILTINS);
    match find_among(pgbench, prefix) {
        Err(0) => find_among(ours, prefix),
        found => found,
    }
}

fn find_among(builtins: &'static [Builtin], prefix: &str) -> Result<&'static Builtin, usize> {
    let matches: Vec<_> = builtins
        .iter()
        .filter(|builtin| builtin.name.starts_with(prefix))
        .collect();
    match matches[..] {
        [only] => Ok(only),
        _ => Err(matches.len()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::script::{Dialect, Symbols, compile};

    #[test]
    fn abbreviations_resolve_as_in_pgbench() {
        let name = |prefix| find_builtin(prefix).map(|builtin| builtin.name);
        assert_eq!(name("t"), Ok("tpcb-like"));
        assert_eq!(name("se"), Ok("select-only"));
        assert_eq!(name("si"), Ok("simple-update"));
        assert_eq!(name("d"), Ok("dilip"));
        assert_eq!(name("s"), Err(2));
        assert_eq!(name(""), Err(3));
        assert_eq!(name("tpcb-liked"), Err(0));
    }

    #[test]
    fn each_compiles_and_is_headed_by_its_name() {
        for builtin in BUILTINS {
            compile(&builtin.source(), Dialect::Auto, &mut Symbols::default()).unwrap();
            let head = format!("-- {}: {}\n", builtin.name, builtin.description);
            assert!(builtin.listing().starts_with(&head), "{head}");
        }
    }
}
