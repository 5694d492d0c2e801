"""The changes that SDKs make to the JSON Schemas that pydantic writes."""

from collections.abc import Callable
from typing import Any

from .protocol import Json

_DEFINITIONS = "#/$defs/"
_ONE_SCHEMA = {"items", "additionalProperties", "propertyNames", "not", "contentSchema"}
_SCHEMA_LIST = {"anyOf", "oneOf", "allOf", "prefixItems"}
_SCHEMAS_BY_NAME = {"properties", "patternProperties", "$defs"}


class _Recursive(Exception):
    pass


def _map_children(schema: Json, change: Callable[[Json], Json]) -> Json:
    def changed(key: str, value: Any) -> Any:
        if key in _ONE_SCHEMA and isinstance(value, dict):
            return change(value)
        if key in _SCHEMA_LIST:
            return [change(each) for each in value]
        if key in _SCHEMAS_BY_NAME:
            return {name: change(each) for name, each in value.items()}
        return value

    return {key: changed(key, value) for key, value in schema.items()}


def _without(schema: Json, *keys: str) -> Json:
    return {key: value for key, value in schema.items() if key not in keys}


def without_titles(schema: Json) -> Json:
    return _map_children(_without(schema, "title"), without_titles)


def inline_root(schema: Json) -> Json:
    """Clients need `"type": "object"` at the top, where a recursive model has only a reference."""
    if not schema.get("$ref", "").startswith(_DEFINITIONS):
        return schema
    root: Json = schema["$defs"][schema["$ref"].removeprefix(_DEFINITIONS)]
    return root | _without(schema, "$ref")


def inline_definitions(schema: Json) -> Json:
    if "$defs" not in schema:
        return schema

    def inline(node: Json, within: frozenset[str]) -> Json:
        name = node.get("$ref", "").removeprefix(_DEFINITIONS)
        if name in within:
            raise _Recursive
        if name in schema["$defs"]:
            return inline(schema["$defs"][name] | _without(node, "$ref"), within | {name})
        # A discriminator would point at the definitions that are now gone.
        return _map_children(_without(node, "discriminator"), lambda it: inline(it, within))

    try:
        return inline(_without(schema, "$defs"), frozenset())
    except _Recursive:
        return inline_root(schema)
