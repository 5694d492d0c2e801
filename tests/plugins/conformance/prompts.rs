//! The prompts.

use toolcell_sdk::{Content, Context, Filled, Message, Result, prompt};

use crate::{image, questions};

/// A prompt with no arguments.
#[prompt]
fn test_simple_prompt() -> &'static str {
    "This is a simple prompt for testing."
}

/// A prompt that repeats its arguments.
#[prompt]
fn test_prompt_with_arguments(
    /// First test argument
    #[complete(words)]
    arg1: &str,
    /// Second test argument
    arg2: &str,
) -> String {
    format!("Prompt with arguments: arg1='{arg1}', arg2='{arg2}'")
}

fn words(typed: &str, _: &Filled) -> Result<Vec<String>> {
    let words = ["paris", "park", "party", "test"].into_iter();
    Ok(words.filter(|word| word.starts_with(typed)).map(String::from).collect())
}

/// A prompt that holds a resource.
#[prompt]
fn test_prompt_with_embedded_resource(
    /// URI of the resource to embed
    #[rename("resourceUri")]
    uri: &str,
) -> Vec<Message> {
    let resource = Content::resource(uri, "text/plain", "Embedded resource content for testing.");
    vec![Message::user(resource), Message::user("Please process the embedded resource above.")]
}

/// A prompt that holds a picture.
#[prompt]
fn test_prompt_with_image() -> Vec<Message> {
    vec![Message::user(image()), Message::user("Please analyze the image above.")]
}

/// A prompt that asks the user first.
#[prompt]
fn test_input_required_result_prompt(context: &Context) -> Result<String> {
    let message = "What context should the prompt use?";
    questions::field(context, "user_context", message, "context", "string")
}
