//! What names mean at one place in a script.

use oxc_ast::ast::*;

use super::library;
use super::shape::{Field, Kind, Shape};
use crate::source::doc::Doc;
use crate::source::{Definition, File, Item, Project};

#[derive(Clone)]
pub struct Scope<'p, 'a> {
    pub project: &'p Project<'a>,
    /// Where names are looked up.
    pub file: &'a File<'a>,
    /// What the syntax was parsed from, and so where its comments are: `file`, or a snippet.
    pub text: &'a File<'a>,
    pub generics: Vec<(&'a str, Shape)>,
    /// The definitions being expanded. Schemas are inlined, so a type that contains itself is cut off.
    expanding: Vec<(&'a str, String)>,
}

impl<'p, 'a> Scope<'p, 'a> {
    pub fn new(project: &'p Project<'a>, file: &'a File<'a>) -> Self {
        Self { project, file, text: file, generics: Vec::new(), expanding: Vec::new() }
    }

    /// The scope of a definition, unless it is already being expanded.
    pub fn enter(&self, definition: &Definition<'a>, name: &str) -> Option<Self> {
        let key = (definition.file.path, format!("{name}@{}", definition.start));
        let expanding = [&self.expanding[..], std::slice::from_ref(&key)].concat();
        (!self.expanding.contains(&key))
            .then(|| Self { expanding, ..Self::new(self.project, definition.file) })
    }

    /// Gives type parameters their arguments, or else their defaults or constraints.
    pub fn bind(
        mut self,
        parameters: Option<&'a TSTypeParameterDeclaration<'a>>,
        arguments: &[Shape],
    ) -> Self {
        for (index, parameter) in parameters.iter().flat_map(|it| &it.params).enumerate() {
            let fallback = || {
                parameter
                    .default
                    .as_ref()
                    .or(parameter.constraint.as_ref())
                    .map(|it| self.of_type(it))
            };
            let shape = arguments.get(index).cloned().or_else(fallback).unwrap_or_default();
            self.generics.push((parameter.name.name.as_str(), shape));
        }
        self
    }

    /// Parses `text` as a statement that stands in this scope, and reads it.
    pub fn with_snippet<T>(
        &self,
        text: &str,
        read: impl FnOnce(Self, &'a Statement<'a>) -> Option<T>,
    ) -> Option<T> {
        let text = self.project.snippet(text);
        read(Self { text, ..self.clone() }, text.program.body.first()?)
    }

    pub fn doc_before(&self, offset: u32) -> Option<Doc> {
        Doc::before(self.text, offset)
    }

    /// `Name<Arguments>` or `Owner.Name`
    pub fn of_type_name(
        &self,
        name: &'a TSTypeName<'a>,
        arguments: Option<&'a TSTypeParameterInstantiation<'a>>,
    ) -> Shape {
        let arguments = self.of_type_arguments(arguments);
        match name {
            TSTypeName::IdentifierReference(id) => {
                let generic = self.generics.iter().rfind(|(name, _)| id.name == *name);
                let shape = generic.map(|(_, shape)| shape.clone());
                let shape = shape
                    .or_else(|| self.of_definitions(&self.definitions(name), &id.name, &arguments));
                match shape {
                    // TypeScript has no integers, so `type integer = number` is how to ask for one.
                    Some(shape) if !id.name.eq_ignore_ascii_case("integer") => shape,
                    _ => library::lookup(&id.name, &arguments),
                }
            }
            TSTypeName::QualifiedName(it) => self
                .of_definitions(&self.definitions(name), &it.right.name, &arguments)
                .unwrap_or_else(|| self.of_value_name(name)),
            TSTypeName::ThisExpression(_) => Shape::default(),
        }
    }

    pub fn of_type_arguments(
        &self,
        arguments: Option<&'a TSTypeParameterInstantiation<'a>>,
    ) -> Vec<Shape> {
        arguments.iter().flat_map(|it| &it.params).map(|it| self.of_type(it)).collect()
    }

    /// `typeof name`
    pub fn of_value_name(&self, name: &'a TSTypeName<'a>) -> Shape {
        match name {
            TSTypeName::IdentifierReference(id) => self.of_variable(&id.name),
            TSTypeName::QualifiedName(it) => {
                self.of_value_name(&it.left).index(Some(&it.right.name))
            }
            TSTypeName::ThisExpression(_) => Shape::default(),
        }
    }

    fn definitions(&self, name: &TSTypeName) -> Vec<Definition<'a>> {
        match name {
            TSTypeName::IdentifierReference(id) => self.project.local(self.file, &id.name),
            TSTypeName::QualifiedName(it) => {
                let owners = self.definitions(&it.left);
                owners.iter().flat_map(|owner| self.project.member(owner, &it.right.name)).collect()
            }
            TSTypeName::ThisExpression(_) => Vec::new(),
        }
    }

    /// The type that these definitions give a name, if any of them is a type.
    pub fn of_definitions(
        &self,
        definitions: &[Definition<'a>],
        name: &str,
        arguments: &[Shape],
    ) -> Option<Shape> {
        definitions
            .iter()
            .filter_map(|it| self.of_definition(it, name, arguments))
            .reduce(Shape::intersect)
    }

    fn of_definition(
        &self,
        definition: &Definition<'a>,
        name: &str,
        arguments: &[Shape],
    ) -> Option<Shape> {
        let Some(scope) = self.enter(definition, name) else {
            return Some(if matches!(definition.item, Item::Interface(_)) {
                Shape::object([], None)
            } else {
                Shape::default()
            });
        };
        let shape = match &definition.item {
            Item::Alias(it) => {
                scope.bind(it.type_parameters.as_deref(), arguments).of_type(&it.type_annotation)
            }
            Item::Interface(it) => {
                let scope = scope.bind(it.type_parameters.as_deref(), arguments);
                let bases = it.extends.iter().map(|base| {
                    scope.of_type_name(&base.type_name, base.type_arguments.as_deref())
                });
                bases.chain([scope.of_members(&it.body.body)]).reduce(Shape::intersect)?
            }
            Item::Class(it) => scope.bind(it.type_parameters.as_deref(), arguments).of_class(it),
            Item::Enum(it) => return Some(enum_type(scope.of_enum(it).fields(), definition.doc())),
            Item::Typedef(doc) => scope.of_typedef(doc),
            _ => return None,
        };
        Some(shape.documented(definition.doc()))
    }
}

/// Any of an enum's values. Numbers mean nothing to a model, so the description names them.
fn enum_type(members: &[Field], doc: Option<Doc>) -> Shape {
    let mut doc = doc.unwrap_or_default();
    let legend = members.iter().filter_map(|member| match &member.shape.kind {
        Kind::Literal(value) if value.is_number() => Some(format!("{value} = {}", member.name)),
        _ => None,
    });
    let legend = legend.collect::<Vec<_>>().join(", ");
    let shape = Shape::union(members.iter().map(|member| member.shape.clone()));
    doc.description = format!("{} {legend}", doc.description).trim().to_owned();
    shape.documented(Some(doc))
}
