//! What pg_dump wrote, in any of its formats, as lines of SQL for one server.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use bstr::ByteSlice;

use super::programs::Programs;
use crate::event::{Caller, Failure};

/// Where a custom archive and a tar archive say what they are.
const MARKS: [(usize, &str); 2] = [(0, "PGDMP"), (257, "ustar")];
const LAST_LINE: &str = "-- PostgreSQL database dump complete";
/// Lines that ask for what an older server does anyway, each with the first release to know it.
const NEWER_LINES: [(&str, u32); 3] = [
    ("SET idle_in_transaction_session_timeout = 0;", 10),
    ("SET default_table_access_method = heap;", 12),
    ("SET transaction_timeout = 0;", 17),
];
/// The statements that name roles, and the words that a role follows in them.
const WITH_ROLES: [&str; 6] = [
    "ALTER ",
    "GRANT ",
    "REVOKE ",
    "CREATE POLICY ",
    "CREATE USER MAPPING ",
    "SET SESSION AUTHORIZATION ",
];
const BEFORE_ROLES: [&str; 5] = [
    " TO ",
    " FROM ",
    " FOR ROLE ",
    " MAPPING FOR ",
    " AUTHORIZATION ",
];

pub fn is_archive(path: &Path) -> io::Result<bool> {
    if !path.is_file() {
        return Ok(path.join("toc.dat").is_file());
    }
    let mut start = Vec::new();
    File::open(path)?.take(512).read_to_end(&mut start)?;
    let has =
        |(at, mark): &(usize, &str)| start.get(*at..).is_some_and(|it| it.starts_with_str(mark));
    Ok(MARKS.iter().any(has))
}

pub struct Dump<'a> {
    pub name: &'a str,
    path: &'a Path,
    /// For an archive.
    pg_restore: Option<PathBuf>,
}

/// What a server must be prepared for. Names are SQL.
#[derive(Default)]
pub struct Contents {
    pub roles: BTreeSet<String>,
    pub standard_tables: Vec<String>,
}

impl<'a> Dump<'a> {
    pub fn new(name: &'a str, path: &'a Path, programs: &Programs) -> Result<Self, Failure> {
        let is_archive = is_archive(path).map_err(|error| unreadable(name, &error))?;
        let pg_restore = is_archive.then(|| programs.pg_restore(name, path));
        Ok(Dump {
            name,
            path,
            pg_restore: pg_restore.transpose()?,
        })
    }

    /// Fails for a dump that would not arrive whole in the database that is measured.
    pub fn contents(&self, caller: &Caller) -> Result<Contents, Failure> {
        let (name, mut contents, mut is_whole) = (self.name, Contents::default(), false);
        for (line, number) in self.read(&["--schema-only"])?.zip(1u64..) {
            caller.check()?;
            let Line { bytes, is_row } = line?;
            if is_row {
                continue;
            }
            let text = bytes.trim_ascii_end().to_str_lossy();
            is_whole |= text == LAST_LINE;
            if text.starts_with("\\connect ") {
                let problem = format!("\"{name}\" goes to another database, in line {number}");
                return Err(Failure::new(problem).hint("Use pg_dump, without --create."));
            }
            contents.roles.extend(roles(&text));
            contents.standard_tables.extend(standard_table(&text));
        }
        match is_whole {
            true => Ok(contents),
            false => Err(
                Failure::new(format!("the dump \"{name}\" is cut short")).detail(format!(
                    "It lacks the last line of a dump, \"{LAST_LINE}\"."
                )),
            ),
        }
    }

    /// What the server or psql does not know becomes an empty line, so that the others keep their
    /// numbers.
    pub fn lines(
        &self,
        major_version: u32,
        can_restrict: bool,
    ) -> Result<impl Iterator<Item = Result<Vec<u8>, Failure>>, Failure> {
        let is_unknown = move |line: &[u8]| {
            let is_newer =
                |&(text, since): &(&str, u32)| major_version < since && line == text.as_bytes();
            let restricts = line.starts_with(b"\\restrict ") || line.starts_with(b"\\unrestrict ");
            NEWER_LINES.iter().any(is_newer) || restricts && !can_restrict
        };
        Ok(self.read(&[])?.map(move |line| match line? {
            line if !line.is_row && is_unknown(line.bytes.trim_ascii_end()) => Ok(b"\n".into()),
            line => Ok(line.bytes),
        }))
    }

    fn read(&self, restore_options: &[&str]) -> Result<Lines<'a>, Failure> {
        let open = || -> io::Result<(Box<dyn BufRead>, _)> {
            let Some(program) = &self.pg_restore else {
                return Ok((Box::new(crate::text::open(self.path)?), None));
            };
            let complaints = tempfile::tempfile()?;
            let mut child = Command::new(program)
                .args([
                    "--no-owner",
                    "--no-privileges",
                    "--no-tablespaces",
                    "--file=-",
                ])
                .args(restore_options)
                .arg("--")
                .arg(self.path)
                .process_group(0)
                .stdin(Stdio::null())
                .stdout(Stdio::piped())
                .stderr(complaints.try_clone()?)
                .spawn()?;
            let output = BufReader::new(child.stdout.take().expect("it is piped"));
            Ok((Box::new(output), Some((child, complaints))))
        };
        let (source, pg_restore) = open().map_err(|error| unreadable(self.name, &error))?;
        Ok(Lines {
            name: self.name,
            source,
            pg_restore,
            in_rows: false,
            is_crlf: None,
        })
    }
}

fn unreadable(name: &str, error: &io::Error) -> Failure {
    Failure::io(format!("could not read \"{name}\""), error)
}

struct Line {
    /// With its ending.
    bytes: Vec<u8>,
    /// Whether it is COPY's data, which may look like anything.
    is_row: bool,
}

struct Lines<'a> {
    name: &'a str,
    source: Box<dyn BufRead>,
    /// With the file that takes its stderr.
    pg_restore: Option<(Child, File)>,
    in_rows: bool,
    /// Judged by the first line. In other dumps, a CR belongs to a function's body or a text.
    is_crlf: Option<bool>,
}

impl Lines<'_> {
    fn read(&mut self) -> io::Result<Option<Line>> {
        let mut bytes = Vec::new();
        if self.source.read_until(b'\n', &mut bytes)? == 0 {
            if let Some((child, complaints)) = &mut self.pg_restore
                && !child.wait()?.success()
            {
                complaints.rewind()?;
                return Err(io::Error::other(io::read_to_string(complaints)?));
            }
            return Ok(None);
        }
        let has_cr = bytes.ends_with(b"\r\n");
        if *self.is_crlf.get_or_insert(has_cr) && has_cr {
            bytes.remove(bytes.len() - 2);
        }
        let (line, is_row) = (bytes.trim_ascii_end(), self.in_rows);
        self.in_rows = match is_row {
            true => line != b"\\.",
            false => line.starts_with(b"COPY ") && line.ends_with(b" FROM stdin;"),
        };
        Ok(Some(Line { bytes, is_row }))
    }
}

impl Iterator for Lines<'_> {
    type Item = Result<Line, Failure>;

    fn next(&mut self) -> Option<Self::Item> {
        let line = self.read().map_err(|error| unreadable(self.name, &error));
        line.transpose()
    }
}

impl Drop for Lines<'_> {
    fn drop(&mut self) {
        if let Some((child, _)) = &mut self.pg_restore {
            // It may have ended already.
            let _ = child.kill().and_then(|()| child.wait());
        }
    }
}

/// The name that the text begins with, as it is written, and the rest.
fn identifier(text: &str) -> Option<(&str, &str)> {
    let mut is_quoted = false;
    let end = text.find(|c: char| {
        is_quoted ^= c == '"';
        !(is_quoted || c == '"' || c == '_' || c.is_alphanumeric())
    });
    Some(text.split_at(end.filter(|&end| end > 0)?))
}

/// A few too many do no harm.
fn roles(line: &str) -> Vec<String> {
    let mut roles = Vec::new();
    if !WITH_ROLES.iter().any(|start| line.starts_with(start)) {
        return roles;
    }
    for words in BEFORE_ROLES {
        let mut rest = line.split_once(words).map(|(_, rest)| rest);
        while let Some((role, after)) = rest.and_then(identifier) {
            roles.push(role.to_owned());
            rest = after.strip_prefix(", ");
        }
    }
    roles
}

fn standard_table(line: &str) -> Option<String> {
    let rest =
        (line.strip_prefix("CREATE TABLE ")).or(line.strip_prefix("CREATE UNLOGGED TABLE "))?;
    let name = rest.strip_suffix(" (")?.replace('"', "");
    let name = name.strip_prefix("public.").unwrap_or(&name);
    let part = name.strip_prefix("pgbench_")?;
    (["accounts", "branches", "history", "tellers"].contains(&part)).then(|| name.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dump_from_windows_gives_the_same_texts() {
        let clean = "--\nSELECT 'a\nb', 'c\r\nd';\n";
        for saved in [clean.to_owned(), clean.replace('\n', "\r\n")] {
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&file, saved).unwrap();
            let dump = Dump::new("dump", file.path(), &Programs::new(&[])).unwrap();
            let lines = dump.lines(18, true).unwrap().flat_map(Result::unwrap);
            assert_eq!(Vec::from_iter(lines).as_bstr(), clean);
        }
    }

    #[test]
    fn roles_are_whole_names_and_never_more_sql() {
        for (line, expected) in [
            ("ALTER TABLE public.t OWNER TO app;", &["app"][..]),
            (
                r#"GRANT ALL ON t TO "a; ""b" WITH GRANT OPTION;"#,
                &[r#""a; ""b""#],
            ),
            ("CREATE POLICY p ON t TO a, b USING (true);", &["a", "b"]),
            (r#"GRANT ALL ON t TO "unclosed; drop table t;"#, &[]),
            ("SELECT a FROM b;", &[]),
        ] {
            assert_eq!(roles(line), expected);
        }
    }
}
