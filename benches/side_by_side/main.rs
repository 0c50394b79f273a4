//! rbench beside pgbench 18 and a bare send/receive loop, as a Markdown table.
//!
//! `cargo bench --bench side_by_side -- [--rounds N] [--seconds N] [--studies N] [--against RBENCH] [CASE...]`
//!
//! With `--against`, another build of rbench takes pgbench's place.
//!
//! To add a benchmark, write a file in `cases/` and list its cases in `cases/mod.rs`.

mod cases;
mod floor;
mod floor_on_tokio;
mod harness;
mod machine;
mod neighbour;
mod null_server;
mod planted;
#[path = "../../tests/suite/support/mod.rs"]
mod support;
mod table;
mod window;

use std::process::ExitCode;

use harness::Bench;

fn main() -> ExitCode {
    let args: Vec<String> = std::env::args().skip(1).collect();
    if args.first().is_some_and(|first| first == floor::SUBCOMMAND) {
        floor::run(&args[1..]);
        return ExitCode::SUCCESS;
    }
    // `cargo test --all-targets` starts benchmarks too, unoptimized and without this flag.
    if !args.iter().any(|arg| arg == "--bench") {
        eprintln!("side_by_side measures only under `cargo bench`");
        return ExitCode::SUCCESS;
    }
    match Options::parse(&args) {
        Ok(options) => measure(&options),
        Err(problem) => {
            eprintln!(
                "{problem}\n\nusage: side_by_side [--rounds N] [--seconds N] [--studies N] [--against RBENCH] [CASE...]"
            );
            for case in cases::all() {
                eprintln!("  {:<14}{}", case.name, case.about);
            }
            ExitCode::FAILURE
        }
    }
}

struct Options {
    rounds: u32,
    seconds: u32,
    studies: u32,
    cases: Vec<String>,
}

impl Options {
    fn parse(args: &[String]) -> Result<Self, String> {
        let mut options = Self {
            rounds: 11,
            seconds: 1,
            studies: 20,
            cases: Vec::new(),
        };
        let mut args = args.iter();
        while let Some(arg) = args.next() {
            let mut count = || {
                let value = args.next().and_then(|value| value.parse().ok());
                value
                    .filter(|&n| n > 0)
                    .ok_or(format!("{arg} needs a positive whole number"))
            };
            match arg.as_str() {
                "--bench" => {}
                "--rounds" => options.rounds = count()?,
                "--seconds" => options.seconds = count()?,
                "--studies" => options.studies = count()?,
                "--against" => {
                    let path = args.next().ok_or("--against needs a program")?;
                    harness::EARLIER_BUILD.get_or_init(|| path.into());
                }
                name if cases::all().any(|case| case.name == name) => {
                    options.cases.push(name.into())
                }
                _ => return Err(format!("no such case or option: {arg}")),
            }
        }
        Ok(options)
    }
}

fn measure(options: &Options) -> ExitCode {
    if support::pgbench().is_none() {
        return ExitCode::FAILURE;
    }
    let bench = Bench {
        rounds: options.rounds,
        seconds: options.seconds,
        studies: options.studies,
        machine: machine::Machine::prepare(),
    };
    println!(
        "{}. Medians of {} rounds of {} s.\n",
        bench.machine, bench.rounds, bench.seconds
    );
    println!("{}", table::HEADER);
    let mut missed = 0;
    for case in cases::all() {
        let is_named = options.cases.iter().any(|name| name == case.name);
        if is_named || options.cases.is_empty() && case.runs_by_default {
            for row in (case.run)(&bench) {
                missed += usize::from(row.is_missed());
                println!("{row}");
            }
        }
    }
    println!("\nTargets missed: {missed}");
    ExitCode::SUCCESS
}
