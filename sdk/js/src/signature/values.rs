//! The shapes of values, as exact as `as const` would make them: for defaults, `typeof` and enums.

use oxc_ast::ast::*;

use super::library;
use super::scope::Scope;
use super::shape::{Field, Kind, Shape};
use crate::source::Item;

impl<'a> Scope<'_, 'a> {
    pub fn of_value(&self, value: &'a Expression<'a>) -> Shape {
        match value.get_inner_expression() {
            Expression::NullLiteral(_) => Shape::literal(()),
            Expression::BooleanLiteral(it) => Shape::literal(it.value),
            Expression::NumericLiteral(it) => Shape::number(it.value),
            Expression::StringLiteral(it) => Shape::literal(it.value.as_str()),
            Expression::BigIntLiteral(_) => library::lookup("BigInt", &[]),
            Expression::TemplateLiteral(it) => Self::of_template(it),
            Expression::UnaryExpression(it) => self.of_unary(it),
            Expression::Identifier(it) => self.of_variable(&it.name),
            Expression::StaticMemberExpression(it) => match self.of_value(&it.object) {
                owner @ Shape { kind: Kind::Object { .. }, .. } => {
                    owner.index(Some(&it.property.name))
                }
                _ => Shape::default(),
            },
            Expression::BinaryExpression(it)
                if it.operator.is_arithmetic() || it.operator.is_bitwise() =>
            {
                let (left, right) =
                    (self.of_value(&it.left).widened(), self.of_value(&it.right).widened());
                if left == right { left } else { Shape::default() }
            }
            Expression::NewExpression(it) => match &it.callee {
                Expression::Identifier(class) if class.name == "Date" => {
                    library::lookup("Date", &[])
                }
                _ => Shape::default(),
            },
            Expression::CallExpression(it)
                if it.callee.is_specific_member_access("Object", "freeze") =>
            {
                it.arguments
                    .first()
                    .and_then(Argument::as_expression)
                    .map(|it| self.of_value(it))
                    .unwrap_or_default()
            }
            Expression::ArrayExpression(it) => self.of_array(it),
            Expression::ObjectExpression(it) => self.of_object(it),
            _ => Shape::default(),
        }
    }

    pub fn of_variable(&self, name: &str) -> Shape {
        let shape = self.project.local(self.file, name).iter().find_map(|definition| {
            let scope = || self.enter(definition, &format!("typeof {name}"));
            match definition.item {
                Item::Enum(it) => Some(scope()?.of_enum(it)),
                Item::Variable(it, kind) => {
                    let scope = scope()?;
                    let value = it.init.as_ref().map(|value| scope.of_value(value));
                    let value =
                        if kind.is_const() { value } else { value.as_ref().map(Shape::widened) };
                    scope.of_annotation(it.type_annotation.as_deref()).or(value)
                }
                _ => None,
            }
        });
        shape.unwrap_or_default()
    }

    /// An enum as the object that it is at run time.
    pub fn of_enum(&self, declaration: &'a TSEnumDeclaration<'a>) -> Shape {
        let mut next = Shape::number(0.0);
        let members = declaration.body.members.iter().map(|member| {
            let shape =
                member.initializer.as_ref().map_or(next.clone(), |value| self.of_value(value));
            next = as_number(&shape)
                .map_or(Shape::primitive("number"), |number| Shape::number(number + 1.0));
            Field::new(member.id.static_name().as_str(), shape, false)
        });
        Shape::object(members, None)
    }

    pub fn of_template(template: &TemplateLiteral) -> Shape {
        template
            .single_quasi()
            .map_or(Shape::primitive("string"), |text| Shape::literal(text.as_str()))
    }

    pub fn of_unary(&self, unary: &'a UnaryExpression<'a>) -> Shape {
        match (unary.operator, as_number(&self.of_value(&unary.argument))) {
            (UnaryOperator::UnaryNegation, Some(number)) => Shape::number(-number),
            _ => Shape::default(),
        }
    }

    fn of_array(&self, array: &'a ArrayExpression<'a>) -> Shape {
        let mut items = Vec::new();
        for element in &array.elements {
            match element {
                ArrayExpressionElement::SpreadElement(spread) => {
                    match self.of_value(&spread.argument).kind {
                        Kind::Tuple { items: more, rest: None, .. } => items.extend(more),
                        _ => return Shape::list(Shape::default()),
                    }
                }
                _ => items
                    .push(element.as_expression().map(|it| self.of_value(it)).unwrap_or_default()),
            }
        }
        Kind::Tuple { required: items.len(), items, rest: None }.into()
    }

    fn of_object(&self, object: &'a ObjectExpression<'a>) -> Shape {
        let open = || Shape::object([], Some(Shape::default()));
        let parts = object.properties.iter().map(|property| match property {
            ObjectPropertyKind::ObjectProperty(it) => match it.key.static_name() {
                Some(name) => {
                    Shape::object([Field::new(name, self.of_value(&it.value), false)], None)
                }
                None => open(),
            },
            ObjectPropertyKind::SpreadProperty(it) => Some(self.of_value(&it.argument))
                .filter(|it| matches!(it.kind, Kind::Object { .. }))
                .unwrap_or_else(open),
        });
        parts.fold(Shape::object([], None), Shape::intersect)
    }
}

fn as_number(shape: &Shape) -> Option<f64> {
    shape.constant()?.as_f64()
}
