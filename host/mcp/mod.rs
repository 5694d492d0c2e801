//! MCP over stdio, Streamable HTTP and HTTP+SSE. The only module that knows rmcp or serves HTTP.
//!
//! A transport hands each message to a [`connection::Connection`]. That passes it to rmcp and the
//! [`handler::Handler`], except for a plain `tools/call`, which [`direct`] answers by the same call
//! path without building a tree of its arguments.

// Sampling, roots and logging are deprecated in the newest revision, and clients still use them.
#![expect(deprecated)]

mod changes;
mod connection;
mod decode;
mod direct;
mod handler;
pub mod http;
mod listing;
mod mend;
mod outlet;
mod questions;
pub mod render;
mod seal;
mod search;
mod session;
pub mod stdio;

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use self::seal::Sealer;
use crate::catalog::Catalog;

/// The largest message that any transport takes.
const MOST_MESSAGE_BYTES: usize = 16 << 20;

/// What all connections share.
pub struct Server {
    catalog: Arc<Catalog>,
    /// Serve the two tools of [`search`] instead of the catalog's.
    searches: bool,
    sealer: Sealer,
    /// Ends what would otherwise never end: subscriptions, and questions that wait for a person.
    closing: CancellationToken,
}

impl Server {
    pub fn new(catalog: Arc<Catalog>, searches: bool) -> Arc<Self> {
        Arc::new(Self {
            catalog,
            searches,
            sealer: Sealer::default(),
            closing: CancellationToken::new(),
        })
    }
}

/// Waits until the process is asked to stop. Signals count from this call on, not from the first poll.
fn stop_signal() -> std::io::Result<impl Future<Output = ()> + Send> {
    #[cfg(unix)]
    {
        use tokio::signal::unix::{SignalKind, signal};
        let (mut terminate, mut interrupt) =
            (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        Ok(async move {
            tokio::select! {
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
            }
        })
    }
    #[cfg(not(unix))]
    {
        let mut interrupt = tokio::signal::windows::ctrl_c()?;
        Ok(async move { interrupt.recv().await.unwrap_or_default() })
    }
}
