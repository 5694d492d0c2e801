//! What the MCP conformance suite expects a server to offer. The suite fixes the names and texts.

mod forms;
mod prompts;
mod questions;
mod resources;
mod tools;

use toolcell_sdk::Content;

const PIXEL: &[u8] = include_bytes!("pixel.png");

fn image() -> Content {
    Content::image(PIXEL, "image/png")
}
