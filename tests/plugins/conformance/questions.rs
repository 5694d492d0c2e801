//! Tools that need one or more rounds of answers.

use serde_json::{Map, Value, json};
use toolcell_sdk::{Answer, Context, QuestionKinds, Result, tool};

const STATE: &[u8] = b"asked";

/// Passes a prompt to the client's model.
#[tool]
fn test_sampling(context: &Context, prompt: &str) -> Result<String> {
    Ok(format!("LLM response: {}", context.sample("reply", prompt, 100)?))
}

/// Needs sampling, so that a client without it is refused.
#[tool]
fn test_missing_capability(context: &Context) -> Result<String> {
    greeting(context)
}

/// Reports progress, then asks the user's name.
#[tool]
fn test_streaming_elicitation(context: &Context) -> Result<String> {
    context.progress(0.0, None, Some("About to ask"));
    user_name(context)
}

/// Asks the user's name and greets them.
#[tool]
fn test_input_required_result_elicitation(context: &Context) -> Result<String> {
    Ok(format!("Hello, {}!", user_name(context)?))
}

/// Asks the client's model for the capital of France.
#[tool]
fn test_input_required_result_sampling(context: &Context) -> Result<String> {
    Ok(context.sample("capital_question", "What is the capital of France?", 100)?)
}

/// Lists the client's roots.
#[tool]
fn test_input_required_result_list_roots(context: &Context) -> Result<String> {
    let uris = Vec::from_iter(context.roots("client_roots")?.into_iter().map(|root| root.uri));
    Ok(format!("Roots: {}", uris.join(", ")))
}

/// Asks for confirmation, and checks that its state comes back.
#[tool]
fn test_input_required_result_request_state(context: &Context) -> Result<String> {
    let returned = context.state();
    context.set_state(STATE);
    let confirmed = field(context, "confirm", "Please confirm", "ok", "boolean")?;
    if returned.as_deref() != Some(STATE) {
        return Err("the state did not come back".into());
    }
    Ok(format!("state-ok, confirmed: {confirmed}"))
}

/// Keeps state across a question, for the client to tamper with.
#[tool]
fn test_input_required_result_tampered_state(context: &Context) -> Result<String> {
    test_input_required_result_request_state(context)
}

/// Asks the user, the model and the client at once.
#[tool]
fn test_input_required_result_multiple_inputs(context: &Context) -> Result<String> {
    ask_together(context, |_| true)
}

/// Asks only what the client can answer.
#[tool]
fn test_input_required_result_capabilities(context: &Context) -> Result<String> {
    ask_together(context, |kind| context.can_ask(kind))
}

/// Asks two questions, one after the other.
#[tool]
fn test_input_required_result_multi_round(context: &Context) -> Result<String> {
    let name = field(context, "step1", "Step 1: What is your name?", "name", "string")?;
    let color = field(context, "step2", "Step 2: What is your favorite color?", "color", "string")?;
    Ok(format!("{name} likes {color}."))
}

fn ask_together(context: &Context, wanted: impl Fn(QuestionKinds) -> bool) -> Result<String> {
    let answers = [
        wanted(QuestionKinds::ELICIT).then(|| user_name(context)),
        wanted(QuestionKinds::SAMPLE).then(|| greeting(context)),
        wanted(QuestionKinds::ROOTS).then(|| test_input_required_result_list_roots(context)),
    ];
    let answers: Vec<_> = answers.into_iter().flatten().collect::<Result<_>>()?;
    Ok(format!("Answers: {}", answers.join("; ")))
}

fn user_name(context: &Context) -> Result<String> {
    field(context, "user_name", "What is your name?", "name", "string")
}

fn greeting(context: &Context) -> Result<String> {
    Ok(context.sample("greeting", "Generate a greeting", 50)?)
}

/// Shows a form of one field, and gives its value as text.
pub fn field(
    context: &Context,
    key: &str,
    message: &str,
    name: &str,
    kind: &str,
) -> Result<String> {
    let schema =
        json!({ "type": "object", "properties": { name: { "type": kind } }, "required": [name] });
    let Answer::Accepted(form) = context.elicit_with_schema::<Map<_, _>>(key, message, schema)?
    else {
        return Err("the user did not answer".into());
    };
    Ok(match form.get(name).ok_or(format!("the answer has no {name}"))? {
        Value::String(text) => text.clone(),
        value => value.to_string(),
    })
}
