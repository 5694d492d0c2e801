//! The shapes that JSDoc tags declare.

use oxc_ast::ast::Statement;

use super::scope::Scope;
use super::shape::{Field, Kind, Shape};
use crate::source::doc::{Declared, Doc};

impl Scope<'_, '_> {
    /// The type between a tag's braces. JSDoc's own spellings are few, and the rest is TypeScript.
    pub fn of_jsdoc_type(&self, text: &str) -> Shape {
        if let Some(item) = text.strip_prefix("...") {
            return Shape::list(self.of_jsdoc_type(item));
        }
        let text = text.replace(".<", "<").replace("*>", "any>").replace("*[]", "any[]");
        let shape =
            self.with_snippet(&format!("type T = {text}"), |scope, statement| match statement {
                Statement::TSTypeAliasDeclaration(alias) => {
                    Some(scope.of_type(&alias.type_annotation))
                }
                _ => None,
            });
        shape.unwrap_or_default()
    }

    pub fn of_typedef(&self, doc: &Doc) -> Shape {
        let shape = doc.tags[0]
            .declared()
            .type_text
            .map(|text| self.of_jsdoc_type(text))
            .unwrap_or_default();
        self.with_tagged_fields(shape, "", &doc.declared(&["property", "prop"]))
            .documented(Some(doc.clone()))
    }

    /// Completes a field from its tag, and from the tags below it such as `options.limit`.
    pub fn tagged(&self, mut field: Field, tag: &Declared, all: &[Declared]) -> Field {
        if let (Kind::Undeclared, Some(text)) = (&field.shape.kind, tag.type_text) {
            let declared = self.of_jsdoc_type(text);
            field.shape.kind = declared.kind;
            field.shape.keywords.extend(declared.keywords);
        }
        let default = tag.default.and_then(|text| {
            self.with_snippet(&format!("({text})"), |scope, statement| match statement {
                Statement::ExpressionStatement(it) => scope.of_value(&it.expression).constant(),
                _ => None,
            })
        });
        if let Some(default) = default {
            field.shape = field.shape.with("default", default);
        }
        let shape = self.with_tagged_fields(field.shape, &format!("{}.", tag.name), all);
        Field::new(field.name, shape.described(tag.description), field.optional || tag.optional)
    }

    /// Completes an object from the tags named `prefix` and one word; for a list, `list[].word`.
    pub fn with_tagged_fields(&self, mut shape: Shape, prefix: &str, all: &[Declared]) -> Shape {
        if let Kind::List(item) = &mut shape.kind {
            let prefix = format!("{}[].", prefix.trim_end_matches('.'));
            **item = self.with_tagged_fields(std::mem::take(item), &prefix, all);
            return shape;
        }
        for tag in all {
            let Some(name) = tag.name.strip_prefix(prefix).filter(|name| !name.contains('.'))
            else {
                continue;
            };
            if matches!(shape.kind, Kind::Any | Kind::Undeclared) {
                shape.kind = Shape::object([], None).kind;
            }
            if let Kind::Object { fields, .. } = &mut shape.kind {
                match fields.iter_mut().find(|field| field.name == name) {
                    Some(field) => *field = self.tagged(field.clone(), tag, all),
                    None => fields.push(self.tagged(
                        Field::new(name, Kind::Undeclared.into(), false),
                        tag,
                        all,
                    )),
                }
            }
        }
        shape
    }
}
