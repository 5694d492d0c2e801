//! One plugin's place in the catalog: the version that is served, and the one that is on its way.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Error, Result};
use tokio::sync::{Semaphore, mpsc};
use tokio_util::task::AbortOnDropHandle;

use super::scan::Candidate;
use super::snapshot::{Problem, Severity};
use crate::config::Home;
use crate::plugin::source::{Origin, Source};
use crate::plugin::{Plugin, SettingsError};
use crate::sandbox::Sandbox;
use crate::sandbox::bindings::host::Listing;
use crate::sandbox::cache::mark_used;

/// Files being read at once, each of them whole in memory.
static READERS: Semaphore = Semaphore::const_new(2);

/// What every load needs.
pub struct Loads {
    pub sandbox: Arc<Sandbox>,
    home: Arc<Home>,
    finished: mpsc::UnboundedSender<Finished>,
}

impl Loads {
    pub fn new(sandbox: Arc<Sandbox>, home: Home) -> (Self, mpsc::UnboundedReceiver<Finished>) {
        let (finished, receiver) = mpsc::unbounded_channel();
        (Self { sandbox, home: Arc::new(home), finished }, receiver)
    }
}

pub struct Finished {
    pub name: String,
    /// Tells the load that is wanted from one that was overtaken.
    ticket: Arc<()>,
    /// `None` if nothing has changed.
    loaded: Result<Option<Plugin>>,
}

struct Loading {
    batch: Instant,
    ticket: Arc<()>,
    _task: AbortOnDropHandle<()>,
}

pub struct Slot {
    name: String,
    candidate: Candidate,
    stamp: u64,
    plugin: Option<Arc<Plugin>>,
    error: Option<Error>,
    loading: Option<Loading>,
    /// Loaded, and waiting for its names.
    staged: Option<(Arc<Plugin>, Instant)>,
    /// What it serves may have changed although its content has not.
    is_stale: bool,
    /// Lists that the plugin wants announced, even if they come out the same.
    relisted: Vec<Listing>,
    /// Such wishes that came while it was loading.
    deferred: Vec<Listing>,
    missing_since: Option<Instant>,
}

impl Slot {
    pub fn new(name: &str, candidate: Candidate, batch: Instant, loads: &Loads) -> Self {
        let mut slot = Self {
            name: name.to_owned(),
            stamp: stamp(&candidate, &loads.home),
            candidate,
            plugin: None,
            error: None,
            loading: None,
            staged: None,
            is_stale: false,
            relisted: Vec::new(),
            deferred: Vec::new(),
            missing_since: None,
        };
        slot.load(batch, loads);
        slot
    }

    /// Follows a change of the file or its settings. Says whether what is served changed at once.
    pub fn update(&mut self, candidate: Candidate, batch: Instant, loads: &Loads) -> bool {
        self.missing_since = None;
        let stamp = stamp(&candidate, &loads.home);
        if (stamp, &candidate) == (self.stamp, &self.candidate) {
            return false;
        }
        let is_reconfigured = candidate.settings != self.candidate.settings;
        if candidate.settings.grants != self.candidate.settings.grants {
            self.is_stale = true;
            // What is granted to one file must not reach the last good code of another.
            self.plugin.take_if(|plugin| plugin.source().origin != candidate.origin);
        }
        (self.stamp, self.candidate) = (stamp, candidate);
        // A grant that is taken away must not wait for a load, which may be slow or fail.
        if let Some(plugin) = self.plugin.take_if(|_| is_reconfigured) {
            match plugin.reconfigured(&loads.home, self.candidate.settings.clone()) {
                Ok(plugin) => self.plugin = Some(Arc::new(plugin)),
                Err(error) => self.error = Some(error),
            }
        }
        self.load(batch, loads);
        is_reconfigured
    }

    /// Loads it again, if it failed to load.
    pub fn retry(&mut self, batch: Instant, loads: &Loads) {
        if self.error.is_some() {
            self.load(batch, loads);
        }
    }

    pub fn relist(&mut self, listing: Listing, loads: &Loads) {
        if !self.deferred.contains(&listing) {
            self.deferred.push(listing);
        }
        self.start_deferred(loads);
    }

    fn start_deferred(&mut self, loads: &Loads) {
        if self.loading.is_none() && !self.deferred.is_empty() {
            self.relisted.append(&mut self.deferred);
            self.is_stale = true;
            self.load(Instant::now(), loads);
        }
    }

    fn load(&mut self, batch: Instant, loads: &Loads) {
        // A plugin that changes while the first batch loads is still waited for with it.
        let batch = self.loading.as_ref().map_or(batch, |loading| loading.batch);
        let (sandbox, home, finished) =
            (loads.sandbox.clone(), loads.home.clone(), loads.finished.clone());
        let (name, Candidate { origin, settings }) = (self.name.clone(), self.candidate.clone());
        let staged = self
            .staged
            .take()
            .map(|(plugin, _)| plugin)
            .filter(|plugin| plugin.settings == settings);
        let (is_staged, current, is_stale) =
            (staged.is_some(), staged.or(self.plugin.clone()), self.is_stale);
        let ticket = Arc::new(());
        let own_ticket = ticket.clone();
        let task = loads.sandbox.workers.spawn(async move {
            let load = async {
                let (turn, reader) = (READERS.acquire().await?, sandbox.clone());
                let source =
                    sandbox.workers.block(move || Source::read(origin, &reader.cache)).await?;
                drop(turn);
                let is_same = |plugin: &Arc<Plugin>| {
                    (plugin.source().digest, &plugin.source().origin)
                        == (source.digest, &source.origin)
                };
                match current.filter(is_same) {
                    Some(plugin) if is_stale => plugin.redescribed().await.map(Some),
                    Some(plugin) => Ok(is_staged.then(|| Plugin::clone(&plugin))),
                    None => Plugin::load(&sandbox, &home, &name, source, settings).await.map(Some),
                }
            };
            // A fault of ours must cost one plugin, not leave every client waiting for it.
            let loaded = futures::FutureExt::catch_unwind(std::panic::AssertUnwindSafe(load)).await;
            let loaded = loaded
                .unwrap_or_else(|_| Err(Error::msg("toolcell failed on it; please report this")));
            let _ = finished.send(Finished { name, ticket: own_ticket, loaded });
        });
        self.loading = Some(Loading { batch, ticket, _task: AbortOnDropHandle::new(task) });
    }

    /// Says whether there is something new to publish, besides a staged plugin.
    pub fn finish(&mut self, finished: Finished, loads: &Loads) -> bool {
        let Some(loading) =
            self.loading.take_if(|loading| Arc::ptr_eq(&loading.ticket, &finished.ticket))
        else {
            return false;
        };
        let had_error = self.error.take().is_some();
        self.is_stale &= finished.loaded.is_err();
        match finished.loaded {
            Ok(plugin) => self.staged = plugin.map(|plugin| (Arc::new(plugin), loading.batch)),
            Err(error) => self.error = Some(error),
        }
        self.relisted.dedup();
        if self.staged.is_none() {
            self.relisted.clear();
            self.start_deferred(loads);
        }
        had_error || self.error.is_some()
    }

    /// Serves the staged plugin, and returns the lists to announce.
    pub fn promote(&mut self, loads: &Loads) -> Vec<Listing> {
        self.plugin = self.staged.take().map(|(plugin, _)| plugin);
        let relisted = std::mem::take(&mut self.relisted);
        self.start_deferred(loads);
        relisted
    }

    /// Keeps the copy of a script from being pruned for as long as it is served.
    pub fn mark_used(&self) {
        if let Some(script) =
            self.plugin.as_ref().and_then(|plugin| plugin.source().script.as_ref())
        {
            mark_used(&script.copy);
        }
    }

    pub fn origin(&self) -> &Origin {
        &self.candidate.origin
    }

    pub fn plugin(&self) -> Option<&Arc<Plugin>> {
        self.plugin.as_ref()
    }

    pub fn staged(&self) -> Option<(&Plugin, Instant)> {
        self.staged.as_ref().map(|(plugin, batch)| (&**plugin, *batch))
    }

    pub fn is_staged(&self) -> bool {
        self.staged.is_some()
    }

    pub fn loading_since(&self) -> Option<Instant> {
        self.loading.as_ref().map(|loading| loading.batch)
    }

    pub fn listed_tools(&self) -> &[String] {
        self.candidate.settings.tools.as_deref().unwrap_or_default()
    }

    /// Notes that its file is gone, and says for how long it has been.
    pub fn missing_for(&mut self) -> Duration {
        self.missing_since.get_or_insert_with(Instant::now).elapsed()
    }

    pub fn is_missing(&self) -> bool {
        self.missing_since.is_some()
    }

    pub fn problem(&self) -> Option<Problem> {
        let error = self.error.as_ref()?;
        let severity = match self.plugin {
            Some(_) => Severity::Outdated,
            None if error.is::<SettingsError>() => Severity::Misconfigured,
            None => Severity::NotLoaded,
        };
        Some(Problem {
            plugin: self.name.clone(),
            place: self.origin().to_string(),
            reason: format!("{error:#}"),
            severity,
        })
    }
}

/// Also changes when a granted folder appears, so that a plugin that lacked it is tried again.
fn stamp(candidate: &Candidate, home: &Home) -> u64 {
    let folders = candidate.settings.grants.dirs.iter().filter(|dir| dir.host.is_dir()).count();
    candidate.origin.stamp(home).wrapping_add(folders as u64)
}
