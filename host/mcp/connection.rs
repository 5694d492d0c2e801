//! One client's messages, whichever transport brings them: stdio, an SSE stream or an HTTP session.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::{Arc, Mutex};

use rmcp::model::{
    ClientJsonRpcMessage, ClientNotification, ClientRequest, GetExtensions, JsonRpcMessage,
    ProtocolVersion, RequestId, ServerJsonRpcMessage,
};
use rmcp::transport::Transport;
use rmcp::{ErrorData, RoleServer, ServiceExt};
use serde_json::value::RawValue;
use tokio::sync::{Notify, mpsc, oneshot};
use tokio_util::task::AbortOnDropHandle;

use super::decode::{Decoded, decode, parse_error};
use super::direct::DirectCall;
use super::handler::Handler;
use super::outlet::{Message, Outlet, outlet};
use super::session::Session;
use super::{Server, changes};
use crate::catalog::Caller;
use crate::support::lock;
use crate::support::turn::first_turn;

/// With this many requests unanswered, a client's next one waits.
const MOST_PENDING: usize = 4096;
/// The responses to a batch are all held until the last is there.
const MOST_IN_BATCH: usize = 100;

enum Pending {
    /// rmcp has it; this is where its response goes.
    General { outlet: Outlet, is_call: bool },
    /// Dropping this cancels it.
    Direct { _alive: oneshot::Sender<Infallible> },
}

#[derive(Default)]
struct Requests {
    pending: Mutex<HashMap<RequestId, Pending>>,
    answered: Notify,
}

impl Requests {
    fn remove(&self, id: &RequestId) {
        lock(&self.pending).remove(id);
        self.answered.notify_waiters();
    }

    async fn fewer_than(&self, count: usize) {
        loop {
            let answered = self.answered.notified();
            if lock(&self.pending).len() < count {
                return;
            }
            answered.await;
        }
    }
}

/// Dropping it cancels whatever is still running for the client.
pub struct Connection {
    pub session: Arc<Session>,
    requests: Arc<Requests>,
    to_rmcp: mpsc::UnboundedSender<ClientJsonRpcMessage>,
    _service: AbortOnDropHandle<()>,
}

impl Connection {
    pub fn open(server: &Arc<Server>, caller: Arc<Caller>, stream: Option<Outlet>) -> Self {
        let session = Session::new(server, caller, Some(server.closing.child_token()));
        *lock(&session.stream) = stream;
        let (requests, (to_rmcp, incoming)) =
            (Arc::<Requests>::default(), mpsc::unbounded_channel());
        let transport = Bridge { incoming, requests: requests.clone(), session: session.clone() };
        let (handler, announce) = (Handler(session.clone()), changes::announce(session.clone()));
        let service = tokio::spawn(async move {
            let serve = async {
                match handler.serve(transport).await {
                    Ok(running) => drop(running.waiting().await),
                    Err(error) => tracing::debug!("a client left before it began: {error}"),
                }
            };
            tokio::select! { () = serve => {}, () = announce => {} }
        });
        Self { session, requests, to_rmcp, _service: AbortOnDropHandle::new(service) }
    }

    /// Takes one message or batch. Its response, and all that leads up to it, goes to `outlet`.
    pub async fn accept(&self, message: &[u8], outlet: &Outlet) {
        if !message.trim_ascii_start().starts_with(b"[") {
            return self.accept_one(message, outlet).await;
        }
        let batches = self
            .session
            .version
            .get()
            .is_some_and(|version| *version < ProtocolVersion::V_2025_06_18);
        match serde_json::from_slice::<Vec<&RawValue>>(message) {
            Err(error) => outlet.fail(None, &parse_error(&error)),
            Ok(batch) if batch.is_empty() || !batches => {
                outlet.fail(
                    None,
                    &ErrorData::invalid_request("Send one message at a time, not an array", None),
                );
            }
            Ok(batch) if batch.len() > MOST_IN_BATCH => {
                let why = format!("Send at most {MOST_IN_BATCH} messages in one batch");
                outlet.fail(None, &ErrorData::invalid_request(why, None));
            }
            Ok(batch) => {
                let gathered = gather(outlet.clone());
                for message in batch {
                    self.accept_one(message.get().as_bytes(), &gathered).await;
                }
            }
        }
    }

    async fn accept_one(&self, message: &[u8], outlet: &Outlet) {
        // A kept instance takes calls in the order in which they came, whichever way they go.
        let would_overtake = |call: &DirectCall| {
            call.served.plugin.is_kept()
                && lock(&self.requests.pending)
                    .values()
                    .any(|pending| matches!(pending, Pending::General { is_call: true, .. }))
        };
        match DirectCall::decode(message, &self.session).filter(|call| !would_overtake(call)) {
            Some(call) => self.run(call, outlet).await,
            None => match decode(message) {
                Decoded::Message(message) => Box::pin(self.pass_on(*message, outlet)).await,
                Decoded::MalformedNotification => {
                    tracing::debug!("ignored a malformed notification")
                }
                Decoded::Refused(id, error) => outlet.fail(id.as_ref(), &error),
            },
        }
    }

    async fn run(&self, call: DirectCall, outlet: &Outlet) {
        let id = call.id.clone();
        let Err(rest) =
            first_turn(Box::pin(call.answer(self.session.clone(), outlet.clone()))).await
        else {
            return;
        };
        let (_alive, cancelled) = oneshot::channel();
        if self.register(&id, Pending::Direct { _alive }, outlet) {
            let (requests, outlet) = (self.requests.clone(), outlet.clone());
            tokio::spawn(async move {
                tokio::select! {
                    biased;
                    _ = cancelled => return,
                    () = rest => {}
                    () = outlet.closed() => {}
                }
                requests.remove(&id);
            });
            self.requests.fewer_than(MOST_PENDING).await;
        }
    }

    async fn pass_on(&self, mut message: ClientJsonRpcMessage, outlet: &Outlet) {
        match &mut message {
            JsonRpcMessage::Request(request) => {
                let is_call = matches!(request.request, ClientRequest::CallToolRequest(_));
                if !self.register(
                    &request.id,
                    Pending::General { outlet: outlet.clone(), is_call },
                    outlet,
                ) {
                    return;
                }
                request.request.extensions_mut().insert(outlet.clone());
            }
            JsonRpcMessage::Notification(notification) => {
                if let ClientNotification::CancelledNotification(cancelled) =
                    &notification.notification
                {
                    cancelled.params.request_id.iter().for_each(|id| self.requests.remove(id));
                }
            }
            // Nothing has been asked of such a client, and rmcp would hang up on it.
            _ if self.session.version.get().is_none() => return,
            _ => {}
        }
        if let Err(mpsc::error::SendError(JsonRpcMessage::Request(request))) =
            self.to_rmcp.send(message)
        {
            self.requests.remove(&request.id);
            outlet.fail(
                Some(&request.id),
                &ErrorData::invalid_request("This connection has failed; open another", None),
            );
        }
        self.requests.fewer_than(MOST_PENDING).await;
    }

    fn register(&self, id: &RequestId, request: Pending, outlet: &Outlet) -> bool {
        let mut pending = lock(&self.requests.pending);
        let is_new = !pending.contains_key(id);
        if is_new {
            pending.insert(id.clone(), request);
        } else {
            outlet.fail(
                Some(id),
                &ErrorData::invalid_request("A request with this id is still running", None),
            );
        }
        is_new
    }

    pub fn is_idle(&self) -> bool {
        lock(&self.requests.pending).is_empty()
            && lock(&self.session.stream).as_ref().is_none_or(Outlet::is_closed)
    }

    /// Lets the running calls finish, ends what would not, and closes the client's stream.
    pub async fn finish(&self) {
        self.session.closing().cancel();
        self.requests.fewer_than(1).await;
        self.close_stream();
    }

    fn close_stream(&self) {
        lock(&self.session.stream).take().inspect(Outlet::close);
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.session.closing().cancel();
        lock(&self.requests.pending).clear();
        self.close_stream();
    }
}

/// An outlet whose responses reach `client` as one array, once all of them are there.
fn gather(client: Outlet) -> Outlet {
    let (gathering, mut messages) = outlet();
    tokio::spawn(async move {
        let mut responses = Vec::new();
        while let Some(message) =
            tokio::select! { message = messages.next() => message, () = client.closed() => None }
        {
            if message.is_response { responses.push(message.bytes) } else { client.push(message) }
        }
        if !responses.is_empty() {
            client.push(Message {
                bytes: [b"[", &responses.join(&b',')[..], b"]"].concat(),
                is_response: true,
            });
        }
    });
    gathering
}

/// The transport that rmcp sees.
struct Bridge {
    incoming: mpsc::UnboundedReceiver<ClientJsonRpcMessage>,
    requests: Arc<Requests>,
    session: Arc<Session>,
}

impl Transport<RoleServer> for Bridge {
    type Error = Infallible;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = Result<(), Infallible>> + Send + 'static {
        // The response goes out first, because whoever waits for the last request closes the stream.
        let answer = |id: &RequestId| {
            if let Some(Pending::General { outlet, .. }) = lock(&self.requests.pending).get(id) {
                outlet.send(&message, true);
            }
            self.requests.remove(id);
        };
        // The handler marks what belongs to a request with that request's outlet.
        let related = |outlet: Option<&Outlet>| {
            outlet.cloned().or_else(|| lock(&self.session.stream).clone())
        };
        match &message {
            JsonRpcMessage::Response(response) => answer(&response.id),
            JsonRpcMessage::Error(error) => error.id.iter().for_each(answer),
            JsonRpcMessage::Request(asked) => related(asked.request.extensions().get())
                .iter()
                .for_each(|to| to.send(&message, false)),
            JsonRpcMessage::Notification(told) => related(told.notification.extensions().get())
                .iter()
                .for_each(|to| to.notify(&message)),
        }
        std::future::ready(Ok(()))
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        self.incoming.recv().await
    }

    async fn close(&mut self) -> Result<(), Infallible> {
        Ok(())
    }
}
