//! Turns a function's parameters into the fields of a tool's arguments.

use oxc_ast::ast::*;

use super::scope::Scope;
use super::shape::{Field, Kind, Shape};
use crate::source::doc::{Declared, Doc};

/// A function's parameters, as the arguments of a call.
pub struct Parameters {
    /// An object.
    pub shape: Shape,
    /// The argument that goes to each parameter; `None` if the one parameter takes them all.
    pub names: Option<Vec<String>>,
    /// The last of `names` is a list to spread.
    pub rest: bool,
}

impl<'a> Scope<'_, 'a> {
    /// `context` holds the parameter types that the function's variable declares, if any.
    pub fn of_parameters(
        &self,
        parameters: &'a FormalParameters<'a>,
        doc: &Doc,
        context: &[Shape],
    ) -> Parameters {
        let tags = doc.declared(&["param", "arg", "argument"]);
        let mut fields = Vec::new();
        for (index, parameter) in parameters.items.iter().enumerate() {
            let declared = self
                .of_annotation(parameter.type_annotation.as_deref())
                .or(context.get(index).cloned());
            fields.push(self.of_parameter(
                parameters,
                index,
                declared.unwrap_or(Kind::Undeclared.into()),
                &tags,
            ));
        }
        if let ([only], None) = (&parameters.items[..], &parameters.rest)
            && only.pattern.is_object_pattern()
        {
            let shape = as_one_object(&fields[0].shape);
            return Parameters { shape, names: None, rest: false };
        }
        fields.extend(parameters.rest.as_deref().map(|rest| self.of_rest(rest, &tags)));
        let names = fields.iter().map(|field| field.name.clone()).collect();
        Parameters {
            shape: Shape::object(fields, None),
            names: Some(names),
            rest: parameters.rest.is_some(),
        }
    }

    fn of_parameter(
        &self,
        parameters: &'a FormalParameters<'a>,
        index: usize,
        declared: Shape,
        tags: &[Declared],
    ) -> Field {
        let parameter = &parameters.items[index];
        let inline = self.doc_before(parameter.span.start);
        let declared =
            match inline.as_ref().and_then(|doc| doc.tag(&["type"])?.declared().type_text) {
                Some(text) if declared.kind == Kind::Undeclared => self.of_jsdoc_type(text),
                _ => declared,
            };
        let mut field = Field::new("", declared, parameter.optional);

        let tag = match &parameter.pattern {
            BindingPattern::BindingIdentifier(id) => {
                field.name = id.name.to_string();
                tags.iter().find(|tag| tag.name == field.name)
            }
            pattern => {
                // A pattern has no name: its tag is the one in its position, unless the tags describe its keys.
                let (of_keys, of_parameters): (Vec<_>, Vec<_>) =
                    tags.iter().partition(|tag| describes_key(tag, pattern, &field.shape, tags));
                if !of_keys.is_empty() {
                    field.shape = self.with_tagged_fields(
                        field.shape,
                        "",
                        &of_keys.into_iter().copied().collect::<Vec<_>>(),
                    );
                }
                let tag =
                    of_parameters.into_iter().filter(|tag| !tag.name.contains('.')).nth(index);
                let is_last_object =
                    pattern.is_object_pattern() && index + 1 == parameters.items.len();
                let fallback =
                    if is_last_object { "options".into() } else { format!("arg{}", index + 1) };
                field.name = tag
                    .map(|tag| tag.name)
                    .filter(|name| !name.is_empty())
                    .map_or(fallback, String::from);
                tag
            }
        };
        field = match tag {
            Some(tag) => self.tagged(field, tag, tags),
            // `@param args.city` needs no `@param args` above it.
            None => {
                let owner = tags.iter().find_map(|tag| Some(tag.name.split_once('.')?.0));
                let owner =
                    owner.filter(|_| parameter.pattern.is_object_pattern()).unwrap_or(&field.name);
                Field {
                    shape: self.with_tagged_fields(field.shape.clone(), &format!("{owner}."), tags),
                    ..field
                }
            }
        };
        field = self.destructured(field, &parameter.pattern, parameter.initializer.as_deref());
        Field { shape: field.shape.documented(inline), ..field }
    }

    fn of_rest(&self, rest: &'a FormalParameterRest<'a>, tags: &[Declared]) -> Field {
        let name = rest.rest.argument.get_identifier_name().map_or("rest", |name| name.as_str());
        let mut field = Field::new(
            name,
            self.of_annotation(rest.type_annotation.as_deref()).unwrap_or(Kind::Undeclared.into()),
            true,
        );
        if let Some(tag) = tags.iter().find(|tag| tag.name == name) {
            field = self.tagged(field, tag, tags);
        }
        if !matches!(field.shape.kind, Kind::List(_) | Kind::Tuple { .. }) {
            field.shape.kind = Shape::list(field.shape.kind.into()).kind;
        }
        field
    }

    /// Adds what a pattern and a default value tell: names, defaults, and types where none is declared.
    fn destructured(
        &self,
        mut field: Field,
        pattern: &'a BindingPattern<'a>,
        default: Option<&'a Expression<'a>>,
    ) -> Field {
        match (pattern, &field.shape.kind) {
            (BindingPattern::AssignmentPattern(it), _) => {
                return self.destructured(field, &it.left, Some(&it.right));
            }
            (BindingPattern::ObjectPattern(it), _) => {
                field.shape = self.with_pattern_keys(field.shape, it)
            }
            (BindingPattern::ArrayPattern(_), Kind::Undeclared) => {
                field.shape.kind = Shape::list(Shape::default()).kind
            }
            _ => {}
        }
        if let Some(default) = default.map(|value| self.of_value(value)) {
            field.optional = true;
            if field.shape.kind == Kind::Undeclared {
                let implied = default.widened();
                field.shape.kind = implied.kind;
                field.shape.keywords.extend(implied.keywords);
            }
            if let Some(value) = default.constant().filter(|value| !value.is_null()) {
                field.shape = field.shape.with("default", value);
            }
        }
        field
    }

    fn with_pattern_keys(&self, shape: Shape, pattern: &'a ObjectPattern<'a>) -> Shape {
        let mut object = as_one_object(&shape);
        if let Kind::Object { fields, .. } = &mut object.kind {
            for property in &pattern.properties {
                let Some(name) = property.key.static_name() else { continue };
                let index =
                    fields.iter().position(|field| field.name == name).unwrap_or_else(|| {
                        // A declared type that does not show this key may well leave it optional.
                        fields.push(Field::new(
                            name,
                            Kind::Undeclared.into(),
                            shape.kind != Kind::Undeclared,
                        ));
                        fields.len() - 1
                    });
                let field = self.destructured(fields[index].clone(), &property.value, None);
                fields[index] = Field {
                    shape: field.shape.documented(self.doc_before(property.span.start)),
                    ..field
                };
            }
        }
        Shape { keywords: shape.keywords, ..object }
    }
}

/// Whether a tag is about one key of a destructured object, as `@param city` is for `{ city }`.
fn describes_key(
    tag: &Declared,
    pattern: &BindingPattern,
    declared: &Shape,
    tags: &[Declared],
) -> bool {
    let BindingPattern::ObjectPattern(pattern) = pattern else { return false };
    let name = tag.name.split(['.', '[']).next().unwrap_or_default();
    let is_key = |name: &str| {
        pattern.properties.iter().any(|it| it.key.is_specific_static_name(name))
            || declared.fields().iter().any(|field| field.name == name)
    };
    // In `@param query` with `@param query.query`, the first is the object itself.
    let owns_keys =
        tags.iter().any(|other| other.name.strip_prefix(name) == Some(&format!(".{name}")));
    is_key(name) && !owns_keys
}

/// Clients need one plain object at the root, so a union of objects becomes an object of all their fields.
fn as_one_object(shape: &Shape) -> Shape {
    let shape = shape.non_nullable();
    let variants = shape.members();
    let fields = variants.iter().flat_map(Shape::fields).map(|field| {
        let same: Vec<_> =
            variants.iter().flat_map(Shape::fields).filter(|it| it.name == field.name).collect();
        if same.len() == 1 {
            return Field { optional: field.optional || variants.len() > 1, ..field.clone() };
        }
        let optional = same.len() < variants.len() || same.iter().any(|it| it.optional);
        Field::new(&field.name, Shape::union(same.iter().map(|it| it.shape.clone())), optional)
    });
    let others = match &shape.kind {
        Kind::Object { others, .. } => others.as_deref().cloned(),
        _ => None,
    };
    Shape::object(fields, others)
}
