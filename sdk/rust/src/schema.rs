//! JSON Schemas in the plain dialect that every MCP client accepts.

use schemars::generate::{Contract, SchemaSettings};
use schemars::transform::transform_subschemas;
use schemars::{JsonSchema, Schema};
use serde_json::{Map, Value, json};

type Object = Map<String, Value>;

/// The schema of what a `T` is read from.
pub fn input_schema<T: JsonSchema>() -> Value {
    derive::<T>(Contract::Deserialize)
}

/// The schema of what a `T` is written as, if that is an object: MCP allows no other.
pub(crate) fn output_schema<T: JsonSchema>() -> Option<Value> {
    Some(derive::<T>(Contract::Serialize)).filter(|schema| schema["type"] == "object")
}

/// The schema of an elicitation form, where a choice must be a string whose options have titles.
pub(crate) fn form_schema<T: JsonSchema>() -> Value {
    let mut form = input_schema::<T>();
    let fields = form["properties"].as_object_mut().into_iter().flat_map(Map::values_mut);
    for field in fields {
        if let Some(options) = titled_options(field) {
            field["type"] = "string".into();
            field["oneOf"] = options;
        } else if let Some(options) = titled_options(&field["items"]) {
            field["items"] = json!({ "anyOf": options });
        }
    }
    form
}

/// The cases of an enum that has doc comments, which become their titles.
fn titled_options(choice: &Value) -> Option<Value> {
    let mut options = Vec::new();
    for case in choice["oneOf"].as_array()? {
        let undocumented = case["enum"].as_array().into_iter().flatten();
        for value in case.get("const").into_iter().chain(undocumented) {
            let title = case.get("description").unwrap_or(value);
            options.push(json!({ "const": value, "title": title }));
        }
    }
    Some(options.into())
}

fn derive<T: JsonSchema>(contract: Contract) -> Value {
    let settings = SchemaSettings::draft2020_12().with(|settings| {
        settings.contract = contract;
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    // The title is only the name of the Rust type.
    schema.ensure_object().shift_remove("title");
    simplify(&mut schema);
    schema.to_value()
}

fn simplify(schema: &mut Schema) {
    // Some clients drop every tool over one boolean subschema; this writes it as an object.
    let object = schema.ensure_object();
    omit_null_from_optional_properties(object);
    replace_numeric_format(object);
    complete_container(object);
    // All clients know `additionalProperties` as a boolean, and some know it as nothing else.
    let is_boolean = object.get("additionalProperties").is_some_and(Value::is_boolean);
    let set_aside = is_boolean.then(|| object.shift_remove("additionalProperties")).flatten();
    transform_subschemas(&mut simplify, schema);
    let object = schema.ensure_object();
    if let Some(allowed) = set_aside {
        object.insert("additionalProperties".into(), allowed);
    }
    split_type_list(object);
}

/// An optional field is simply not required. In results an `Option` is required and may be null,
/// since that is what serde writes.
fn omit_null_from_optional_properties(object: &mut Object) {
    let required = object.get("required").and_then(Value::as_array).cloned().unwrap_or_default();
    let Some(Value::Object(properties)) = object.get_mut("properties") else {
        return;
    };
    for (name, property) in properties {
        if let Value::Object(property) = property
            && !required.iter().any(|required| required == name)
        {
            omit_null(property);
        }
    }
}

fn omit_null(object: &mut Object) {
    if object.get("default").is_some_and(Value::is_null) {
        object.shift_remove("default");
    }
    if let Some(Value::Array(values)) = object.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
    if let Some(Value::Array(types)) = object.get_mut("type") {
        types.retain(|name| name != "null");
        if let [only] = &mut types[..] {
            object["type"] = only.take();
        }
    }
    if let Some(Value::Array(cases)) = object.get_mut("anyOf") {
        cases.retain(|case| case["type"] != "null");
        if let [Value::Object(only)] = &mut cases[..] {
            let only = std::mem::take(only);
            object.shift_remove("anyOf");
            for (keyword, value) in only {
                object.entry(keyword).or_insert(value);
            }
        }
    }
}

/// Validators warn of formats such as `uint32`. Bounds say the same, where a double holds them.
fn replace_numeric_format(object: &mut Object) {
    if !has_type(object, "integer") && !has_type(object, "number") {
        return;
    }
    let (minimum, maximum): (i64, i64) = match object.shift_remove("format") {
        Some(format) if format == "int32" => (i32::MIN.into(), i32::MAX.into()),
        Some(format) if format == "uint32" => (0, u32::MAX.into()),
        _ => return,
    };
    object.entry("minimum").or_insert(minimum.into());
    object.entry("maximum").or_insert(maximum.into());
}

/// Some clients refuse an object without `properties`, and an array or tuple without `items`.
fn complete_container(object: &mut Object) {
    if has_type(object, "object") {
        object.entry("properties").or_insert(json!({}));
    }
    if has_type(object, "array") {
        let items = object.get("prefixItems").map_or(json!({}), |all| json!({ "anyOf": all }));
        object.entry("items").or_insert(items);
    }
}

/// Gemini refuses `"type": ["string", "null"]`, but takes the same as `anyOf`.
fn split_type_list(object: &mut Object) {
    if let Some(Value::Array(types)) = object.get("type")
        && let [name, null] = &types[..]
        && null == "null"
    {
        let name = name.clone();
        let mut present = std::mem::take(object);
        present["type"] = name;
        if let Some(description) = present.shift_remove("description") {
            object.insert("description".into(), description);
        }
        object.insert("anyOf".into(), json!([Value::Object(present), { "type": "null" }]));
    }
}

fn has_type(object: &Object, name: &str) -> bool {
    match object.get("type") {
        Some(Value::Array(types)) => types.iter().any(|given| given == name),
        given => given.is_some_and(|given| given == name),
    }
}
