//! `--help` and `--version`.

use std::fmt::Write;

use super::command::Command;
use super::console::{is_called_as_pgbench, program_name};
use super::options::{Opt, Takes};

/// The release whose behaviour rbench has, as text and as `server_version_num` would give it.
pub const PGBENCH_VERSION: &str = "18.6";
pub const PGBENCH_VERSION_NUMBER: u32 = 180_006;

/// Where descriptions begin, and where they wrap.
const INDENT: usize = 27;
const WIDTH: usize = 80;

/// pgbench's help lists these last among its common options.
const COMMON_SECTION: &str = "Common options";
pub const HELP_AND_VERSION: [(char, &str, &str); 2] = [
    ('V', "version", "print the version and exit"),
    ('?', "help", "print the options and exit"),
];

pub fn version() -> String {
    let own = env!("CARGO_PKG_VERSION");
    match is_called_as_pgbench() {
        true => format!("pgbench (PostgreSQL) {PGBENCH_VERSION} (rbench {own})\n"),
        false => format!("rbench {own} (compatible with pgbench {PGBENCH_VERSION})\n"),
    }
}

pub fn text(command: &Command, subcommands: &[&Command]) -> String {
    let (name, invocation) = (program_name(), command.invocation());
    let mut text = match command.is_subcommand() {
        true => format!("{invocation}: {}.\n", command.summary),
        false => format!("{name} is {}.\n", command.summary),
    };
    let usage = format!("{invocation} [OPTION]... {}", command.operands);
    let _ = write!(text, "\nUsage:\n  {}\n", usage.trim_end());
    let lists_commands = !command.is_subcommand() && !subcommands.is_empty();
    if lists_commands {
        let _ = writeln!(text, "  {name} COMMAND [OPTION]...");
    }
    for section in command.sections {
        let _ = write!(text, "\n{}:\n", section.title);
        for option in section
            .options
            .iter()
            .filter(|option| !option.help.is_empty())
        {
            text += &entry(&synopsis(option), option.help);
        }
        if section.title == COMMON_SECTION {
            text.extend(
                HELP_AND_VERSION
                    .map(|(short, long, help)| entry(&format!("-{short}, --{long}"), help)),
            );
        }
    }
    if lists_commands {
        text += "\nCommands, each with its own --help:\n";
        text.extend(
            subcommands
                .iter()
                .map(|command| entry(command.name, command.summary)),
        );
    }
    text + "\nReport bugs to the rbench project, not to PostgreSQL's lists.\n"
}

fn synopsis(option: &Opt) -> String {
    let short = option
        .short
        .map(|letter| format!("-{letter}, "))
        .unwrap_or_default();
    let value = match option.takes {
        Takes::Nothing => String::new(),
        Takes::Value(name) => format!("={name}"),
        Takes::OptionalValue(name) => format!("[={name}]"),
    };
    format!("{short}--{}{value}", option.long())
}

fn entry(term: &str, description: &str) -> String {
    let mut lines = vec![format!("  {term:<0$}", INDENT - 3)];
    if term.len() > INDENT - 3 {
        lines.push(" ".repeat(INDENT - 1));
    }
    for word in description.split(' ') {
        match lines
            .last_mut()
            .filter(|line| line.len() + word.len() < WIDTH)
        {
            Some(line) => *line += &format!(" {word}"),
            None => lines.push(format!("{:INDENT$}{word}", "")),
        }
    }
    lines.join("\n") + "\n"
}
