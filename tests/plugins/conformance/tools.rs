//! Tools that ask no questions.

use std::time::Duration;

use toolcell_sdk::{Content, Context, Level, Listing, tool};

use crate::image;

/// Long enough for the client to see each notification arrive by itself.
const PAUSE: Duration = Duration::from_millis(50);

/// Returns text.
#[tool]
fn test_simple_text() -> &'static str {
    "This is a simple text response for testing."
}

/// Returns a picture.
#[tool]
fn test_image_content() -> Content {
    image()
}

/// Returns a sound.
#[tool]
fn test_audio_content() -> Content {
    Content::audio(include_bytes!("silence.wav"), "audio/wav")
}

/// Returns a resource.
#[tool]
fn test_embedded_resource() -> Content {
    let text = "This is an embedded resource content.";
    Content::resource("test://embedded-resource", "text/plain", text)
}

/// Returns text, a picture and a resource.
#[tool]
fn test_multiple_content_types() -> Vec<Content> {
    let json = r#"{"test":"data","value":123}"#;
    vec![
        Content::text("Multiple content types test:"),
        image(),
        Content::resource("test://mixed-content-resource", "application/json", json),
    ]
}

/// Fails.
#[tool]
fn test_error_handling() -> Result<(), &'static str> {
    Err("This tool intentionally returns an error for testing")
}

/// Reports progress three times.
#[tool]
fn test_tool_with_progress(context: &Context) -> &'static str {
    for done in [0.0, 50.0, 100.0] {
        context.progress(done, Some(100.0), None);
        std::thread::sleep(PAUSE);
    }
    "Progress reported."
}

/// Logs three messages.
#[tool]
fn test_tool_with_logging(context: &Context) -> &'static str {
    for message in ["Tool execution started", "Tool processing data", "Tool execution completed"] {
        context.log(Level::Info, message);
        std::thread::sleep(PAUSE);
    }
    "Messages logged."
}

/// Logs a message, which only a client that asked for logs may receive.
#[tool]
fn test_logging_tool(context: &Context) -> &'static str {
    context.log(Level::Info, "Only for clients that set a level");
    "Message logged."
}

/// Announces that the tools have changed.
#[tool]
fn test_trigger_tool_change(context: &Context) -> &'static str {
    context.list_changed(Listing::Tools);
    "Tool change announced."
}

/// Announces that the prompts have changed.
#[tool]
fn test_trigger_prompt_change(context: &Context) -> &'static str {
    context.list_changed(Listing::Prompts);
    "Prompt change announced."
}

/// Takes a contact, under a schema that uses much of JSON Schema 2020-12.
#[tool(input_schema = include_str!("contact.schema.json"))]
fn json_schema_2020_12_tool(#[default("nobody")] name: &str) -> String {
    format!("Contact received: {name}")
}

/// Returns a parameter that HTTP clients must repeat in a header.
#[tool]
fn test_header_parameter(#[schemars(extend("x-mcp-header" = "Region"))] region: String) -> String {
    region
}
