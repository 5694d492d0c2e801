//! What a guest says while it runs: `toolcell:plugin/host` and `wasi:logging`.

use std::time::{Duration, Instant};

use serde_json::value::to_raw_value;
use wasmtime::StoreContextMut;
use wasmtime::component::{ComponentType, HasSelf, Lift, Linker};

use super::bindings::host::{self, Level, Listing};
use super::bindings::types;
use super::call::Event;
use super::cell::State;
use crate::support::text::excerpt;
use crate::support::{json, lock};

/// Log messages that one call may send to its client, and their bytes together.
const MOST_LOGS: usize = 1000;
const MOST_LOG_BYTES: usize = 1 << 20;
/// After this many progress reports, a call gets one for each `PROGRESS_PAUSE`.
const FREE_PROGRESS_REPORTS: usize = 1000;
const PROGRESS_PAUSE: Duration = Duration::from_millis(100);
const MOST_PROGRESS_CHARS: usize = 1000;
const MOST_UPDATED_RESOURCES: usize = 100;
/// Of a resource whose updates are announced.
pub const MOST_URI_BYTES: usize = 8 << 10;

/// What the current call has said so far.
#[derive(Default)]
pub struct Said {
    logs: usize,
    log_bytes: usize,
    reports: usize,
    last_report: Option<Instant>,
}

impl Said {
    fn logs_are_spent(&self) -> bool {
        self.logs > MOST_LOGS || self.log_bytes > MOST_LOG_BYTES
    }
}

impl types::Host for State {}

impl host::Host for State {
    fn progress(&mut self, done: f64, total: Option<f64>, message: Option<String>) {
        let said = &mut self.said;
        let is_due = said.reports < FREE_PROGRESS_REPORTS
            || said.last_report.is_none_or(|last| last.elapsed() >= PROGRESS_PAUSE);
        if is_due && done.is_finite() {
            said.reports += 1;
            said.last_report = Some(Instant::now());
            let message =
                message.map(|message| excerpt(&message, MOST_PROGRESS_CHARS).into_owned());
            self.call.emit(Event::Progress {
                done,
                total: total.filter(|total| total.is_finite()),
                message,
            });
        }
    }

    fn log(&mut self, level: Level, data: String) {
        if self.said.logs_are_spent() {
            return;
        }
        self.said.logs += 1;
        self.said.log_bytes += data.len();
        let quote = |text: &str| to_raw_value(text).expect("a string is JSON");
        let (level, data) = if self.said.logs_are_spent() {
            (
                Level::Warning,
                quote("toolcell drops the rest of this call's log messages: there are too many"),
            )
        } else {
            (level, json::checked(data.clone()).unwrap_or_else(|_| quote(&data)))
        };
        self.call.emit(Event::Log { level, logger: self.access.plugin.clone(), data });
    }

    fn list_changed(&mut self, listing: Listing) {
        let changed = &mut self.call.traces().news.changed_lists;
        if !changed.contains(&listing) {
            changed.push(listing);
        }
    }

    fn resource_updated(&mut self, uri: String) {
        let updated = &mut self.call.traces().news.updated_resources;
        if updated.len() < MOST_UPDATED_RESOURCES
            && uri.len() <= MOST_URI_BYTES
            && !updated.contains(&uri)
        {
            updated.push(uri);
        }
    }

    fn cancelled(&mut self) -> bool {
        self.call.is_cancelled()
    }
}

#[derive(Clone, Copy, ComponentType, Lift)]
#[component(enum)]
#[repr(u8)]
#[allow(dead_code, reason = "only guests make these")]
enum WasiLevel {
    #[component(name = "trace")]
    Trace,
    #[component(name = "debug")]
    Debug,
    #[component(name = "info")]
    Info,
    #[component(name = "warn")]
    Warn,
    #[component(name = "error")]
    Error,
    #[component(name = "critical")]
    Critical,
}

pub fn link(linker: &mut Linker<State>) -> wasmtime::Result<()> {
    types::add_to_linker::<_, HasSelf<State>>(linker, |state| state)?;
    host::add_to_linker::<_, HasSelf<State>>(linker, |state| state)?;
    for name in ["wasi:logging/logging@0.1.0-draft", "wasi:logging/logging"] {
        let log = |mut store: StoreContextMut<State>,
                   (level, context, message): (WasiLevel, String, String)| {
            let level = ["trace", "debug", "info", "warn", "error", "critical"][level as usize];
            let text = if context.is_empty() { message } else { format!("{context}: {message}") };
            lock(store.data_mut().output()).log(level, &text);
            Ok(())
        };
        linker.instance(name)?.func_wrap("log", log)?;
    }
    Ok(())
}
