//! `toolcell remove`

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Args;
use toml_edit::{DocumentMut, Item};

use super::sources::Artifact;
use super::terminal::show;
use super::{misuse, pin};
use crate::catalog::forget_names;
use crate::config::edit::edit;
use crate::config::{Config, Options};
use crate::plugin::source::is_wasm;
use crate::support::files::{create_private_dir, temporary_dir_in};
use crate::support::text::shell_word;

/// Remove a plugin and its grants. Its data is kept
#[derive(Args)]
pub struct Remove {
    plugin: String,
    /// Delete its data too, and keep no copy of a script
    #[arg(long)]
    purge: bool,
}

impl Remove {
    pub fn run(self, options: &Options) -> Result<()> {
        let name = &self.plugin;
        if name.starts_with('.') || Path::new(name).file_name() != Some(name.as_ref()) {
            return Err(misuse(format!("`{name}` is not a plugin's name; see `toolcell list`")));
        }
        // A faulty table must not keep its plugin from being removed.
        let (config, _) = Config::parse_leniently(&options.read_config()?, options);
        let (table, data) = (config.plugins.get(name), options.home.plugin_data(name));
        let path = pin::locate(options, &config, name)?;
        let is_elsewhere = table.is_some_and(|table| table.path.is_some());

        let _turn = pin::turn(options)?;
        // The file goes first, so that it is never served without its pin.
        let aside = path.as_deref().filter(|_| !is_elsewhere).map(set_aside).transpose()?;
        let had_table = edit(options, |document| {
            drop_table(document, name);
            Ok(())
        });
        if let (Err(_), Some(aside), Some(path)) = (&had_table, &aside, &path) {
            fs::rename(aside, path).with_context(|| format!("it is now {}", aside.display()))?;
            let _ = aside.parent().map(fs::remove_dir);
        }
        if !had_table? && path.is_none() && !(self.purge && data.exists()) {
            return Err(pin::unknown(options, &config, name));
        }

        let mut report = vec![format!("Removed {name} and its grants")];
        if let Some(aside) = aside {
            let added = table.filter(|table| table.source.is_some()).and_then(|table| table.digest);
            let is_as_added = aside.is_file()
                && Artifact::read(&aside).is_ok_and(|artifact| Some(artifact.digest()) == added);
            let folder = aside.parent().context("it was put into a folder")?;
            if self.purge || is_wasm(&aside) || aside.is_symlink() || is_as_added {
                delete(folder)?;
            } else {
                let kept = keep(options, folder, name);
                report.push(format!(
                    "Its source may be the only copy, so it is kept in {}",
                    kept.display()
                ));
            }
        } else if let Some(path) = path {
            report.push(format!("{} is not in the plugin folder, and stays", path.display()));
        }
        forget_names(&options.home.data, name)?;
        // A plugin that was never pinned has none.
        let _ = fs::remove_file(pin::record(options, name));
        if data.exists() && self.purge {
            delete(&data)?;
            report.push("Its data is deleted".into());
        } else if data.exists() {
            let (data, name) = (data.display(), shell_word(name));
            report.push(format!(
                "Its data stays in {data}; `toolcell remove {name} --purge` deletes it"
            ));
        }
        show(&report.join("\n"))
    }
}

/// Moves a plugin into a hidden folder beside it, and returns its path there.
fn set_aside(path: &Path) -> Result<PathBuf> {
    let moved = || {
        let folder = path.parent().unwrap_or(path);
        let folder = temporary_dir_in(folder)?;
        let file_name = path.file_name().unwrap_or_default();
        fs::rename(path, folder.path().join(file_name))?;
        anyhow::Ok(folder.keep().join(file_name))
    };
    moved().with_context(|| format!("cannot remove {}", path.display()))
}

fn drop_table(document: &mut DocumentMut, name: &str) {
    if let Some(plugins) = document.get_mut("plugins").and_then(Item::as_table_like_mut) {
        plugins.remove(name);
    }
}

/// Moves `folder` into the data folder if it can, and returns where it then is.
fn keep(options: &Options, folder: &Path, name: &str) -> PathBuf {
    let removed = options.home.data.join("removed");
    let free = (1..).map(|number| removed.join(format!("{name}-{number}"))).find(|to| !to.exists());
    free.filter(|to| create_private_dir(&removed).is_ok() && fs::rename(folder, to).is_ok())
        .unwrap_or_else(|| folder.to_owned())
}

fn delete(folder: &Path) -> Result<()> {
    fs::remove_dir_all(folder).with_context(|| format!("cannot delete {}", folder.display()))
}
