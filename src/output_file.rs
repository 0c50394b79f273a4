//! Files that a result goes to: checked before the run, and replaced whole or not at all.

use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use nix::unistd::{AccessFlags, access};
use tempfile::NamedTempFile;

use crate::console;
use crate::event::{self, Failure};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum OutputFile {
    Stdout,
    Path(PathBuf),
}

impl OutputFile {
    /// `-` is stdout.
    pub fn named(name: &OsStr) -> Self {
        match name.to_str() {
            Some("-") => OutputFile::Stdout,
            _ => OutputFile::Path(name.into()),
        }
    }

    /// The path, unless what is written there could not be read back.
    pub fn regular_file(&self) -> Option<&Path> {
        match self {
            OutputFile::Path(path) if !is_stream(path) => Some(path),
            _ => None,
        }
    }

    /// Checks the files of these `options`, of which no two may be the same.
    pub fn check_all(files: &[&OutputFile], options: &str) -> Result<(), Failure> {
        if (1..files.len()).any(|count| files[..count].contains(&files[count])) {
            return Err(Failure::new(format!(
                "{options} must not name the same file"
            )));
        }
        files.iter().try_for_each(|file| file.check())
    }

    /// Fails now if writing could not work later.
    pub fn check(&self) -> Result<(), Failure> {
        let OutputFile::Path(path) = self else {
            return Ok(());
        };
        check_writable(path).map_err(|error| cannot_write(path, &error))
    }

    pub fn write(&self, contents: &[u8]) -> Result<(), Failure> {
        match self {
            OutputFile::Stdout => console::stdout(contents),
            OutputFile::Path(path) => {
                replace(path, contents).map_err(|error| cannot_write(path, &error))
            }
        }
    }
}

fn cannot_write(path: &Path, error: &io::Error) -> Failure {
    // tempfile adds the name of its own file, which means nothing to the user.
    let cause = event::cause(error);
    Failure::new(format!(
        "could not write file \"{}\": {cause}",
        path.display()
    ))
}

fn check_writable(path: &Path) -> io::Result<()> {
    if path.as_os_str().is_empty() {
        return Err(io::Error::from_raw_os_error(libc::ENOENT));
    }
    if path.is_dir() || path.as_os_str().as_encoded_bytes().ends_with(b"/") {
        return Err(io::Error::from_raw_os_error(libc::EISDIR));
    }
    match fs::metadata(path) {
        Ok(_) => access(path, AccessFlags::W_OK)?,
        Err(error) if error.kind() == io::ErrorKind::NotFound => {}
        Err(error) => return Err(error),
    }
    if !is_stream(path) {
        sibling(&resolved(path))?;
    }
    Ok(())
}

fn replace(path: &Path, contents: &[u8]) -> io::Result<()> {
    if is_stream(path) {
        return File::options().append(true).open(path)?.write_all(contents);
    }
    let path = resolved(path);
    let mut file = sibling(&path)?;
    if let Ok(previous) = fs::metadata(&path) {
        file.as_file().set_permissions(previous.permissions())?;
    }
    file.write_all(contents)?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}

/// Devices, pipes and inherited descriptors are written to, never replaced.
fn is_stream(path: &Path) -> bool {
    let inherited = ["/dev/stdout", "/dev/stderr", "/dev/fd"]
        .iter()
        .any(|prefix| path.starts_with(prefix));
    inherited || fs::metadata(path).is_ok_and(|metadata| !metadata.is_file())
}

/// Where a symbolic link leads, so that the link stays.
fn resolved(path: &Path) -> PathBuf {
    // The link may lead to a file that is yet to be made.
    let dangling = || Some(path.parent()?.join(fs::read_link(path).ok()?));
    (fs::canonicalize(path).ok())
        .or_else(dangling)
        .unwrap_or_else(|| path.to_owned())
}

fn sibling(path: &Path) -> io::Result<NamedTempFile> {
    let directory = path
        .parent()
        .filter(|parent| !parent.as_os_str().is_empty());
    let mut builder = tempfile::Builder::new();
    builder
        .prefix(".rbench-")
        .permissions(Permissions::from_mode(0o666));
    builder.tempfile_in(directory.unwrap_or(Path::new(".")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_stays_whether_or_not_its_file_exists() {
        let directory = tempfile::tempdir().unwrap();
        let link = directory.path().join("link");
        std::os::unix::fs::symlink("file", &link).unwrap();
        for contents in [b"one", b"two"] {
            OutputFile::Path(link.clone()).write(contents).unwrap();
            assert_eq!(fs::read(directory.path().join("file")).unwrap(), contents);
        }
    }
}
