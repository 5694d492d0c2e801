//! Reads a tool's description and input schema from its source.

mod jsdoc;
mod library;
mod parameters;
mod schema;
mod scope;
mod shape;
mod types;
mod values;

use oxc_ast::ast::*;
use serde_json::{Value, json};

use crate::source::doc::Doc;
use crate::source::{Definition, File, Item, Project};
use scope::Scope;
use shape::{Kind, Shape};

/// Describes the function that a file, or its default export, has under `name`.
///
/// `code` is the function's own text at run time. It gives the parameters of a function that was
/// made by other code, and so has no declaration.
pub fn describe<'a>(project: &Project<'a>, entry: &'a File<'a>, name: &str, code: &str) -> Value {
    let members = |owners: Vec<Definition<'a>>, name: &str| -> Vec<_> {
        owners.iter().flat_map(|owner| project.member(owner, name)).collect()
    };
    let module = || vec![Definition { file: entry, start: 0, item: Item::Module }];
    // The members of `module.exports = { ... }` are exports too.
    let definitions = [module(), members(module(), "default")]
        .into_iter()
        .map(|owners| members(owners, name))
        .find(|definitions| !definitions.is_empty())
        .unwrap_or_default();

    let scope = Scope::new(project, entry);
    let mut found = Found::default();
    let function =
        found.in_definitions(&scope, &definitions).or_else(|| found.in_code(&scope, code));
    let doc = found.doc.unwrap_or_default();
    let parameters =
        function.map(|(scope, parameters)| scope.of_parameters(parameters, &doc, &found.context));
    let nothing = Shape::object([], None);
    json!({
        "position": found.position.filter(|(path, _)| *path == entry.path).map(|(_, start)| start),
        "description": doc.description,
        "schema": schema::schema(parameters.as_ref().map_or(&nothing, |it| &it.shape)),
        "names": parameters.as_ref().and_then(|it| it.names.clone()),
        "rest": parameters.is_some_and(|it| it.rest),
    })
}

type Callable<'p, 'a> = (Scope<'p, 'a>, &'a FormalParameters<'a>);

/// What turns up on the way from an export to its function. The first of each counts.
#[derive(Default)]
struct Found<'a> {
    doc: Option<Doc>,
    position: Option<(&'a str, u32)>,
    /// The parameter types in `const tool: Handler = ...`.
    context: Vec<Shape>,
}

impl<'a> Found<'a> {
    fn in_definitions<'p>(
        &mut self,
        scope: &Scope<'p, 'a>,
        definitions: &[Definition<'a>],
    ) -> Option<Callable<'p, 'a>> {
        definitions.iter().filter(|it| !it.item.is_only_type()).find_map(|definition| {
            let scope = scope.enter(definition, "")?;
            self.doc = self.doc.take().or_else(|| definition.doc());
            self.position.get_or_insert((definition.file.path, definition.start));
            if let Some(text) =
                definition.doc().as_ref().and_then(|doc| doc.tag(&["type"])?.declared().type_text)
            {
                self.note_type(Some(scope.of_jsdoc_type(text)));
            }
            match definition.item {
                // An overload lends its doc comment; the implementation takes what all of them take.
                Item::Function(it) => it
                    .body
                    .is_some()
                    .then(|| (scope.bind(it.type_parameters.as_deref(), &[]), &*it.params)),
                Item::Variable(it, _) => {
                    self.note_type(scope.of_annotation(it.type_annotation.as_deref()));
                    self.in_expression(scope, it.init.as_ref()?)
                }
                Item::Expression(it) => self.in_expression(scope, it),
                _ => None,
            }
        })
    }

    fn in_expression<'p>(
        &mut self,
        scope: Scope<'p, 'a>,
        expression: &'a Expression<'a>,
    ) -> Option<Callable<'p, 'a>> {
        let project = scope.project;
        match expression.get_inner_expression() {
            Expression::ArrowFunctionExpression(it) => {
                Some((scope.bind(it.type_parameters.as_deref(), &[]), &it.params))
            }
            Expression::FunctionExpression(it) => {
                Some((scope.bind(it.type_parameters.as_deref(), &[]), &it.params))
            }
            Expression::Identifier(id) => {
                self.in_definitions(&scope, &project.local(scope.file, &id.name))
            }
            Expression::StaticMemberExpression(it) => {
                let owners = project.local(scope.file, &it.object.get_identifier_reference()?.name);
                let members: Vec<_> = owners
                    .iter()
                    .flat_map(|owner| project.member(owner, &it.property.name))
                    .collect();
                self.in_definitions(&scope, &members)
            }
            // A wrapper such as `withRetry(search)` takes what the wrapped function takes.
            Expression::CallExpression(call) => call.arguments.iter().find_map(|argument| {
                let mut inner = Self::default();
                let wrapped = inner.in_expression(scope.clone(), argument.as_expression()?)?;
                self.doc = self.doc.take().or(inner.doc);
                Some(wrapped)
            }),
            _ => None,
        }
    }

    fn in_code<'p>(&mut self, scope: &Scope<'p, 'a>, code: &str) -> Option<Callable<'p, 'a>> {
        [format!("({code})"), format!("({{ {code} }})")].iter().find_map(|text| {
            scope.with_snippet(text, |scope, statement| {
                let Statement::ExpressionStatement(statement) = statement else { return None };
                match statement.expression.get_inner_expression() {
                    Expression::ObjectExpression(it) => {
                        self.in_expression(scope, &it.properties.first()?.as_property()?.value)
                    }
                    function => self.in_expression(scope, function),
                }
            })
        })
    }

    fn note_type(&mut self, declared: Option<Shape>) {
        if let Some(Kind::Function(parameters)) = declared.map(|shape| shape.kind) {
            self.context = parameters;
        }
    }
}
