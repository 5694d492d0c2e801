"""Validators for lists, sets, tuples and dictionaries."""

from collections import Counter, OrderedDict, deque
from collections.abc import Iterable, Iterator, Mapping, Sized
from typing import Any

from .compiler import Check, Scope, State, builds
from .errors import Invalid, Problem, PydanticOmit, invalid
from .values import Schema

# By kind of schema: the class, its name in messages, and the error for other input.
COLLECTIONS: dict[str, tuple[type, str, str]] = {
    "list": (list, "List", "list_type"),
    "set": (set, "Set", "set_type"),
    "frozenset": (frozenset, "Frozenset", "frozen_set_type"),
    "deque": (deque, "Deque", "deque_type"),
    "tuple": (tuple, "Tuple", "tuple_type"),
}
MAPPINGS: dict[str, tuple[type, str, str]] = {
    "dict": (dict, "Dictionary", "dict_type"),
    "ordered-dict": (OrderedDict, "OrderedDict", "ordered_dict_type"),
    "counter": (Counter, "Counter", "counter_type"),
}


def _is_collection(value: Any) -> bool:
    # Models are iterable too, but are not collections of items.
    excluded = isinstance(value, (str, bytes, bytearray, Mapping))
    return isinstance(value, Iterable) and not excluded and not hasattr(value, "model_dump")


def _check_length(schema: Schema, noun: str, result: Sized, value: Any) -> None:
    def fail(kind: str, key: str) -> Invalid:
        context = {"field_type": noun, key: schema[key], "actual_length": len(result)}
        return invalid(kind, value, **context)

    if schema.get("max_length") is not None and len(result) > schema["max_length"]:
        raise fail("too_long", "max_length")
    if len(result) < (schema.get("min_length") or 0):
        raise fail("too_short", "min_length")


def by_position[T](schema: Schema, items: list[T], count: int) -> list[T]:
    """Stretches the repeating one of a tuple's `items` so that they cover `count` positions."""
    repeating = schema.get("variadic_item_index")
    if repeating is None:
        return items
    repeats = [items[repeating]] * (count - len(items) + 1)
    return [*items[:repeating], *repeats, *items[repeating + 1 :]]


@builds(*COLLECTIONS)
def _collection(schema: Schema, scope: Scope) -> Check:
    cls, noun, wrong_type = COLLECTIONS[schema["type"]]
    strict = scope.strict(schema)
    item_schemas = schema["items_schema"] if cls is tuple else [schema.get("items_schema")]
    checks = [scope.compile(item) for item in item_schemas]

    def check(value: Any, state: State) -> Any:
        if not (
            isinstance(value, cls) or (_is_collection(value) and state.may_parse(value, strict))
        ):
            raise invalid(wrong_type, value)
        items = list(value)
        ordered = by_position(schema, checks, len(items)) if cls is tuple else checks * len(items)
        if len(items) > len(ordered):
            _check_length({"max_length": len(ordered)}, noun, items, value)
        results: list[Any] = []
        problems: list[Problem] = []
        for index, check_item in enumerate(ordered):
            try:
                if index >= len(items):
                    raise invalid("missing", value)
                results.append(check_item(items[index], state))
            except PydanticOmit:
                continue
            except Invalid as error:
                problems += error.under(index)
                if schema.get("fail_fast"):
                    break
        if problems:
            raise Invalid(problems)
        try:
            result = deque(results, value.maxlen) if cls is type(value) is deque else cls(results)
        except TypeError:
            raise invalid("set_item_not_hashable", value) from None
        _check_length(schema, noun, result, value)
        return result

    return check


@builds(*MAPPINGS)
def _mapping(schema: Schema, scope: Scope) -> Check:
    cls, noun, wrong_type = MAPPINGS[schema["type"]]
    strict = scope.strict(schema)
    check_key = scope.compile(schema.get("keys_schema"))
    check_value = scope.compile(schema.get("values_schema"))

    def check(value: Any, state: State) -> Any:
        if not isinstance(value, Mapping) or not (
            type(value) is cls or state.may_parse(value, strict)
        ):
            raise invalid(wrong_type, value)
        result = cls()
        problems: list[Problem] = []
        for key, item in value.items():
            checked_key = key
            try:
                try:
                    checked_key = check_key(key, state)
                except Invalid as error:
                    problems += error.under(key, "[key]")
                result[checked_key] = check_value(item, state)
            except PydanticOmit:
                continue
            except Invalid as error:
                problems += error.under(key)
        if problems:
            raise Invalid(problems)
        _check_length(schema, noun, result, value)
        return result

    return check


@builds("generator")
def _iterable(schema: Schema, scope: Scope) -> Check:
    """Checks all items at once, where the compiled core checks them as they are drawn."""
    check_list = scope.compile(schema | {"type": "list"})

    def check(value: Any, state: State) -> Iterator[Any]:
        if not isinstance(value, Iterable):
            raise invalid("iterable_type", value)
        items: list[Any] = check_list(list(value), state)
        return iter(items)

    return check
