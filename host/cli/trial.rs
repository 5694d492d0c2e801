//! Loading a plugin to see whether it works, before it is put where it would be served.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;

use super::terminal::Spinner;
use crate::config::{Config, Options, PluginSettings};
use crate::plugin::Plugin;
use crate::plugin::source::{Origin, Source};
use crate::sandbox::Sandbox;

/// Loads the file or script folder at `path` outside any catalog, so that it claims no names. Its
/// compiled code stays in the cache.
pub async fn load(
    options: &Options,
    name: &str,
    path: &Path,
    settings: Arc<PluginSettings>,
) -> Result<Plugin> {
    let sandbox = Arc::new(Sandbox::new(&options.home.cache, Config::load(options)?.host, false)?);
    let source = Source::read(Origin::Path(path.to_owned()), &sandbox.cache)?;
    let loading = Plugin::load(&sandbox, &options.home, name, source, settings);
    Spinner::during(&format!("Loading {name}"), loading).await
}
