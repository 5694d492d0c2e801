//! The resources.

use serde_json::json;
use toolcell_sdk::{Context, resource, tool};

const WATCHED: &str = "test://watched-resource";

/// Fixed text.
#[resource(uri = "test://static-text", mime_type = "text/plain")]
fn static_text() -> &'static str {
    "This is the content of the static text resource."
}

/// A fixed picture.
#[resource(uri = "test://static-binary", mime_type = "image/png")]
fn static_binary() -> &'static [u8] {
    crate::PIXEL
}

/// Text to subscribe to.
#[resource(uri = "test://watched-resource", mime_type = "text/plain")]
fn watched_resource() -> &'static str {
    "This resource is being watched."
}

/// Announces that the watched resource has changed.
#[tool]
fn test_trigger_resource_update(context: &Context) -> &'static str {
    context.resource_updated(WATCHED);
    "Resource update announced."
}

/// Data about an id.
#[resource(uri = "test://template/{id}/data", mime_type = "application/json")]
fn template_data(id: &str) -> String {
    json!({ "id": id, "templateTest": true, "data": format!("Data for ID: {id}") }).to_string()
}
