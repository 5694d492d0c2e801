//! One use of each feature that is timed without a peer.

use schemars::JsonSchema;
use serde::Deserialize;
use toolcell_sdk::{Answer, Context, Result, http, prompt, resource, tool};

/// Returns the text of a file.
#[tool]
fn read(path: &str) -> Result<String> {
    Ok(std::fs::read_to_string(path)?)
}

/// Returns the text at a URL.
#[tool]
fn download(url: &str) -> Result<String> {
    Ok(String::from_utf8(http::Request::new("GET", url).send()?.body)?)
}

/// A word, repeated.
#[resource(uri = "bench://{word}/{times}")]
fn repeated(word: &str, times: usize) -> String {
    word.repeat(times)
}

/// Asks for a review of a text.
#[prompt]
fn review(text: &str) -> String {
    format!("Review this: {text}")
}

#[derive(Deserialize, JsonSchema)]
struct Reply {
    text: String,
}

/// Returns what the user answers.
#[tool]
fn ask(context: &Context) -> Result<String> {
    match context.elicit("reply", "What do you say?")? {
        Answer::Accepted(Reply { text }) => Ok(text),
        Answer::Declined | Answer::Cancelled => Err("no answer".into()),
    }
}

/// Never returns.
#[tool]
fn spin() {
    loop {
        std::hint::black_box(());
    }
}
