//! The connections of clients that have a session: legacy Streamable HTTP, and HTTP+SSE.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use http::StatusCode;

use super::response::Refusal;
use crate::catalog::Caller;
use crate::mcp::connection::Connection;
use crate::support::digest::Digest;
use crate::support::{lock, random};

const MOST_SESSIONS: usize = 8192;
/// So that one caller cannot take them all.
const MOST_SESSIONS_PER_CALLER: usize = 2048;
/// With no request running and no stream open.
const IDLE_TIME: Duration = Duration::from_secs(60 * 60);

struct Entry {
    connection: Arc<Connection>,
    used: Instant,
}

#[derive(Default)]
pub struct Sessions(Mutex<HashMap<String, Entry>>);

impl Sessions {
    /// Returns its id. Clients often leave without ending their session, so at a limit the longest
    /// idle one makes room: the caller's own at its limit, and anybody's at the server's.
    pub fn insert(&self, connection: Arc<Connection>) -> Result<String, Refusal> {
        let mut sessions = lock(&self.0);
        let is_own =
            |entry: &Entry| entry.connection.session.caller.name == connection.session.caller.name;
        let is_at_own_limit = sessions.len() >= MOST_SESSIONS_PER_CALLER
            && sessions.values().filter(|entry| is_own(entry)).count() >= MOST_SESSIONS_PER_CALLER;
        if is_at_own_limit || sessions.len() >= MOST_SESSIONS {
            let idle = sessions
                .iter()
                .filter(|(_, entry)| {
                    (!is_at_own_limit || is_own(entry)) && entry.connection.is_idle()
                })
                .min_by_key(|(_, entry)| entry.used);
            let full = || {
                Refusal::new(
                    StatusCode::SERVICE_UNAVAILABLE,
                    "There are too many sessions; end one, or try again later",
                )
            };
            let id = idle.ok_or_else(full)?.0.clone();
            sessions.remove(&id);
        }
        let id = Digest::of(random::<32>()).hex();
        sessions.insert(id.clone(), Entry { connection, used: Instant::now() });
        Ok(id)
    }

    /// Another caller's session looks like none at all.
    pub fn get(&self, id: &str, caller: &Caller) -> Result<Arc<Connection>, Refusal> {
        let mut sessions = lock(&self.0);
        let entry =
            sessions.get_mut(id).filter(|entry| *entry.connection.session.caller == *caller);
        let entry = entry.ok_or_else(|| {
            Refusal::new(StatusCode::NOT_FOUND, "There is no such session; initialize a new one")
        })?;
        entry.used = Instant::now();
        Ok(entry.connection.clone())
    }

    pub fn remove(&self, id: &str) {
        lock(&self.0).remove(id);
    }

    pub async fn expire(&self) {
        loop {
            tokio::time::sleep(IDLE_TIME / 60).await;
            lock(&self.0).retain(|_, entry| {
                if !entry.connection.is_idle() {
                    entry.used = Instant::now();
                }
                entry.used.elapsed() < IDLE_TIME
            });
        }
    }

    /// Closes each session's stream once its calls are answered. It goes on for ever, because a
    /// request that is already on its way may yet open another.
    pub async fn finish(&self) {
        loop {
            let connections: Vec<_> =
                lock(&self.0).values().map(|entry| entry.connection.clone()).collect();
            for connection in connections {
                connection.finish().await;
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }
}
