//! The workloads in `scripts/`, compiled into the binary.

use super::Source;

/// What `-b` can name: a script, or a mix of several.
#[derive(Debug)]
pub struct Builtin {
    pub name: &'static str,
    title: &'static str,
    parts: &'static [Part],
    /// `None` for pgbench's tables.
    pub dataset: Option<&'static Dataset>,
}

#[derive(Debug)]
struct Part {
    /// Empty for a script that stands alone.
    name: &'static str,
    percent: u32,
    text: &'static str,
}

/// Tables of a workload's own.
#[derive(Debug, PartialEq, Eq)]
pub struct Dataset {
    pub name: &'static str,
    /// SQL commands that create and fill them, given `:scale`, `:unlogged`, and the clauses
    /// `:tablespace`, `:index_tablespace` and `:key_tablespace`.
    pub load: &'static str,
    /// Set if each INSERT makes its rows `:first` to `:last`, of this many for a unit of scale.
    pub rows_per_scale: Option<u64>,
    pub scale_query: &'static str,
    pub tables: &'static [&'static str],
}

macro_rules! script {
    ($($path:expr),+) => {
        include_str!(concat!("../../scripts/", $($path),+, ".sql"))
    };
}

macro_rules! single {
    ($name:literal, $title:literal) => {
        Builtin {
            name: $name,
            title: $title,
            parts: &[Part {
                name: "",
                percent: 100,
                text: script!($name),
            }],
            dataset: None,
        }
    };
}

macro_rules! mix {
    ($name:literal, $title:literal, $dataset:ident in $directory:literal: $($part:literal $percent:literal),+) => {
        Builtin {
            name: $name,
            title: $title,
            parts: &[$(Part { name: $part, percent: $percent, text: script!($directory, "/", $part) }),+],
            dataset: Some(&$dataset),
        }
    };
}

const TPCC: Dataset = Dataset {
    name: "tpcc",
    load: script!("tpcc/load"),
    rows_per_scale: None,
    scale_query: "select count(*) from tpcc_warehouse",
    tables: &[
        "tpcc_warehouse",
        "tpcc_district",
        "tpcc_customer",
        "tpcc_history",
        "tpcc_order",
        "tpcc_new_order",
        "tpcc_order_line",
        "tpcc_item",
        "tpcc_stock",
    ],
};

const YCSB: Dataset = Dataset {
    name: "ycsb",
    load: script!("ycsb/load"),
    rows_per_scale: Some(10_000),
    scale_query: "select scale from ycsb_scale",
    tables: &["ycsb_record"],
};

const QUEUE: Dataset = Dataset {
    name: "queue",
    load: script!("queue/load"),
    rows_per_scale: Some(10_000),
    scale_query: "select scale from queue_scale",
    tables: &["queue_job", "queue_done"],
};

/// pgbench's own come first.
#[rustfmt::skip]
pub const BUILTINS: &[Builtin] = &[
    single!("tpcb-like", "TPC-B (sort of)"),
    single!("simple-update", "simple update"),
    single!("select-only", "select only"),
    single!("dilip", "commit-log contention"),
    mix!("tpcc", "TPC-C-like", TPCC in "tpcc":
        "new-order" 45, "payment" 43, "order-status" 4, "delivery" 4, "stock-level" 4),
    mix!("ycsb-a", "YCSB-like A, update heavy", YCSB in "ycsb": "read" 50, "update" 50),
    mix!("ycsb-b", "YCSB-like B, read mostly", YCSB in "ycsb": "read" 95, "update" 5),
    mix!("ycsb-c", "YCSB-like C, read only", YCSB in "ycsb": "read" 100),
    mix!("ycsb-d", "YCSB-like D, read latest", YCSB in "ycsb": "read-latest" 95, "insert" 5),
    mix!("ycsb-e", "YCSB-like E, short ranges", YCSB in "ycsb": "scan" 95, "insert" 5),
    mix!("ycsb-f", "YCSB-like F, read-modify-write", YCSB in "ycsb": "read" 50, "read-modify-write" 50),
    mix!("queue", "job queue", QUEUE in "queue": "enqueue" 50, "dequeue" 50),
];

const PGBENCH_BUILTINS: usize = 3;

impl Builtin {
    /// What reports call it.
    pub fn description(&self) -> String {
        format!("<builtin: {}>", self.title)
    }

    /// Its scripts, each with its share of the transactions in percent.
    pub fn sources(&self) -> impl Iterator<Item = (Source, u32)> {
        self.parts.iter().map(|part| {
            let name = match self.parts {
                [_] => self.description(),
                _ => format!("<builtin: {} {}>", self.name, part.name),
            };
            (
                Source {
                    name,
                    text: part.text.into(),
                    path: None,
                },
                part.percent,
            )
        })
    }

    /// What `--show-script` prints, final newlines included.
    pub fn listing(&self) -> String {
        let listed = self.parts.iter().map(
            |Part {
                 name,
                 percent,
                 text,
             }| match *name {
                "" => format!("{text}\n"),
                _ => format!(
                    "-- {}: {name}, {percent}% of the transactions\n{text}\n",
                    self.name
                ),
            },
        );
        listed.collect()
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
    use crate::script::{Dialect, Review};

    #[test]
    fn abbreviations_resolve_as_in_pgbench() {
        let name = |prefix| find_builtin(prefix).map(|builtin| builtin.name);
        assert_eq!(name("t"), Ok("tpcb-like"));
        assert_eq!(name("tp"), Ok("tpcb-like"));
        assert_eq!(name("tpc"), Ok("tpcb-like"));
        assert_eq!(name("tpcc"), Ok("tpcc"));
        assert_eq!(name("ycsb"), Err(6));
        assert_eq!(name("se"), Ok("select-only"));
        assert_eq!(name("si"), Ok("simple-update"));
        assert_eq!(name("d"), Ok("dilip"));
        assert_eq!(name("s"), Err(2));
        assert_eq!(name(""), Err(3));
        assert_eq!(name("tpcb-liked"), Err(0));
    }

    #[test]
    fn none_has_a_mistake_or_a_trap() {
        for builtin in BUILTINS {
            let (sources, percents): (Vec<_>, Vec<_>) = builtin.sources().unzip();
            assert_eq!(percents.iter().sum::<u32>(), 100);
            let findings =
                Review::new(&sources, Dialect::Modern, std::iter::empty()).findings(false);
            let headlines: Vec<_> = findings.iter().map(|finding| &finding.headline).collect();
            assert!(headlines.is_empty(), "{headlines:?}");
            let head = match builtin.parts[0].name {
                "" => format!("-- {}: {}\n", builtin.name, builtin.description()),
                part => format!("-- {}: {part}, ", builtin.name),
            };
            assert!(builtin.listing().starts_with(&head), "{head}");
        }
    }
}
