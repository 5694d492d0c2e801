"""The entry points of serialization."""

from typing import Any

from .dump import Dump, Selection
from .json_text import json_text
from .values import Schema


class SchemaSerializer:
    def __init__(
        self, schema: Schema, config: dict[str, Any] | None = None, _use_prebuilt: bool = True
    ) -> None:
        self.schema = schema
        self.config = config or {}

    def to_python(
        self, value: Any, *, include: Any = None, exclude: Any = None, **options: Any
    ) -> Any:
        dump = Dump(self.config, options)
        try:
            return dump.by_schema(self.schema, value, Selection(include, exclude))
        except RecursionError:
            raise ValueError("Circular reference detected (depth exceeded)") from None

    def to_json(
        self, value: Any, *, indent: int | None = None, ensure_ascii: bool = False, **options: Any
    ) -> bytes:
        plain = self.to_python(value, mode="json", as_text=True, **options)
        return json_text(plain, indent, ensure_ascii).encode()


def _untyped(options: dict[str, Any]) -> SchemaSerializer:
    """Takes the options that a typed serializer has as configuration out of `options`."""
    options.setdefault("by_alias", True)
    options.setdefault("inf_nan_mode", "constants")
    if options.pop("serialize_unknown", False):
        options.setdefault("fallback", str)
    modes = [key for key in options if key.endswith("_mode")]
    config = {f"ser_json_{key.removesuffix('_mode')}": options.pop(key) for key in modes}
    return SchemaSerializer({"type": "any"}, config)


def to_json(value: Any, **options: Any) -> bytes:
    return _untyped(options).to_json(value, **options)


def to_jsonable_python(value: Any, **options: Any) -> Any:
    return _untyped(options).to_python(value, mode="json", **options)
