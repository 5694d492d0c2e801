//! The HTTP+SSE transport of 2024-11-05: one stream carries every answer, and requests are posted to
//! the address that it announces.

use std::sync::Arc;

use http::StatusCode;

use super::response::{Refusal, Response, empty, event, events, read_json};
use super::{App, Request};
use crate::catalog::Caller;
use crate::mcp::connection::Connection;
use crate::mcp::outlet::outlet;
use crate::support::lock;

pub const MESSAGES_PATH: &str = "/messages";

pub fn open(app: &Arc<App>, caller: Arc<Caller>) -> Result<Response, Refusal> {
    let (outlet, inlet) = outlet();
    let id = app.sessions.insert(Arc::new(Connection::open(
        &app.server,
        caller,
        Some(outlet.clone()),
    )))?;
    let endpoint = event("endpoint", format!("{MESSAGES_PATH}?session_id={id}").as_bytes());
    let app = app.clone();
    tokio::spawn(async move {
        outlet.closed().await;
        app.sessions.remove(&id);
    });
    Ok(events(endpoint, inlet, false))
}

pub async fn post(app: &App, request: Request, caller: &Caller) -> Result<Response, Refusal> {
    let (head, body) = request.into_parts();
    let id = head
        .uri
        .query()
        .and_then(|query| query.split('&').find_map(|pair| pair.strip_prefix("session_id=")));
    let id = id.ok_or_else(|| {
        Refusal::new(
            StatusCode::BAD_REQUEST,
            "Post to the address that the stream at /sse announced",
        )
    })?;
    let connection = app.sessions.get(id, caller)?;
    let stream = lock(&connection.session.stream).clone();
    let stream = stream
        .ok_or_else(|| Refusal::new(StatusCode::NOT_FOUND, "The session's stream has closed"))?;
    stream.room().await;
    connection.accept(&read_json(&head, body).await?, &stream).await;
    Ok(empty(StatusCode::ACCEPTED))
}
