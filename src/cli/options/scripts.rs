//! What the clients run.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use bstr::ByteSlice;

use crate::cli::Arguments;
use crate::cli::definition::{Mode::Benchmarking, Opt, Stop, set};
use crate::cli::value::{INT_MAX, c_integer};
use crate::console;
use crate::event::Failure;
use crate::script::{BUILTINS, Builtin, Dialect, MAX_SCRIPT_BYTES, Source, find_builtin};

pub const BUILTIN: Opt = Opt::valued(
    "builtin",
    "NAME[@W]",
    "run a built-in script, with weight W among the others (default: 1); \"-b list\" names them",
    |a, v| {
        if v.bytes() == b"list" {
            console::raw(builtin_list());
            return Err(Stop::Answered);
        }
        let (name, weight) = weighted(v.bytes())?;
        let builtin = builtin_named(&name.to_str_lossy())?;
        // With -i, a workload that has tables of its own names those to load.
        if builtin.dataset.is_none() {
            a.modes.push(Benchmarking);
        }
        Ok(a.benchmark.load.scripts.add_builtin(builtin, weight)?)
    },
)
.short('b');

pub const FILE: Opt = Opt::valued(
    "file",
    "FILENAME[@W]",
    "run the script in a file, with weight W (default: 1)",
    |a, v| {
        let (name, weight) = weighted(v.bytes())?;
        let source = read_script(Path::new(OsStr::from_bytes(name)))?;
        Ok(a.benchmark
            .load
            .scripts
            .add(&source, weight, a.dialect, &console::caller())?)
    },
)
.short('f')
.only_in(Benchmarking);

pub const SKIP_SOME_UPDATES: Opt = Opt::flag(
    "skip-some-updates",
    "short for \"-b simple-update\"",
    |a, _| add_builtin(a, "simple-update", 1),
)
.short('N')
.only_in(Benchmarking);

pub const SELECT_ONLY: Opt = Opt::flag("select-only", "short for \"-b select-only\"", |a, _| {
    add_builtin(a, "select-only", 1)
})
.short('S')
.only_in(Benchmarking);

pub const DEFINE: Opt = Opt::valued(
    "define",
    "VARNAME=VALUE",
    "give a script variable its first value",
    |a, v| match v.bytes().split_once_str("=") {
        Some((name @ [_, ..], value @ [_, ..])) => {
            Ok(a.benchmark.load.scripts.define(name, value)?)
        }
        _ => Err(v.refused("invalid variable definition").into()),
    },
)
.short('D')
.only_in(Benchmarking);

pub const SHOW_SCRIPT: Opt = Opt::valued(
    "show-script",
    "NAME",
    "print a built-in script and exit",
    |_, v| {
        console::raw(builtin_named(&v.text())?.listing());
        Err(Stop::Answered)
    },
);

pub const DIALECT: Opt = Opt::valued(
    "dialect",
    "DIALECT",
    "read script files as legacy (pgbench 9.5: a command a line) or modern, instead of guessing",
    |a, v| match v.bytes() {
        b"legacy" => set(&mut a.dialect, Dialect::Legacy),
        b"modern" => set(&mut a.dialect, Dialect::Modern),
        _ => Err(v
            .invalid(format!("\"{}\" is neither legacy nor modern", v.text()))
            .into()),
    },
);

fn add_builtin(arguments: &mut Arguments, name: &str, weight: u32) -> Result<(), Stop> {
    Ok(arguments
        .benchmark
        .load
        .scripts
        .add_builtin(builtin_named(name)?, weight)?)
}

pub fn builtin_named(prefix: &str) -> Result<&'static Builtin, Failure> {
    find_builtin(prefix).map_err(|matches| {
        let message = match matches {
            0 => format!("no builtin script found for name \"{prefix}\""),
            _ => format!(
                "ambiguous builtin name: {matches} builtin scripts found for prefix \"{prefix}\""
            ),
        };
        Failure::new(message).verbatim(builtin_list())
    })
}

fn builtin_list() -> String {
    let lines = BUILTINS
        .iter()
        .map(|builtin| format!("  {:>13}: {}\n", builtin.name, builtin.description()));
    format!(
        "Available builtin scripts:\n{}\n",
        lines.collect::<String>()
    )
}

/// Splits `NAME@WEIGHT`.
pub fn weighted(value: &[u8]) -> Result<(&[u8], u32), Failure> {
    let Some((name, digits)) = value.rsplit_once_str("@") else {
        return Ok((value, 1));
    };
    let digits = digits.to_str_lossy();
    let fits =
        |weight: &i64| !digits.is_empty() && (digits.trim_ascii_start().parse() == Ok(*weight));
    match c_integer(&digits).filter(fits) {
        Some(weight @ 0..=INT_MAX) => Ok((name, weight as u32)),
        Some(weight) => Err(Failure::new(format!(
            "weight specification out of range (0 .. {INT_MAX}): {weight}"
        ))),
        None => Err(Failure::new(format!(
            "invalid weight specification: @{digits}"
        ))),
    }
}

/// `-` is stdin.
pub fn read_script(path: &Path) -> Result<Source, Failure> {
    let name = path.to_string_lossy().into_owned();
    let file: Box<dyn Read> = match name.as_str() {
        "-" => Box::new(io::stdin()),
        _ => Box::new(
            File::open(path)
                .map_err(|error| Failure::io(format!("could not open file \"{name}\""), &error))?,
        ),
    };
    let mut text = Vec::new();
    // One byte more than is allowed is enough for the compiler to refuse it.
    let read = file
        .take(MAX_SCRIPT_BYTES as u64 + 1)
        .read_to_end(&mut text);
    read.map_err(|error| Failure::io(format!("could not read file \"{name}\""), &error))?;
    Ok(Source {
        name,
        text,
        path: Some(path.to_owned()),
    })
}
