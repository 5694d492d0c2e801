//! A request that may take several rounds, because the plugin has questions.
//!
//! The plugin returns its questions and is called again with the answers, so no instance waits on a
//! person. A modern client gets `input_required` and repeats its request; an older one gets a real
//! request from us.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rmcp::model::{
    ClientCapabilities, CustomNotification, CustomRequest, InputRequest, InputResponses,
    ProtocolVersion, RequestId,
};
use rmcp::service::{PeerRequestOptions, RequestContext};
use rmcp::{ErrorData, RoleServer};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::mend;
use super::outlet::Outlet;
use super::session::{Session, Terms, is_modern, notification};
use crate::catalog::{Outcome, Served};
use crate::config::Ask;
use crate::plugin::{Question, Reply, Request, question_kind};
use crate::sandbox::bindings::types::{Context, Error, QuestionKinds};
use crate::support::digest::Digest;

const MOST_ROUNDS: u32 = 10;
/// How long a person has to answer.
const PATIENCE: Duration = Duration::from_secs(15 * 60);

/// What a modern client sends when it repeats a request.
#[derive(Default)]
pub struct Retry {
    pub responses: Option<InputResponses>,
    pub state: Option<String>,
}

pub enum Turn {
    Done(Outcome),
    /// An `input_required` result.
    Ask(Value),
}

/// What the earlier rounds have left.
#[derive(Default, Serialize, Deserialize)]
struct History {
    round: u32,
    /// Base64.
    state: Option<String>,
    answers: BTreeMap<String, String>,
    /// The questions that are open.
    asked: Vec<(String, Ask)>,
}

#[derive(Serialize, Deserialize)]
struct Sealed {
    history: History,
    plugin: Digest,
    expires: SystemTime,
}

/// Withdraws a question when nobody waits for its answer any more, so that its dialog closes.
struct OpenQuestion<'a> {
    id: RequestId,
    outlet: Option<&'a Outlet>,
}

impl Drop for OpenQuestion<'_> {
    fn drop(&mut self) {
        if let Some(outlet) = self.outlet {
            let params = json!({ "requestId": self.id });
            outlet.notify(&notification("notifications/cancelled", Some(params)));
        }
    }
}

/// One request of a client, on its way to one plugin.
pub struct Exchange<'a> {
    pub session: &'a Session,
    pub context: &'a RequestContext<RoleServer>,
    pub served: &'a Served,
    pub terms: Terms,
}

impl Exchange<'_> {
    pub async fn run(&self, request: Request, retry: Retry) -> Result<Turn, ErrorData> {
        let outlet = self.context.extensions.get::<Outlet>();
        let dropped = async {
            match outlet {
                Some(outlet) => outlet.closed().await,
                None => std::future::pending().await,
            }
        };
        // rmcp only signals a cancellation. It is dropping the rounds that stops the guest.
        tokio::select! {
            biased;
            () = self.context.ct.cancelled() => {}
            () = dropped => {}
            turn = self.rounds(request, retry) => return turn,
        }
        Err(ErrorData::internal_error("The request was cancelled", None))
    }

    async fn rounds(&self, request: Request, retry: Retry) -> Result<Turn, ErrorData> {
        if self.served.plugin.settings.grants.ask.is_empty() && retry.state.is_none() {
            return Ok(Turn::Done(self.invoke(request, &History::default()).await));
        }
        let mut history = self.resume(&request, retry)?;
        loop {
            let mut outcome = self.invoke(request.clone(), &history).await;
            let Ok(Reply::Questions { questions, state }) = &mut outcome.reply else {
                return Ok(Turn::Done(outcome));
            };
            questions.iter_mut().for_each(|question| mend::form(&mut question.params));
            let questions = std::mem::take(questions);
            history.round += 1;
            history.state = state.as_ref().map(|state| BASE64_STANDARD.encode(state));
            history.asked =
                questions.iter().map(|question| (question.key.clone(), question.ask)).collect();

            let lacking =
                questions.iter().find_map(|question| self.lacks(question.ask, &question.params));
            let refusal = match (lacking, is_modern(&self.terms.version)) {
                _ if history.round > MOST_ROUNDS => {
                    format!("The plugin was still asking questions after {MOST_ROUNDS} rounds.")
                }
                (Some(needed), true) => {
                    let needed = serde_json::from_value(needed).expect("these are capabilities");
                    return Err(ErrorData::missing_required_client_capability(needed));
                }
                (Some(needed), false) => format!(
                    "The plugin has a question, but this client lacks the capability {needed}."
                ),
                (None, true) => match questions.iter().find(|question| !is_valid(question)) {
                    None => {
                        return self.input_required(&request, history, questions).map(Turn::Ask);
                    }
                    Some(Question { key, .. }) => format!(
                        "The plugin's question `{key}` is not valid MCP. A form may have only strings, \
                         numbers, booleans and choices; sampling needs messages and maxTokens."
                    ),
                },
                (None, false) => match self.ask_all(questions, &mut history).await {
                    Ok(()) => continue,
                    Err(why) => format!("The plugin's question got no answer: {why}."),
                },
            };
            return Ok(Turn::Done(Outcome {
                reply: Ok(Reply::Refused(Error::Failed(refusal))),
                ..outcome
            }));
        }
    }

    /// One round, with what the plugin says meanwhile passed on to the client.
    async fn invoke(&self, request: Request, history: &History) -> Outcome {
        let granted = self.served.plugin.settings.grants.ask.iter().copied();
        let usable = granted.filter(|ask| self.lacks(*ask, &Map::new()).is_none());
        let context = Context {
            answers: history.answers.clone().into_iter().collect(),
            state: history.state.as_ref().and_then(|state| BASE64_STANDARD.decode(state).ok()),
            can_ask: usable.map(question_kind).fold(QuestionKinds::empty(), |all, kind| all | kind),
        };
        let (sender, mut said) = tokio::sync::mpsc::unbounded_channel();
        let listener = self.terms.listener(move |method, params| {
            drop(sender.send(CustomNotification::new(method, Some(params))))
        });
        let notify = async |mut notification: CustomNotification| {
            if let Some(outlet) = self.context.extensions.get::<Outlet>() {
                notification.extensions.insert(outlet.clone());
            }
            // A client that has gone cancels the call by another way.
            let _ = self.context.peer.send_notification(notification.into()).await;
        };
        let mut call = std::pin::pin!(self.session.server.catalog.invoke(
            self.served,
            &self.session.caller,
            request,
            context,
            listener
        ));
        let outcome = loop {
            tokio::select! {
                outcome = &mut call => break outcome,
                Some(notification) = said.recv() => notify(notification).await,
            }
        };
        while let Ok(notification) = said.try_recv() {
            notify(notification).await;
        }
        outcome
    }

    /// The capability that the client would need to answer this, if it lacks one.
    fn lacks(&self, ask: Ask, params: &Map<String, Value>) -> Option<Value> {
        let ClientCapabilities { elicitation, sampling, roots, .. } =
            self.context.client_capabilities().unwrap_or_default();
        let since = |version| self.terms.version >= version;
        let (has, needed) = match ask {
            Ask::Roots => (roots.is_some(), json!({ "roots": {} })),
            Ask::Model if params.contains_key("tools") => (
                sampling.is_some_and(|sampling| sampling.tools.is_some()),
                json!({ "sampling": { "tools": {} } }),
            ),
            Ask::Model => (sampling.is_some(), json!({ "sampling": {} })),
            Ask::User if params.get("mode").is_some_and(|mode| mode == "url") => (
                elicitation.is_some_and(|modes| modes.url.is_some()),
                json!({ "elicitation": { "url": {} } }),
            ),
            Ask::User => {
                let fields = params
                    .get("requestedSchema")
                    .and_then(|schema| schema["properties"].as_object());
                let has_choices = fields
                    .is_some_and(|fields| fields.values().any(|field| field["type"] == "array"));
                let needs = if has_choices {
                    ProtocolVersion::V_2025_11_25
                } else {
                    ProtocolVersion::V_2025_06_18
                };
                let has_forms =
                    elicitation.is_some_and(|modes| modes.form.is_some() || modes.url.is_none());
                (has_forms && since(needs), json!({ "elicitation": {} }))
            }
        };
        (!has).then_some(needed)
    }

    /// The method and params of a question, with the name of the plugin that asks it.
    fn worded(&self, Question { ask, mut params, .. }: Question) -> (&'static str, Value) {
        let plugin = &self.served.plugin.name;
        params.insert("_meta".into(), json!({ "toolcell/plugin": plugin }));
        if let Some(Value::String(message)) = params.get_mut("message") {
            *message = format!("[{plugin}] {message}");
        }
        (method(ask), params.into())
    }

    async fn ask_all(&self, questions: Vec<Question>, history: &mut History) -> Result<(), String> {
        for question in questions {
            let key = question.key.clone();
            let (method, params) = self.worded(question);
            let mut request = CustomRequest::new(method, Some(params));
            let outlet = self.context.extensions.get::<Outlet>();
            if let Some(outlet) = outlet {
                request.extensions.insert(outlet.clone());
            }
            let asked = tokio::time::timeout(PATIENCE, async {
                let options = PeerRequestOptions::no_options();
                let sent =
                    self.context.peer.send_cancellable_request(request.into(), options).await?;
                let mut open = OpenQuestion { id: sent.id.clone(), outlet };
                let answer = sent.await_response().await;
                open.outlet = None;
                answer
            });
            let answer = self
                .session
                .closing()
                .run_until_cancelled(asked)
                .await
                .ok_or("the connection is closing")?;
            let answer = answer.map_err(|_| "it timed out")?.map_err(|error| error.to_string())?;
            history.answers.insert(key, json!(answer).to_string());
        }
        Ok(())
    }

    /// What a state is bound to. Key order is the client's whim, so it is no part of that.
    fn binding(&self, request: &Request) -> Digest {
        let mut arguments: Value = serde_json::from_str(&request.arguments()).unwrap_or_default();
        arguments.sort_all_objects();
        Digest::of_parts([
            &self.session.caller.name,
            request.method(),
            &self.served.name,
            &arguments.to_string(),
        ])
    }

    fn input_required(
        &self,
        request: &Request,
        history: History,
        questions: Vec<Question>,
    ) -> Result<Value, ErrorData> {
        let server = &self.session.server;
        let sealed = Sealed {
            history,
            plugin: self.served.plugin.source().digest,
            expires: SystemTime::now() + PATIENCE,
        };
        let keys = &server.catalog.snapshot().config.http.state_keys;
        let state = server
            .sealer
            .seal(keys, self.binding(request), json!(sealed).to_string().into())
            .map_err(|error| {
                tracing::error!("cannot seal a question: {error:#}");
                ErrorData::internal_error("The server's state key cannot be read", None)
            })?;
        let requests = questions.into_iter().map(|question| {
            let key = question.key.clone();
            let (method, params) = self.worded(question);
            (key, json!({ "method": method, "params": params }))
        });
        Ok(
            json!({ "resultType": "input_required", "inputRequests": Value::from_iter(requests), "requestState": state }),
        )
    }

    /// An answer that is missing or ill-formed is left out, so the plugin asks again.
    fn resume(
        &self,
        request: &Request,
        Retry { responses, state }: Retry,
    ) -> Result<History, ErrorData> {
        let (server, plugin) = (&self.session.server, &self.served.plugin);
        let mut history = History::default();
        if let Some(state) = &state {
            let opened = server.sealer.open(
                &server.catalog.snapshot().config.http.state_keys,
                self.binding(request),
                state,
            );
            let sealed = opened.and_then(|plain| serde_json::from_slice::<Sealed>(&plain).ok());
            let sealed = sealed.filter(|sealed| SystemTime::now() < sealed.expires).ok_or_else(|| {
                ErrorData::invalid_params("requestState has expired or is not for this request; begin again without it", None)
            })?;
            if sealed.plugin != plugin.source().digest {
                return Ok(history);
            }
            history = sealed.history;
        }
        for (key, answer) in responses.into_iter().flatten() {
            let was_asked =
                |ask: Ask| state.is_none() || history.asked.contains(&(key.clone(), ask));
            if kind_of(&answer)
                .is_some_and(|ask| plugin.settings.grants.ask.contains(&ask) && was_asked(ask))
            {
                history.answers.insert(key, answer.to_string());
            }
        }
        Ok(history)
    }
}

/// rmcp sends a modern client only what fits its own types.
fn is_valid(question: &Question) -> bool {
    let request = json!({ "method": method(question.ask), "params": question.params });
    serde_json::from_str::<InputRequest>(&request.to_string()).is_ok()
}

fn method(ask: Ask) -> &'static str {
    match ask {
        Ask::User => "elicitation/create",
        Ask::Model => "sampling/createMessage",
        Ask::Roots => "roots/list",
    }
}

fn kind_of(answer: &Value) -> Option<Ask> {
    match answer["action"].as_str() {
        Some("accept" | "decline" | "cancel") => Some(Ask::User),
        _ if answer["roots"].is_array() => Some(Ask::Roots),
        _ => (answer["role"].is_string() && !answer["content"].is_null()).then_some(Ask::Model),
    }
}
