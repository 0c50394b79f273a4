//! A plan file: the long options as TOML keys, with tables for what has names of its own.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::path::Path;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use toml::Spanned;
use toml::de::{DeTable, DeValue, ValueDeserializer};

use super::command::Command;
use super::input::{read_text, unreadable};
use super::options::cells::Variation;
use super::options::targets::{Location, NamedTarget, SqlFile, initdb_words, setting_name};
use super::options::{Opt, Options, Stop, Syntax, Takes, Value, path_from};
use super::{benchmark, console, study};
use crate::event::Failure;
use crate::scenario::{Scripts, check_variable_name};
use crate::script::Dialect;
use crate::text::{describe_lookalike, line_at};

const FORMAT_VERSION: &str = "1";

/// Options that only a command line gives, or that a plan spells as a `[[target]]`.
const NOT_IN_PLANS: &str = "plan build server rev initialize resume format every_cell csv json html \
    host port username dbname temp_server";

/// The keys of [`Tables`]. All others are options.
const TABLES: [&str; 4] = ["target", "set", "vary", "define"];
/// The lists of tables, each of which has tables of its own.
const LISTS: [&str; 3] = ["target", "group", "phase"];

#[derive(Default, Deserialize)]
#[serde(default)]
struct Tables {
    target: Vec<Spanned<Target>>,
    set: Named<String>,
    vary: Named<List>,
    define: Named<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Target {
    name: String,
    build: Option<String>,
    server: Option<String>,
    rev: Option<String>,
    set: Named<String>,
    initdb: Option<Spanned<List>>,
    data_dir: Option<String>,
    setup: Option<Spanned<List>>,
}

type Named<T> = BTreeMap<Spanned<String>, Spanned<T>>;
pub(super) type Item<'a> = Spanned<DeValue<'a>>;

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a string")]
pub(super) enum List {
    One(String),
    Many(Vec<String>),
}

impl List {
    pub fn items(self) -> Vec<String> {
        match self {
            List::One(item) => vec![item],
            List::Many(items) => items,
        }
    }
}

/// `dialect` is the command line's, which the plan's scripts must be read in.
pub fn read(name: &OsStr, command: &Command, dialect: Option<Dialect>) -> Result<Options, Failure> {
    let bytes = read_text(name)?;
    let text = std::str::from_utf8(&bytes).map_err(|error| {
        let line = line_at(&bytes, error.valid_up_to());
        unreadable(name, format!("line {line} is not in UTF-8"))
    })?;
    let mut reader = Reader {
        text,
        directory: Path::new(name).parent().unwrap_or(Path::new("")),
        command,
        dialect,
        keys: BTreeMap::new(),
        position: 0,
        unused: BTreeSet::new(),
    };
    let options = (reader.plan()).map_err(|failure| failure.detail(reader.place(name)))?;
    if !reader.unused.is_empty() {
        let keys = Vec::from_iter(reader.unused).join(", ");
        console::warning(format!(
            "this command makes no use of these keys of plan \"{}\": {keys}",
            name.display()
        ));
    }
    Ok(options)
}

pub(super) struct Reader<'a> {
    text: &'a str,
    directory: &'a Path,
    command: &'a Command,
    dialect: Option<Dialect>,
    /// The key of the value that starts at each offset.
    keys: BTreeMap<usize, String>,
    /// The offset of the value being read, which a failure is about.
    pub position: usize,
    /// The keys that are for other commands.
    unused: BTreeSet<&'static str>,
}

impl Reader<'_> {
    fn plan(&mut self) -> Result<Options, Failure> {
        let parsed = DeTable::parse(self.text).map_err(|error| self.refusal(&error));
        let mut document = parsed?.into_inner();
        for (key, item) in document.iter_mut() {
            self.simplify(key.get_ref(), item);
            if LISTS.contains(&key.get_ref().as_ref()) && !item.get_ref().is_array() {
                *item.get_mut() = DeValue::Array([item.clone()].into_iter().collect());
            }
        }
        let version = document.remove("format_version").ok_or_else(|| {
            Failure::new(format!(
                "a plan must start with format_version = {FORMAT_VERSION}"
            ))
        })?;
        if self.typed::<String>(version)? != FORMAT_VERSION {
            return Err(Failure::new(format!(
                "this rbench reads only plans of format_version {FORMAT_VERSION}"
            )));
        }
        let (groups, phases) = (document.remove("group"), document.remove("phase"));
        let (tables, keys): (DeTable, DeTable) =
            (document.into_iter()).partition(|(key, _)| TABLES.contains(&key.get_ref().as_ref()));
        let mut options = self.options(keys)?;
        let tables = self.typed(Spanned::new(0..0, DeValue::Table(tables)))?;
        self.add_tables(&mut options, tables)?;
        // A command line may replace the scripts, but no result may be written over them.
        options.files_read = options.scripts.iter().flat_map(Scripts::files).collect();
        if let Some(groups) = groups {
            self.add_groups(&mut options, groups)?;
        }
        if let Some(phases) = phases {
            self.add_phases(&mut options, phases)?;
        }
        // One plan serves to load the tables and to run.
        options.modes.clear();
        Ok(options)
    }

    /// Turns numbers and truth values into the words of a command line, where 2.0 is not 2.
    fn simplify(&mut self, key: &str, item: &mut Item) {
        self.keys.insert(item.span().start, key.to_owned());
        let word = match item.get_mut() {
            DeValue::Integer(number) => number.to_string(),
            DeValue::Float(number) => number.to_string(),
            DeValue::Boolean(truth) => truth.to_string(),
            DeValue::Array(items) => return items.iter_mut().for_each(|it| self.simplify(key, it)),
            DeValue::Table(table) => {
                if !LISTS.contains(&key) {
                    *table = undotted(std::mem::take(table));
                }
                return (table.iter_mut()).for_each(|(key, it)| self.simplify(key.get_ref(), it));
            }
            _ => return,
        };
        *item.get_mut() = DeValue::String(word.into());
    }

    /// Scripts are picked and reported in the order in which they are written.
    fn options(&mut self, keys: DeTable) -> Result<Options, Failure> {
        let mut keys = in_order(keys);
        keys.sort_by_key(|(key, _)| key != Opt::dialect.key);
        let mut options = Options::default();
        for (key, item) in keys {
            self.position = item.span().start;
            let option = self.option_named(&key)?;
            if self.uses_key(option) {
                self.set(&mut options, option, item, self.command.syntax)?;
            }
        }
        Ok(options)
    }

    /// Whether the command has the option. The user is told if not.
    pub fn uses_key(&mut self, option: &'static Opt) -> bool {
        let is_used = self.command.options().any(|own| own.key == option.key);
        self.unused.extend((!is_used).then_some(option.key));
        is_used
    }

    pub fn set(
        &mut self,
        options: &mut Options,
        option: &'static Opt,
        item: Item,
        syntax: Syntax,
    ) -> Result<(), Failure> {
        for word in self.uses(option, item)? {
            options.dialect = self.dialect.or(options.dialect);
            let value = Value {
                option,
                raw: word.map(Into::into),
                syntax,
                plan_directory: Some(self.directory.into()),
            };
            options.set(&value).map_err(|stop| match stop {
                Stop::Failed(failure) => failure,
                Stop::Answered => Failure::new(format!("{} names nothing to run", option.key)),
            })?;
        }
        Ok(())
    }

    pub fn usual_spelling(key: &str) -> String {
        match key.replace('-', "_") {
            key if key == "clients" => Opt::client.key.to_owned(),
            key => key,
        }
    }

    /// One file serves a single run and a study, so it may have the options of either.
    pub fn option_named(&self, key: &str) -> Result<&'static Opt, Failure> {
        let wanted = Self::usual_spelling(key);
        let is_allowed = |option: &&Opt| NOT_IN_PLANS.split(' ').all(|key| key != option.key);
        let commands = [
            self.command,
            &benchmark::COMMAND,
            &study::COMPARE,
            &study::SWEEP,
        ];
        let allowed = || {
            commands
                .into_iter()
                .flat_map(Command::options)
                .filter(is_allowed)
        };
        let known = allowed()
            .map(|option| option.key)
            .chain(TABLES)
            .chain(LISTS);
        (allowed().find(|option| option.key == wanted))
            .ok_or_else(|| unknown_key(key, "plan", known))
    }

    /// The value of each use of the option. A flag has none.
    fn uses(&mut self, option: &Opt, item: Item) -> Result<Vec<Option<String>>, Failure> {
        let words = match (option.takes, item.get_ref().as_str()) {
            (Takes::Nothing | Takes::OptionalValue(_), Some("true")) => return Ok(vec![None]),
            (Takes::Nothing | Takes::OptionalValue(_), Some("false")) => Vec::new(),
            (Takes::Nothing, _) => {
                return Err(Failure::new(format!(
                    "{} must be true or false",
                    option.key
                )));
            }
            _ if [Opt::client.key, Opt::percentiles.key].contains(&option.key) => {
                vec![self.typed::<List>(item)?.items().join(",")]
            }
            _ if option.is_repeatable => self.typed::<List>(item)?.items(),
            _ => vec![self.typed(item)?],
        };
        Ok(words.into_iter().map(Some).collect())
    }

    fn add_tables(&mut self, options: &mut Options, tables: Tables) -> Result<(), Failure> {
        add_settings(options, None, tables.set);
        let is_varied = !tables.vary.is_empty() && self.uses_key(&Opt::vary);
        for (key, values) in in_order(tables.vary).into_iter().filter(|_| is_varied) {
            let values = self.enter(values).items();
            options.add_variation(Variation::new(&key, values, self.directory.into()))?;
        }
        for (name, value) in in_order(tables.define) {
            let value = self.enter(value);
            check_variable_name(name.as_bytes())?;
            options.define.push((name.into(), value.into()));
        }
        for target in tables.target {
            let target = self.enter(target);
            let location = match (target.build, target.server, target.rev) {
                (Some(bindir), None, None) => Location::Build(path_from(self.directory, bindir)),
                (None, Some(conninfo), None) => Location::Server(conninfo),
                (None, None, Some(revision)) => Location::Revision(revision),
                _ => {
                    return Err(Failure::new(
                        "a target needs either build or server, or else rev",
                    ));
                }
            };
            options.add_target(NamedTarget::new(target.name.clone(), location)?)?;
            add_settings(options, Some(&target.name), target.set);
            for line in (target.initdb).map_or(Vec::new(), |lines| self.enter(lines).items()) {
                let words =
                    initdb_words(&line).map_err(|why| Failure::new(format!("initdb: {why}")))?;
                options.initdb.push((Some(target.name.clone()), words));
            }
            if let Some(name) = target.data_dir {
                let path = path_from(self.directory, name);
                options.data_dir.push((Some(target.name.clone()), path));
            }
            for name in (target.setup).map_or(Vec::new(), |files| self.enter(files).items()) {
                let file = SqlFile::read_setup(self.directory, &name)?;
                options.setup.push((Some(target.name.clone()), file));
            }
        }
        Ok(())
    }

    pub fn enter<T>(&mut self, item: Spanned<T>) -> T {
        self.position = item.span().start;
        item.into_inner()
    }

    pub fn typed<T: DeserializeOwned>(&mut self, item: Item) -> Result<T, Failure> {
        self.position = item.span().start;
        T::deserialize(ValueDeserializer::from(item)).map_err(|error| self.refusal(&error))
    }

    /// The error's own rendering quotes the line, and serde's the value. Either may be a password.
    fn refusal(&mut self, error: &toml::de::Error) -> Failure {
        let span = error.span().unwrap_or(self.position..self.position);
        self.position = span.start;
        match error.message() {
            text if text.starts_with("unknown field") => {
                Failure::new(format!("\"{}\" is not a key of a target", &self.text[span]))
                    .hint("A target has name, build or server or rev, set, setup, initdb and data_dir. Options go above the first table.")
            }
            text if text.ends_with("expected a string") => {
                Failure::new("expected a string, a number, true or false")
            }
            text if text.starts_with("invalid type") => Failure::new("expected a table"),
            text => Failure::new(text),
        }
    }

    fn place(&self, name: &OsStr) -> String {
        let line = line_at(self.text.as_bytes(), self.position.min(self.text.len()));
        let mut place = format!("In plan \"{}\", line {line}.", name.display());
        if let Some(key) = self.keys.get(&self.position) {
            place += &format!(" The key is \"{key}\".");
        }
        let text = self.text.lines().nth(line - 1).unwrap_or_default();
        if let Some(character) = describe_lookalike(text.as_bytes()) {
            place += &format!(" The line holds {character}.");
        }
        place
    }
}

/// `kind` is what it is not a key of.
pub(super) fn unknown_key<'a>(
    key: &str,
    kind: &str,
    mut known: impl Iterator<Item = &'a str>,
) -> Failure {
    let failure = Failure::new(format!("\"{key}\" is not a key of a {kind}"));
    let wanted = Reader::usual_spelling(key);
    match known.find(|known| strsim::osa_distance(known, &wanted) <= 1) {
        Some(known) => failure.hint(format!("Perhaps you meant \"{known}\".")),
        None => failure,
    }
}

fn add_settings(options: &mut Options, target: Option<&String>, settings: Named<String>) {
    for (name, value) in in_order(settings) {
        let setting = (setting_name(&name), value.into_inner());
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
            let dotted = Spanned::new(key.span(), format!("{key}.{name}").into());
            flat.insert(dotted, item);
        }
    }
    flat
}

/// A table's entries as they were written.
pub(super) fn in_order<K: ToString, V>(
    table: impl IntoIterator<Item = (Spanned<K>, Spanned<V>)>,
) -> Vec<(String, Spanned<V>)> {
    let mut entries: Vec<_> = table.into_iter().collect();
    entries.sort_by_key(|(key, value)| (key.span().start, value.span().start));
    let plain = |(key, value): (Spanned<K>, _)| (key.get_ref().to_string(), value);
    entries.into_iter().map(plain).collect()
}
