//! What `add`, `update` and `remove` share: a plugin's pin in the config, and the record of what
//! it served when the user accepted it.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Error, Result, bail};
use serde::{Deserialize, Serialize};

use super::sources::Source;
use super::terminal::warn;
use super::{misuse, place};
use crate::config::edit::{edit, plugin_table, set};
use crate::config::{Config, Options};
use crate::plugin::{Description, Plugin};
use crate::support::digest::Digest;
use crate::support::files::{hold, read_if_present, write_atomically};
use crate::support::text::did_you_mean;

/// The folder whose plugins the config's tables, and so its pins, apply to.
pub fn folder(options: &Options) -> Result<&Path> {
    match &options.plugins[..] {
        [] => Ok(&options.home.plugins),
        [one] if options.has_tables(one) => Ok(one),
        _ => Err(misuse("pins are in the config, so --plugins needs --config, and one folder")),
    }
}

/// The file or folder of the plugin `name`, if there is one.
pub fn locate(options: &Options, config: &Config, name: &str) -> Result<Option<PathBuf>> {
    if let Some(path) = config.plugins.get(name).and_then(|table| table.path.as_ref()) {
        return Ok(path.exists().then(|| path.clone()));
    }
    let mut found = place::named(folder(options)?, name);
    if let [a, b, ..] = &found[..] {
        bail!("{} and {} have one name; rename or delete one", a.display(), b.display());
    }
    Ok(found.pop())
}

pub fn unknown(options: &Options, config: &Config, name: &str) -> Error {
    let found = crate::catalog::scan::scan(options, config).plugins;
    let others = found.keys().map(String::as_str).filter(|other| *other != name);
    misuse(format!("there is no plugin named `{name}`{}", did_you_mean(name, others)))
}

/// Keeps other commands from changing the plugin folder until the result is dropped.
pub fn turn(options: &Options) -> Result<File> {
    hold(&options.home.data.join("plugins.lock"))
}

/// Pins `plugin`, and only then lets `put_in_place` run, so that it is never served unpinned. If
/// that fails, the config is as it was.
pub fn pin<T>(
    options: &Options,
    plugin: &Plugin,
    source: Option<&Source>,
    put_in_place: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let (path, digest) = (options.config_path(), plugin.source().digest);
    let before = read_if_present(path)?;
    edit(options, |document| {
        let table = plugin_table(document, &plugin.name)?;
        source.into_iter().for_each(|source| set(table, "source", source.to_string()));
        set(table, "digest", digest.to_string());
        Ok(())
    })?;
    let placed = put_in_place();
    let tidied = match (&placed, before) {
        (Ok(_), _) => {
            let accepted = Accepted { digest, description: plugin.description.clone() };
            write_atomically(&record(options, &plugin.name), &serde_json::to_vec(&accepted)?)
        }
        (Err(_), Some(text)) => write_atomically(path, text.as_bytes()),
        (Err(_), None) => fs::remove_file(path).map_err(Error::new),
    };
    tidied.unwrap_or_else(|error| warn(&format!("{error:#}")));
    placed
}

/// Once a file is changed in place, this is all that is left of the version before.
#[derive(Serialize, Deserialize)]
struct Accepted {
    digest: Digest,
    description: Arc<Description>,
}

pub fn record(options: &Options, name: &str) -> PathBuf {
    options.home.data.join("pins").join(format!("{name}.json"))
}

/// What the version with the digest `pinned` served, if it was pinned on this machine.
pub fn accepted(options: &Options, name: &str, pinned: Digest) -> Option<Arc<Description>> {
    let accepted: Accepted = serde_json::from_slice(&fs::read(record(options, name)).ok()?).ok()?;
    (accepted.digest == pinned).then_some(accepted.description)
}
