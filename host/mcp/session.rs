//! What is known of a client: for a whole connection, and for one request.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, OnceLock};

use rmcp::model::{LoggingLevel, ProgressToken, ProtocolVersion};
use serde_json::{Value, json};
use tokio::sync::broadcast;
use tokio_util::sync::CancellationToken;

use super::Server;
use super::outlet::Outlet;
use crate::catalog::{Caller, Change};
use crate::sandbox::{Event, LEVEL_NAMES, Listener};
use crate::support::lock;

/// In the order of [`LEVEL_NAMES`].
const LEVELS: [LoggingLevel; 8] = {
    use LoggingLevel::*;
    [Debug, Info, Notice, Warning, Error, Critical, Alert, Emergency]
};

/// A modern HTTP request has one to itself.
pub struct Session {
    pub server: Arc<Server>,
    pub caller: Arc<Caller>,
    /// Set by `initialize`. Modern clients send theirs with each request instead.
    pub version: OnceLock<ProtocolVersion>,
    pub log_level: Mutex<LoggingLevel>,
    pub subscriptions: Mutex<HashSet<String>>,
    /// For a `subscriptions/listen` that is being acknowledged.
    pub early_changes: Mutex<Option<broadcast::Receiver<Change>>>,
    /// For messages that belong to no request. An HTTP client may not have opened one.
    pub stream: Mutex<Option<Outlet>>,
    /// Absent for a single request, which only the server's own end can close.
    closing: Option<CancellationToken>,
}

impl Session {
    pub fn new(
        server: &Arc<Server>,
        caller: Arc<Caller>,
        closing: Option<CancellationToken>,
    ) -> Arc<Self> {
        Arc::new(Self {
            server: server.clone(),
            caller,
            version: OnceLock::new(),
            log_level: Mutex::new(LoggingLevel::Debug),
            subscriptions: Mutex::default(),
            early_changes: Mutex::default(),
            stream: Mutex::default(),
            closing,
        })
    }

    pub fn closing(&self) -> &CancellationToken {
        self.closing.as_ref().unwrap_or(&self.server.closing)
    }

    pub fn terms(
        &self,
        version: ProtocolVersion,
        progress: Option<ProgressToken>,
        log_level: Option<LoggingLevel>,
    ) -> Terms {
        let log_level = if is_modern(&version) { log_level } else { Some(*lock(&self.log_level)) };
        Terms { version, progress, log_level }
    }
}

pub fn is_modern(version: &ProtocolVersion) -> bool {
    !version.has_initialize()
}

/// How the client wants one request answered.
#[derive(Clone)]
pub struct Terms {
    pub version: ProtocolVersion,
    progress: Option<ProgressToken>,
    log_level: Option<LoggingLevel>,
}

impl Terms {
    /// Turns what a call says into the notifications that the client asked for, as method and params.
    pub fn listener(
        &self,
        send: impl Fn(&'static str, Value) + Send + Sync + 'static,
    ) -> Option<Listener> {
        let (token, least) = (self.progress.clone(), self.log_level.map(rank));
        if token.is_none() && least.is_none() {
            return None;
        }
        Some(Box::new(move |event| match (event, &token) {
            (Event::Progress { done, total, message }, Some(token)) => {
                let mut params = json!({ "progressToken": token, "progress": done, "total": total, "message": message });
                params
                    .as_object_mut()
                    .expect("it is an object")
                    .retain(|_, value| !value.is_null());
                send("notifications/progress", params);
            }
            (Event::Log { level, logger, data }, _)
                if least.is_some_and(|least| level as usize >= least) =>
            {
                send(
                    "notifications/message",
                    json!({ "level": LEVEL_NAMES[level as usize], "logger": logger, "data": data }),
                );
            }
            _ => {}
        }))
    }
}

fn rank(level: LoggingLevel) -> usize {
    LEVELS.iter().position(|known| *known == level).unwrap_or(0)
}

pub fn notification(method: &str, params: Option<Value>) -> Value {
    let mut message = json!({ "jsonrpc": "2.0", "method": method });
    params.into_iter().for_each(|params| message["params"] = params);
    message
}
