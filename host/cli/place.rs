//! Putting a plugin into a plugin folder, so that a running host sees the old one or the new one,
//! and never a part of one or both.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::plugin::script::survey;
use crate::plugin::source::plugin_name;
use crate::support::files::{paths_in, temporary_dir_in};
use crate::support::text::one_line;

/// Whatever in `folder` is a plugin called `name`: `NAME.wasm`, `NAME.ts`, `NAME/` and so on.
pub fn named(folder: &Path, name: &str) -> Vec<PathBuf> {
    paths_in(folder)
        .into_iter()
        .filter(|path| plugin_name(path).is_some_and(|own| own == name))
        .collect()
}

/// A name becomes a file's name, on any system.
pub fn check_name(name: &str) -> Result<()> {
    let is_fit = !name.is_empty()
        && name.len() <= 100
        && !name.starts_with(['.', '-'])
        && !name.ends_with(".d")
        && !name.contains(['/', '\\', ':', '*', '?', '"', '<', '>', '|'])
        && one_line(name) == name;
    ensure!(is_fit, "`{name}` cannot be a plugin's name; a name like my-tools can");
    Ok(())
}

/// Copies `source`, a script folder or a file with a plugin's ending, to be the one plugin called
/// `name` in `folder`. Returns where it now is.
pub fn put(folder: &Path, name: &str, source: &Path) -> Result<PathBuf> {
    check_name(name)?;
    let target = folder.join(match source.extension().filter(|_| !source.is_dir()) {
        Some(ending) => format!("{name}.{}", ending.display()),
        None => name.to_owned(),
    });
    let old = named(folder, name);
    ensure!(
        !target.exists() || old.contains(&target),
        "{} is in the way, and is not a plugin called `{name}`; move it",
        target.display()
    );
    old.iter().try_for_each(|old| check_is_a_copy(old))?;

    let replace = || {
        // What is left in here at the end, the old version included, is deleted.
        let scratch = temporary_dir_in(folder)?;
        let new = scratch.path().join("new");
        if source.is_dir() {
            copy_script_folder(source, &new)?;
        } else {
            copy_file(source, &new)?.sync_data()?;
        }
        anyhow::Ok(swap(&new, &target, old, scratch.path())?)
    };
    replace().with_context(|| format!("cannot write {}", target.display()))?;
    Ok(target)
}

/// Copies the files that belong to the script folder `from`.
pub fn copy_script_folder(from: &Path, to: &Path) -> Result<()> {
    for (file, _) in survey(from)? {
        copy_file(&from.join(&file), &to.join(&file))?;
    }
    Ok(())
}

/// Copies the content alone, and makes the folders above.
pub fn copy_file(from: &Path, to: &Path) -> Result<File> {
    let copy = || {
        fs::create_dir_all(to.parent().unwrap_or(to))?;
        let mut copy = File::create(to)?;
        io::copy(&mut File::open(from)?, &mut copy).map(|_| copy)
    };
    copy().with_context(|| format!("cannot copy {}", from.display()))
}

/// No copy has dotfiles, so a folder with `.git` or `.env` is where somebody works.
fn check_is_a_copy(old: &Path) -> Result<()> {
    if old.is_symlink() {
        return Ok(());
    }
    for entry in fs::read_dir(old).into_iter().flatten().flatten() {
        let name = entry.file_name();
        ensure!(
            !name.as_encoded_bytes().starts_with(b".") || name == ".DS_Store",
            "replacing {} would lose its {}; move that folder elsewhere first",
            old.display(),
            name.display()
        );
    }
    Ok(())
}

/// Where it takes two steps, a host does not miss a plugin for the moment between them.
fn swap(new: &Path, target: &Path, mut old: Vec<PathBuf>, scratch: &Path) -> io::Result<()> {
    if old == [target] && new.is_dir() && exchange(new, target) {
        return Ok(());
    }
    old.retain(|old| old != target || old.is_dir());
    let aside = |number: usize| scratch.join(number.to_string());
    let swapped = (old.iter().enumerate())
        .try_for_each(|(number, old)| fs::rename(old, aside(number)))
        .and_then(|()| fs::rename(new, target));
    if swapped.is_err() {
        old.iter().enumerate().for_each(|(number, old)| drop(fs::rename(aside(number), old)));
    }
    swapped
}

/// Swaps two folders in one step, if the file system can.
#[cfg(any(target_os = "linux", target_os = "macos"))]
fn exchange(a: &Path, b: &Path) -> bool {
    use rustix::fs::{CWD, RenameFlags, renameat_with};
    renameat_with(CWD, a, CWD, b, RenameFlags::EXCHANGE).is_ok()
}

#[cfg(not(any(target_os = "linux", target_os = "macos")))]
fn exchange(_: &Path, _: &Path) -> bool {
    false
}
