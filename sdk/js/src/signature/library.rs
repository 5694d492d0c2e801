//! The types that need no import.

use super::schema::CLASS_KEYWORD;
use super::shape::{Field, Kind, Shape, json_type};

/// The shape of `name<arguments>`, under the spellings of TypeScript and of JSDoc.
pub fn lookup(name: &str, arguments: &[Shape]) -> Shape {
    let argument = |index: usize| arguments.get(index).cloned().unwrap_or_default();
    let (first, second) = (argument(0), argument(1));
    let is_listed = |field: &Field| second.keys().map(|keys| keys.contains(&field.name));
    match name {
        "String" | "Uppercase" | "Lowercase" | "Capitalize" | "Uncapitalize" => {
            Shape::primitive("string")
        }
        "Number" | "float" => Shape::primitive("number"),
        "Integer" | "integer" | "int" => Shape::primitive("integer"),
        "Boolean" | "bool" => Shape::primitive("boolean"),
        "Array" | "array" | "ReadonlyArray" | "Iterable" | "ArrayLike" => Shape::list(first),
        "Record" | "Object" => record(&first, second),
        "Function" => Kind::Function(Vec::new()).into(),

        "BigInt" => Shape::primitive("integer").with(CLASS_KEYWORD, name),
        "Date" => Shape::primitive("string").with("format", "date-time").with(CLASS_KEYWORD, name),
        "URL" => Shape::primitive("string").with("format", "uri").with(CLASS_KEYWORD, name),
        "Uint8Array" | "Buffer" => {
            Shape::primitive("string").with("contentEncoding", "base64").with(CLASS_KEYWORD, name)
        }
        "Set" | "ReadonlySet" => {
            Shape::list(first).with("uniqueItems", true).with(CLASS_KEYWORD, "Set")
        }
        "Map" | "ReadonlyMap" if first.members().iter().all(is_string) => {
            Shape::object([], Some(second)).with(CLASS_KEYWORD, "Map")
        }
        "Map" | "ReadonlyMap" => {
            let entry = Kind::Tuple { items: vec![first, second], required: 2, rest: None };
            Shape::list(entry.into()).with(CLASS_KEYWORD, "Map")
        }

        "Readonly" | "Awaited" | "NoInfer" => first,
        "NonNullable" => first.non_nullable(),
        "Partial" => map_fields(&first, &|field| Some(Field { optional: true, ..field })),
        "Required" => map_fields(&first, &|field| Some(Field { optional: false, ..field })),
        "Pick" => map_fields(&first, &|field| (is_listed(&field) != Some(false)).then_some(field)),
        "Omit" => map_fields(&first, &|field| (is_listed(&field) != Some(true)).then_some(field)),
        "Extract" => first.filter(|member| extends(member, &second)),
        "Exclude" => first.filter(|member| !extends(member, &second)),
        _ => Shape::default(),
    }
}

fn record(keys: &Shape, value: Shape) -> Shape {
    match keys.keys() {
        Some(keys) => {
            Shape::object(keys.into_iter().map(|key| Field::new(key, value.clone(), false)), None)
        }
        None => Shape::object([], Some(value)),
    }
}

fn map_fields(shape: &Shape, change: &dyn Fn(Field) -> Option<Field>) -> Shape {
    match &shape.kind {
        Kind::Object { fields, others } => {
            Shape::object(fields.iter().cloned().filter_map(change), others.as_deref().cloned())
        }
        Kind::Union(members) => {
            Shape::union(members.iter().map(|member| map_fields(member, change)))
        }
        _ => shape.clone(),
    }
}

fn is_string(shape: &Shape) -> bool {
    extends(shape, &Shape::primitive("string"))
}

fn extends(shape: &Shape, base: &Shape) -> bool {
    base.members().iter().any(|base| match (&shape.kind, &base.kind) {
        (Kind::Literal(value), Kind::Primitive(name)) => json_type(value) == *name,
        (Kind::Object { .. }, Kind::Object { fields, .. }) => {
            fields.iter().all(|field| extends(&shape.index(Some(&field.name)), &field.shape))
        }
        (kind, base) => kind == base,
    })
}
