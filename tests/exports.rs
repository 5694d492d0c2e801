//! Components that never heard of toolcell.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::{Home, answering, assert_has, failure, text, tool_error};

/// A value that fits `schema`, made from nothing but the schema, as a client would.
fn instance(schema: &Value, random: &mut Rng) -> Value {
    let pick = |options: &Value, random: &mut Rng| {
        random.choice(options.as_array().unwrap()).unwrap().clone()
    };
    if let Some(options) = schema.get("anyOf") {
        return instance(&pick(options, random), random);
    }
    if let Some(options) = schema.get("enum") {
        return pick(options, random);
    }
    match schema["type"].as_str().unwrap() {
        "null" => Value::Null,
        "boolean" => random.bool().into(),
        "integer" => {
            let (least, most) = match (schema["minimum"].as_i64(), schema["maximum"].as_i64()) {
                (Some(0), None) => (0, u64::MAX.into()),
                (least, most) => {
                    (i128::from(least.unwrap_or(i64::MIN)), i128::from(most.unwrap_or(i64::MAX)))
                }
            };
            let anywhere = random.i128(least..=most);
            json!(random.choice([least, most, anywhere]))
        }
        // Exact in f32 too, and short in decimal.
        "number" => json!(f64::from(random.i16(..)) / 4.0),
        "string" => {
            let length = schema["maxLength"].as_u64().unwrap_or(random.u64(0..9));
            (0..length)
                .map(|_| if random.bool() { random.char(..) } else { random.char('\0'..='~') })
                .collect::<String>()
                .into()
        }
        "array" => match (schema.get("prefixItems"), schema.get("uniqueItems")) {
            (Some(items), _) => {
                items.as_array().unwrap().iter().map(|item| instance(item, random)).collect()
            }
            (_, Some(_)) => schema["items"]["enum"]
                .as_array()
                .unwrap()
                .iter()
                .filter(|_| random.bool())
                .cloned()
                .collect(),
            _ => (0..random.usize(0..5)).map(|_| instance(&schema["items"], random)).collect(),
        },
        _ => {
            let is_required = |name: &str| {
                schema["required"].as_array().unwrap().iter().any(|required| required == name)
            };
            let fields = schema["properties"].as_object().unwrap().iter();
            let given: Vec<_> =
                fields.filter(|(name, _)| is_required(name) || random.bool()).collect();
            given
                .into_iter()
                .map(|(name, schema)| (name.clone(), instance(schema, random)))
                .collect()
        }
    }
}

#[test]
fn every_type_survives_the_round_trip() {
    let home = Home::with(&["shapes"]);
    let mut client = home.serve(&[]);
    let listed = client.result("tools/list", json!({}));
    let identities: Vec<_> = listed["tools"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|tool| tool["name"].as_str().unwrap().starts_with("same_"))
        .collect();
    assert_eq!(identities.len(), 23);
    let mut random = Rng::with_seed(5);
    for tool in identities.iter().flat_map(|tool| [tool; 60]) {
        let (name, arguments) =
            (tool["name"].as_str().unwrap(), instance(&tool["inputSchema"], &mut random));
        let (result, sent) = (client.call(name, arguments.clone()), &arguments["value"]);
        let (said, expected) = match name {
            "same_result" if sent.get("err").is_some() => (tool_error(&result), &sent["err"]),
            "same_result" => (text(&result), &sent["ok"]),
            _ => (text(&result), sent),
        };
        assert_eq!(
            said,
            expected.as_str().map_or_else(|| expected.to_string(), Into::into),
            "{name}"
        );
        assert_eq!(
            result.get("structuredContent"),
            expected.is_object().then_some(expected),
            "{name}"
        );
    }
}

fn assert_clients_accept(schema: &Value) {
    assert!(
        schema.is_object()
            && ["$ref", "format", "oneOf"].iter().all(|key| schema.get(key).is_none()),
        "{schema}"
    );
    assert!(schema["type"].is_string() || schema["anyOf"].is_array(), "{schema}");
    match schema["type"].as_str() {
        Some("object") => {
            schema["properties"].as_object().unwrap().values().for_each(assert_clients_accept)
        }
        Some("array") => assert_clients_accept(&schema["items"]),
        _ => schema["anyOf"].as_array().into_iter().flatten().for_each(assert_clients_accept),
    }
}

#[test]
fn schemas_keep_to_what_every_client_accepts() {
    let listed = Home::with(&["shapes"]).run(&["list", "--json"]).json();
    let tools = listed["plugins"][0]["tools"].as_array().unwrap();
    for schema in
        tools.iter().flat_map(|tool| [tool.get("inputSchema"), tool.get("outputSchema")]).flatten()
    {
        assert_eq!(schema["type"], "object");
        assert_clients_accept(schema);
    }
    let record = &tools.iter().find(|tool| tool["name"] == "same_record").unwrap()["outputSchema"];
    assert_eq!(record["required"], json!(["full_name", "birth_year"]));
    assert_has(
        &listed["problems"].to_string(),
        "counter.increment` is left out: it belongs to a resource",
    );
}

#[test]
fn a_value_that_does_not_fit_is_refused_and_never_rounded() {
    let home = Home::with(&["shapes"]);
    let mut client = home.serve(&[]);
    for (tool, arguments, says) in [
        ("same_u8", r#"{"value":256}"#, "255"),
        ("same_u64", r#"{"value":18446744073709551616}"#, "18446744073709551615"),
        ("same_s64", r#"{"value":0.5}"#, "integer"),
        ("same_f32", r#"{"value":1e300}"#, "too large"),
        ("same_char", r#"{"value":"ab"}"#, "1 character"),
        ("same_enum", r#"{"value":"sky-blue"}"#, "sky_blue"),
        ("same_tuple", r#"{"value":["a",1]}"#, "3"),
        ("same_option", r#"{"valeu":1}"#, "valeu"),
    ] {
        assert_has(
            &failure(&client.call(tool, serde_json::from_str(arguments).unwrap()), "arguments"),
            says,
        );
    }
    let person = r#"{"full_name": "5", "birth_year": "1990", "nick_name": null}"#;
    assert_eq!(
        text(&client.call("same_record", json!({ "value": person }))),
        r#"{"full_name":"5","birth_year":1990}"#
    );
    assert_eq!(client.call("discard", json!({ "text": "x" }))["content"], json!([]));
    let bytes = vec![7; 1 << 20];
    let returned = text(&client.call("same_bytes", json!({ "value": bytes })));
    assert!(serde_json::from_str::<Vec<i32>>(&returned).unwrap() == bytes);
}

#[test]
fn doc_comments_become_descriptions_and_twins_are_told_apart_by_interface() {
    let docs = json!({
        "worlds": { "w": { "func_exports": { "top": { "docs": "At the top." } } } },
        "interfaces": { "left": { "funcs": { "get-it": "From the left." } } },
    });
    let component = format!(
        r#"(component
          (core module $m (func (export "f") (result f64) f64.const nan))
          (core instance $i (instantiate $m))
          (func $f (result f64) (canon lift (core func $i "f")))
          (instance $both (export "get-it" (func $f)))
          (export "top" (func $f))
          (export "a:b/left@1.0.0" (instance $both))
          (export "a:b/right@1.0.0" (instance $both))
          (@custom "package-docs" "\01" {:?}))"#,
        docs.to_string()
    );
    let home = Home::new();
    home.wat("documented", &component);
    home.wat("plain", &answering(&[("get-stock", 1)]));
    let listed = home.serve(&[]).result("tools/list", json!({}));
    let described: Vec<_> = listed["tools"]
        .as_array()
        .unwrap()
        .iter()
        .map(|tool| (tool["name"].as_str().unwrap(), tool["description"].as_str()))
        .collect();
    assert_eq!(
        described,
        [
            ("top", Some("At the top.")),
            ("left_get_it", Some("From the left.")),
            ("right_get_it", None),
            ("get_stock", None)
        ]
    );
    assert_has(&tool_error(&home.call("top", json!({}))), "NaN");
}
