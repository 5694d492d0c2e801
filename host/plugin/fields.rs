//! The MCP fields that plugins give as JSON. One that a client cannot parse would cost it the whole
//! list or result, so each is read into its type here, and unknown ones are dropped.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// Far more than any honest annotation or `_meta` takes.
pub const MOST_EXTRA_BYTES: usize = 256 << 10;

pub type Object = Map<String, Value>;

/// Reads `json` as `T`, and returns what `T` keeps of it.
pub fn known<T: DeserializeOwned + Serialize>(json: &str) -> Result<Object, String> {
    if json.len() > MOST_EXTRA_BYTES {
        return Err(format!("it is over {}", crate::support::text::size(MOST_EXTRA_BYTES as u64)));
    }
    let fields: T = serde_json::from_str(json).map_err(|error| error.to_string())?;
    match serde_json::to_value(fields) {
        Ok(Value::Object(mut fields)) => {
            fields.retain(|_, value| !value.is_null());
            Ok(fields)
        }
        _ => Err("it is not an object".into()),
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Tool {
    name: String,
    title: Option<String>,
    description: Option<String>,
    input_schema: Option<Object>,
    output_schema: Option<Object>,
    annotations: Option<ToolAnnotations>,
    icons: Option<Vec<Icon>>,
    #[serde(rename = "_meta")]
    meta: Option<Object>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct ToolAnnotations {
    #[serde(skip_serializing_if = "Option::is_none")]
    title: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    read_only_hint: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    destructive_hint: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    idempotent_hint: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    open_world_hint: Option<bool>,
}

#[derive(Serialize, Deserialize)]
pub struct Prompt {
    name: String,
    title: Option<String>,
    description: Option<String>,
    pub arguments: Vec<PromptArgument>,
    icons: Option<Vec<Icon>>,
    #[serde(rename = "_meta")]
    meta: Option<Object>,
}

#[derive(Serialize, Deserialize)]
pub struct PromptArgument {
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    description: Option<String>,
    pub required: bool,
}

/// A resource, a template or a link to a resource.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Resource {
    uri: Option<String>,
    uri_template: Option<String>,
    name: Option<String>,
    title: Option<String>,
    description: Option<String>,
    mime_type: Option<String>,
    size: Option<u32>,
    annotations: Option<Annotations>,
    icons: Option<Vec<Icon>>,
    #[serde(rename = "_meta")]
    meta: Option<Object>,
}

#[derive(Serialize, Deserialize)]
pub struct Content {
    annotations: Option<Annotations>,
    #[serde(rename = "_meta")]
    meta: Option<Object>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Annotations {
    #[serde(skip_serializing_if = "Option::is_none")]
    audience: Option<Vec<Role>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    priority: Option<Priority>,
    #[serde(skip_serializing_if = "Option::is_none")]
    last_modified: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Role {
    User,
    Assistant,
}

#[derive(Serialize, Deserialize)]
#[serde(try_from = "f64")]
struct Priority(f64);

impl TryFrom<f64> for Priority {
    type Error = &'static str;

    fn try_from(priority: f64) -> Result<Self, Self::Error> {
        (0.0..=1.0)
            .contains(&priority)
            .then_some(Self(priority))
            .ok_or("a priority lies between 0 and 1")
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Icon {
    src: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    mime_type: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    sizes: Option<Vec<String>>,
}
