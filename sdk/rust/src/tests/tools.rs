use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use super::{call, definition, parse};
use crate::bindings::Plugin;
use crate::bindings::tools::Guest;
use crate::{Content, ContentBody, ToolResult, tool};

/// Repeats a text.
///
/// Twice, unless told otherwise.
#[tool(read_only, open_world = false, title = "Say \"again\"")]
fn repeat(
    /// What to repeat.
    text: &str,
    #[default(2)] repeat: u8,
    r#in: Option<&str>,
) -> String {
    vec![text; repeat.into()].join(r#in.unwrap_or_default())
}

#[derive(Serialize, JsonSchema)]
struct Pair {
    z: u64,
    a: bool,
}

type Parsed<T> = Result<T, std::num::ParseIntError>;

#[tool(name = "parse-pair")]
fn pair(digits: String) -> Parsed<Pair> {
    Ok(Pair { z: digits.parse()?, a: true })
}

#[tool(input_schema = r#"{"type":"object"}"#, output_schema = "{}")]
fn identity(value: Value) -> Value {
    value
}

#[tool]
fn picture(bytes: &[u8]) -> Result<Content, String> {
    Ok(Content::image(bytes, "image/png"))
}

#[test]
fn a_signature_becomes_a_definition() {
    let tool = definition("repeat");
    assert_eq!(tool.description.unwrap(), "Repeats a text.\n\nTwice, unless told otherwise.");
    let hints = tool.annotations;
    assert_eq!(
        (hints.read_only, hints.open_world, hints.destructive),
        (Some(true), Some(false), None)
    );
    assert_eq!(parse(&tool.extra.unwrap()), json!({ "title": "Say \"again\"" }));
    assert_eq!(
        parse(&tool.input_schema),
        json!({
            "type": "object",
            "properties": {
                "text": { "type": "string", "description": "What to repeat." },
                "repeat": { "type": "integer", "minimum": 0, "maximum": 255, "default": 2 },
                "in": { "type": "string" },
            },
            "required": ["text"],
        })
    );
}

#[test]
fn tools_are_listed_in_source_order() {
    let ours = ["repeat", "parse-pair", "identity", "picture"];
    let names = Plugin::list_tools().unwrap().into_iter().map(|tool| tool.name);
    assert_eq!(Vec::from_iter(names.filter(|name| ours.contains(&name.as_str()))), ours);
}

#[test]
fn optional_arguments_may_be_missing_or_null() {
    assert_eq!(call("repeat", json!({ "text": "é\n", "in": null })), "é\né\n".into());
    assert_eq!(call("repeat", json!({ "text": "a", "repeat": 3, "in": "-" })), "a-a-a".into());
}

#[test]
fn a_struct_is_structured_and_text_in_field_order() {
    let json = r#"{"z":18446744073709551615,"a":true}"#;
    let expected = ToolResult { structured: Some(json.into()), ..json.into() };
    assert_eq!(call("parse-pair", json!({ "digits": u64::MAX.to_string() })), expected);
    let schema = parse(&definition("parse-pair").output_schema.unwrap());
    assert!(schema["properties"].as_object().unwrap().keys().eq(["z", "a"]));
}

#[test]
fn other_values_are_only_text_or_content() {
    for (value, text) in [(json!(0.1), "0.1"), (json!([true]), "[true]"), (json!("\"a"), "\"a")] {
        assert_eq!(call("identity", json!({ "value": value })), text.into());
    }
    assert_eq!(call("picture", json!({ "bytes": [7] })), Content::image([7], "image/png").into());
    assert_eq!(definition("picture").output_schema, None);
    assert_eq!(definition("repeat").output_schema, None);
}

#[test]
fn explicit_schemas_pass_through() {
    let tool = definition("identity");
    assert_eq!(tool.input_schema, r#"{"type":"object"}"#);
    assert_eq!(tool.output_schema.unwrap(), "{}");
}

#[test]
fn every_failure_is_an_error_result_that_names_its_cause() {
    for (name, arguments, cause) in [
        ("parse-pair", json!({ "digits": "x" }), "invalid digit"),
        ("parse-pair", json!({}), "missing field `digits`"),
        ("absent", json!({}), "no tool named absent"),
    ] {
        let result = call(name, arguments);
        assert!(result.is_error);
        assert!(matches!(&result.content[0].body, ContentBody::Text(text) if text.contains(cause)));
    }
}
