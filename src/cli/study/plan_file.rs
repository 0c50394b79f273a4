//! A plan file: the long options as TOML keys, with tables for what has names of its own.

use std::ffi::OsStr;
use std::path::Path;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::options::{CLIENTS, Location, PLANNABLE};
use crate::cli::Arguments;
use crate::cli::definition::{Opt, Stop, Takes};
use crate::cli::options::scripts::{DIALECT, FILE};
use crate::cli::report::{read_text, unreadable};
use crate::cli::value::Value;
use crate::event::Failure;
use crate::text::line_at;

const FORMAT_VERSION: &str = "1";

type Item<'a> = Spanned<DeValue<'a>>;

pub fn apply(arguments: &mut Arguments, name: &OsStr) -> Result<(), Stop> {
    let bytes = read_text(name)?;
    arguments.study.files_read.push(name.into());
    let text = std::str::from_utf8(&bytes).map_err(|error| {
        let line = line_at(&bytes, error.valid_up_to());
        unreadable(name, format!("line {line} is not in UTF-8"))
    })?;
    let file = PlanFile { name, text };
    // The parser's own rendering quotes the line, which may hold a password.
    let document = DeTable::parse(text).map_err(|error| {
        file.placed(
            error.span().unwrap_or_default().start,
            Failure::new(error.message()),
        )
    })?;
    let directory = Path::new(name).parent().unwrap_or(Path::new(""));
    arguments.study.plan_directory = Some(directory.to_owned());
    file.apply(arguments, document.get_ref())?;
    arguments.study.plan_directory = None;

    let scripts = &mut arguments.benchmark.load.scripts;
    let variables_alone = crate::scenario::Scripts::default().with_variables_of(scripts);
    arguments.study.planned_scripts = std::mem::replace(scripts, variables_alone);
    Ok(())
}

struct PlanFile<'a> {
    name: &'a OsStr,
    text: &'a str,
}

/// In the order in which they were written.
fn entries<'a>(table: &'a DeTable<'a>) -> Vec<(&'a str, &'a Item<'a>)> {
    let mut entries: Vec<_> = table.iter().collect();
    entries.sort_by_key(|(key, _)| key.span().start);
    entries
        .into_iter()
        .map(|(key, item)| (&**key.get_ref(), item))
        .collect()
}

impl PlanFile<'_> {
    fn placed(&self, offset: usize, failure: Failure) -> Failure {
        let line = line_at(self.text.as_bytes(), offset.min(self.text.len()));
        failure.detail(format!("In plan \"{}\", line {line}.", self.name.display()))
    }

    fn fault(&self, item: &Item, message: impl Into<String>) -> Failure {
        self.placed(item.span().start, Failure::new(message.into()))
    }

    fn apply(&self, arguments: &mut Arguments, document: &DeTable) -> Result<(), Stop> {
        let mut entries = entries(document);
        entries.sort_by_key(|&(key, _)| (key != "format_version", key != DIALECT.long));
        let Some((("format_version", version), entries)) = entries.split_first() else {
            let failure = Failure::new(format!(
                "a plan must start with format_version = {FORMAT_VERSION}"
            ));
            return Err(self.placed(0, failure).into());
        };
        if self.scalar(version)? != FORMAT_VERSION {
            let message =
                format!("this rbench reads only plans of format_version {FORMAT_VERSION}");
            return Err(self.fault(version, message).into());
        }
        for &(key, item) in entries {
            match key {
                "target" => (self.items(item).iter())
                    .try_for_each(|target| self.target(arguments, target))?,
                "set" => self.settings(arguments, None, item)?,
                "vary" => {
                    for (key, values) in self.named(item)? {
                        let varied = arguments.study.vary(&key, self.scalars(values)?);
                        varied.map_err(|failure| self.placed(values.span().start, failure))?;
                    }
                }
                "define" => {
                    for (name, value) in self.named(item)? {
                        let scripts = &mut arguments.benchmark.load.scripts;
                        let defined =
                            scripts.define(name.as_bytes(), self.scalar(value)?.as_bytes());
                        defined.map_err(|failure| self.placed(value.span().start, failure))?;
                    }
                }
                _ => self.option(arguments, key, item)?,
            }
        }
        Ok(())
    }

    fn option(&self, arguments: &mut Arguments, key: &str, item: &Item) -> Result<(), Stop> {
        let option = self.option_named(key, item)?;
        let values = match (option.takes, item.get_ref()) {
            (Takes::Nothing, DeValue::Boolean(given)) => vec![None; usize::from(*given)],
            (Takes::Nothing, _) => {
                return Err(self
                    .fault(item, format!("{key} must be true or false"))
                    .into());
            }
            _ if option.long == CLIENTS.long => vec![Some(self.scalars(item)?.join(",").into())],
            _ if option.long == FILE.long => {
                let files = self.scalars(item)?.into_iter();
                files
                    .map(|file| Some(arguments.study.path(file).into_os_string()))
                    .collect()
            }
            _ if ["builtin", "setup", "reset"].contains(&option.long) => self
                .scalars(item)?
                .into_iter()
                .map(|text| Some(text.into()))
                .collect(),
            _ => vec![Some(self.scalar(item)?.into())],
        };
        for value in values {
            arguments.modes.push(option.mode);
            (option.apply)(arguments, &Value::new(option, value.as_deref())).map_err(|stop| {
                match stop {
                    Stop::Failed(failure) => self.placed(item.span().start, failure),
                    Stop::Answered => self.fault(item, format!("{key} names nothing to run")),
                }
            })?;
        }
        Ok(())
    }

    fn option_named(&self, key: &str, item: &Item) -> Result<&'static Opt, Failure> {
        let long = if key == "clients" {
            CLIENTS.long.to_owned()
        } else {
            key.replace('_', "-")
        };
        let options = PLANNABLE.iter().flat_map(|section| section.options);
        options
            .clone()
            .find(|option| option.long == long)
            .ok_or_else(|| {
                let failure = self.fault(item, format!("\"{key}\" is not a key of a plan"));
                let mut names = options.map(|option| option.long).chain(["target", "set"]);
                match names.find(|name| strsim::osa_distance(name, &long) <= 1) {
                    Some(name) => {
                        failure.hint(format!("Perhaps you meant \"{}\".", name.replace('-', "_")))
                    }
                    None => failure,
                }
            })
    }

    fn target(&self, arguments: &mut Arguments, item: &Item) -> Result<(), Failure> {
        let table = self.table(item)?;
        let field = |key: &str| table.get(key).map(|value| self.scalar(value)).transpose();
        let name = field("name")?.unwrap_or_default();
        let location = match (field("build")?, field("server")?) {
            (Some(bindir), None) => Location::Build(arguments.study.path(bindir)),
            (None, Some(conninfo)) => Location::Server(conninfo),
            _ => return Err(self.fault(item, "a target needs either build or server")),
        };
        let added = arguments.study.add_target(name.clone(), location);
        added.map_err(|failure| self.placed(item.span().start, failure))?;
        for (key, value) in entries(table) {
            match key {
                "name" | "build" | "server" => {}
                "set" => self.settings(arguments, Some(&name), value)?,
                "setup" => {
                    for file in self.scalars(value)? {
                        let sql = arguments.study.read_sql(&file);
                        let sql =
                            sql.map_err(|failure| self.placed(value.span().start, failure))?;
                        arguments.study.setup.push((Some(name.clone()), sql));
                    }
                }
                _ => {
                    return Err(self.fault(value, format!("\"{key}\" is not a key of a target"))
                        .hint("A target has name, build or server, set and setup. Options go above the first table."));
                }
            }
        }
        Ok(())
    }

    fn settings(
        &self,
        arguments: &mut Arguments,
        target: Option<&String>,
        item: &Item,
    ) -> Result<(), Failure> {
        for (name, value) in self.named(item)? {
            arguments
                .study
                .add_setting(target.cloned(), &name, self.scalar(value)?);
        }
        Ok(())
    }

    fn table<'a>(&self, item: &'a Item<'a>) -> Result<&'a DeTable<'a>, Failure> {
        item.get_ref()
            .as_table()
            .ok_or_else(|| self.fault(item, "expected a table"))
    }

    /// A table's values. TOML reads `auto_explain.log_analyze` as a table in a table.
    fn named<'a>(&self, item: &'a Item<'a>) -> Result<Vec<(String, &'a Item<'a>)>, Failure> {
        let mut named = Vec::new();
        for (key, value) in entries(self.table(item)?) {
            match value.get_ref().is_table() {
                true => {
                    let inner = self.named(value)?.into_iter();
                    named.extend(inner.map(|(name, value)| (format!("{key}.{name}"), value)));
                }
                false => named.push((key.to_owned(), value)),
            }
        }
        Ok(named)
    }

    /// A single item is a list of one.
    fn items<'a>(&self, item: &'a Item<'a>) -> &'a [Item<'a>] {
        item.get_ref()
            .as_array()
            .map_or(std::slice::from_ref(item), |items| items)
    }

    fn scalars(&self, item: &Item) -> Result<Vec<String>, Failure> {
        self.items(item)
            .iter()
            .map(|item| self.scalar(item))
            .collect()
    }

    fn scalar(&self, item: &Item) -> Result<String, Failure> {
        match item.get_ref() {
            DeValue::String(text) => Ok(text.to_string()),
            DeValue::Integer(number) => Ok(number.to_string()),
            DeValue::Float(number) => Ok(number.to_string()),
            DeValue::Boolean(truth) => Ok(truth.to_string()),
            _ => Err(self.fault(item, "expected a string, a number, true or false")),
        }
    }
}
