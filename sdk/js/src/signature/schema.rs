//! Writes shapes as JSON Schema that every client accepts: all inlined, no boolean schemas, no type
//! lists, `properties` on every object and `items` on every array.

use serde_json::{Map, Value, json};

use super::shape::{Kind, Shape, json_type};

/// Names the class that an argument must be turned into. The runtime removes it before listing.
pub const CLASS_KEYWORD: &str = "$class";

pub fn schema(shape: &Shape) -> Value {
    let mut schema = match &shape.kind {
        Kind::Any | Kind::Undeclared | Kind::Undefined | Kind::Function(_) => json!({}),
        Kind::Primitive(name) => json!({ "type": name }),
        Kind::Literal(_) | Kind::Union(_) => union(shape.members()),
        Kind::List(item) => json!({ "type": "array", "items": schema(item) }),
        Kind::Tuple { items, required, rest } => {
            let mut tuple = json!({ "type": "array", "items": schema(&shape.index(None)), "minItems": required });
            if rest.is_none() {
                tuple["maxItems"] = items.len().into();
            }
            if items.iter().chain(rest.as_deref()).any(|item| Some(item) != items.first())
                && !items.is_empty()
            {
                tuple["prefixItems"] = items.iter().map(schema).collect();
            }
            tuple
        }
        Kind::Object { fields, others } => {
            let data =
                || fields.iter().filter(|field| !matches!(field.shape.kind, Kind::Function(_)));
            let properties: Map<_, _> =
                data().map(|field| (field.name.clone(), schema(&field.shape))).collect();
            let required: Vec<_> =
                data().filter(|field| !field.optional).map(|field| &*field.name).collect();
            let mut object = json!({ "type": "object", "properties": properties });
            if !required.is_empty() {
                object["required"] = required.into();
            }
            if let Some(others) = others.as_deref().filter(|others| others.kind != Kind::Any) {
                object["additionalProperties"] = schema(others);
            }
            object
        }
    };
    for (keyword, value) in &shape.keywords {
        schema[keyword] = value.clone();
    }
    schema
}

/// Literals of one type make one `enum`; what is left of more than one type makes an `anyOf`.
fn union(members: &[Shape]) -> Value {
    let mut choices: Vec<Value> = Vec::new();
    for member in members {
        match &member.kind {
            Kind::Any | Kind::Undeclared => return json!({}),
            Kind::Undefined | Kind::Function(_) => {}
            Kind::Literal(Value::Null) => choices.push(json!({ "type": "null" })),
            Kind::Literal(value) => {
                let name = json_type(value);
                let same_type = choices.iter_mut().filter(|choice| choice["type"] == name);
                match same_type.filter_map(|choice| choice.get_mut("enum")?.as_array_mut()).next() {
                    Some(values) => values.push(value.clone()),
                    None => choices.push(json!({ "type": name, "enum": [value] })),
                }
            }
            _ => choices.push(schema(member)),
        }
    }
    match choices.len() {
        0 => json!({}),
        1 => choices.remove(0),
        _ => json!({ "anyOf": choices }),
    }
}
