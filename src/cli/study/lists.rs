//! The lists that make cells: client counts, and the values of `--vary`.

use std::path::Path;

use crate::cli::options::scripts::{builtin_named, read_script};
use crate::event::Failure;
use crate::experiment::study::{Change, Load};
use crate::scenario::Scripts;
use crate::script::Dialect;
use crate::wire::frontend::Protocol;

/// At a minute each, a week's work.
pub const MOST_CELLS: usize = 10_000;

/// `1,8,16..128:8`, `1..256:x2` or `80/80,400/20`, where `/` gives the jobs.
pub fn loads(list: &str) -> Result<Vec<Load>, String> {
    let mut loads: Vec<Load> = Vec::new();
    for item in list.split(',') {
        let expanded = expand(item).ok_or_else(|| {
            format!(
                "\"{item}\" is not a number of clients, or a range such as 16..128:8 or 1..64:x2"
            )
        })?;
        for load in expanded {
            if loads.len() == MOST_CELLS {
                return Err(format!("there are more than {MOST_CELLS} client counts"));
            }
            if !loads.contains(&load) {
                loads.push(load);
            }
        }
    }
    Ok(loads)
}

fn positive(text: &str) -> Option<usize> {
    let number: i32 = text.trim().parse().ok()?;
    usize::try_from(number).ok().filter(|&number| number > 0)
}

fn expand(item: &str) -> Option<impl Iterator<Item = Load>> {
    let (range, jobs) = match item.split_once('/') {
        Some((range, jobs)) => (range, Some(positive(jobs)?)),
        None => (item, None),
    };
    let (first, rest) = range.split_once("..").unwrap_or((range, range));
    let (last, step) = rest.split_once(':').unwrap_or((rest, "1"));
    let (factor, addend) = match step.trim().strip_prefix('x') {
        Some(factor) => (positive(factor).filter(|&factor| factor > 1)?, 0),
        None => (1, positive(step)?),
    };
    let (first, last) = (positive(first)?, positive(last)?);
    let next = move |count: &usize| count.checked_mul(factor)?.checked_add(addend);
    let counts = std::iter::successors(Some(first), next).take_while(move |&count| count <= last);
    (first <= last).then(|| counts.map(move |clients| Load { clients, jobs }))
}

/// What one value of `--vary KEY` does. A script's file is looked for from `directory`.
pub fn change(
    key: &str,
    value: &str,
    directory: &Path,
    dialect: Dialect,
) -> Result<Change, Failure> {
    let expected =
        |what: &str| Failure::new(format!("cannot vary {key} to \"{value}\": expected {what}"));
    match (key, value) {
        ("workload", _) => workload(value, directory, dialect).map(Change::Workload),
        ("protocol", _) => (Protocol::from_name(value).map(Change::Protocol))
            .ok_or_else(|| expected("simple, extended or prepared")),
        ("scale", _) => positive(value)
            .map(|scale| Change::Scale(scale as u32))
            .ok_or_else(|| expected("a positive whole number")),
        ("tables", "logged" | "unlogged") => Ok(Change::Unlogged(value == "unlogged")),
        ("tables", _) => Err(expected("logged or unlogged")),
        ("rate", "max") => Ok(Change::Rate(None)),
        ("rate", _) => match value.parse::<f64>() {
            Ok(rate) if rate > 0.0 && rate.is_finite() => Ok(Change::Rate(Some(rate))),
            _ => Err(expected("transactions a second, or max")),
        },
        ("client" | "clients" | "jobs", _) => {
            Err(Failure::new(format!("cannot vary {key}"))
                .hint("Give -c a list, as in -c 1,8,400/20."))
        }
        _ => Ok(Change::Setting(value.to_owned())),
    }
}

/// A name with a dot or a slash in it is a file's.
fn workload(name: &str, directory: &Path, dialect: Dialect) -> Result<Scripts, Failure> {
    let mut scripts = Scripts::default();
    match name.contains(['.', '/']) {
        true => scripts.add(
            &read_script(&directory.join(name))?,
            1,
            dialect,
            &crate::console::caller(),
        )?,
        false => scripts.add_builtin(builtin_named(name)?, 1)?,
    }
    Ok(scripts)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn clients(list: &str) -> Vec<usize> {
        loads(list)
            .unwrap()
            .iter()
            .map(|load| load.clients)
            .collect()
    }

    #[test]
    fn ranges_expand_without_repeats() {
        assert_eq!(clients("1,8,16..40:8"), [1, 8, 16, 24, 32, 40]);
        assert_eq!(clients("1..3, 2..20:x2"), [1, 2, 3, 4, 8, 16]);
        let with_jobs = Load {
            clients: 400,
            jobs: Some(20),
        };
        assert_eq!(loads("400/20"), Ok(vec![with_jobs]));
    }

    #[test]
    fn anything_else_is_refused() {
        for list in [
            "",
            "0",
            "1,,2",
            "8..1",
            "1..8:0",
            "1..8:x1",
            "8:2",
            "4/0",
            "-1",
            "1..2147483647",
        ] {
            assert!(loads(list).is_err(), "{list}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]
        #[test]
        fn a_list_is_refused_or_has_only_positive_counts(list in r"([0-9]{1,2}(\.\.|:|:x|/|,)){0,4}[0-9]{1,2}") {
            if let Ok(loads) = loads(&list) {
                prop_assert!(!loads.is_empty());
                prop_assert!(loads.iter().all(|load| load.clients > 0 && load.jobs != Some(0)));
            }
        }
    }
}
