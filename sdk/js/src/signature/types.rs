//! The shapes of TypeScript's type syntax.

use oxc_ast::ast::*;

use super::library;
use super::scope::Scope;
use super::shape::{Field, Kind, Shape};

impl<'a> Scope<'_, 'a> {
    pub fn of_annotation(&self, annotation: Option<&'a TSTypeAnnotation<'a>>) -> Option<Shape> {
        annotation.map(|it| self.of_type(&it.type_annotation))
    }

    pub fn of_type(&self, syntax: &'a TSType<'a>) -> Shape {
        match syntax {
            TSType::TSStringKeyword(_) | TSType::TSTemplateLiteralType(_) => {
                Shape::primitive("string")
            }
            TSType::TSNumberKeyword(_) => Shape::primitive("number"),
            TSType::TSBooleanKeyword(_) => Shape::primitive("boolean"),
            TSType::TSBigIntKeyword(_) => library::lookup("BigInt", &[]),
            TSType::TSNullKeyword(_) => Shape::literal(()),
            TSType::TSUndefinedKeyword(_) | TSType::TSVoidKeyword(_) => Kind::Undefined.into(),
            TSType::TSNeverKeyword(_) => Shape::union([]),
            TSType::TSObjectKeyword(_) => Shape::object([], None),
            TSType::TSLiteralType(it) => self.of_literal_type(&it.literal),
            TSType::TSArrayType(it) => Shape::list(self.of_type(&it.element_type)),
            TSType::TSTupleType(it) => self.of_tuple(it),
            TSType::TSTypeLiteral(it) => self.of_members(&it.members),
            TSType::TSMappedType(it) => self.of_mapped(it),
            TSType::TSUnionType(it) => Shape::union(it.types.iter().map(|it| self.of_type(it))),
            TSType::TSIntersectionType(it) => {
                it.types.iter().map(|it| self.of_type(it)).fold(Shape::default(), Shape::intersect)
            }
            TSType::TSParenthesizedType(it) => self.of_type(&it.type_annotation),
            TSType::JSDocNonNullableType(it) => self.of_type(&it.type_annotation),
            TSType::JSDocNullableType(it) => {
                Shape::union([self.of_type(&it.type_annotation), Shape::literal(())])
            }
            TSType::TSTypeReference(it) => {
                self.of_type_name(&it.type_name, it.type_arguments.as_deref())
            }
            TSType::TSImportType(it) => self.of_import(it).unwrap_or_default(),
            TSType::TSTypeQuery(it) => {
                it.expr_name.as_ts_type_name().map(|it| self.of_value_name(it)).unwrap_or_default()
            }
            TSType::TSTypeOperatorType(it) => {
                match (it.operator, self.of_type(&it.type_annotation)) {
                    (TSTypeOperatorOperator::Keyof, owner) => keys_of(&owner),
                    (_, shape) => shape,
                }
            }
            TSType::TSIndexedAccessType(it) => {
                let owner = self.of_type(&it.object_type);
                match self.of_type(&it.index_type).keys() {
                    Some(keys) => Shape::union(keys.iter().map(|key| owner.index(Some(key)))),
                    None => owner.index(None),
                }
            }
            TSType::TSFunctionType(it) => {
                let parameters = it.params.items.iter().map(|parameter| {
                    let shape = self
                        .of_annotation(parameter.type_annotation.as_deref())
                        .unwrap_or_default();
                    if parameter.optional {
                        Shape::union([shape, Kind::Undefined.into()])
                    } else {
                        shape
                    }
                });
                Kind::Function(parameters.collect()).into()
            }
            _ => Shape::default(),
        }
    }

    /// The body of an interface or of an inline object type.
    pub fn of_members(&self, members: &'a [TSSignature<'a>]) -> Shape {
        let mut others = None;
        let mut fields = Vec::new();
        for member in members {
            match member {
                TSSignature::TSPropertySignature(it) => {
                    fields.extend(self.field(
                        it.span.start,
                        &it.key,
                        it.type_annotation.as_deref(),
                        it.optional,
                    ));
                }
                TSSignature::TSIndexSignature(it) => {
                    others = self.of_annotation(Some(&it.type_annotation))
                }
                _ => {}
            }
        }
        Shape::object(fields, others)
    }

    /// A class as a type: its public fields.
    pub fn of_class(&self, class: &'a Class<'a>) -> Shape {
        let fields = class.body.body.iter().filter_map(|element| match element {
            ClassElement::PropertyDefinition(it)
                if !it.r#static
                    && it.accessibility.is_none_or(|it| it == TSAccessibility::Public) =>
            {
                self.field(
                    it.span.start,
                    &it.key,
                    it.type_annotation.as_deref(),
                    it.optional || it.value.is_some(),
                )
            }
            _ => None,
        });
        Shape::object(fields, None)
    }

    fn field(
        &self,
        start: u32,
        key: &PropertyKey,
        annotation: Option<&'a TSTypeAnnotation<'a>>,
        optional: bool,
    ) -> Option<Field> {
        let shape = self.of_annotation(annotation).unwrap_or_default();
        Some(Field::new(key.static_name()?, shape.documented(self.doc_before(start)), optional))
    }

    fn of_literal_type(&self, literal: &'a TSLiteral<'a>) -> Shape {
        match literal {
            TSLiteral::BooleanLiteral(it) => Shape::literal(it.value),
            TSLiteral::NumericLiteral(it) => Shape::number(it.value),
            TSLiteral::StringLiteral(it) => Shape::literal(it.value.as_str()),
            TSLiteral::TemplateLiteral(it) => Self::of_template(it),
            TSLiteral::UnaryExpression(it) => self.of_unary(it),
            TSLiteral::BigIntLiteral(_) => library::lookup("BigInt", &[]),
        }
    }

    fn of_tuple(&self, tuple: &'a TSTupleType<'a>) -> Shape {
        let (mut items, mut required, mut rest) = (Vec::new(), 0, Vec::new());
        for element in &tuple.element_types {
            let (element, optional) = match element {
                TSTupleElement::TSNamedTupleMember(named) => (&named.element_type, named.optional),
                _ => (element, false),
            };
            match element {
                TSTupleElement::TSOptionalType(it) => items.push(self.of_type(&it.type_annotation)),
                TSTupleElement::TSRestType(it) => rest.push(match &it.type_annotation {
                    TSType::TSNamedTupleMember(named) => {
                        self.of_type(named.element_type.to_ts_type()).index(None)
                    }
                    list => self.of_type(list).index(None),
                }),
                _ => {
                    required += usize::from(!optional);
                    // After a rest element, positions are no longer fixed.
                    if rest.is_empty() { &mut items } else { &mut rest }
                        .push(self.of_type(element.to_ts_type()));
                }
            }
        }
        Kind::Tuple {
            items,
            required,
            rest: (!rest.is_empty()).then(|| Box::new(Shape::union(rest))),
        }
        .into()
    }

    /// `{ [Key in Keys]?: Value }`
    fn of_mapped(&self, mapped: &'a TSMappedType<'a>) -> Shape {
        let value = |key: Shape| {
            let mut scope = self.clone();
            scope.generics.push((mapped.key.name.as_str(), key));
            mapped.type_annotation.as_ref().map(|it| scope.of_type(it)).unwrap_or_default()
        };
        // Mapping over `keyof T` keeps what is optional in `T`.
        let source = match &mapped.constraint {
            TSType::TSTypeOperatorType(keyof) => self.of_type(&keyof.type_annotation),
            _ => Shape::default(),
        };
        let is_optional = |key: &str| match mapped.optional {
            Some(modifier) => modifier != TSMappedTypeModifierOperator::Minus,
            None => source.fields().iter().any(|field| field.name == key && field.optional),
        };
        let keys = self.of_type(&mapped.constraint);
        match keys.keys() {
            _ if mapped.name_type.is_some() => Shape::object([], None),
            Some(keys) => Shape::object(
                keys.iter()
                    .map(|key| Field::new(key, value(Shape::literal(&**key)), is_optional(key))),
                None,
            ),
            None => Shape::object([], Some(value(keys))),
        }
    }

    /// `import("./file.js").Name`
    fn of_import(&self, import: &'a TSImportType<'a>) -> Option<Shape> {
        let Some(TSImportTypeQualifier::Identifier(id)) = &import.qualifier else { return None };
        let file = self.project.imported(self.file, &import.source.value)?;
        let arguments = self.of_type_arguments(import.type_arguments.as_deref());
        self.of_definitions(&self.project.exported(file, &id.name), &id.name, &arguments)
    }
}

fn keys_of(owner: &Shape) -> Shape {
    match &owner.kind {
        Kind::Object { fields, others: None } if !fields.is_empty() => {
            Shape::union(fields.iter().map(|field| Shape::literal(&*field.name)))
        }
        _ => Shape::primitive("string"),
    }
}
