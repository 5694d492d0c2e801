//! Mends what clients and plugins commonly send, and rmcp or a strict client refuses.

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

const FORM_FORMATS: [&str; 4] = ["email", "uri", "date", "date-time"];

/// The message with `{}` for its `"arguments": null`, if it has that.
pub fn null_arguments(message: &[u8]) -> Option<Vec<u8>> {
    #[derive(Deserialize)]
    struct Outline<'a> {
        #[serde(borrow)]
        params: Params<'a>,
    }
    #[derive(Deserialize)]
    struct Params<'a> {
        #[serde(borrow)]
        arguments: &'a RawValue,
    }
    let arguments = serde_json::from_slice::<Outline>(message).ok()?.params.arguments.get();
    let at = arguments.as_ptr().addr() - message.as_ptr().addr();
    (arguments == "null")
        .then(|| [&message[..at], b"{}", &message[at + arguments.len()..]].concat())
}

/// Schema generators write an optional field as "this or null", and name formats of their own. MCP's
/// forms have neither: there a field is optional by not being `required`.
pub fn form(params: &mut Map<String, Value>) {
    let fields = params.get_mut("requestedSchema").and_then(|schema| schema.get_mut("properties"));
    let fields = fields.and_then(Value::as_object_mut).into_iter().flat_map(Map::values_mut);
    for field in fields.filter_map(Value::as_object_mut) {
        if let Some(Value::Object(inner)) = only(field.get("anyOf"), |it| it["type"] == "null") {
            field.shift_remove("anyOf");
            for (keyword, value) in inner {
                field.entry(keyword).or_insert(value);
            }
        }
        if let Some(kind) = only(field.get("type"), |kind| kind == "null") {
            field["type"] = kind;
        }
        field.retain(|keyword, value| match keyword.as_str() {
            "default" => !value.is_null(),
            "format" => FORM_FORMATS.iter().any(|known| value == known),
            _ => true,
        });
    }
}

/// Of a list of two alternatives, the one beside null.
fn only(alternatives: Option<&Value>, is_null: impl Fn(&Value) -> bool) -> Option<Value> {
    match &alternatives?.as_array()?[..] {
        [other, null] | [null, other] if is_null(null) => Some(other.clone()),
        _ => None,
    }
}
