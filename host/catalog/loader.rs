//! The one task that keeps what is served equal to what is on disk.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::{broadcast, mpsc, watch};

use super::names::{Names, Present};
use super::scan::{Found, scan};
use super::slot::{Finished, Loads, Slot};
use super::snapshot::{Problem, Severity, Snapshot};
use super::watch::Watcher;
use super::{Change, LOADING_WAIT, Mode};
use crate::config::{Config, ConfigError, Options};
use crate::plugin::Plugin;
use crate::plugin::script::python_runtime;
use crate::plugin::source::Origin;
use crate::sandbox::Sandbox;
use crate::sandbox::bindings::host::Listing;
use crate::support::files::create_private_dir;
use crate::support::text::count;

/// Files are also looked at by the clock: network and container mounts send no events.
const POLL: Duration = Duration::from_secs(2);
/// A file that is gone or empty for less than this was only being replaced.
const GRACE: Duration = Duration::from_millis(250);
/// While many plugins load, they are published this often, not after each one.
const BEAT: Duration = Duration::from_millis(50);
const FEW_LOADS: usize = 16;
const PRUNE_EVERY: Duration = Duration::from_secs(24 * 3600);

pub struct Loader {
    options: Options,
    mode: Mode,
    config: Arc<Config>,
    config_error: Option<ConfigError>,
    config_had_text: bool,
    config_blank_since: Option<Instant>,
    loads: Loads,
    finished: mpsc::UnboundedReceiver<Finished>,
    slots: BTreeMap<String, Slot>,
    /// Names that two files have. Neither is served, but the name keeps what it owns.
    clashing: Vec<String>,
    scan_problems: Vec<Problem>,
    names: Names,
    snapshots: watch::Sender<Arc<Snapshot>>,
    changes: broadcast::Sender<Change>,
    started: Instant,
    published: Instant,
    is_dirty: bool,
}

impl Loader {
    pub fn new(
        options: Options,
        config: Arc<Config>,
        mode: Mode,
        sandbox: Arc<Sandbox>,
        snapshots: watch::Sender<Arc<Snapshot>>,
        changes: broadcast::Sender<Change>,
    ) -> Self {
        let (loads, finished) = Loads::new(sandbox, options.home.clone());
        Self {
            names: Names::open(&options.home.data),
            config_had_text: options.read_config().is_ok_and(|text| !text.is_empty()),
            config_blank_since: None,
            options,
            mode,
            config,
            config_error: None,
            loads,
            finished,
            slots: BTreeMap::new(),
            clashing: Vec::new(),
            scan_problems: Vec::new(),
            snapshots,
            changes,
            started: Instant::now(),
            published: Instant::now(),
            is_dirty: true,
        }
    }

    pub async fn run(mut self, mut relistings: mpsc::Receiver<(String, Listing)>) {
        if self.mode == Mode::Serve && self.options.plugins.is_empty() {
            // So that there is a folder to drop plugins into. A read-only home does without.
            let _ = create_private_dir(&self.options.home.plugins);
        }
        self.look(self.started);
        if self.slots.values().any(|slot| slot.origin().is_compiled()) {
            let sandbox = self.loads.sandbox.clone();
            tokio::task::spawn_blocking(move || sandbox.warm_up());
        }
        let mut watcher = None;
        // The first look by the clock also sets the watches, once the start is no longer held up by it.
        let (mut next_look, mut next_prune) =
            (Instant::now() + Duration::from_millis(20), Instant::now() + POLL);
        loop {
            self.publish();
            let is_waiting = self.is_dirty
                || !self.snapshots.borrow().is_settled
                || self.slots.values().any(Slot::is_staged);
            tokio::select! {
                Some(finished) = self.finished.recv() => self.finish(finished),
                Some((name, listing)) = relistings.recv() => {
                    if let Some(slot) = self.slots.get_mut(&name) {
                        slot.relist(listing, &self.loads);
                    }
                }
                () = tokio::time::sleep(BEAT), if is_waiting => {}
                () = due(watcher.as_mut(), next_look), if self.mode == Mode::Serve => {
                    let (host, batch) = (self.config.host, Instant::now());
                    self.read_config();
                    let places = self.look(batch);
                    if self.config.host != host {
                        // One of these limits may be what kept a plugin from loading.
                        self.slots.values_mut().for_each(|slot| slot.retry(batch, &self.loads));
                    }
                    // Setting the watches anew is slow, so it waits until a reload is on its way.
                    next_look = if Instant::now() < next_look {
                        next_look.min(Instant::now() + BEAT)
                    } else {
                        let watcher = watcher.get_or_insert_with(Watcher::new);
                        let is_unsure = self.follow(watcher, places) || self.is_in_grace();
                        Instant::now() + if is_unsure { BEAT } else { POLL }
                    };
                    if Instant::now() > next_prune {
                        next_prune += PRUNE_EVERY;
                        self.slots.values().for_each(Slot::mark_used);
                        self.loads.sandbox.cache.prune();
                    }
                }
            }
        }
    }

    /// Takes in `first` and every other load that has ended meanwhile.
    fn finish(&mut self, first: Finished) {
        let mut next = Some(first);
        while let Some(finished) = next {
            let slot = self.slots.get_mut(&finished.name);
            self.is_dirty |= slot.is_some_and(|slot| slot.finish(finished, &self.loads));
            next = self.finished.try_recv().ok();
        }
    }

    /// Something is gone that may only be on its way back.
    fn is_in_grace(&self) -> bool {
        self.config_blank_since.is_some() || self.slots.values().any(Slot::is_missing)
    }

    /// A broken config leaves the last good one in force.
    fn read_config(&mut self) {
        let text = self.options.read_config();
        let is_blank = !text.as_ref().is_ok_and(|text| !text.is_empty());
        if is_blank
            && self.config_had_text
            && self.config_blank_since.get_or_insert_with(Instant::now).elapsed() < GRACE
        {
            return;
        }
        (self.config_had_text, self.config_blank_since) = (!is_blank, None);
        match text.and_then(|text| Config::parse(&text, &self.options)) {
            Ok(config) => {
                if self.config_error.take().is_some() || config != *self.config {
                    tracing::info!("read {} again", self.options.config_path().display());
                    self.loads.sandbox.set_limits(config.host);
                    self.config = Arc::new(config);
                    self.is_dirty = true;
                }
            }
            Err(error) if self.config_error.as_ref() == Some(&error) => {}
            Err(error) => {
                for mistake in &error.mistakes {
                    tracing::error!(
                        "{}: {mistake}; the last good config stays in force",
                        error.path.display()
                    );
                }
                self.config_error = Some(error);
            }
        }
    }

    /// Starts loading what has changed, all of it as one `batch`. Returns the places that it looked at.
    fn look(&mut self, batch: Instant) -> Vec<PathBuf> {
        let Found { mut plugins, places, mut problems } = scan(&self.options, &self.config);
        let before = self.slots.len();
        self.slots.retain(|name, slot| match plugins.get(name) {
            Some(candidates) => candidates.iter().any(|candidate| candidate.settings.enabled),
            None => {
                self.config.plugins.get(name).is_none_or(|table| table.enabled)
                    && slot.missing_for() < GRACE
            }
        });
        self.is_dirty |= self.slots.len() != before;
        problems.retain(|problem| !self.slots.contains_key(&problem.plugin));

        self.clashing.clear();
        for (name, candidates) in &mut plugins {
            candidates.retain(|candidate| candidate.settings.enabled);
            if let [_, _, ..] = &candidates[..] {
                let places: Vec<String> =
                    candidates.iter().map(|candidate| candidate.origin.to_string()).collect();
                // A newcomer cannot push out the plugin that is running.
                candidates.retain(|candidate| {
                    self.slots.get(name).is_some_and(|slot| *slot.origin() == candidate.origin)
                });
                self.clashing.push(name.clone());
                let reason = "two plugins have this name; rename or remove one".into();
                let severity =
                    if candidates.is_empty() { Severity::NotLoaded } else { Severity::Outdated };
                problems.push(Problem {
                    plugin: name.clone(),
                    place: places.join(" and "),
                    reason,
                    severity,
                });
            }
            match (candidates.pop(), self.slots.get_mut(name)) {
                (Some(candidate), Some(slot)) => {
                    self.is_dirty |= slot.update(candidate, batch, &self.loads)
                }
                (Some(candidate), None) => drop(
                    self.slots.insert(name.clone(), Slot::new(name, candidate, batch, &self.loads)),
                ),
                (None, _) => self.is_dirty |= self.slots.remove(name).is_some(),
            }
        }
        self.is_dirty |= problems != self.scan_problems;
        self.scan_problems = problems;
        places
    }

    fn follow(&self, watcher: &mut Watcher, mut paths: Vec<PathBuf>) -> bool {
        paths.extend([self.options.config_path().to_owned(), python_runtime(&self.options.home)]);
        let mut folders = Vec::new();
        for slot in self.slots.values() {
            if let Origin::Path(path) = slot.origin()
                && let Ok(metadata) = path.symlink_metadata()
                && !metadata.is_file()
            {
                paths.extend(metadata.is_symlink().then(|| path.clone()));
                folders.extend(crate::plugin::script::own_folders(path));
            }
        }
        watcher.follow(paths, folders)
    }

    fn publish(&mut self) {
        let loading: Vec<Instant> = self.slots.values().filter_map(Slot::loading_since).collect();
        if loading.len() > FEW_LOADS && self.published.elapsed() < BEAT {
            return;
        }
        let is_open = |batch: Instant| {
            loading.contains(&batch) && (self.mode == Mode::Once || batch.elapsed() < LOADING_WAIT)
        };
        let last = self.snapshots.borrow().clone();
        let is_settled = last.is_settled || !is_open(self.started);

        // Of two plugins that arrive together, the quicker must not get a name that both claim.
        let present = present(&self.slots, &self.clashing);
        let is_ready = |slot: &Slot| {
            slot.staged().is_some_and(|(plugin, batch)| {
                !is_open(batch) || self.names.are_settled(plugin, &present)
            })
        };
        let ready: Vec<String> = self
            .slots
            .iter()
            .filter(|(_, slot)| is_ready(slot))
            .map(|(name, _)| name.clone())
            .collect();
        if !self.is_dirty && ready.is_empty() && is_settled == last.is_settled {
            return;
        }
        let mut relisted = Vec::new();
        for name in &ready {
            relisted
                .extend(self.slots.get_mut(name).expect("it was just seen").promote(&self.loads));
        }
        let snapshot = Arc::new(self.snapshot(&ready, is_settled));
        if self.mode == Mode::Serve {
            log_differences(&last, &snapshot);
        }
        self.snapshots.send_replace(snapshot.clone());
        (self.published, self.is_dirty) = (Instant::now(), false);

        for (listing, is_same) in [
            (Listing::Tools, snapshot.tools.is_like(&last.tools)),
            (Listing::Prompts, snapshot.prompts.is_like(&last.prompts)),
            (
                Listing::Resources,
                snapshot.resources.is_like(&last.resources)
                    && snapshot.templates.is_like(&last.templates),
            ),
        ] {
            if last.is_settled && (!is_same || relisted.contains(&listing)) {
                // Nobody may be listening.
                let _ = self.changes.send(Change::List(listing));
            }
        }
    }

    fn snapshot(&mut self, changed: &[String], is_settled: bool) -> Snapshot {
        let present = present(&self.slots, &self.clashing);
        let plugins: Vec<Arc<Plugin>> =
            self.slots.values().filter_map(Slot::plugin).cloned().collect();
        let changed: Vec<&Plugin> =
            changed.iter().filter_map(|name| self.slots[name].plugin()).map(Arc::as_ref).collect();
        self.names.register(
            &plugins.iter().map(Arc::as_ref).collect::<Vec<_>>(),
            &changed,
            &present,
        );

        let mut snapshot = Snapshot { is_settled, ..Snapshot::empty(self.config.clone()) };
        snapshot.problems = self
            .scan_problems
            .iter()
            .cloned()
            .chain(self.slots.values().filter_map(Slot::problem))
            .collect();
        snapshot.add(plugins, &self.names, &present);
        snapshot
    }
}

/// Waits until it is time to look at the files.
async fn due(watcher: Option<&mut Watcher>, next_look: Instant) {
    match watcher {
        Some(watcher) => watcher.wait(next_look).await,
        None => tokio::time::sleep_until(next_look.into()).await,
    }
}

fn present<'a>(slots: &'a BTreeMap<String, Slot>, clashing: &'a [String]) -> Present<'a> {
    let clashing = clashing.iter().map(|name| (name.as_str(), &[][..]));
    clashing.chain(slots.iter().map(|(name, slot)| (name.as_str(), slot.listed_tools()))).collect()
}

fn log_differences(last: &Snapshot, next: &Snapshot) {
    let known: HashSet<&Problem> = last.problems.iter().collect();
    for problem in next.problems.iter().filter(|problem| !known.contains(problem)) {
        match problem.severity {
            Severity::Warning => tracing::warn!("{problem}"),
            _ => tracing::error!("{problem}"),
        }
    }
    let tools = |plugins: &[Arc<Plugin>]| {
        count(plugins.iter().flat_map(|plugin| plugin.tools()).count(), "tool")
    };
    if !last.is_settled {
        if next.is_settled {
            tracing::info!(
                "serving {} from {}",
                tools(&next.plugins),
                count(next.plugins.len(), "plugin")
            );
        }
        return;
    }
    let mut gone: BTreeMap<&str, &Arc<Plugin>> =
        last.plugins.iter().map(|plugin| (&*plugin.name, plugin)).collect();
    for plugin in &next.plugins {
        let digest = plugin.source().digest;
        match gone.remove(&*plugin.name).map(|before| before.source().digest) {
            None => {
                tracing::info!(
                    "loaded {} ({digest}) with {}",
                    plugin.name,
                    tools(std::slice::from_ref(plugin))
                )
            }
            Some(before) if before != digest => {
                tracing::info!("reloaded {} (from {before} to {digest})", plugin.name)
            }
            Some(_) => {}
        }
    }
    gone.keys().for_each(|name| tracing::info!("no longer serving {name}"));
}
