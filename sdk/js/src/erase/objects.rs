//! Enums and namespaces: the declarations of TypeScript that become objects.

use oxc_ast::ast::*;
use oxc_ast_visit::Visit;
use oxc_span::{GetSpan, Span};

use super::{Eraser, declaration_in, is_only_types};

impl<'a> Eraser<'a> {
    /// `enum E { A, B = A + 2 }` becomes a block that adds one member after another.
    pub(super) fn rewrite_enum(&mut self, statement: Span, it: &TSEnumDeclaration<'a>) {
        let name = it.id.name;
        let declaration = self.declare_object(statement, it.span, &it.id);
        let mut code = format!(
            "{declaration}{{ let $last = -1; const $add = ((into) => (key, value = $last + 1) => {{ \
             if (typeof value !== 'string') into[value] = key; return into[key] = $last = value; }})({name});"
        );
        let members = &it.body.members;
        for value in members.iter().filter_map(|member| member.initializer.as_ref()) {
            self.visit_expression(value);
        }
        let mut from = statement.start;
        for member in members {
            let key = member.id.static_name();
            let uses_key = |later: &TSEnumMember| {
                later.span.start > member.span.start
                    && later.initializer.as_ref().is_some_and(|value| {
                        value
                            .span()
                            .source_text(self.file.program.source_text)
                            .contains(key.as_str())
                    })
            };
            if self.used.contains(key.as_str()) && members.iter().any(uses_key) {
                code += &format!("const {key} = ");
            }
            code += &format!("$add({}, ", serde_json::Value::from(key.as_str()));
            if let Some(value) = &member.initializer {
                self.edits.replace(Span::new(from, value.span().start), std::mem::take(&mut code));
                from = value.span().end;
            }
            code += ");";
        }
        self.edits.replace(Span::new(from, statement.end), code + "}");
    }

    /// `namespace N { export const a = 1 }` becomes a function that copies its exports onto `N`.
    pub(super) fn rewrite_namespace(&mut self, statement: Span, it: &TSNamespaceDeclaration<'a>) {
        let TSNamespaceDeclarationBody::TSModuleBlock(block) = &it.body else {
            return self
                .refuse(it.span, "dotted namespace names are not supported; nest the namespaces");
        };
        let name = it.id.name;
        let declaration = self.declare_object(statement, it.span, &it.id);
        self.edits.replace(
            Span::new(statement.start, block.span.start),
            format!("{declaration}(($namespace) => "),
        );

        let outer = std::mem::take(&mut self.declared);
        for inner in &block.body {
            match (inner, declaration_in(inner)) {
                (Statement::ExportDeclaration(export), Some(declaration))
                    if !is_only_types(inner) =>
                {
                    self.export_from_namespace(export.span, declaration);
                }
                _ => self.visit_statement(inner),
            }
        }
        self.declared = outer;
        self.edits.insert(statement.end, format!(")({name});"));
    }

    fn export_from_namespace(&mut self, statement: Span, declaration: &Declaration<'a>) {
        self.remove(Span::new(statement.start, declaration.span().start));
        let mut ids = Vec::from_iter(declaration.id());
        match declaration {
            Declaration::TSEnumDeclaration(it) => self.rewrite_enum(it.span, it),
            Declaration::TSNamespaceDeclaration(it) => self.rewrite_namespace(it.span, it),
            _ => self.visit_declaration(declaration),
        }
        if let Declaration::VariableDeclaration(variables) = declaration {
            ids.extend(
                variables.declarations.iter().flat_map(|it| it.id.get_binding_identifiers()),
            );
        }
        for name in ids.into_iter().map(|id| id.name.as_str()) {
            self.declared.insert(name);
            let accessors = format!(
                "get: () => {name}, set: ($value) => {name} = $value, enumerable: true, configurable: true"
            );
            self.edits.insert(
                statement.end,
                format!(";Object.defineProperty($namespace, '{name}', {{ {accessors} }});"),
            );
        }
    }

    /// The code that makes the object, unless an earlier declaration has.
    fn declare_object(
        &mut self,
        statement: Span,
        declaration: Span,
        id: &BindingIdentifier<'a>,
    ) -> String {
        let export = if statement.start < declaration.start { "export " } else { "" };
        if self.declared.insert(id.name.as_str()) {
            format!("{export}let {} = {{}};", id.name)
        } else {
            ";".into()
        }
    }
}
