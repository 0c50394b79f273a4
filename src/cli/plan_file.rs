//! A plan file: the long options as TOML keys, with tables for what has names of its own.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use toml::Spanned;
use toml::de::{DeTable, DeValue, ValueDeserializer};

use super::command::Command;
use super::input::{read_text, unreadable};
use super::options::cells::Variation;
use super::options::targets::{Location, NamedTarget, SqlFile, setting_name};
use super::options::{Opt, Options, Stop, Takes, Value, path_from, scripts};
use crate::event::Failure;
use crate::script::Dialect;
use crate::text::{describe_lookalike, line_at};

const FORMAT_VERSION: &str = "1";

/// Options that only a command line gives, or that a plan spells as a `[[target]]`.
const NOT_IN_PLANS: &str =
    "plan build server initialize resume format csv json html host port username dbname";

/// The keys of [`Tables`]. All others are options.
const TABLES: [&str; 4] = ["target", "set", "vary", "define"];

#[derive(Default, Deserialize)]
#[serde(default)]
struct Tables {
    target: Vec<Spanned<Target>>,
    set: Named<Word>,
    vary: Named<Words>,
    define: Named<Word>,
}

#[derive(Deserialize)]
struct Target {
    name: Option<Word>,
    build: Option<Word>,
    server: Option<Word>,
    #[serde(default)]
    set: Named<Word>,
    setup: Option<Spanned<Words>>,
    #[serde(flatten)]
    unknown: BTreeMap<String, IgnoredAny>,
}

type Named<T> = BTreeMap<Spanned<String>, Spanned<T>>;

/// A value as a command line would have it.
#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a string, a number, true or false")]
enum Word {
    Text(String),
    Truth(bool),
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a string, a number, true or false")]
enum Words {
    One(Word),
    Many(Vec<Word>),
}

impl Word {
    fn text(self) -> String {
        match self {
            Word::Text(text) => text,
            Word::Truth(truth) => truth.to_string(),
        }
    }
}

impl Words {
    fn texts(self) -> Vec<String> {
        match self {
            Words::One(word) => vec![word.text()],
            Words::Many(words) => words.into_iter().map(Word::text).collect(),
        }
    }
}

type Item<'a> = Spanned<DeValue<'a>>;

/// `dialect` is the command line's, which the plan's scripts must be read in.
pub fn read(name: &OsStr, command: &Command, dialect: Option<Dialect>) -> Result<Options, Failure> {
    let bytes = read_text(name)?;
    let text = std::str::from_utf8(&bytes).map_err(|error| {
        let line = line_at(&bytes, error.valid_up_to());
        unreadable(name, format!("line {line} is not in UTF-8"))
    })?;
    let mut file = PlanFile {
        name,
        text,
        command,
        keys: Vec::new(),
    };
    let mut document = DeTable::parse(text)
        .map_err(|error| file.refused(&error, 0))?
        .into_inner();
    for (key, item) in document.iter_mut() {
        file.simplify(key.get_ref(), item);
    }
    // `[target]` is a list of one.
    if let Some(target) = document
        .get_mut("target")
        .filter(|it| !it.get_ref().is_array())
    {
        *target.get_mut() = DeValue::Array([target.clone()].into_iter().collect());
    }
    file.check_version(document.remove("format_version"))?;
    let (tables, keys): (DeTable, DeTable) =
        (document.into_iter()).partition(|(key, _)| TABLES.contains(&key.get_ref().as_ref()));

    let mut options = file.options(keys, dialect)?;
    let tables = file.typed(Spanned::new(0..0, DeValue::Table(tables)))?;
    file.add_tables(&mut options, tables)?;
    // A command line may replace the scripts, but no result may be written over them.
    options.files_read = options.scripts.iter().flat_map(|it| it.files()).collect();
    Ok(options)
}

struct PlanFile<'a> {
    name: &'a OsStr,
    text: &'a str,
    command: &'a Command,
    /// Where each value stands, with its key. Outer values come first.
    keys: Vec<(usize, String)>,
}

impl PlanFile<'_> {
    /// Makes alike what TOML can write in several ways, and notes where the keys are.
    fn simplify(&mut self, key: &str, item: &mut Item) {
        self.keys.push((item.span().start, key.to_owned()));
        match item.get_mut() {
            // A number keeps its spelling: to a script, 2.0 is not 2.
            DeValue::Integer(number) => {
                *item.get_mut() = DeValue::String(number.to_string().into())
            }
            DeValue::Float(number) => *item.get_mut() = DeValue::String(number.to_string().into()),
            DeValue::Array(items) => items.iter_mut().for_each(|item| self.simplify(key, item)),
            DeValue::Table(table) => {
                if key != "target" {
                    *table = undotted(std::mem::take(table));
                }
                (table.iter_mut()).for_each(|(key, item)| self.simplify(key.get_ref(), item));
            }
            _ => {}
        }
    }

    fn check_version(&self, version: Option<Item>) -> Result<(), Failure> {
        let Some(version) = version else {
            let message = format!("a plan must start with format_version = {FORMAT_VERSION}");
            return Err(self.placed(0, Failure::new(message)));
        };
        let message = format!("this rbench reads only plans of format_version {FORMAT_VERSION}");
        match version.get_ref().as_str() {
            Some(FORMAT_VERSION) => Ok(()),
            _ => Err(self.placed(version.span().start, Failure::new(message))),
        }
    }

    /// Scripts are picked and reported in the order in which they are written.
    fn options(&self, keys: DeTable, dialect: Option<Dialect>) -> Result<Options, Failure> {
        let mut keys = in_order(keys);
        keys.sort_by_key(|(key, _)| key != Opt::dialect.key);
        let mut options = Options::default();
        for (key, item) in keys {
            let at = item.span().start;
            let option = self.option_named(&key).map_err(|it| self.placed(at, it))?;
            for word in self.words(option, item)? {
                options.dialect = dialect.or(options.dialect);
                options
                    .set(&self.value(option, word))
                    .map_err(|stop| match stop {
                        Stop::Failed(failure) => self.placed(at, failure),
                        Stop::Answered => {
                            self.placed(at, Failure::new(format!("{key} names nothing to run")))
                        }
                    })?;
            }
        }
        Ok(options)
    }

    fn option_named(&self, key: &str) -> Result<&'static Opt, Failure> {
        let wanted = key.replace('-', "_").replace("clients", Opt::client.key);
        let is_allowed = |option: &&Opt| NOT_IN_PLANS.split(' ').all(|key| key != option.key);
        let allowed = || self.command.options().filter(is_allowed);
        allowed()
            .find(|option| option.key == wanted)
            .ok_or_else(|| {
                let failure = Failure::new(format!("\"{key}\" is not a key of a plan"));
                let mut known = allowed().map(|option| option.key).chain(TABLES);
                match known.find(|known| strsim::osa_distance(known, &wanted) <= 1) {
                    Some(known) => failure.hint(format!("Perhaps you meant \"{known}\".")),
                    None => failure,
                }
            })
    }

    /// One for each use of the option. A flag's is `None`.
    fn words(&self, option: &Opt, item: Item) -> Result<Vec<Option<String>>, Failure> {
        let words = match (option.takes, item.get_ref()) {
            (Takes::Nothing, DeValue::Boolean(is_on)) => {
                return Ok(vec![None; usize::from(*is_on)]);
            }
            (Takes::Nothing, _) => {
                let failure = Failure::new(format!("{} must be true or false", option.key));
                return Err(self.placed(item.span().start, failure));
            }
            _ if option.key == Opt::client.key => {
                vec![self.typed::<Words>(item)?.texts().join(",")]
            }
            _ if option.is_repeatable => self.typed::<Words>(item)?.texts(),
            _ => vec![self.typed::<Word>(item)?.text()],
        };
        Ok(words.into_iter().map(Some).collect())
    }

    fn add_tables(&self, options: &mut Options, tables: Tables) -> Result<(), Failure> {
        add_settings(options, None, tables.set);
        for (key, values) in in_order(tables.vary) {
            let at = values.span().start;
            let variation = Variation::new(&key, values.into_inner().texts(), self.directory());
            (options.add_variation(variation)).map_err(|it| self.placed(at, it))?;
        }
        for (name, word) in in_order(tables.define) {
            let at = word.span().start;
            let definition =
                scripts::definition(name.as_bytes(), word.into_inner().text().as_bytes());
            (options.define).push(definition.map_err(|it| self.placed(at, it))?);
        }
        let mut targets = tables.target.into_iter();
        targets.try_for_each(|target| self.add_target(options, target))
    }

    fn add_target(&self, options: &mut Options, target: Spanned<Target>) -> Result<(), Failure> {
        let (at, target) = (target.span().start, target.into_inner());
        let is_unknown =
            |(start, key): &&(usize, String)| *start > at && target.unknown.contains_key(key);
        if let Some((start, key)) = self.keys.iter().find(is_unknown) {
            let failure = Failure::new(format!("\"{key}\" is not a key of a target"));
            return Err(self.placed(*start, failure).hint(
                "A target has name, build or server, set and setup. Options go above the first table.",
            ));
        }
        let name = target.name.map(Word::text).unwrap_or_default();
        let location = match (target.build, target.server) {
            (Some(bindir), None) => {
                Ok(Location::Build(path_from(&self.directory(), bindir.text())))
            }
            (None, Some(conninfo)) => Ok(Location::Server(conninfo.text())),
            _ => Err(Failure::new("a target needs either build or server")),
        };
        let added = location.and_then(|it| options.add_target(NamedTarget::new(name.clone(), it)?));
        added.map_err(|it| self.placed(at, it))?;
        add_settings(options, Some(&name), target.set);
        if let Some(files) = target.setup {
            let at = files.span().start;
            for file in files.into_inner().texts() {
                let file =
                    SqlFile::read(&self.directory(), &file).map_err(|it| self.placed(at, it))?;
                options.setup.push((Some(name.clone()), file));
            }
        }
        Ok(())
    }

    fn directory(&self) -> PathBuf {
        Path::new(self.name)
            .parent()
            .unwrap_or(Path::new(""))
            .into()
    }

    fn value(&self, option: &'static Opt, word: Option<String>) -> Value {
        Value {
            option,
            raw: word.map(Into::into),
            syntax: self.command.syntax,
            plan_directory: Some(self.directory()),
        }
    }

    fn typed<T: DeserializeOwned>(&self, item: Item) -> Result<T, Failure> {
        let at = item.span().start;
        T::deserialize(ValueDeserializer::from(item)).map_err(|error| self.refused(&error, at))
    }

    /// The error's own rendering quotes the line, and serde's the value. Either may be a password.
    fn refused(&self, error: &toml::de::Error, near: usize) -> Failure {
        let message = match error.message() {
            message if message.starts_with("invalid type") => "expected a table",
            message => message,
        };
        self.placed(
            error.span().map_or(near, |span| span.start),
            Failure::new(message),
        )
    }

    fn placed(&self, offset: usize, failure: Failure) -> Failure {
        let line = line_at(self.text.as_bytes(), offset.min(self.text.len()));
        let mut place = format!("In plan \"{}\", line {line}.", self.name.display());
        if let Some((_, key)) = self.keys.iter().rfind(|(at, _)| *at == offset) {
            place += &format!(" The key is \"{key}\".");
        }
        let text = self.text.lines().nth(line - 1).unwrap_or_default();
        if let Some(character) = describe_lookalike(text.as_bytes()) {
            place += &format!(" The line contains {character}.");
        }
        failure.detail(place)
    }
}

fn add_settings(options: &mut Options, target: Option<&String>, settings: Named<Word>) {
    for (name, word) in in_order(settings) {
        let setting = (setting_name(&name), word.into_inner().text());
        options.set.push((target.cloned(), setting));
    }
}

/// TOML reads `auto_explain.log_analyze` as a table in a table.
fn undotted(table: DeTable) -> DeTable {
    let mut flat = DeTable::new();
    for (key, mut item) in table {
        let DeValue::Table(inner) = item.get_mut() else {
            flat.insert(key, item);
            continue;
        };
        for (name, item) in undotted(std::mem::take(inner)) {
            flat.insert(
                Spanned::new(key.span(), format!("{key}.{name}").into()),
                item,
            );
        }
    }
    flat
}

/// A table's entries as they were written.
fn in_order<K: ToString, V>(
    table: impl IntoIterator<Item = (Spanned<K>, Spanned<V>)>,
) -> Vec<(String, Spanned<V>)> {
    let mut entries: Vec<_> = table.into_iter().collect();
    entries.sort_by_key(|(key, value)| (key.span().start, value.span().start));
    let plain = |(key, value): (Spanned<K>, _)| (key.get_ref().to_string(), value);
    entries.into_iter().map(plain).collect()
}
