//! Asking the user, the model and the client.
//!
//! A plugin never waits for an answer. An unanswered question ends the call, and the host makes
//! the same call again once it has the answer, so ask first and act last.

use std::fmt;

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::bindings::types::Question;
use crate::{Context, schema};

/// The answer is not there yet. Pass this on with `?`, and the call is made again when it is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct NeedsInput;

impl fmt::Display for NeedsInput {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("the client has yet to answer a question")
    }
}

impl std::error::Error for NeedsInput {}

/// What a user did with a form.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Answer<T> {
    /// Filled it in.
    Accepted(T),
    /// Said no.
    Declined,
    /// Dismissed it without choosing.
    Cancelled,
}

/// A folder that the client works in. Knowing of it grants no access to it.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
pub struct Root {
    /// A `file://` URI.
    pub uri: String,
    /// A name for people.
    pub name: Option<String>,
}

/// Each question has a `key`, which must be unique within the call and the same in every round.
/// To ask several at once, ask them all before applying `?` to the first.
impl Context {
    /// Asks the user to fill in a `T`: a struct of strings, numbers, booleans and plain enums.
    pub fn elicit<T: DeserializeOwned + JsonSchema>(
        &self,
        key: &str,
        message: &str,
    ) -> Result<Answer<T>, NeedsInput> {
        self.elicit_with_schema(key, message, schema::form_schema::<T>())
    }

    /// Asks the user to fill in a form whose schema is known only at run time.
    pub fn elicit_with_schema<T: DeserializeOwned>(
        &self,
        key: &str,
        message: &str,
        schema: Value,
    ) -> Result<Answer<T>, NeedsInput> {
        let params = json!({ "message": message, "requestedSchema": schema });
        self.ask(key, Question::Elicit(params.to_string()), |result| {
            match result["action"].as_str()? {
                "accept" => {
                    let nothing = json!({});
                    let content = result.get("content").filter(|content| !content.is_null());
                    T::deserialize(content.unwrap_or(&nothing)).ok().map(Answer::Accepted)
                }
                "decline" => Some(Answer::Declined),
                "cancel" => Some(Answer::Cancelled),
                _ => None,
            }
        })
    }

    /// Asks the client's model, and gives the text of its reply.
    pub fn sample(&self, key: &str, prompt: &str, max_tokens: u32) -> Result<String, NeedsInput> {
        let message = json!({ "role": "user", "content": { "type": "text", "text": prompt } });
        let params = json!({ "messages": [message], "maxTokens": max_tokens });
        self.ask(key, Question::Sample(params.to_string()), |result| match &result["content"] {
            Value::Array(blocks) => {
                Some(blocks.iter().filter_map(|block| block["text"].as_str()).collect())
            }
            block => block["text"].as_str().map(String::from),
        })
    }

    /// Sends any `sampling/createMessage` params, and gives the whole result.
    pub fn sample_with_params(&self, key: &str, params: Value) -> Result<Value, NeedsInput> {
        self.ask(key, Question::Sample(params.to_string()), Some)
    }

    /// Asks which folders the client works in.
    pub fn roots(&self, key: &str) -> Result<Vec<Root>, NeedsInput> {
        self.ask(key, Question::Roots, |result| Vec::deserialize(&result["roots"]).ok())
    }

    /// An answer that `read` cannot use counts as none, so the question is asked again.
    fn ask<T>(
        &self,
        key: &str,
        question: Question,
        read: impl FnOnce(Value) -> Option<T>,
    ) -> Result<T, NeedsInput> {
        let latest = self.answers.iter().rfind(|(answered, _)| answered == key);
        let result = latest.and_then(|(_, json)| serde_json::from_str(json).ok());
        result.and_then(read).ok_or_else(|| {
            let mut questions = self.questions.borrow_mut();
            questions.retain(|(asked, _)| asked != key);
            questions.push((key.into(), question));
            NeedsInput
        })
    }
}
