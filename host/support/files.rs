//! Writing files so that no reader and no crash sees half of one, and noticing when one changes.

use std::fs::{self, DirBuilder, File, Metadata};
use std::io::{self, Write};
use std::path::{Component, Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use tempfile::{NamedTempFile, TempDir};

/// Starts the name of every unfinished file. The dot keeps it from being taken for a plugin.
pub const TEMPORARY_PREFIX: &str = ".toolcell-";

/// Creates a folder and its missing parents, for this user alone.
pub fn create_private_dir(path: &Path) -> Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    let created = builder.recursive(true).create(path);
    created.with_context(|| format!("cannot create {}", path.display()))
}

/// A file in `folder` that can be renamed into place there, and is deleted otherwise.
pub fn temporary_in(folder: &Path) -> Result<NamedTempFile> {
    create_private_dir(folder)?;
    let file = tempfile::Builder::new().prefix(TEMPORARY_PREFIX).tempfile_in(folder);
    file.with_context(|| format!("cannot write in {}", folder.display()))
}

/// The same for a folder.
pub fn temporary_dir_in(folder: &Path) -> Result<TempDir> {
    create_private_dir(folder)?;
    let made = tempfile::Builder::new().prefix(TEMPORARY_PREFIX).tempdir_in(folder);
    made.with_context(|| format!("cannot write in {}", folder.display()))
}

/// The paths in a folder, in order. There are none in one that is missing.
pub fn paths_in(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// Replaces a file in one step. A symbolic link and the file's permissions stay as they were.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> Result<()> {
    let path = resolve(path);
    let mut file = temporary_in(path.parent().context("a file needs a folder")?)?;
    let write = || -> io::Result<()> {
        file.write_all(bytes)?;
        if let Ok(old) = fs::metadata(&path) {
            file.as_file().set_permissions(old.permissions())?;
        }
        file.as_file().sync_data()?;
        file.persist(&path)?;
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// Reads a text file that need not exist.
pub fn read_if_present(path: &Path) -> Result<Option<String>> {
    match fs::read_to_string(path) {
        Ok(text) => Ok(Some(text)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error).with_context(|| format!("cannot read {}", path.display())),
    }
}

/// What some editors put at the start of a text file.
pub const BOM: char = '\u{FEFF}';

/// The `edited` text with the line endings and the byte order mark of the `original`.
pub fn saved_like(original: &str, mut edited: String) -> String {
    if original.contains("\r\n") {
        edited = edited.replace("\r\n", "\n").replace('\n', "\r\n");
    }
    if original.starts_with(BOM) {
        edited.insert(0, BOM);
    }
    edited
}

/// Waits until no other process holds `path`, and holds it until the result is dropped.
pub fn hold(path: &Path) -> Result<File> {
    create_private_dir(path.parent().context("a file needs a folder")?)?;
    // Windows cannot lock a file that is open only for appending.
    let held = File::options().create(true).read(true).append(true).open(path);
    let held = held.and_then(|file| file.lock().map(|()| file));
    held.with_context(|| format!("cannot lock {}", path.display()))
}

/// The absolute path without links or `..`, also where its end does not exist yet.
pub fn resolve(path: &Path) -> PathBuf {
    if let Ok(real) = fs::canonicalize(path) {
        return real;
    }
    let absolute = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let mut resolved = PathBuf::new();
    for component in absolute.components() {
        if component == Component::ParentDir {
            resolved.pop();
        } else {
            resolved.push(component);
            resolved = fs::canonicalize(&resolved).unwrap_or(resolved);
        }
    }
    resolved
}

/// Like [`resolve`], but if `path` is itself a link, the link and not where it leads.
pub fn resolve_entry(path: &Path) -> PathBuf {
    path.parent()
        .zip(path.file_name())
        .map_or_else(|| resolve(path), |(folder, name)| resolve(folder).join(name))
}

/// What changes about a file whenever its content may have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Stamp {
    length: u64,
    modified: Option<SystemTime>,
    /// Inode and change time, which catch a copy that kept the modification time.
    identity: (u64, i64, i64),
}

impl From<&Metadata> for Stamp {
    fn from(metadata: &Metadata) -> Self {
        #[cfg(unix)]
        let identity = {
            use std::os::unix::fs::MetadataExt;
            (metadata.ino(), metadata.ctime(), metadata.ctime_nsec())
        };
        #[cfg(not(unix))]
        let identity = (0, 0, 0);
        Self { length: metadata.len(), modified: metadata.modified().ok(), identity }
    }
}
