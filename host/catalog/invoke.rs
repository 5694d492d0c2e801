//! The one path of every call, whatever the interface and the kind of plugin.

use std::sync::Arc;
use std::time::{Instant, SystemTime};

use super::audit::Record;
use super::snapshot::Served;
use super::{Catalog, Change};
use crate::plugin::{LOCAL_CALLER, Reply, Request};
use crate::sandbox::bindings::types::Context;
use crate::sandbox::{Call, Failure, Listener, News, Usage};

/// Who is calling: the subject of a bearer token, or the one local user.
#[derive(Clone, Debug, PartialEq)]
pub struct Caller {
    pub name: String,
    /// The only plugins that it sees. `None` is all.
    pub plugins: Option<Vec<String>>,
}

impl Caller {
    pub fn local() -> Self {
        Self { name: LOCAL_CALLER.into(), plugins: None }
    }

    pub fn sees(&self, plugin: &str) -> bool {
        self.plugins.as_ref().is_none_or(|plugins| plugins.iter().any(|allowed| allowed == plugin))
    }
}

pub struct Outcome {
    pub reply: Result<Reply, Failure>,
    pub usage: Option<Usage>,
    pub denials: Vec<String>,
}

impl Outcome {
    /// Of a request that reached no plugin.
    pub fn unrun(reply: Result<Reply, Failure>) -> Self {
        Self { reply, usage: None, denials: Vec::new() }
    }
}

/// Records a call when it is dropped, which is also how a call is cancelled.
struct Running<'a> {
    catalog: &'a Catalog,
    served: &'a Served,
    caller: &'a Caller,
    call: Arc<Call>,
    method: &'static str,
    arguments: Option<String>,
    began: Instant,
    outcome: Option<&'static str>,
}

impl Catalog {
    /// Dropping the future cancels the call.
    pub async fn invoke(
        &self,
        served: &Served,
        caller: &Caller,
        request: Request,
        context: Context,
        listener: Option<Listener>,
    ) -> Outcome {
        let plugin = &served.plugin;
        let audits_arguments = self.snapshots.borrow().config.audit.arguments;
        let mut running = Running {
            catalog: self,
            served,
            caller,
            call: Arc::new(Call::new(plugin.settings.limits, listener)),
            method: request.method(),
            arguments: audits_arguments.then(|| request.arguments()),
            began: Instant::now(),
            outcome: None,
        };
        let tool = matches!(request, Request::CallTool { .. }).then_some(served.index);
        let reply = plugin.answer(&caller.name, tool, request, context, &running.call).await;
        running.outcome = Some(match &reply {
            Err(failure) => failure.kind.name(),
            Ok(Reply::Refused(_)) => "error",
            Ok(Reply::Tool(result)) if result.is_error => "error",
            Ok(Reply::Questions { .. }) => "question",
            Ok(_) => "ok",
        });
        let traces = running.call.traces();
        Outcome { reply, usage: traces.usage, denials: traces.denials.clone() }
    }
}

impl Running<'_> {
    /// Passes on the call's news, even after its caller has gone.
    fn herald(&self) -> impl Fn(News) + use<> {
        let Catalog { snapshots, changes, relist, .. } = self.catalog;
        let (snapshots, changes, relist) = (snapshots.clone(), changes.clone(), relist.clone());
        let plugin = self.served.plugin.name.clone();
        let caller = self.served.plugin.is_kept().then(|| self.caller.name.clone());
        move |news| {
            for listing in news.changed_lists {
                // If the queue is full, the plugin is about to be listed again anyway.
                let _ = relist.try_send((plugin.clone(), listing));
            }
            let snapshot = snapshots.borrow().clone();
            for uri in news.updated_resources {
                if snapshot.resource(&uri).is_some_and(|owner| owner.plugin.name == plugin) {
                    let (plugin, caller) = (plugin.clone(), caller.clone());
                    // Nobody may be listening.
                    let _ = changes.send(Change::Resource { uri, plugin, caller });
                }
            }
        }
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        if self.outcome.is_none() {
            self.call.cancel(self.herald());
        }
        let traces = std::mem::take(&mut *self.call.traces());
        if !traces.news.is_empty() {
            self.herald()(traces.news);
        }
        let record = Record {
            time: SystemTime::now(),
            caller: self.caller.name.clone(),
            plugin: self.served.plugin.name.clone(),
            digest: self.served.plugin.source().digest,
            method: self.method,
            tool: self.served.name.clone(),
            outcome: self.outcome.unwrap_or("cancelled"),
            usage: traces.usage,
            denials: traces.denials,
            arguments: self.arguments.take(),
            latency: self.began.elapsed(),
        };
        if let Some(observer) = self.catalog.observer.get() {
            observer(&record);
        }
        let settings = self.catalog.snapshots.borrow().config.audit;
        if settings.enabled {
            self.catalog.audit.push(record, settings.size);
        }
    }
}
