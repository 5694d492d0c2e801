use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use crate::schema::{form_schema, input_schema, output_schema};

#[derive(Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Holder<T> {
    field: T,
}

#[derive(Serialize, JsonSchema)]
#[expect(dead_code, reason = "only its schema is used")]
enum Size {
    /// Fits a pocket
    Small,
    Large,
}

fn field<T: JsonSchema>() -> Value {
    input_schema::<Holder<T>>()["properties"]["field"].take()
}

#[test]
fn numbers_have_bounds_instead_of_formats() {
    assert_eq!(field::<u32>(), json!({ "type": "integer", "minimum": 0, "maximum": u32::MAX }));
    assert_eq!(field::<i64>(), json!({ "type": "integer" }));
    assert_eq!(field::<f32>(), json!({ "type": "number" }));
}

#[test]
fn nested_types_are_inline_and_optional_ones_are_only_not_required() {
    let inner = json!({
        "type": "object",
        "properties": { "field": { "type": "boolean" } },
        "additionalProperties": false,
    });
    assert_eq!(field::<Option<Holder<Option<bool>>>>(), inner);
    assert_eq!(field::<Option<Size>>(), field::<Size>());
}

#[test]
fn containers_are_complete_and_no_subschema_is_a_boolean() {
    assert_eq!(field::<Value>(), json!({}));
    assert_eq!(field::<Vec<Value>>(), json!({ "type": "array", "items": {} }));
    assert_eq!(field::<BTreeMap<String, bool>>()["properties"], json!({}));
    let cases = json!({ "anyOf": [{ "type": "boolean" }, { "type": "string" }] });
    assert_eq!(field::<(bool, String)>()["items"], cases);
}

#[test]
fn null_stays_where_it_can_occur() {
    let nullable = json!({ "anyOf": [{ "type": "string" }, { "type": "null" }] });
    assert_eq!(field::<Vec<Option<String>>>()["items"], nullable);
    assert_eq!(output_schema::<Holder<Option<String>>>().unwrap()["properties"]["field"], nullable);
}

#[test]
fn only_objects_have_an_output_schema() {
    assert_eq!(output_schema::<Vec<bool>>(), None);
    assert_eq!(output_schema::<Option<Holder<bool>>>(), None);
}

#[test]
fn a_form_titles_its_choices() {
    let options = json!([{ "const": "Large", "title": "Large" }, { "const": "Small", "title": "Fits a pocket" }]);
    let single = &form_schema::<Holder<Size>>()["properties"]["field"];
    assert_eq!(single, &json!({ "type": "string", "oneOf": options }));
    let multiple = &form_schema::<Holder<Vec<Size>>>()["properties"]["field"];
    assert_eq!(multiple["items"], json!({ "anyOf": options }));
}
