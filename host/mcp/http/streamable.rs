//! Streamable HTTP. A legacy client gets a session, which is a [`Connection`] like any other
//! transport's; a modern request stands alone and goes to rmcp's service.

use std::sync::Arc;

use bytes::Bytes;
use http::header::{ACCEPT, ALLOW};
use http::request::Parts;
use http::{HeaderValue, Method, StatusCode};
use http_body_util::Full;
use rmcp::model::ProtocolVersion;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::response::{COMMENT, Refusal, Response, answer, empty, events, read_json};
use super::{App, Request};
use crate::catalog::Caller;
use crate::mcp::connection::Connection;
use crate::mcp::direct::DirectCall;
use crate::mcp::handler::Handler;
use crate::mcp::outlet::outlet;
use crate::mcp::session::Session;
use crate::mcp::{MOST_MESSAGE_BYTES, mend};
use crate::support::lock;
use crate::support::turn::first_turn;

const SESSION: &str = "mcp-session-id";
const METHOD: &str = "mcp-method";
const VERSION: &str = "mcp-protocol-version";

/// The header's value, if there is just one.
fn header<'a>(head: &'a Parts, name: &str) -> Option<&'a str> {
    let mut values = head.headers.get_all(name).iter();
    values.next().filter(|_| values.next().is_none())?.to_str().ok()
}

pub async fn respond(
    app: &App,
    request: Request,
    caller: Arc<Caller>,
) -> Result<Response, Refusal> {
    let (head, body) = request.into_parts();
    let body =
        if head.method == Method::POST { read_json(&head, body).await? } else { Bytes::new() };
    let is_legacy = header(&head, VERSION).is_none_or(|named| {
        ProtocolVersion::KNOWN_VERSIONS
            .iter()
            .any(|version| version.has_initialize() && version.as_str() == named)
    });
    let outline = || serde_json::from_slice::<Outline>(&body).ok();
    if is_legacy && let Some(id) = header(&head, SESSION) {
        return in_session(app, &head.method, id, &body, &caller).await;
    }
    // A modern request names its method in a header, and is spared this reading.
    let may_be_legacy =
        is_legacy || header(&head, METHOD).is_none_or(|method| method == "initialize");
    match may_be_legacy.then(outline).flatten() {
        Some(Outline { method, params })
            if method == "initialize" && (is_legacy || params.version.is_some()) =>
        {
            Box::pin(initialize(app, &body, caller)).await
        }
        Some(Outline { params, .. }) if is_legacy && params.meta.version.is_none() => {
            Err(Refusal::new(
                StatusCode::BAD_REQUEST,
                "Send `initialize` first, and then the Mcp-Session-Id header of its response with each request",
            ))
        }
        _ => Ok(stateless(app, head, body, caller).await),
    }
}

/// What tells the eras apart in a message that has no session.
#[derive(Deserialize)]
struct Outline {
    method: String,
    #[serde(default)]
    params: Params,
}

#[derive(Default, Deserialize)]
struct Params {
    #[serde(rename = "protocolVersion")]
    version: Option<IgnoredAny>,
    #[serde(default, rename = "_meta")]
    meta: Meta,
}

#[derive(Default, Deserialize)]
struct Meta {
    #[serde(rename = "io.modelcontextprotocol/protocolVersion")]
    version: Option<IgnoredAny>,
}

async fn post(connection: &Connection, message: &[u8]) -> impl Future<Output = Response> + use<> {
    let (outlet, inlet) = outlet();
    connection.accept(message, &outlet).await;
    answer(inlet)
}

async fn initialize(app: &App, message: &[u8], caller: Arc<Caller>) -> Result<Response, Refusal> {
    let connection = Arc::new(Connection::open(&app.server, caller, None));
    let mut response = post(&connection, message).await.await;
    if connection.session.version.get().is_some() {
        let id = app.sessions.insert(connection)?;
        response
            .headers_mut()
            .insert(SESSION, HeaderValue::from_str(&id).expect("an id is hex digits"));
    }
    Ok(response)
}

async fn in_session(
    app: &App,
    method: &Method,
    id: &str,
    message: &[u8],
    caller: &Caller,
) -> Result<Response, Refusal> {
    let connection = app.sessions.get(id, caller)?;
    match *method {
        Method::POST => {
            let response = post(&connection, message).await;
            // Ending the session must end this call too, which it could not while it is held here.
            drop(connection);
            Ok(response.await)
        }
        Method::GET => {
            let (outlet, inlet) = outlet();
            lock(&connection.session.stream).replace(outlet);
            Ok(events(COMMENT, inlet, false))
        }
        Method::DELETE => {
            app.sessions.remove(id);
            Ok(empty(StatusCode::OK))
        }
        _ => Err(Refusal::new(StatusCode::METHOD_NOT_ALLOWED, "/mcp does not take that method")
            .with(ALLOW, "GET, POST, DELETE")),
    }
}

async fn stateless(app: &App, head: Parts, message: Bytes, caller: Arc<Caller>) -> Response {
    let session = Session::new(&app.server, caller, None);
    if let Some(call) =
        DirectCall::decode(&message, &session).filter(|call| headers_agree(&head, call))
    {
        let (outlet, inlet) = outlet();
        if let Err(rest) = first_turn(Box::pin(call.answer(session, outlet.clone()))).await {
            tokio::spawn(async move {
                tokio::select! { () = rest => {}, () = outlet.closed() => {} }
            });
        }
        return answer(inlet).await;
    }
    // Boxed, or every request would carry the room that this one needs.
    Box::pin(through_rmcp(app, head, message, session)).await
}

async fn through_rmcp(
    app: &App,
    mut head: Parts,
    message: Bytes,
    session: Arc<Session>,
) -> Response {
    if header(&head, METHOD) == Some("tools/call") {
        // Or rmcp could not check the headers that repeat the tool's arguments.
        app.server
            .catalog
            .when(|snapshot| {
                header(&head, "mcp-name")
                    .is_some_and(|name| snapshot.tools.get(name, &session.caller).is_some())
            })
            .await;
    }
    // No other route asks for this header, and curl does not send it.
    head.headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
    let message = mend::null_arguments(&message).map_or(message, Bytes::from);
    // `guard` has checked Host and Origin.
    let config = StreamableHttpServerConfig::default()
        .disable_allowed_hosts()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .with_max_request_body_bytes(MOST_MESSAGE_BYTES);
    let service = StreamableHttpService::new(
        move || Ok(Handler(session.clone())),
        Arc::new(NeverSessionManager::default()),
        config,
    );
    service.handle(http::Request::from_parts(head, Full::new(message))).await
}

/// Anything else is for rmcp to accept or refuse.
fn headers_agree(head: &Parts, call: &DirectCall) -> bool {
    header(head, VERSION) == Some(ProtocolVersion::V_2026_07_28.as_str())
        && header(head, METHOD) == Some("tools/call")
        && header(head, "mcp-name") == Some(&call.served.name)
        && !call.served.definition().mirrors_headers()
}
