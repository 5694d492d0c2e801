"""Turns a value into plain data, guided by its schema where it fits and by its type elsewhere."""

import base64
import dataclasses
import math
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network
from pathlib import PurePath
from typing import Any, NamedTuple
from uuid import UUID

from .containers import COLLECTIONS, MAPPINGS, by_position
from .errors import PydanticOmit, PydanticSerializationError, PydanticSerializationUnexpectedValue
from .temporal import iso_text
from .urls import Url
from .values import PydanticUndefined, Schema

_PLAIN = frozenset({str, int, bool, type(None)})
_AS_TEXT = (
    Decimal,
    Fraction,
    UUID,
    PurePath,
    Url,
    IPv4Address,
    IPv6Address,
    IPv4Network,
    IPv6Network,
)
_CLASSES: dict[str, Any] = {kind: it[0] for kind, it in (COLLECTIONS | MAPPINGS).items()} | {
    cls.__name__.lower(): cls
    for cls in (str, int, float, bool, bytes, date, time, datetime, timedelta, Decimal, UUID)
}
# Schemas that serialize as the schema under one of their keys does.
_TRANSPARENT = {
    **dict.fromkeys(("default", "nullable", "json", "custom-error", "missing-sentinel"), "schema"),
    **dict.fromkeys(
        ("definitions", "function-before", "function-after", "function-wrap"), "schema"
    ),
    "lax-or-strict": "strict_schema",
    "json-or-python": "python_schema",
}


class Selection(NamedTuple):
    """The `include` and `exclude` arguments, as they apply to one container."""

    include: Any = None
    exclude: Any = None

    def below(self, *names: Any) -> Selection | None:
        """The selection within the item that has these names, or `None` to leave it out."""
        if self.include is None and self.exclude is None:
            return self
        include, exclude = (_entry(keys, names) for keys in self)
        if exclude is True or (self.include is not None and include is None):
            return None
        return Selection(None if include is True else include, exclude)


_EVERYTHING = Selection()


def _entry(keys: Any, names: tuple[Any, ...]) -> Any:
    keys = _as_mapping(keys or ())
    own = next((keys[name] for name in names if name in keys), None)
    return _merged(own, keys.get("__all__"))


def _as_mapping(keys: Any) -> dict[Any, Any]:
    if not isinstance(keys, Mapping):
        return dict.fromkeys(keys, True)
    return {key: True if it in (..., None) else it for key, it in keys.items() if it is not False}


def _merged(own: Any, shared: Any) -> Any:
    if own is None or shared is None or own is True or shared is True:
        return shared if own is None else own
    own, shared = _as_mapping(own), _as_mapping(shared)
    return {key: _merged(own.get(key), shared.get(key)) for key in own | shared}


class Dump:
    """One serialization in progress. It is also the `info` that the user's serializers get."""

    mode = "python"
    as_text = False
    by_alias: bool | None = None
    polymorphic_serialization: bool | None = None
    context: Any = None
    exclude_unset = exclude_defaults = exclude_none = exclude_computed_fields = False
    round_trip = serialize_as_any = False
    fallback: Callable[[Any], Any] | None = None
    include: Any = None
    exclude: Any = None
    field_name: str | None = None
    owner: Any = None

    def __init__(self, config: dict[str, Any], options: dict[str, Any]) -> None:
        self.__dict__.update(options)
        self.config = config
        self.definitions: dict[str, Schema] = {}

    def mode_is_json(self) -> bool:
        return self.mode == "json"

    def by_schema(self, schema: Schema | None, value: Any, selection: Selection) -> Any:
        if schema is None:
            return self.by_type(value, selection)
        if type(value) in _PLAIN and _passes_through(schema):
            return value
        if custom := schema.get("serialization"):
            return self._customised(schema, custom, value, selection)
        if inner := self._inner(schema):
            if value is None and schema["type"] == "nullable":
                return None
            return self.by_schema(inner, value, selection)
        kind = schema["type"]
        if kind in ("union", "tagged-union"):
            members = [it for it in _members(schema) if self._fits(it, value)]
            exact = (it for it in members if (self._inner(it) or it).get("cls") is type(value))
            return self.by_schema(next(exact, members[0] if members else None), value, selection)
        if not self._fits(schema, value):
            return self.by_type(value, selection)
        if kind in ("model", "dataclass", "typed-dict"):
            return self._record(schema, value, selection)
        if kind in ("model-fields", "dataclass-args"):
            return self._fields(schema, value, selection)
        if kind == "named-tuple":
            return self._items(value, selection, [it["schema"] for it in schema["fields"]])
        if kind in COLLECTIONS:
            items = schema.get("items_schema")
            schemas = by_position(schema, items or [], len(value)) if kind == "tuple" else None
            return self._items(value, selection, schemas or [items] * len(value))
        if kind in MAPPINGS:
            return self._entries(schema, value, selection)
        return self.by_type(float(value) if kind == "float" and self.as_text else value, selection)

    def _inner(self, schema: Schema) -> Schema | None:
        kind = schema["type"]
        if kind == "definitions":
            self.definitions.update({it["ref"]: it for it in schema["definitions"]})
        if kind == "definition-ref":
            return self.definitions[schema["schema_ref"]]
        if kind == "chain":
            return dict(schema["steps"][-1])
        if kind == "json-or-python" and self.mode == "json":
            return dict(schema["json_schema"])
        return schema.get(_TRANSPARENT.get(kind, ""))

    def _fits(self, schema: Schema, value: Any) -> bool:
        kind = schema["type"]
        if inner := self._inner(schema):
            return self._fits(inner, value)
        if kind in ("union", "tagged-union"):
            return any(self._fits(member, value) for member in _members(schema))
        if kind == "literal":
            return value in schema["expected"]
        if kind == "typed-dict":
            return isinstance(value, dict) and all(
                name in value and self._fits(field["schema"], value[name])
                for name, field in schema["fields"].items()
                if field.get("required")
            )
        if kind == "list" and isinstance(value, list) and (items := schema.get("items_schema")):
            return not value or self._fits(items, value[0])
        if kind == "float":
            return type(value) in (int, float)
        cls = schema.get("generic_origin") or schema.get("cls") or _CLASSES.get(kind, object)
        return isinstance(value, cls)

    def _customised(self, schema: Schema, custom: Schema, value: Any, selection: Selection) -> Any:
        plain = {key: item for key, item in schema.items() if key != "serialization"}
        kind = custom["type"]
        to_text = kind in ("to-string", "format")
        when = custom.get("when_used", "json-unless-none" if to_text else "always")
        if ("json" in when and self.mode != "json") or ("unless-none" in when and value is None):
            return self.by_schema(plain, value, selection)
        if to_text:
            return format(value, custom["formatting_string"]) if kind == "format" else str(value)
        if "function" not in custom or not callable(custom["function"]):
            return self.by_schema(custom, value, selection)

        arguments = [self.owner, value] if custom.get("is_field_serializer") else [value]
        if kind == "function-wrap":
            inner, within = custom.get("schema") or plain, selection

            def handler(value: Any, index_key: Any = None) -> Any:
                chosen = within if index_key is None else within.below(index_key)
                if chosen is None:
                    raise PydanticOmit
                return self.by_schema(inner, value, chosen)

            arguments.append(handler)
        if custom.get("info_arg"):
            self.include, self.exclude = selection
            arguments.append(self)
        try:
            result = custom["function"](*arguments)
        except PydanticSerializationUnexpectedValue:
            return self.by_schema(None, value, selection) if type(value) in _PLAIN else str(value)
        # Secrets and URLs serialize as themselves; going on would call their serializer again.
        if result is value and hasattr(value, "__pydantic_serializer__") and self.mode != "json":
            return result
        return self.by_schema(custom.get("return_schema"), result, _EVERYTHING)

    def _record(self, schema: Schema, value: Any, selection: Selection) -> Any:
        own = getattr(value, "__pydantic_serializer__", None)
        polymorphic = self.polymorphic_serialization
        if polymorphic is None:
            polymorphic = schema.get("config", {}).get("polymorphic_serialization")
        if (self.serialize_as_any or polymorphic) and own and type(value) is not schema["cls"]:
            return self.by_type(value, selection)
        outer = self.config, self.owner
        self.config, self.owner = schema.get("config") or {}, value
        try:
            if schema["type"] == "typed-dict":
                return self._fields(schema, value, selection)
            root = schema.get("root_model")
            return self.by_schema(schema["schema"], value.root if root else value, selection)
        finally:
            self.config, self.owner = outer

    def _fields(self, schema: Schema, record: Any, selection: Selection) -> dict[str, Any]:
        from pydantic_core import MISSING  # which imports this package

        fields = schema["fields"]
        if schema["type"] == "dataclass-args":
            fields = {it["name"]: it for it in fields if not it.get("init_only")}
            values = {name: getattr(record, name) for name in fields}
        elif schema["type"] == "typed-dict":
            values = dict(record)
        else:
            values = {name: it for name, it in record.__dict__.items() if name in fields}
            if self.config.get("extra_fields_behavior") == "allow":
                values |= record.__pydantic_extra__ or {}
            if self.exclude_unset:
                values = {
                    name: it for name, it in values.items() if name in record.model_fields_set
                }
        if not (self.round_trip or self.exclude_computed_fields):
            for computed in schema.get("computed_fields") or ():
                name = computed["property_name"]
                if selection.below(name):
                    fields = fields | {name: computed}
                    values[name] = getattr(record, name)

        by_alias = self.config.get("serialize_by_alias") if self.by_alias is None else self.by_alias
        result = {}
        for name, value in values.items():
            field = fields.get(name, {})
            below = selection.below(name)
            if below is None or value is MISSING or self._is_left_out(field, value):
                continue
            alias = by_alias and (field.get("serialization_alias") or field.get("alias"))
            self.field_name = name
            inner = field.get("schema") or field.get("return_schema")
            result[alias or name] = self.by_schema(inner, value, below)
        return result

    def _is_left_out(self, field: Schema, value: Any) -> bool:
        if field.get("serialization_exclude") or (self.exclude_none and value is None):
            return True
        if (condition := field.get("serialization_exclude_if")) and condition(value):
            return True
        if not self.exclude_defaults:
            return False
        inner = field.get("schema", {})
        if "default_factory" in inner and not inner.get("default_factory_takes_data"):
            return bool(value == inner["default_factory"]())
        return bool(value == inner.get("default", PydanticUndefined))

    def _items(self, value: Iterable[Any], selection: Selection, schemas: list[Any]) -> Any:
        items = list(value)
        schemas = schemas + [None] * (len(items) - len(schemas))
        result = [
            self.by_schema(schemas[index], item, below)
            for index, item in enumerate(items)
            if (below := selection.below(index, index - len(items)))
        ]
        if self.mode == "json":
            return result
        kept = (cls for cls in (tuple, set, frozenset, deque) if isinstance(value, cls))
        return next(kept, list)(result)

    def _entries(self, schema: Schema, value: Mapping[Any, Any], selection: Selection) -> Any:
        keys, values = schema.get("keys_schema"), schema.get("values_schema")
        if selection == _EVERYTHING and (keys is None or _passes_through(keys)):
            plain_values = _PLAIN if values is None or _passes_through(values) else ()
            return {
                key if type(key) is str else self._key(self.by_schema(keys, key, selection)): (
                    item if type(item) in plain_values else self.by_schema(values, item, selection)
                )
                for key, item in value.items()
            }
        return {
            self._key(self.by_schema(keys, key, _EVERYTHING)): self.by_schema(values, item, below)
            for key, item in value.items()
            if (below := selection.below(key))
        }

    def _key(self, key: Any) -> Any:
        if self.mode != "json" or isinstance(key, str):
            return key
        if isinstance(key, list):
            return ",".join(map(self._key, key))
        return str(key).lower() if isinstance(key, bool) else str(key)

    def by_type(self, value: Any, selection: Selection) -> Any:
        if type(value) in _PLAIN:
            return value
        if isinstance(value, dict):
            return self._entries({}, value, selection)
        if isinstance(value, (list, tuple, set, frozenset, deque)):
            return self._items(value, selection, [])
        if not isinstance(value, type):
            if own := getattr(value, "__pydantic_serializer__", None):
                return self.by_schema(own.schema, value, selection)
            if dataclasses.is_dataclass(value):
                fields = {it.name: getattr(value, it.name) for it in dataclasses.fields(value)}
                return self._entries({}, fields, selection)
        return self._for_json(value, selection) if self.mode == "json" else value

    def _for_json(self, value: Any, selection: Selection) -> Any:
        match value:
            case Enum():
                return self.by_type(value.value, selection)
            case float():
                return self._float(float(value))
            case str():
                return str.__str__(value)
            case int():
                return int(value)
            case bytes() | bytearray():
                return self._bytes(value)
            case date() | time() | timedelta():
                return self._temporal(value)
            case re.Pattern():
                return value.pattern
            case complex():
                return str(value).strip("()")
            case Iterator():
                return self._items(value, selection, [])
        if isinstance(value, _AS_TEXT):
            return str(value)
        if self.fallback is None:
            raise PydanticSerializationError(f"Unable to serialize unknown type: {type(value)}")
        return self.by_type(self.fallback(value), selection)

    def _float(self, value: float) -> float | str | None:
        style = self.config.get("ser_json_inf_nan", "null")
        if math.isfinite(value) or style == "constants":
            return value
        if style == "null":
            return None
        return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"

    def _bytes(self, value: bytes | bytearray) -> str:
        match self.config.get("ser_json_bytes"):
            case "base64":
                return base64.urlsafe_b64encode(value).decode()
            case "hex":
                return value.hex()
        return value.decode()

    def _temporal(self, value: date | time | timedelta) -> str | float:
        style = self.config.get("ser_json_temporal", "iso8601")
        if isinstance(value, timedelta) and self.config.get("ser_json_timedelta") == "float":
            style = "seconds"
        if style == "iso8601":
            return iso_text(value)
        return _seconds(value) * (1000 if style == "milliseconds" else 1)


def _seconds(value: date | time | timedelta) -> float:
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, time):
        value = datetime.combine(date(1970, 1, 1), value)
    elif not isinstance(value, datetime):
        value = datetime.combine(value, time())
    return value.replace(tzinfo=value.tzinfo or UTC).timestamp()


def _passes_through(schema: Schema) -> bool:
    """Whether a schema leaves every plain value as it is, which spares walking it."""
    if "serialization" in schema:
        return False
    kind = schema["type"]
    if kind in ("default", "nullable"):
        return _passes_through(schema["schema"])
    if kind == "union":
        return all(map(_passes_through, _members(schema)))
    return kind in ("str", "int", "bool", "none", "any", "literal")


def _members(union: Schema) -> list[Schema]:
    choices = union["choices"]
    if isinstance(choices, dict):
        return list(choices.values())
    return [choice[0] if isinstance(choice, tuple) else choice for choice in choices]
