//! Says when it is worth looking at the files again. It never says what changed: the loader finds
//! that out by looking, so a missed or strange event cannot leave it with a wrong picture.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use notify::{Event, RecommendedWatcher, RecursiveMode, Watcher as _};
use tokio::sync::Notify;
use tokio::time::timeout_at;

use crate::support::files::{resolve, resolve_entry};
use crate::support::lock;

/// Events come in bursts; a file is read once they have paused this long.
const QUIET: Duration = Duration::from_millis(15);
const LONGEST_BURST: Duration = Duration::from_millis(250);

pub struct Watcher {
    /// Absent where the system has no watches left. The loader also looks by the clock.
    system: Option<RecommendedWatcher>,
    /// With each folder's identity, because a watch dies with the folder that it was set on.
    watched: HashMap<PathBuf, Identity>,
    interests: Arc<Mutex<Vec<PathBuf>>>,
    stirred: Arc<Notify>,
    /// When its first and its last event came.
    burst: Option<(Instant, Instant)>,
}

impl Watcher {
    pub fn new() -> Self {
        let (interests, stirred) = (Arc::<Mutex<Vec<PathBuf>>>::default(), Arc::new(Notify::new()));
        let on_event = {
            let (interests, stirred) = (interests.clone(), stirred.clone());
            move |event: notify::Result<Event>| {
                if event.is_err() || event.is_ok_and(|event| matters(&event, &lock(&interests))) {
                    stirred.notify_one();
                }
            }
        };
        let system = notify::recommended_watcher(on_event).inspect_err(|error| {
            tracing::warn!("cannot watch files ({error}), so changes take a second or two")
        });
        Self { system: system.ok(), watched: HashMap::new(), interests, stirred, burst: None }
    }

    /// Watches `paths`, which need not exist, and the `folders` inside them. Says whether it began
    /// to watch something, which may then have changed unseen.
    pub fn follow(&mut self, paths: Vec<PathBuf>, folders: Vec<PathBuf>) -> bool {
        let Some(system) = &mut self.system else { return false };
        let interests: Vec<PathBuf> =
            paths.into_iter().flat_map(|path| [resolve(&path), resolve_entry(&path)]).collect();
        let above = interests
            .iter()
            .filter_map(|path| path.ancestors().skip(1).find(|folder| folder.is_dir()));
        let folders = folders.iter().chain(&interests).map(PathBuf::as_path).chain(above);
        let wanted: HashMap<PathBuf, Identity> =
            folders.filter_map(|folder| Some((resolve(folder), identity(folder)?))).collect();
        *lock(&self.interests) = interests;

        for (folder, _) in
            self.watched.extract_if(|folder, identity| wanted.get(folder) != Some(identity))
        {
            // The watch may have gone with its folder.
            let _ = system.unwatch(&folder);
        }
        let before = self.watched.len();
        for (folder, identity) in wanted {
            if self.watched.insert(folder.clone(), identity).is_none()
                && let Err(error) = system.watch(&folder, RecursiveMode::NonRecursive)
            {
                tracing::debug!("cannot watch {}: {error}", folder.display());
            }
        }
        self.watched.len() > before
    }

    /// Waits for a burst of events to end, or without one for `deadline`. Cancel-safe.
    pub async fn wait(&mut self, deadline: Instant) {
        loop {
            let end = self
                .burst
                .map_or(deadline, |(began, last)| (last + QUIET).min(began + LONGEST_BURST));
            if Instant::now() >= end
                || timeout_at(end.into(), self.stirred.notified()).await.is_err()
            {
                self.burst = None;
                return;
            }
            let now = Instant::now();
            self.burst = Some((self.burst.map_or(now, |(began, _)| began), now));
        }
    }
}

fn matters(event: &Event, interests: &[PathBuf]) -> bool {
    let concerns = |path: &PathBuf| {
        // Kubernetes updates a mounted folder by swapping the link `..data` in it.
        path.ends_with("..data")
            || interests
                .iter()
                .any(|interest| interest.starts_with(path) || path.starts_with(interest))
    };
    event.need_rescan() || (!event.kind.is_access() && event.paths.iter().any(concerns))
}

/// An inode's number can be given out again at once, so its birth is part of this.
type Identity = (u64, Option<std::time::SystemTime>);

fn identity(folder: &Path) -> Option<Identity> {
    let metadata = folder.metadata().ok().filter(|metadata| metadata.is_dir())?;
    #[cfg(unix)]
    let inode = std::os::unix::fs::MetadataExt::ino(&metadata);
    #[cfg(not(unix))]
    let inode = 0;
    Some((inode, metadata.created().ok()))
}
