//! Tools that show each kind of elicitation form.

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;
use toolcell_sdk::{Answer, Context, Result, tool};

#[derive(Serialize, Deserialize, JsonSchema)]
struct Account {
    /// User's response
    username: String,
    /// User's email address
    email: String,
}

/// Asks the user for a name and an address.
#[tool]
fn test_elicitation(context: &Context, message: &str) -> Result<String> {
    fill::<Account>(context, message)
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default)]
struct Profile {
    name: String,
    age: u8,
    score: f64,
    status: Status,
    verified: bool,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Status {
    Active,
    Inactive,
    Pending,
}

impl Default for Profile {
    fn default() -> Self {
        Self {
            name: "John Doe".into(),
            age: 30,
            score: 95.5,
            status: Status::Active,
            verified: true,
        }
    }
}

/// Shows a form with a default for each type of field.
#[tool]
fn test_elicitation_sep1034_defaults(context: &Context) -> Result<String> {
    fill::<Profile>(context, "Check your profile")
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Choices {
    untitled_single: Untitled,
    titled_single: Titled,
    #[schemars(extend(
        "enum" = ["opt1", "opt2", "opt3"],
        "enumNames" = ["Option One", "Option Two", "Option Three"],
    ))]
    legacy_enum: String,
    untitled_multi: Vec<Untitled>,
    titled_multi: Vec<Titled>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Untitled {
    Option1,
    Option2,
    Option3,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Titled {
    /// First Option
    Value1,
    /// Second Option
    Value2,
    /// Third Option
    Value3,
}

/// Shows a form with each style of choice.
#[tool]
fn test_elicitation_sep1330_enums(context: &Context) -> Result<String> {
    fill::<Choices>(context, "Make your choices")
}

fn fill<T: Serialize + DeserializeOwned + JsonSchema>(
    context: &Context,
    message: &str,
) -> Result<String> {
    let (action, content) = match context.elicit::<T>("form", message)? {
        Answer::Accepted(content) => ("accept", json!(content)),
        Answer::Declined => ("decline", json!({})),
        Answer::Cancelled => ("cancel", json!({})),
    };
    Ok(format!("Elicitation completed: action={action}, content={content}"))
}
