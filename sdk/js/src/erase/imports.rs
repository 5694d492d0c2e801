//! Drops the imports and exports that name only types, as the TypeScript compiler does.

use oxc_ast::ast::*;
use oxc_span::{GetSpan, Span};

use super::{Eraser, Import};
use crate::source::{Definition, Project};

impl<'a> Eraser<'a> {
    /// Returns the imports that are left. Call it last, when all uses of names are known.
    pub(super) fn prune_imports(&mut self, project: &Project<'a>) -> Vec<Import<'a>> {
        let file = self.file;
        let mut imports = Vec::new();
        // Exports go first, because exporting a value is a use of its import.
        for statement in &file.program.body {
            match statement {
                Statement::ExportNamedDeclaration(export) => {
                    let names = self.prune_exports(
                        project,
                        export.span,
                        export.export_kind,
                        &export.specifiers,
                    );
                    self.used.extend(names.unwrap_or_default());
                }
                Statement::ExportFromDeclaration(export) => {
                    let names = self.prune_exports(
                        project,
                        export.span,
                        export.export_kind,
                        &export.specifiers,
                    );
                    imports.extend(names.map(|names| Import { source: &export.source, names }));
                }
                Statement::ExportAllDeclaration(all) if all.export_kind.is_type() => {
                    self.remove(all.span)
                }
                Statement::ExportAllDeclaration(all) => {
                    imports.push(Import { source: &all.source, names: Vec::new() })
                }
                Statement::ExportDefaultDeclaration(export) => {
                    if let ExportDefaultDeclarationKind::Identifier(id) = &export.declaration
                        && self.is_type(|| project.local(file, &id.name))
                    {
                        self.remove(export.span);
                    }
                }
                _ => {}
            }
        }
        for statement in &file.program.body {
            if let Statement::ImportDeclaration(import) = statement {
                imports.extend(self.prune_import(import));
            }
        }
        imports
    }

    fn is_type(&self, find: impl FnOnce() -> Vec<Definition<'a>>) -> bool {
        self.file.program.source_type.is_typescript() && {
            let definitions = find();
            !definitions.is_empty()
                && definitions.iter().all(|definition| definition.item.is_only_type())
        }
    }

    fn prune_exports(
        &mut self,
        project: &Project<'a>,
        statement: Span,
        kind: ImportOrExportKind,
        specifiers: &[ExportSpecifier<'a>],
    ) -> Option<Vec<&'a str>> {
        let (types, values): (Vec<_>, Vec<_>) = specifiers.iter().partition(|it| {
            kind.is_type()
                || it.export_kind.is_type()
                || self.is_type(|| project.exported(self.file, &it.exported.name()))
        });
        let types = types.iter().map(|it| it.span).collect();
        self.prune(statement, kind, types, values.len())?;
        Some(values.iter().map(|it| it.local.name().as_str()).collect())
    }

    fn prune_import(&mut self, import: &'a ImportDeclaration<'a>) -> Option<Import<'a>> {
        let is_typescript = self.file.program.source_type.is_typescript();
        let (types, values): (Vec<_>, Vec<_>) = import.specifiers.iter().flatten().partition(|it| {
            let marked = matches!(it, ImportDeclarationSpecifier::ImportSpecifier(it) if it.import_kind.is_type());
            marked || is_typescript && !self.used.contains(it.local().name.as_str())
        });
        // An unused `* as name` does no harm, and `import a, from` would.
        let removable = |it: &&&ImportDeclarationSpecifier| {
            values.is_empty()
                || !matches!(it, ImportDeclarationSpecifier::ImportNamespaceSpecifier(_))
        };
        let types = types.iter().filter(removable).map(|it| it.span()).collect();
        self.prune(import.span, import.import_kind, types, values.len())?;

        // The engine needs no `with { type: "json" }`, and cannot read the older `assert`.
        if import.with_clause.is_some() {
            self.remove(Span::new(import.source.span.end, import.span.end));
        }
        let names = values.iter().filter_map(|it| match it {
            ImportDeclarationSpecifier::ImportSpecifier(named) => {
                Some(named.imported.name().as_str())
            }
            ImportDeclarationSpecifier::ImportDefaultSpecifier(_) => Some("default"),
            ImportDeclarationSpecifier::ImportNamespaceSpecifier(_) => None,
        });
        Some(Import { source: &import.source, names: names.collect() })
    }

    /// Takes the types out of a statement's list. Gives `None` if the whole statement went with them.
    fn prune(
        &mut self,
        statement: Span,
        kind: ImportOrExportKind,
        types: Vec<Span>,
        values: usize,
    ) -> Option<()> {
        if kind.is_type() || values == 0 && !types.is_empty() {
            self.remove(statement);
            return None;
        }
        types.into_iter().for_each(|span| self.edits.blank_item(span));
        Some(())
    }
}
