//! What TypeScript adds to classes.

use oxc_ast::ast::*;
use oxc_ast_visit::{Visit, walk};
use oxc_span::{GetSpan, Span};

use super::Eraser;

const MODIFIERS: &[&str] = &["public", "protected", "private", "readonly", "override"];

impl<'a> Eraser<'a> {
    pub(super) fn erase_class_head(&mut self, class: &Class<'a>) {
        if class.r#abstract {
            self.edits.blank(Span::sized(class.span.start, "abstract".len() as u32));
        }
        if let Some(first) = class.implements.first() {
            let before = &self.file.program.source_text[..first.span.start as usize];
            let keyword = before.rfind("implements").unwrap_or(before.len());
            self.edits.blank(Span::new(keyword as u32, class.body.span.start));
        }
    }

    pub(super) fn erase_class_element(&mut self, element: &ClassElement<'a>) {
        match element {
            ClassElement::StaticBlock(block) => self.visit_static_block(block),
            ClassElement::MethodDefinition(method) if method.value.body.is_some() => {
                self.erase_modifiers(method.span, &method.key);
                if method.optional {
                    self.erase_marker(method.key.span(), None, method.value.span.start);
                }
                walk::walk_method_definition(self, method);
                self.assign_parameter_properties(&method.value);
            }
            ClassElement::PropertyDefinition(field)
                if !field.declare && !field.r#type.is_abstract() =>
            {
                self.erase_modifiers(field.span, &field.key);
                if field.optional || field.definite {
                    let next =
                        field.value.as_ref().map_or(field.span.end, |value| value.span().start);
                    self.erase_marker(field.key.span(), field.type_annotation.as_deref(), next);
                }
                walk::walk_property_definition(self, field);
                self.edits.terminate(field.span);
            }
            ClassElement::AccessorProperty(accessor) => {
                self.refuse(accessor.span, "`accessor` is not supported; use a plain field");
            }
            _ => self.remove(element.span()),
        }
    }

    fn erase_modifiers(&mut self, member: Span, key: &PropertyKey) {
        // With its modifier gone, `public [key]()` would index the field above it.
        let gap = Span::new(member.start, key.span().start);
        if gap.source_text(self.file.program.source_text).contains(['[', '*']) {
            self.edits.insert(member.start, ";");
        }
        self.edits.blank_tokens(gap, MODIFIERS);
    }

    /// `constructor(private name)` sets `this.name` as soon as there is a `this`.
    fn assign_parameter_properties(&mut self, method: &Function<'a>) {
        let Some(body) = &method.body else { return };
        let calls_super = |statement: &&Statement| matches!(statement, Statement::ExpressionStatement(it) if it.expression.is_super_call_expression());
        let at = body
            .statements
            .iter()
            .find(calls_super)
            .map_or(body.span.start + 1, |call| call.span().end);
        let properties = method.params.items.iter().filter(|parameter| parameter.has_modifier());
        for name in properties.filter_map(|parameter| parameter.pattern.get_identifier_name()) {
            self.edits.insert(at, format!(";this.{name} = {name};"));
        }
    }
}
