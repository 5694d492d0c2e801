//! MCP's methods, for rmcp.

use std::sync::Arc;

use rmcp::model::*;
use rmcp::service::{RequestContext, SubscriptionContext};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::questions::{Exchange, Retry, Turn};
use super::render::{Block, CallResult, Contents, SERVER_INFO, TOOLCELL, denied};
use super::session::{Session, is_modern};
use super::{changes, listing, search};
use crate::catalog::{Index, Outcome, Served, Snapshot};
use crate::plugin::{Reply, Request};
use crate::sandbox::MOST_URI_BYTES;
use crate::sandbox::bindings::completions::Target;
use crate::sandbox::bindings::prompts::Role;
use crate::sandbox::bindings::types::Error;
use crate::support::lock;
use crate::support::text::excerpt;

const MOST_COMPLETIONS: usize = 100;
const MOST_SUBSCRIPTIONS: usize = 1000;
/// rmcp takes a request whose params are wrong for one of a method that it does not know.
const METHODS_WITH_PARAMS: [&str; 7] = [
    "tools/list",
    "prompts/list",
    "prompts/get",
    "resources/list",
    "resources/templates/list",
    "resources/read",
    "completion/complete",
];
const LEGACY_METHODS_WITH_PARAMS: [&str; 4] =
    ["initialize", "logging/setLevel", "resources/subscribe", "resources/unsubscribe"];
const MODERN_METHODS_WITH_PARAMS: [&str; 1] = ["subscriptions/listen"];

type Context = RequestContext<RoleServer>;
type Answer<T> = Result<T, ErrorData>;

pub struct Handler(pub Arc<Session>);

fn version(context: &Context) -> ProtocolVersion {
    context.protocol_version().unwrap_or(ProtocolVersion::V_2025_03_26)
}

/// Through text, because a `Value` cannot replay an integer above 64 bits into rmcp's types.
fn typed<T: DeserializeOwned>(result: &impl Serialize) -> Answer<T> {
    let typed = serde_json::to_vec(result).and_then(|json| serde_json::from_slice(&json));
    typed.map_err(|error| {
        ErrorData::internal_error(format!("The plugin's answer is not valid MCP: {error}"), None)
    })
}

fn signed<T: DeserializeOwned>(mut result: Value, context: &Context) -> Answer<T> {
    if is_modern(&version(context)) {
        result["_meta"] = json!({ SERVER_INFO: TOOLCELL });
    }
    typed(&result)
}

/// Prompts, resources and completions have no `isError`, so their failures are JSON-RPC errors.
fn reply(outcome: Outcome, not_found: impl FnOnce() -> ErrorData) -> Answer<Reply> {
    let explained = |text: String| {
        if outcome.denials.is_empty() {
            text
        } else {
            format!("{text}\n{}", denied(&outcome.denials))
        }
    };
    match outcome.reply {
        Ok(Reply::Refused(Error::NotFound)) => Err(not_found()),
        Ok(Reply::Refused(Error::Invalid(text))) => {
            Err(ErrorData::invalid_params(explained(text), None))
        }
        Ok(Reply::Refused(Error::Failed(text))) => {
            Err(ErrorData::internal_error(explained(text), None))
        }
        Ok(reply) => Ok(reply),
        Err(failure) => Err(ErrorData::internal_error(
            explained(failure.message),
            Some(json!({ "toolcell/error": failure.kind.name() })),
        )),
    }
}

impl Handler {
    async fn list<T: DeserializeOwned>(
        &self,
        index: fn(&Snapshot) -> &Index,
        key: &str,
        params: Option<PaginatedRequestParams>,
        context: Context,
    ) -> Answer<T> {
        let snapshot = self.0.server.catalog.settled().await;
        let cursor = params.and_then(|params| params.cursor);
        signed(listing::page(index(&snapshot), &self.0.caller, cursor, key)?, &context)
    }

    /// Waits for loading only while the name is not there yet.
    async fn find(&self, index: fn(&Snapshot) -> &Index, what: &str, name: &str) -> Answer<Served> {
        let caller = &self.0.caller;
        let snapshot = self
            .0
            .server
            .catalog
            .in_turn(|snapshot| index(snapshot).get(name, caller).is_some())
            .await;
        let found = index(&snapshot).get(name, caller).cloned();
        found.ok_or_else(|| {
            ErrorData::invalid_params(index(&snapshot).unknown(what, name, caller), None)
        })
    }

    async fn run(
        &self,
        served: &Served,
        request: Request,
        retry: Retry,
        context: &Context,
    ) -> Answer<Turn> {
        let terms = self.0.terms(
            version(context),
            context.meta.get_progress_token(),
            context.meta.log_level(),
        );
        // Boxed, or every request would be as large as this, a subscription that idles for days too.
        Box::pin(Exchange { session: &self.0, context, served, terms }.run(request, retry)).await
    }

    async fn call(&self, params: CallToolRequestParams, context: &Context) -> Answer<Turn> {
        let (mut name, mut arguments) =
            (params.name.into_owned(), params.arguments.unwrap_or_default());
        let is_wrapped = self.0.server.searches && name == search::CALL;
        if self.0.server.searches && name == search::SEARCH {
            return Ok(Turn::Done(search::search(
                &*self.0.server.catalog.settled().await,
                &self.0.caller,
                arguments,
            )));
        }
        if is_wrapped {
            search::Wrapped { name, arguments } = match search::unwrap_call(arguments) {
                Ok(wrapped) => wrapped,
                Err(outcome) => return Ok(Turn::Done(*outcome)),
            };
        }
        let served = match self.find(|snapshot| &snapshot.tools, "tool", &name).await {
            // The model chose this name, so the model should see the error.
            Err(unknown) if is_wrapped => {
                return Ok(Turn::Done(Outcome::unrun(Ok(Reply::Refused(Error::Invalid(
                    unknown.message.into(),
                ))))));
            }
            served => served?,
        };
        let request = Request::CallTool {
            name: served.definition().declared.clone(),
            arguments: Value::from(arguments).to_string(),
        };
        self.run(
            &served,
            request,
            Retry { responses: params.input_responses, state: params.request_state },
            context,
        )
        .await
    }
}

impl ServerHandler for Handler {
    fn get_info(&self) -> InitializeResult {
        let capabilities = ServerCapabilities::builder()
            .enable_logging()
            .enable_completions()
            .enable_prompts()
            .enable_prompts_list_changed()
            .enable_resources()
            .enable_resources_list_changed()
            .enable_resources_subscribe()
            .enable_tools()
            .enable_tool_list_changed();
        InitializeResult::new(capabilities.build())
            .with_server_info(Implementation::new(TOOLCELL.name, TOOLCELL.version))
    }

    async fn initialize(
        &self,
        params: InitializeRequestParams,
        context: Context,
    ) -> Answer<InitializeResult> {
        let result = self.negotiate_initialize(&params)?;
        if self.0.version.set(result.protocol_version.clone()).is_err() {
            return Err(ErrorData::invalid_request("This connection is already initialized", None));
        }
        context.peer.set_peer_info(params);
        Ok(result)
    }

    async fn list_tools(
        &self,
        params: Option<PaginatedRequestParams>,
        context: Context,
    ) -> Answer<ListToolsResult> {
        if self.0.server.searches {
            return signed(search::tools(), &context);
        }
        self.list(|snapshot| &snapshot.tools, "tools", params, context).await
    }

    async fn list_prompts(
        &self,
        params: Option<PaginatedRequestParams>,
        context: Context,
    ) -> Answer<ListPromptsResult> {
        self.list(|snapshot| &snapshot.prompts, "prompts", params, context).await
    }

    async fn list_resources(
        &self,
        params: Option<PaginatedRequestParams>,
        context: Context,
    ) -> Answer<ListResourcesResult> {
        self.list(|snapshot| &snapshot.resources, "resources", params, context).await
    }

    async fn list_resource_templates(
        &self,
        params: Option<PaginatedRequestParams>,
        context: Context,
    ) -> Answer<ListResourceTemplatesResult> {
        self.list(|snapshot| &snapshot.templates, "resourceTemplates", params, context).await
    }

    /// rmcp needs it only to check the headers that repeat arguments.
    fn get_tool(&self, name: &str) -> Option<Tool> {
        let snapshot = self.0.server.catalog.snapshot();
        let served = snapshot
            .tools
            .get(name, &self.0.caller)
            .filter(|served| served.definition().mirrors_headers())?;
        typed(&served.listed()).ok()
    }

    async fn call_tool(
        &self,
        params: CallToolRequestParams,
        context: Context,
    ) -> Answer<CallToolResponse> {
        match self.call(params, &context).await? {
            Turn::Ask(questions) => {
                signed(questions, &context).map(CallToolResponse::InputRequired)
            }
            Turn::Done(outcome) => {
                typed(&CallResult::new(outcome, version(&context))).map(CallToolResponse::Complete)
            }
        }
    }

    async fn get_prompt(
        &self,
        params: GetPromptRequestParams,
        context: Context,
    ) -> Answer<GetPromptResponse> {
        let served = self.find(|snapshot| &snapshot.prompts, "prompt", &params.name).await?;
        let given = params.arguments.into_iter().flatten().filter(|(_, value)| !value.is_null());
        let arguments: Vec<_> = given
            .map(|(name, value)| {
                (name, value.as_str().map_or_else(|| value.to_string(), Into::into))
            })
            .collect();
        let mut missing = served.definition().required_arguments();
        missing.retain(|required| arguments.iter().all(|(name, _)| name != required));
        if !missing.is_empty() {
            return Err(ErrorData::invalid_params(
                format!("Missing required arguments: {}", missing.join(", ")),
                None,
            ));
        }
        let request = Request::GetPrompt { name: served.definition().declared.clone(), arguments };
        let retry = Retry { responses: params.input_responses, state: params.request_state };
        let outcome = match self.run(&served, request, retry, &context).await? {
            Turn::Ask(questions) => {
                return signed(questions, &context).map(GetPromptResponse::InputRequired);
            }
            Turn::Done(outcome) => outcome,
        };
        let not_found =
            || ErrorData::invalid_params(format!("Unknown prompt: {}", served.name), None);
        let Reply::Prompt(prompt) = reply(outcome, not_found)? else {
            unreachable!("a prompt was asked for")
        };
        let messages = prompt.messages.iter().map(|message| {
            let role = if message.role == Role::User { "user" } else { "assistant" };
            json!({ "role": role, "content": Block(&message.content, &version(&context)) })
        });
        let result =
            json!({ "description": prompt.description, "messages": Value::from_iter(messages) });
        signed(result, &context).map(GetPromptResponse::Complete)
    }

    async fn read_resource(
        &self,
        params: ReadResourceRequestParams,
        context: Context,
    ) -> Answer<ReadResourceResponse> {
        let uri = &params.uri;
        let not_found = || {
            ErrorData::resource_not_found(
                format!("Resource not found: {}", excerpt(uri, 200)),
                Some(json!({ "uri": uri })),
            )
        };
        let snapshot = self.0.server.catalog.in_turn(|_| false).await;
        let served = snapshot
            .resource(uri)
            .filter(|served| self.0.caller.sees(&served.plugin.name))
            .ok_or_else(not_found)?;
        let retry = Retry { responses: params.input_responses, state: params.request_state };
        let outcome = match self
            .run(served, Request::ReadResource { uri: uri.clone() }, retry, &context)
            .await?
        {
            Turn::Ask(questions) => {
                return signed(questions, &context).map(ReadResourceResponse::InputRequired);
            }
            Turn::Done(outcome) => outcome,
        };
        let Reply::Resource(contents) = reply(outcome, not_found)? else {
            unreachable!("a resource was asked for")
        };
        let contents: Vec<Contents> = contents.iter().map(Contents).collect();
        signed(json!({ "contents": contents }), &context).map(ReadResourceResponse::Complete)
    }

    async fn complete(
        &self,
        params: CompleteRequestParams,
        context: Context,
    ) -> Answer<CompleteResult> {
        let (served, target) = match params.r#ref {
            Reference::Prompt(prompt) => {
                let served =
                    self.find(|snapshot| &snapshot.prompts, "prompt", &prompt.name).await?;
                (served.clone(), Target::Prompt(served.definition().declared.clone()))
            }
            Reference::Resource(template) => (
                self.find(|snapshot| &snapshot.templates, "resource template", &template.uri)
                    .await?,
                Target::Template(template.uri),
            ),
            _ => {
                return Err(ErrorData::invalid_params(
                    "Only prompts and resource templates are completed",
                    None,
                ));
            }
        };
        let others =
            params.context.and_then(|known| known.arguments).into_iter().flatten().collect();
        let request = Request::Complete {
            target,
            argument: params.argument.name,
            typed: params.argument.value,
            others,
        };
        let Turn::Done(outcome) = self.run(&served, request, Retry::default(), &context).await?
        else {
            unreachable!("a completion cannot ask")
        };
        let not_found = || ErrorData::invalid_params("There is no such argument to complete", None);
        let Reply::Completions(values) = reply(outcome, not_found)? else {
            unreachable!("completions were asked for")
        };
        let shown = &values[..values.len().min(MOST_COMPLETIONS)];
        signed(
            json!({ "completion": { "values": shown, "total": values.len(), "hasMore": shown.len() < values.len() } }),
            &context,
        )
    }

    async fn set_level(&self, params: SetLevelRequestParams, _: Context) -> Answer<()> {
        *lock(&self.0.log_level) = params.level;
        Ok(())
    }

    async fn subscribe(&self, params: SubscribeRequestParams, _: Context) -> Answer<()> {
        let mut subscriptions = lock(&self.0.subscriptions);
        if subscriptions.len() >= MOST_SUBSCRIPTIONS || params.uri.len() > MOST_URI_BYTES {
            let why = format!(
                "A session may subscribe to {MOST_SUBSCRIPTIONS} URIs of up to {MOST_URI_BYTES} bytes"
            );
            return Err(ErrorData::invalid_params(why, None));
        }
        subscriptions.insert(params.uri);
        Ok(())
    }

    async fn unsubscribe(&self, params: UnsubscribeRequestParams, _: Context) -> Answer<()> {
        lock(&self.0.subscriptions).remove(&params.uri);
        Ok(())
    }

    fn accepted_subscription_filter(
        &self,
        requested: &SubscriptionFilter,
    ) -> Option<SubscriptionFilter> {
        changes::expect_listener(&self.0);
        Some(requested.clone())
    }

    async fn listen(&self, subscription: SubscriptionContext) -> Answer<()> {
        changes::listen(&self.0, subscription).await;
        Ok(())
    }

    async fn on_custom_request(
        &self,
        request: CustomRequest,
        context: Context,
    ) -> Answer<CustomResult> {
        let method = excerpt(&request.method, 200);
        let of_era: &[&str] = match is_modern(&version(&context)) {
            true => &MODERN_METHODS_WITH_PARAMS,
            false => &LEGACY_METHODS_WITH_PARAMS,
        };
        Err(match METHODS_WITH_PARAMS.iter().chain(of_era).any(|known| *known == method) {
            true => ErrorData::invalid_params(format!("Invalid params for {method}"), None),
            false => ErrorData::new(
                ErrorCode::METHOD_NOT_FOUND,
                format!("Method not found: {method}"),
                None,
            ),
        })
    }
}
