//! Tells clients when a list or a resource has changed, in both eras.

use std::sync::Arc;

use rmcp::model::{
    ResourceUpdatedNotification, ResourceUpdatedNotificationParam, ServerJsonRpcMessage,
    ServerNotification,
};
use rmcp::service::SubscriptionContext;
use tokio::sync::broadcast::Receiver;
use tokio::sync::broadcast::error::RecvError;

use super::session::Session;
use crate::catalog::Change;
use crate::sandbox::bindings::host::Listing;
use crate::support::lock;

/// The next notifications that this session's caller may hear.
async fn next(changes: &mut Receiver<Change>, session: &Session) -> Vec<ServerNotification> {
    let list = |listing| match listing {
        Listing::Tools if session.server.searches => None,
        Listing::Tools => Some(ServerNotification::ToolListChangedNotification(Default::default())),
        Listing::Prompts => {
            Some(ServerNotification::PromptListChangedNotification(Default::default()))
        }
        Listing::Resources => {
            Some(ServerNotification::ResourceListChangedNotification(Default::default()))
        }
    };
    match changes.recv().await {
        Ok(Change::List(listing)) => list(listing).into_iter().collect(),
        Ok(Change::Resource { uri, plugin, caller }) => {
            let is_for_caller = session.caller.sees(&plugin)
                && caller.is_none_or(|caller| caller == session.caller.name);
            let updated =
                ResourceUpdatedNotification::new(ResourceUpdatedNotificationParam::new(uri));
            is_for_caller.then(|| updated.into()).into_iter().collect()
        }
        Err(RecvError::Lagged(_)) => [Listing::Tools, Listing::Prompts, Listing::Resources]
            .into_iter()
            .filter_map(list)
            .collect(),
        Err(RecvError::Closed) => std::future::pending().await,
    }
}

/// For a client that opened with `initialize`: it hears of every list, on its stream.
pub fn announce(session: Arc<Session>) -> impl Future<Output = ()> {
    let mut changes = session.server.catalog.changes();
    async move {
        loop {
            for notification in next(&mut changes, &session).await {
                let is_wanted = match &notification {
                    ServerNotification::ResourceUpdatedNotification(updated) => {
                        lock(&session.subscriptions).contains(&updated.params.uri)
                    }
                    _ => session.version.get().is_some(),
                };
                if let Some(stream) = lock(&session.stream).as_ref().filter(|_| is_wanted) {
                    stream.notify(&ServerJsonRpcMessage::notification(notification));
                }
            }
        }
    }
}

/// rmcp acknowledges a subscription before it calls [`listen`], and a client may act on that at once.
/// This keeps what changes in between.
pub fn expect_listener(session: &Session) {
    lock(&session.early_changes).get_or_insert_with(|| session.server.catalog.changes());
}

/// For `subscriptions/listen`.
pub async fn listen(session: &Session, subscription: SubscriptionContext) {
    let early = lock(&session.early_changes).take();
    let mut changes = early.unwrap_or_else(|| session.server.catalog.changes());
    let forward = async {
        loop {
            for notification in next(&mut changes, session).await {
                // The sink refuses what the client did not subscribe to.
                let _ = subscription.sink().send(notification).await;
            }
        }
    };
    tokio::select! {
        () = forward => {}
        () = subscription.cancelled() => {}
        () = session.closing().cancelled() => {}
    }
}
