//! Follows docs/guide.md, as a reader would, but with shorter runs.

use std::fs;
use std::time::Duration;

use regex::Regex;

use super::{read, repository};
use crate::support::{Installation, Repository, Server, program, rbench, scratch_dir};

const GUIDE: &str = "docs/guide.md";

const RUN: &str = "-T 300ms --warmup 50ms";
const REVISIONS: &str = r#""$MAKE" -I dt -T 20ms --warmup 0 --slice off --no-observe
    --rounds 2 --budget 1s --set fsync=off"#;
const REPLAY: &str = "--rounds 2 --set fsync=off --initdb=-N";

/// Runs this short may miss a threshold, and may get any verdict.
const GATE: &[i32] = &[0, 3];
const VERDICT: &[i32] = &[0, 1, 125];

/// In the guide's order: a part of the command, the options that shorten it, its exit codes, and
/// text that both the page and the program must show.
const STEPS: [(&str, &str, &[i32], &str); 19] = [
    ("createdb", "", &[0], ""),
    ("schema.sql", "", &[0], ""),
    ("pg_dump", "", &[0], ""),
    ("rbench -i", "-s 1", &[0], "done in"),
    ("--percentiles", RUN, &[0], "latency p99 ="),
    (
        "check",
        "",
        &[0],
        "INSERT INTO order_lines VALUES (2, 10, 1);",
    ),
    ("browse.sql@9", RUN, &[0], "SQL script 2: checkout.sql"),
    ("--json", RUN, GATE, "checkout:p99<100ms"),
    ("--baseline", RUN, GATE, "main.json"),
    ("--rev", REVISIONS, VERDICT, "random_page_cost"),
    ("bisect", REVISIONS, VERDICT, "Verdict: "),
    ("--replay", REPLAY, VERDICT, "6 queries"),
    ("drop-index.sql", REPLAY, VERDICT, "6 queries"),
    ("import", "--set fsync=off", &[0], "covered: 100.0%"),
    (
        "imported/plan.toml",
        "-T 300ms -I dt",
        &[0],
        "failed transactions: 0 ",
    ),
    ("--find-limit", "-T 100ms", GATE, "limit: "),
    ("migration.toml", RUN, GATE, "during"),
    ("--audit", RUN, GATE, "none lost"),
    ("storm", "--hold 0 --settle 100ms", &[0], "bystander"),
];

/// Each command of a page, on one line, with the output that the page shows.
fn commands(page: &str) -> Vec<(String, String)> {
    let page = read(page).replace("\\\n", "");
    let command = Regex::new(r"(?m)^\$ (.*)\n((?:(?:[^$`\n].*)?\n)*)").unwrap();
    let all = command.captures_iter(&page);
    all.map(|it| (it[1].to_owned(), it[2].to_owned())).collect()
}

fn unwrapped(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn history() -> Repository {
    let history = Repository::new();
    history.commit("first", &[("options", "")]);
    history.git(&["tag", "v1"]);
    history.git(&["branch", "my-patch"]);
    history.commit("second", &[("options", "-c random_page_cost=400")]);
    history.git(&["tag", "v2"]);
    history.git(&["branch", "master"]);
    history
}

#[test]
fn every_command_runs() {
    let (server, history, home) = (Server::builder().start(), history(), scratch_dir());
    for file in fs::read_dir(repository().join("examples/shop")).unwrap() {
        let file = file.unwrap();
        fs::copy(file.path(), home.path().join(file.file_name())).unwrap();
    }
    std::os::unix::fs::symlink(history.path(), home.path().join("postgres")).unwrap();
    let bindir = Installation::any().quick_bindir().to_str().unwrap();
    let own_directory = rbench().program().parent().unwrap().display().to_string();
    let path = format!(
        "{own_directory}:{bindir}:{}",
        std::env::var("PATH").unwrap()
    );
    let installed = Regex::new(r"/usr/lib/postgresql/\d+").unwrap();

    let commands = commands(GUIDE);
    assert_eq!(commands.len(), STEPS.len());
    for ((command, shown), (part, shorter, codes, text)) in commands.iter().zip(STEPS) {
        assert!(command.contains(part), "{command} lacks {part}");
        assert!(unwrapped(shown).contains(text), "the page lacks {text}");
        let command = installed.replace_all(command, bindir);
        let command = format!("{command} {shorter}").replace('\n', "");
        // Without hosts of its own, the connection string takes the test's server.
        let command = command.replace("host=db1,db2", "");
        let output = (program("/bin/sh").on(&server))
            .env("PATH", &path)
            .env("HOME", home.path())
            .env("MAKE", history.make())
            .env("SUDO_USER", "nobody")
            .args(["-c", &format!("cd && {command} 2>&1")])
            .time_limit(Duration::from_secs(600))
            .run();
        assert!(codes.contains(&output.code.unwrap()), "{output}");
        assert!(
            unwrapped(&output.stdout).contains(text),
            "no {text} in {output}"
        );
    }
}

#[test]
fn the_guide_shows_the_files_that_are_shipped() {
    for name in ["checkout.sql", "migration.toml"] {
        let text = read(&format!("examples/shop/{name}"));
        assert!(read(GUIDE).contains(&format!("\n{text}```")), "{name}");
    }
}

#[test]
fn the_readme_shows_a_command_of_the_guide() {
    let [(example, _)] = &commands("README.md")[..] else {
        panic!("the README must show one command with its output");
    };
    assert!(commands(GUIDE).iter().any(|(it, _)| it == example));
}
