//! No result is written over a file that the command needs.

use std::fs::{self, File};
use std::os::unix::fs::symlink;

use crate::support::{Cmd, Mock, program, rbench};

const INPUTS: [(&str, &str); 4] = [
    (
        "w.sql",
        "\\feed ids 'ids.csv' random\n\\next ids\nSELECT :id;",
    ),
    ("ids.csv", "id\n1\n"),
    ("setup.sql", "SELECT 2;"),
    ("plan.toml", "format_version = 1\nfile = \"w.sql\"\n"),
];

fn among_files(command: Cmd) -> Cmd {
    let command = (INPUTS.iter()).fold(command, |command, (name, text)| command.file(name, text));
    let dir = command.dir();
    fs::hard_link(dir.join("w.sql"), dir.join("hard")).unwrap();
    for (link, target) in [("soft", "w.sql"), ("here", "."), ("a", "b"), ("b", "new")] {
        symlink(target, dir.join(link)).unwrap();
    }
    command
}

#[test]
fn a_file_is_known_by_its_identity_in_every_command() {
    let (read, twice) = ("is both read and written", "must not name the same file");
    let mock = Mock::builder().start();
    for (words, message) in [
        ("-f w.sql --json=w.sql", read),
        ("-f soft --html=here/w.sql", read),
        ("-f w.sql --json=hard", read),
        ("-f w.sql --json=ids.csv", read),
        ("storm --burst 1 -f w.sql --json=soft", read),
        (
            "storm --burst 1 --bystanders 1 --bystander-file w.sql --json=w.sql",
            read,
        ),
        ("sweep --plan plan.toml --json=plan.toml", read),
        ("sweep --plan plan.toml --csv=ids.csv", read),
        ("sweep --setup setup.sql --html=setup.sql", read),
        ("sweep --reset setup.sql --json=setup.sql", read),
        (
            "sweep --vary workload=select-only,w.sql --csv=ids.csv",
            read,
        ),
        ("merge soft --json=hard", read),
        ("sweep --json=new --csv=./new", twice),
        ("--json=a --html=here/new", twice),
        ("--json=- --html=/dev/stdout", twice),
    ] {
        let output = among_files(rbench()).on(&mock).words(words).run();
        output.exits(1).stderr_has(message);
        for (name, text) in INPUTS {
            assert_eq!(output.file(name), text, "{words}");
        }
    }
    assert_eq!(mock.connections(), 0);
}

#[test]
fn redirections_and_logs_are_files_too() {
    let mock = Mock::builder().start();
    for (words, message) in [
        ("-f - --json=w.sql <w.sql", "is both read and written"),
        ("merge --json=w.sql <w.sql", "is both read and written"),
        ("--json=out >out", "--json and standard output"),
        (
            "-l -c 2 -j 2 --json=pgbench_log.$$.1",
            "--json and --log-prefix",
        ),
    ] {
        let shell = program("sh").args(["-c", &format!("exec \"$0\" {words}")]);
        let output = among_files(shell).arg(rbench().program()).on(&mock).run();
        output.exits(1).stderr_has(message);
    }
}

#[test]
fn results_may_be_thrown_away_together() {
    let mock = Mock::builder().start();
    let command = rbench().on(&mock).script("SELECT 1;");
    let command = command.words("-n --json=/dev/null --html=/dev/null");
    let null = File::create("/dev/null").unwrap();
    command.stdout(null).run().succeeds();
}
