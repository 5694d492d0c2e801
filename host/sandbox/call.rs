//! What one call shares between its caller and the cell that runs it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, OnceLock};

use serde::Serialize;
use serde_json::value::RawValue;

use super::bindings::host::{Level, Listing};
use crate::config::Limits;
use crate::support::lock;
use crate::support::text::{excerpt, one_line};

/// Enough to show what a plugin is after, without letting it fill a log.
const MOST_DENIALS: usize = 16;

/// MCP's names for each [`Level`].
pub const LEVEL_NAMES: [&str; 8] =
    ["debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"];

/// Something for the client to hear while the call runs.
pub enum Event {
    Progress { done: f64, total: Option<f64>, message: Option<String> },
    Log { level: Level, logger: String, data: Box<RawValue> },
}

pub type Listener = Box<dyn Fn(Event) + Send + Sync>;

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Usage {
    pub fuel: u64,
    pub memory_bytes: u64,
    pub micros: u64,
}

/// Something that the plugin tried and was refused.
pub struct Denial {
    pub what: String,
    /// The flags of `toolcell grant` that would allow it, if any would.
    pub remedy: Option<String>,
}

/// What a call has left behind besides its result.
#[derive(Default)]
pub struct Traces {
    /// Absent if no instance ran.
    pub usage: Option<Usage>,
    pub denials: Vec<String>,
    pub news: News,
}

/// What a plugin says has changed, for every client to hear.
#[derive(Default)]
pub struct News {
    pub changed_lists: Vec<Listing>,
    pub updated_resources: Vec<String>,
}

impl News {
    pub fn is_empty(&self) -> bool {
        self.changed_lists.is_empty() && self.updated_resources.is_empty()
    }
}

type Herald = Box<dyn Fn(News) + Send + Sync>;

pub struct Call {
    pub limits: Limits,
    listener: Option<Listener>,
    cancelled: AtomicBool,
    traces: Mutex<Traces>,
    late_news: OnceLock<Herald>,
}

impl Call {
    pub fn new(limits: Limits, listener: Option<Listener>) -> Self {
        Self {
            limits,
            listener,
            cancelled: AtomicBool::new(false),
            traces: Mutex::default(),
            late_news: OnceLock::new(),
        }
    }

    pub fn traces(&self) -> MutexGuard<'_, Traces> {
        lock(&self.traces)
    }

    /// A kept instance runs on, and what it changes meanwhile goes to `late_news`.
    pub fn cancel(&self, late_news: impl Fn(News) + Send + Sync + 'static) {
        self.late_news.get_or_init(|| Box::new(late_news));
        self.cancelled.store(true, Ordering::Relaxed);
    }

    pub(super) fn end(&self, usage: Usage) {
        let mut traces = self.traces();
        traces.usage = Some(usage);
        if let Some(late_news) = self.late_news.get() {
            late_news(std::mem::take(&mut traces.news));
        }
    }

    pub fn is_cancelled(&self) -> bool {
        self.cancelled.load(Ordering::Relaxed)
    }

    pub(super) fn emit(&self, event: Event) {
        if let Some(listener) = self.listener.as_ref().filter(|_| !self.is_cancelled()) {
            listener(event);
        }
    }

    /// Only the log gets the remedy: a model with a shell would run a command found in a result.
    pub fn deny(&self, plugin: &str, Denial { what, remedy }: Denial) {
        let what = one_line(&excerpt(&what, 300)).into_owned();
        let denials = &mut self.traces().denials;
        if denials.len() == MOST_DENIALS || denials.contains(&what) {
            return;
        }
        let name = crate::support::text::shell_word(plugin);
        let remedy = remedy.map(|flags| format!("; to allow it: toolcell grant {name} {flags}"));
        tracing::warn!("{plugin}: denied {what}{}", remedy.unwrap_or_default());
        denials.push(what);
    }
}
