//! The granted folders, and paths within them.
//!
//! The sandbox is what confines this plugin. The checks here only make its refusals clear.

use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};

use toolcell_sdk::{Error, Result, tool};

const NONE_GRANTED: &str = "No folder has been granted to this plugin. Only the user can grant one";

struct Folder {
    path: PathBuf,
    writable: bool,
}

/// Lists the folders that these tools can reach. Every path must be inside one of them; a relative
/// path starts at the first.
#[tool(read_only, open_world = false)]
fn list_allowed_directories() -> String {
    let describe = |folder: &Folder| {
        let access = if folder.writable { "read and write" } else { "read-only" };
        format!("{} ({access})", folder.path.display())
    };
    match &granted()[..] {
        [] => NONE_GRANTED.into(),
        folders => Vec::from_iter(folders.iter().map(describe)).join("\n"),
    }
}

/// The absolute form of a path that is to be read.
pub fn readable(path: &str) -> Result<PathBuf> {
    resolve(path, &granted(), false)
}

/// The absolute form of a path that is to be changed.
pub fn writable(path: &str) -> Result<PathBuf> {
    resolve(path, &granted(), true)
}

/// For `map_err`: says what could not be done to which path, and why.
pub fn cannot(action: &str, path: &Path) -> impl Fn(io::Error) -> Error {
    move |error| {
        let cause = match error.kind() {
            ErrorKind::InvalidData => {
                "it is not UTF-8 text; read_media_file gives its bytes".into()
            }
            ErrorKind::PermissionDenied => {
                "access is denied, or a link leads out of the granted folder".into()
            }
            _ => error.to_string(),
        };
        format!("Cannot {action} {}: {cause}", path.display()).into()
    }
}

fn resolve(given: &str, folders: &[Folder], to_write: bool) -> Result<PathBuf> {
    let mut path = PathBuf::new();
    for component in folders.first().ok_or(NONE_GRANTED)?.path.join(given).components() {
        match component {
            Component::ParentDir => _ = path.pop(),
            component => path.push(component),
        }
    }
    let holders = folders.iter().filter(|folder| path.starts_with(&folder.path));
    match holders.max_by_key(|folder| folder.path.components().count()) {
        Some(folder) if to_write && !folder.writable => {
            Err(format!("Cannot change {given}: {} is read-only", folder.path.display()).into())
        }
        Some(_) if !names_the_users_machine(given) => Ok(path),
        _ => {
            let names = Vec::from_iter(folders.iter().map(|folder| folder.path.to_string_lossy()));
            Err(format!(
                "{given} is outside the granted folders: use a path in {}",
                names.join(" or ")
            )
            .into())
        }
    }
}

/// `~/notes` and `C:\notes` would otherwise pass as relative, and make folders of those names.
fn names_the_users_machine(path: &str) -> bool {
    let has_drive = matches!(path.as_bytes(), [_, b':', b'/' | b'\\', ..]);
    Path::new(path).is_relative() && (has_drive || Path::new(path).starts_with("~"))
}

#[cfg(target_family = "wasm")]
fn granted() -> Vec<Folder> {
    use wasip2::filesystem::{preopens, types::DescriptorFlags};

    // "." is only a second name for the data folder.
    let preopens = preopens::get_directories().into_iter().filter(|(_, path)| path != ".");
    let folders = preopens.map(|(descriptor, path)| Folder {
        path: Path::new("/").join(path),
        writable: descriptor
            .get_flags()
            .is_ok_and(|flags| flags.contains(DescriptorFlags::MUTATE_DIRECTORY)),
    });
    folders.collect()
}

/// Native builds exist for unit tests, which work in scratch folders.
#[cfg(not(target_family = "wasm"))]
fn granted() -> Vec<Folder> {
    vec![Folder { path: std::env::temp_dir(), writable: true }]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn resolved(path: &str, to_write: bool) -> Result<PathBuf> {
        let folders = [("/notes", true), ("/notes/archive", false), ("/docs", false)];
        let folders = folders.map(|(path, writable)| Folder { path: path.into(), writable });
        resolve(path, &folders, to_write)
    }

    #[test]
    fn a_relative_path_starts_at_the_first_folder() {
        assert_eq!(resolved("./a/../日記.md", true), Ok("/notes/日記.md".into()));
        assert_eq!(resolved("../docs/a", false), Ok("/docs/a".into()));
    }

    #[test]
    fn a_path_elsewhere_is_refused_with_the_folders_to_use() {
        for path in ["/", "/notes2/a", "/notes/../other", "..", "~/notes", r"C:\notes"] {
            assert!(resolved(path, false).unwrap_err().message().contains("/docs"), "{path}");
        }
        assert_eq!(resolve("a", &[], false), Err(NONE_GRANTED.into()));
    }

    #[test]
    fn the_innermost_folder_decides_on_writing() {
        let refusal = resolved("/notes/archive/a", true).unwrap_err();
        assert!(refusal.message().contains("/notes/archive is read-only"));
    }
}
