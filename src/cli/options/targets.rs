//! A study's targets, and the settings and SQL files that are for all of them or for one.

use std::path::{Path, PathBuf};

use super::value::{Syntax, Value, path_from};
use crate::cli::input::{read_text, unreadable};
use crate::conninfo;
use crate::event::{Failure, cause};
use crate::experiment::study::{SetupFile, Sql};

pub struct NamedTarget {
    pub name: String,
    pub location: Location,
}

pub enum Location {
    Build(PathBuf),
    Server(String),
}

impl NamedTarget {
    pub fn new(name: String, location: Location) -> Result<Self, Failure> {
        // A connection string without a name in front would otherwise have its start taken for one.
        if name.trim().is_empty()
            || name.contains([':', '='])
            || name.contains(char::is_control)
            || conninfo::is_keyword(name.trim())
        {
            return Err(Failure::new("a target has no name, or one that cannot be used")
                .detail("A name has no \":\", \"=\" or control character, and is not a connection keyword such as \"host\".")
                .hint("Write, for example, --server \"old=host=db1 port=5432\" or --build new=/usr/local/pgsql."));
        }
        // An unset shell variable must not send the load to the default server.
        if matches!(&location, Location::Server(conninfo) if conninfo.trim().is_empty()) {
            return Err(Failure::new(format!(
                "target \"{name}\" has an empty connection string"
            )));
        }
        Ok(NamedTarget { name, location })
    }

    /// `NAME=BINDIR`.
    pub fn build(value: &Value) -> Result<Self, Failure> {
        let (name, bindir) = value.assignment().unwrap_or_default();
        NamedTarget::new(name, Location::Build(path_from(value.directory(), bindir)))
    }

    /// `NAME=CONNINFO`. No refusal shows the value, which may hold a password.
    pub fn server(value: &Value) -> Result<Self, Failure> {
        let (name, conninfo) = value.assignment().unwrap_or_default();
        NamedTarget::new(name, Location::Server(conninfo))
    }
}

/// For the target of that name, or for all.
pub type Scoped<T> = (Option<String>, T);

/// Splits `[NAME:]REST`.
fn scoped(text: &str) -> Scoped<&str> {
    match text.split_once(':') {
        Some((target, rest)) => (Some(target.to_owned()), rest),
        None => (None, text),
    }
}

/// `SETTING=VALUE`, which a study may give to one target.
pub fn setting(value: &Value) -> Result<Scoped<(String, String)>, Failure> {
    let (name, setting) = value.assignment()?;
    Ok(match (value.syntax, scoped(&name)) {
        (Syntax::Study, (target, name)) => (target, (setting_name(name), setting)),
        _ => (None, (name, setting)),
    })
}

/// As the server reads it.
pub fn setting_name(name: &str) -> String {
    name.trim().to_ascii_lowercase().replace('-', "_")
}

/// What an option's file holds, and where it is.
pub struct SqlFile<T = Sql> {
    pub path: PathBuf,
    pub contents: T,
}

impl SqlFile {
    pub fn read(directory: &Path, name: &str) -> Result<Self, Failure> {
        let path = path_from(directory, name);
        let text = String::from_utf8(read_text(path.as_ref())?);
        let contents = Sql {
            text: text.map_err(|_| unreadable(path.as_ref(), "it is not in UTF-8"))?,
            file: name.to_owned(),
        };
        Ok(SqlFile { path, contents })
    }
}

impl SqlFile<SetupFile> {
    pub fn read_setup(directory: &Path, name: &str) -> Result<Self, Failure> {
        let path = path_from(directory, name);
        let dump = match name {
            "-" => Ok(None),
            _ => SetupFile::of_dump(name, &path),
        };
        let contents = match dump.map_err(|error| unreadable(path.as_ref(), cause(&error)))? {
            Some(dump) => dump,
            None => SetupFile {
                sql: SqlFile::read(directory, name)?.contents,
                dump: None,
            },
        };
        Ok(SqlFile { path, contents })
    }

    /// `FILE`, which a study may give to one target as `NAME:FILE`.
    pub fn scoped(value: &Value) -> Result<Scoped<Self>, Failure> {
        let text = value.text();
        let (target, name) = match value.syntax {
            Syntax::Study => scoped(&text),
            _ => (None, &*text),
        };
        Ok((target, SqlFile::read_setup(value.directory(), name)?))
    }
}
