//! The part of a type that matters to JSON.

use serde_json::{Map, Value};

use crate::source::doc::{Doc, NUMERIC_KEYWORDS};

#[derive(Clone, Default, PartialEq)]
pub struct Shape {
    pub kind: Kind,
    /// Further schema keywords, such as `description` and `default`.
    pub keywords: Map<String, Value>,
}

#[derive(Clone, Default, PartialEq)]
pub enum Kind {
    /// Also every type that cannot be worked out.
    #[default]
    Any,
    /// Has no type written, so a tag or a default value may give it one.
    Undeclared,
    Undefined,
    /// `string`, `number`, `integer` or `boolean`.
    Primitive(&'static str),
    /// One value, which may be `null`.
    Literal(Value),
    List(Box<Shape>),
    Tuple {
        items: Vec<Shape>,
        required: usize,
        rest: Option<Box<Shape>>,
    },
    Object {
        fields: Vec<Field>,
        others: Option<Box<Shape>>,
    },
    /// With no members, `never`.
    Union(Vec<Shape>),
    /// The shapes of its parameters.
    Function(Vec<Shape>),
}

#[derive(Clone, PartialEq)]
pub struct Field {
    pub name: String,
    pub shape: Shape,
    pub optional: bool,
}

impl From<Kind> for Shape {
    fn from(kind: Kind) -> Self {
        Self { kind, keywords: Map::new() }
    }
}

impl Field {
    pub fn new(name: impl Into<String>, shape: Shape, optional: bool) -> Self {
        let optional =
            optional || shape.members().iter().any(|member| member.kind == Kind::Undefined);
        Self { name: name.into(), shape, optional }
    }
}

impl Shape {
    pub fn primitive(name: &'static str) -> Self {
        Kind::Primitive(name).into()
    }

    pub fn literal(value: impl Into<Value>) -> Self {
        Kind::Literal(value.into()).into()
    }

    /// Whole numbers are written without a fraction.
    pub fn number(value: f64) -> Self {
        if (value as i64) as f64 == value {
            Self::literal(value as i64)
        } else {
            Self::literal(value)
        }
    }

    pub fn list(item: Self) -> Self {
        Kind::List(Box::new(item)).into()
    }

    /// Of two fields with one name, the later counts.
    pub fn object(all: impl IntoIterator<Item = Field>, others: Option<Self>) -> Self {
        let mut fields: Vec<Field> = Vec::new();
        for field in all {
            match fields.iter_mut().find(|known| known.name == field.name) {
                Some(known) => *known = field,
                None => fields.push(field),
            }
        }
        Kind::Object { fields, others: others.map(Box::new) }.into()
    }

    pub fn union(all: impl IntoIterator<Item = Self>) -> Self {
        let mut members = Vec::new();
        for shape in all {
            for member in shape.members() {
                if !members.contains(member) {
                    members.push(member.clone());
                }
            }
        }
        if members.len() == 1 { members.remove(0) } else { Kind::Union(members).into() }
    }

    /// `self & other`. Anything but an object wins, which makes `string & Brand` a string.
    pub fn intersect(self, other: Self) -> Self {
        match (&self.kind, &other.kind) {
            (Kind::Any, _) => other,
            (Kind::Union(members), _) => {
                Self::union(members.iter().map(|it| it.clone().intersect(other.clone())))
            }
            (_, Kind::Union(members)) => {
                Self::union(members.iter().map(|it| self.clone().intersect(it.clone())))
            }
            (Kind::Object { fields: a, others: x }, Kind::Object { fields: b, others: y }) => {
                Self::object(a.iter().chain(b).cloned(), y.as_deref().or(x.as_deref()).cloned())
            }
            (_, Kind::Any) => self,
            (Kind::Object { .. }, _) => other,
            _ => self,
        }
    }

    pub fn with(mut self, keyword: &str, value: impl Into<Value>) -> Self {
        self.keywords.insert(keyword.into(), value.into());
        self
    }

    pub fn described(self, text: &str) -> Self {
        if text.is_empty() { self } else { self.with("description", text) }
    }

    /// Adds a doc comment's description and constraints.
    pub fn documented(self, doc: Option<Doc>) -> Self {
        let Some(doc) = doc else { return self };
        doc.tags.iter().fold(self.described(&doc.description), |shape, tag| {
            let json = serde_json::from_str::<Value>(&tag.text);
            match (&*tag.name, json) {
                ("integer", _) => shape.integral(),
                ("uniqueItems", _) => shape.with("uniqueItems", true),
                ("pattern" | "format", _) => shape.with(&tag.name, &*tag.text),
                ("default", Ok(value)) => shape.with("default", value),
                (name, Ok(Value::Number(number))) if NUMERIC_KEYWORDS.contains(&name) => {
                    shape.with(name, number)
                }
                _ => shape,
            }
        })
    }

    fn integral(mut self) -> Self {
        self.kind = match self.kind {
            Kind::Primitive("number") | Kind::Any | Kind::Undeclared => Kind::Primitive("integer"),
            Kind::Union(members) => Kind::Union(members.into_iter().map(Self::integral).collect()),
            other => other,
        };
        self
    }

    /// The members of a union; any other shape is its own one member.
    pub fn members(&self) -> &[Self] {
        match &self.kind {
            Kind::Union(members) => members,
            _ => std::slice::from_ref(self),
        }
    }

    pub fn filter(&self, keep: impl Fn(&Self) -> bool) -> Self {
        Self::union(self.members().iter().filter(|member| keep(member)).cloned())
    }

    pub fn non_nullable(&self) -> Self {
        self.filter(|member| !matches!(member.kind, Kind::Undefined | Kind::Literal(Value::Null)))
    }

    pub fn fields(&self) -> &[Field] {
        match &self.kind {
            Kind::Object { fields, .. } => fields,
            _ => &[],
        }
    }

    /// The names that a union of literals stands for as keys, if it is one.
    pub fn keys(&self) -> Option<Vec<String>> {
        let key = |member: &Self| match &member.kind {
            Kind::Literal(Value::String(text)) => Some(text.clone()),
            Kind::Literal(other) => Some(other.to_string()),
            _ => None,
        };
        self.members().iter().map(key).collect()
    }

    /// `self[key]`, or with no key `self[number]`.
    pub fn index(&self, key: Option<&str>) -> Self {
        match &self.kind {
            Kind::List(item) => (**item).clone(),
            Kind::Tuple { items, rest, .. } => {
                match key.and_then(|key| items.get(key.parse::<usize>().ok()?)) {
                    Some(item) => item.clone(),
                    None => Self::union(items.iter().chain(rest.as_deref()).cloned()),
                }
            }
            Kind::Object { fields, others } => {
                let field = fields.iter().find(|field| Some(&*field.name) == key);
                field.map(|field| &field.shape).or(others.as_deref()).cloned().unwrap_or_default()
            }
            Kind::Union(members) => Self::union(members.iter().map(|member| member.index(key))),
            _ => Self::default(),
        }
    }

    /// The one value that has this shape, if there is only one.
    pub fn constant(&self) -> Option<Value> {
        match &self.kind {
            Kind::Literal(value) => Some(value.clone()),
            Kind::Tuple { items, rest: None, .. } => items.iter().map(Self::constant).collect(),
            Kind::Object { fields, others: None } => {
                let entries =
                    fields.iter().map(|field| Some((field.name.clone(), field.shape.constant()?)));
                entries.collect::<Option<_>>().map(Value::Object)
            }
            _ => None,
        }
    }

    /// The type that a default value implies: `10` stands for any number.
    pub fn widened(&self) -> Self {
        match &self.kind {
            Kind::Literal(Value::Null) | Kind::Undefined => Self::default(),
            Kind::Literal(value) => Self::primitive(json_type(value)),
            Kind::Tuple { items, .. } => Self::list(Self::union(items.iter().map(Self::widened))),
            Kind::Object { fields, .. } => Self::object(
                fields.iter().map(|field| Field::new(&field.name, field.shape.widened(), true)),
                None,
            ),
            _ => self.clone(),
        }
    }
}

/// The schema type of a literal.
pub fn json_type(literal: &Value) -> &'static str {
    match literal {
        Value::String(_) => "string",
        Value::Number(_) => "number",
        Value::Bool(_) => "boolean",
        _ => "null",
    }
}
