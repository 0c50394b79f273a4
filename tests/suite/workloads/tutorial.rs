//! Follows docs/tutorial.md, as a reader would.

use regex::Regex;

use crate::support::{Database, Installation, program, rbench, scratch_dir};

const TUTORIAL: &str = include_str!("../../../docs/tutorial.md");

/// A block after "`NAME`:" is a file. Any other is a command, and lines that it must print.
#[test]
fn every_example_does_what_the_page_says() {
    let blocks = Regex::new(r"(?s)(?:`([\w.]+)`:\n\n)?```\w+\n(.*?)```").unwrap();
    let (db, directory) = (Database::empty(), scratch_dir());
    let path = format!(
        "{}:{}",
        rbench().program().parent().unwrap().display(),
        Installation::any().bindir().display()
    );
    let mut commands = 0;
    for block in blocks.captures_iter(TUTORIAL) {
        if let Some(name) = block.get(1) {
            std::fs::write(directory.path().join(name.as_str()), &block[2]).unwrap();
            continue;
        }
        let (command, printed) = block[2].split_once('\n').unwrap();
        let command = command.strip_prefix("$ ").unwrap();
        let output = program("/bin/sh")
            .on(&db)
            .env("PATH", format!("{path}:{}", std::env::var("PATH").unwrap()))
            .env("HERE", directory.path())
            .args(["-c", &format!("cd \"$HERE\" && {command} 2>&1")])
            .run();
        output.exits(printed.contains("error:").into());
        for line in printed.lines().filter(|line| *line != "...") {
            output.stdout_has(line);
        }
        commands += 1;
    }
    assert_eq!(commands, TUTORIAL.matches("\n$ ").count());
    assert!(commands > 0);
}
