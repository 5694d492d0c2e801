//! Turns TypeScript into JavaScript by blanking its types, so that every line keeps its number.

mod classes;
mod edits;
mod imports;
mod objects;

use std::collections::BTreeSet;

use oxc_ast::ast::*;
use oxc_ast_visit::{Visit, walk};
use oxc_span::{GetSpan, Span};

use crate::source::{File, Project};
use edits::Edits;

/// A file as the engine can run it.
pub struct Erased<'a> {
    pub code: String,
    /// The imports and re-exports that are left.
    pub imports: Vec<Import<'a>>,
}

pub struct Import<'a> {
    pub source: &'a StringLiteral<'a>,
    /// The exports that it asks for.
    pub names: Vec<&'a str>,
}

/// Erases the types of a file, if it has any. An error names the file, the line and the reason.
pub fn erase<'a>(project: &Project<'a>, file: &'a File<'a>) -> Result<Erased<'a>, String> {
    let mut eraser = Eraser {
        file,
        edits: Edits::new(file.program.source_text),
        used: BTreeSet::new(),
        declared: BTreeSet::new(),
        unsupported: None,
    };
    if let Some(hashbang) = &file.program.hashbang {
        eraser.edits.blank(hashbang.span);
    }
    if file.program.source_type.is_typescript() {
        eraser.visit_statements(&file.program.body);
    }
    let imports = eraser.prune_imports(project);
    match eraser.unsupported {
        Some(error) => Err(error),
        None => Ok(Erased { code: eraser.edits.apply(), imports }),
    }
}

struct Eraser<'a> {
    file: &'a File<'a>,
    edits: Edits<'a>,
    /// The names used as values so far.
    used: BTreeSet<&'a str>,
    /// The names in the current block that an enum or a namespace would merge with.
    declared: BTreeSet<&'a str>,
    unsupported: Option<String>,
}

impl<'a> Eraser<'a> {
    fn refuse(&mut self, span: Span, reason: &str) {
        self.unsupported
            .get_or_insert_with(|| format!("{}: {reason}", self.file.locate(span.start)));
    }

    /// Leaves an empty statement, which keeps the neighbours apart.
    fn remove(&mut self, span: Span) {
        self.edits.replace(span, ";");
    }

    /// Erases `as T`, `satisfies T` or `!`.
    fn erase_suffix(&mut self, whole: Span, kept: &Expression<'a>) {
        self.visit_expression(kept);
        self.edits.blank(Span::new(kept.span().end, whole.end));
    }

    /// Erases the `?` or `!` between a name and its type.
    fn erase_marker(&mut self, name: Span, annotation: Option<&TSTypeAnnotation>, next: u32) {
        let end = annotation.map_or(next, |annotation| annotation.span.start);
        self.edits.blank_tokens(Span::new(name.end.min(end), end), &["?", "!"]);
    }
}

impl<'a> Visit<'a> for Eraser<'a> {
    fn visit_statements(&mut self, statements: &oxc_allocator::Vec<'a, Statement<'a>>) {
        let outer = std::mem::take(&mut self.declared);
        walk::walk_statements(self, statements);
        self.declared = outer;
    }

    fn visit_statement(&mut self, statement: &Statement<'a>) {
        let span = statement.span();
        if is_only_types(statement) {
            return self.remove(span);
        }
        match (statement, declaration_in(statement)) {
            (Statement::TSExportAssignment(_), _)
            | (_, Some(Declaration::TSImportEqualsDeclaration(_))) => {
                self.refuse(
                    span,
                    "`import =` and `export =` are not supported; use `import` and `export`",
                );
            }
            (_, Some(Declaration::TSEnumDeclaration(it))) => self.rewrite_enum(span, it),
            (_, Some(Declaration::TSNamespaceDeclaration(it))) => self.rewrite_namespace(span, it),
            (_, declaration) => {
                self.declared
                    .extend(declaration.and_then(Declaration::id).map(|id| id.name.as_str()));
                walk::walk_statement(self, statement);
                self.edits.terminate(span);
            }
        }
    }

    fn visit_identifier_reference(&mut self, id: &IdentifierReference<'a>) {
        self.used.insert(id.name.as_str());
    }

    /// Whether the listed names are values is decided with the imports.
    fn visit_export_named_declaration(&mut self, _: &ExportNamedDeclaration<'a>) {}

    fn visit_ts_type_annotation(&mut self, it: &TSTypeAnnotation<'a>) {
        self.edits.blank(it.span);
    }

    fn visit_ts_type_parameter_declaration(&mut self, it: &TSTypeParameterDeclaration<'a>) {
        self.edits.blank(it.span);
    }

    fn visit_ts_type_parameter_instantiation(&mut self, it: &TSTypeParameterInstantiation<'a>) {
        self.edits.blank(it.span);
    }

    fn visit_ts_this_parameter(&mut self, it: &TSThisParameter<'a>) {
        self.edits.blank_item(it.span);
    }

    fn visit_ts_as_expression(&mut self, it: &TSAsExpression<'a>) {
        self.erase_suffix(it.span, &it.expression);
    }

    fn visit_ts_satisfies_expression(&mut self, it: &TSSatisfiesExpression<'a>) {
        self.erase_suffix(it.span, &it.expression);
    }

    fn visit_ts_non_null_expression(&mut self, it: &TSNonNullExpression<'a>) {
        self.erase_suffix(it.span, &it.expression);
    }

    /// The brackets keep `() => <T>{ a }` an object, and `return <T>` with its value on the next line.
    fn visit_ts_type_assertion(&mut self, it: &TSTypeAssertion<'a>) {
        self.edits.replace(Span::new(it.span.start, it.expression.span().start), "(");
        self.visit_expression(&it.expression);
        self.edits.insert(it.span.end, ")");
    }

    fn visit_variable_declarator(&mut self, it: &VariableDeclarator<'a>) {
        if it.definite {
            self.erase_marker(it.id.span(), it.type_annotation.as_deref(), it.span.end);
        }
        walk::walk_variable_declarator(self, it);
    }

    fn visit_formal_parameter(&mut self, it: &FormalParameter<'a>) {
        if it.has_modifier() {
            self.edits.blank(Span::new(it.span.start, it.pattern.span().start));
        }
        if it.optional {
            self.erase_marker(it.pattern.span(), it.type_annotation.as_deref(), it.span.end);
        }
        walk::walk_formal_parameter(self, it);
    }

    /// No line break may come after `async` or before `=>`, so the brackets move out to where the types were.
    fn visit_arrow_function_expression(&mut self, it: &ArrowFunctionExpression<'a>) {
        let parameters = it.params.span;
        if let Some(generics) = &it.type_parameters {
            self.edits.replace(Span::new(generics.span.start, parameters.start + 1), "(");
        }
        self.visit_formal_parameters(&it.params);
        if let Some(returned) = &it.return_type {
            self.edits.blank(Span::new(parameters.end - 1, returned.span.end));
            self.edits.insert(returned.span.end, ")");
        }
        self.visit_arrow_function_body(&it.body);
    }

    fn visit_class(&mut self, class: &Class<'a>) {
        self.erase_class_head(class);
        walk::walk_class(self, class);
    }

    fn visit_ts_class_implements(&mut self, _: &TSClassImplements<'a>) {}

    fn visit_class_element(&mut self, element: &ClassElement<'a>) {
        self.erase_class_element(element);
    }

    fn visit_decorator(&mut self, it: &Decorator<'a>) {
        self.refuse(it.span, "decorators are not supported; call the function instead");
    }
}

/// The declaration that a statement makes, exported or not.
fn declaration_in<'s, 'a>(statement: &'s Statement<'a>) -> Option<&'s Declaration<'a>> {
    match statement {
        Statement::ExportDeclaration(export) => Some(&export.declaration),
        _ => statement.as_declaration(),
    }
}

/// Whether nothing is left of a statement at run time.
fn is_only_types(statement: &Statement) -> bool {
    match (statement, declaration_in(statement)) {
        (_, Some(Declaration::FunctionDeclaration(function))) => function.body.is_none(),
        (
            _,
            Some(Declaration::TSTypeAliasDeclaration(_) | Declaration::TSInterfaceDeclaration(_)),
        ) => true,
        (_, Some(declaration)) => declaration.declare(),
        (Statement::ExportDefaultDeclaration(export), _) => match &export.declaration {
            ExportDefaultDeclarationKind::FunctionDeclaration(function) => function.body.is_none(),
            other => matches!(other, ExportDefaultDeclarationKind::TSInterfaceDeclaration(_)),
        },
        _ => matches!(statement, Statement::TSNamespaceExportDeclaration(_)),
    }
}
