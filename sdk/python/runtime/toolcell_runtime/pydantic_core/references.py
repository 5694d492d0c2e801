"""Tells pydantic which definitions a core schema refers to, so that it can inline the rest."""

from typing import Any

from .values import Schema

# The keys under which a schema holds other schemas. Other keys may hold the user's own data.
_NESTED = frozenset({
    "arguments_schema", "choices", "computed_fields", "definitions", "extras_keys_schema",
    "extras_schema", "fields", "items_schema", "json_schema", "json_schema_input_schema",
    "keys_schema", "lax_schema", "python_schema", "return_schema", "schema", "serialization",
    "steps", "strict_schema", "values_schema", "var_args_schema", "var_kwargs_schema",
})  # fmt: skip


class MissingDefinitionError(LookupError):
    def __init__(self, schema_reference: str, /) -> None:
        super().__init__(schema_reference)
        self.schema_reference = schema_reference


def gather_schemas_for_cleaning(
    schema: Schema, definitions: dict[str, Schema]
) -> tuple[dict[str, Schema | None], list[Schema]]:
    """Returns each reference with its only use (or `None`), and the unions awaiting a tag."""
    uses: dict[str, Schema | None] = {}
    awaiting_tag: list[Schema] = []
    seen_models: set[int] = set()

    def visit(node: Any) -> None:
        if isinstance(node, (list, tuple)):
            for item in node:
                visit(item)
        elif isinstance(node, dict) and id(node) not in seen_models:
            if node.get("type") == "model":
                seen_models.add(id(node))
            for key, child in node.items():
                if key in _NESTED:
                    by_name = key in ("fields", "choices") and isinstance(child, dict)
                    visit(list(child.values()) if by_name else child)
            if node.get("type") == "definition-ref":
                follow(node)
            if "pydantic_internal_union_discriminator" in (node.get("metadata") or ()):
                awaiting_tag.append(node)

    def follow(use: Schema) -> None:
        name = use["schema_ref"]
        if name in uses:
            uses[name] = None
        elif name in definitions:
            uses[name] = use
            visit(definitions[name])
        else:
            raise MissingDefinitionError(name)

    visit(schema)
    return uses, awaiting_tag
