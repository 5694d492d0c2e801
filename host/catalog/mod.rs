//! What is being served. One loader watches the files and publishes an immutable [`Snapshot`]; every
//! interface looks things up there, and calls them through [`Catalog::invoke`].

mod audit;
mod invoke;
mod loader;
mod names;
pub mod scan;
mod slot;
mod snapshot;
mod watch;

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::Result;
use tokio::sync::{broadcast, mpsc};
use tokio_util::task::AbortOnDropHandle;

use self::audit::Audit;
pub use self::audit::Record;
pub use self::invoke::{Caller, Outcome};
use self::loader::Loader;
pub use self::names::forget_names;
pub use self::snapshot::{Index, Problem, Served, Severity, Snapshot};
use crate::config::{Config, Options};
use crate::sandbox::Sandbox;
use crate::sandbox::bindings::host::Listing;

/// How long the first list or call waits for plugins to load. Clients give up at about 30 s.
const LOADING_WAIT: Duration = Duration::from_secs(20);

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    /// Load what is there now, however long it takes.
    Once,
    /// Follow the files, and expect many calls.
    Serve,
}

/// Something that clients may want to be told.
#[derive(Clone)]
pub enum Change {
    List(Listing),
    /// `caller` is set when the resource lives in that caller's kept instance.
    Resource {
        uri: String,
        plugin: String,
        caller: Option<String>,
    },
}

type Observer = Box<dyn Fn(&Record) + Send + Sync>;

pub struct Catalog {
    snapshots: tokio::sync::watch::Receiver<Arc<Snapshot>>,
    changes: broadcast::Sender<Change>,
    /// Plugins that say their lists have changed.
    relist: mpsc::Sender<(String, Listing)>,
    /// Keeps those who wait for loading in their order of arrival.
    gate: tokio::sync::Mutex<()>,
    audit: Audit,
    observer: OnceLock<Observer>,
    _loader: AbortOnDropHandle<()>,
}

impl Catalog {
    /// Returns at once; the plugins load in the background.
    pub fn open(options: Options, config: Config, mode: Mode) -> Result<Arc<Self>> {
        let sandbox =
            Arc::new(Sandbox::new(&options.home.cache, config.host, mode == Mode::Serve)?);
        let config = Arc::new(config);
        let (publish, snapshots) =
            tokio::sync::watch::channel(Arc::new(Snapshot::empty(config.clone())));
        let (relist, relistings) = mpsc::channel(256);
        let changes = broadcast::Sender::new(256);
        let audit = Audit::new(&options.home.data);
        let loader = Loader::new(options, config, mode, sandbox.clone(), publish, changes.clone());
        let _loader = AbortOnDropHandle::new(sandbox.workers.spawn(loader.run(relistings)));
        Ok(Arc::new(Self {
            snapshots,
            changes,
            relist,
            gate: Default::default(),
            audit,
            observer: OnceLock::new(),
            _loader,
        }))
    }

    pub fn snapshot(&self) -> Arc<Snapshot> {
        self.snapshots.borrow().clone()
    }

    /// The first snapshot after loading.
    pub async fn settled(&self) -> Arc<Snapshot> {
        self.when(|_| false).await
    }

    /// The first snapshot that `suffices`, or else the first after loading.
    pub async fn when(&self, suffices: impl Fn(&Snapshot) -> bool) -> Arc<Snapshot> {
        let mut snapshots = self.snapshots.clone();
        let ready = snapshots.wait_for(|snapshot| snapshot.is_settled || suffices(snapshot)).await;
        ready.map_or_else(|_| self.snapshot(), |snapshot| snapshot.clone())
    }

    /// Like [`Self::when`], but callers go on in the order in which they came, as calls to a kept
    /// instance must.
    pub async fn in_turn(&self, suffices: impl Fn(&Snapshot) -> bool) -> Arc<Snapshot> {
        let _turn = self.gate.lock().await;
        self.when(suffices).await
    }

    pub fn changes(&self) -> broadcast::Receiver<Change> {
        self.changes.subscribe()
    }

    /// Shows `observer` every call as it ends. There can be one.
    pub fn observe(&self, observer: impl Fn(&Record) + Send + Sync + 'static) {
        self.observer.get_or_init(|| Box::new(observer));
    }

    /// Writes what the audit trail still holds in memory.
    pub fn flush(&self) {
        self.audit.flush();
    }
}
