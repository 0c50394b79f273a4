//! Which command a command line is for.

use std::ffi::OsString;

use super::command::Command;
use super::{benchmark, bisect, check, getopt, import, merge, report, storm, study};

/// Recognised only as the first argument, and never under the name `pgbench`.
pub const SUBCOMMANDS: &[&Command] = &[
    &storm::COMMAND,
    &study::COMPARE,
    &study::SWEEP,
    &import::COMMAND,
    &bisect::COMMAND,
    &check::COMMAND,
    &report::COMMAND,
    &merge::COMMAND,
];

/// The first release took these words from databases. No other is ever taken.
const RESERVED: [&str; 7] = [
    "storm",
    "compare",
    "sweep",
    "check",
    "report",
    "merge",
    "--generate",
];

/// Whether arguments that begin with a subcommand's name are a benchmark of the database of that
/// name, as they were before there was such a subcommand.
pub fn names_a_database(arguments: &[OsString]) -> bool {
    if RESERVED.iter().any(|word| arguments[0] == *word) {
        return false;
    }
    let scanned = getopt::scan(&benchmark::COMMAND, arguments);
    let names_another = (scanned.values.iter()).any(|value| value.option.key == "dbname");
    scanned.complaint.is_none() && scanned.operands.len() == 1 && !names_another
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_later_subcommand_leaves_its_name_to_a_database() {
        let is_benchmark = |line: &str| {
            let words: Vec<OsString> = line.split(' ').map(Into::into).collect();
            names_a_database(&words)
        };
        for line in [
            "bisect",
            "bisect -S -c 4 -T 10",
            "bisect -i -s 10",
            "bisect --json=out.json -f import",
            // Short for --report-per-command, and pgbench 16's flag for debugging.
            "bisect --repo -d",
        ] {
            assert!(is_benchmark(line), "{line}");
        }
        for line in [
            "bisect --repo . -S",
            "bisect --repo=.",
            "bisect -S --good v1",
            "bisect --help",
            "import server.log",
            "import -",
            "import -d mydb",
            "sweep",
            "storm -c 4",
        ] {
            assert!(!is_benchmark(line), "{line}");
        }
    }
}
