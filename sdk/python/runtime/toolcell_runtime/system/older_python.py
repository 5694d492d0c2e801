"""Restores what Python 3.14 removed and servers written for earlier versions still use."""

import ast
import sqlite3
from typing import Any

# Calculator tools, above all, look for these in the expressions that they parse.
_CONSTANT_NODES = {
    "Num": (int, float, complex),
    "Str": (str,),
    "Bytes": (bytes,),
    "NameConstant": (bool, type(None)),
}


class _ConstantNode(type):
    def __instancecheck__(cls, node: Any) -> bool:
        return isinstance(node, ast.Constant) and type(node.value) in _CONSTANT_NODES[cls.__name__]

    def __call__(cls, *value: Any, **named: Any) -> ast.Constant:
        return ast.Constant(*value, *named.values())


def _visit_constant(visitor: ast.NodeVisitor, node: ast.Constant) -> Any:
    name = next((name for name, kinds in _CONSTANT_NODES.items() if type(node.value) in kinds), "")
    return getattr(visitor, f"visit_{name}", visitor.generic_visit)(node)


def install() -> None:
    value = property(lambda node: node.value)
    restored: list[tuple[Any, str, Any]] = [
        *((ast, name, _ConstantNode(name, (), {})) for name in _CONSTANT_NODES),
        (ast.Constant, "n", value),
        (ast.Constant, "s", value),
        (ast.NodeVisitor, "visit_Constant", _visit_constant),
        (sqlite3, "version", "2.6.0"),
    ]
    for owner, name, member in restored:
        setattr(owner, name, member)
