"""Turns a core schema into nested closures, one per node, that validate a value."""

import operator
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from .errors import SchemaError, invalid
from .values import Schema

# How closely a value matched its type. A union prefers the closest of its members.
CONVERTED, COMPATIBLE, EXACT = range(3)


class State:
    """One validation in progress. The class attributes are the defaults."""

    mode = "python"
    strict: bool | None = None
    extra: str | None = None
    from_attributes: bool | None = None
    by_alias: bool | None = None
    by_name: bool | None = None
    context: Any = None
    self_instance: Any = None
    # The instance's field and its new value, when validating an assignment.
    assignment: tuple[str, Any] | None = None
    data: dict[str, Any] | None = None
    data_is_partial = False
    field_name: str | None = None
    exactness = EXACT
    fields_set_count = 0

    def may_convert(self, strict: bool) -> bool:
        """Notes that a value needs converting, and says whether that is allowed."""
        self.exactness = CONVERTED
        return not (strict if self.strict is None else self.strict)

    def may_parse(self, value: Any, strict: bool) -> bool:
        """Like `may_convert`, for types that JSON can only spell as something else."""
        if self.mode == "json" and isinstance(value, (str, list, dict)):
            self.note_compatible()
            return True
        return self.may_convert(strict)

    def note_compatible(self) -> None:
        self.exactness = min(self.exactness, COMPATIBLE)


type Check = Callable[[Any, State], Any]
type Builder = Callable[[Schema, Scope], Check]

_BUILDERS: dict[str, Builder] = {}


def builds(*kinds: str) -> Callable[[Builder], Builder]:
    def register(builder: Builder) -> Builder:
        _BUILDERS.update(dict.fromkeys(kinds, builder))
        return builder

    return register


@dataclass
class Scope:
    """The configuration and definitions in force where a schema is compiled."""

    config: dict[str, Any]
    definitions: dict[str, Check] = field(default_factory=dict)

    def compile(self, schema: Schema | None) -> Check:
        kind = schema["type"] if schema else "any"
        if kind not in _BUILDERS:
            raise SchemaError(f"pydantic's {kind!r} type is not supported in toolcell")
        return _BUILDERS[kind](schema or {}, self)

    def within(self, schema: Schema) -> Scope:
        return Scope(schema.get("config") or {}, self.definitions)

    def setting(self, schema: Schema, key: str, config_key: str = "", default: Any = None) -> Any:
        value = schema.get(key)
        return self.config.get(config_key or key, default) if value is None else value

    def strict(self, schema: Schema) -> bool:
        return bool(self.setting(schema, "strict"))


@dataclass(frozen=True)
class Rule:
    """A constraint on a value that already has the right type."""

    holds: Callable[[Any], Any]
    error: str
    context: dict[str, Any] = field(default_factory=dict)


def constrained(check: Check, rules: list[Rule]) -> Check:
    if not rules:
        return check

    def check_rules(value: Any, state: State) -> Any:
        result = check(value, state)
        for rule in rules:
            if not rule.holds(result):
                raise invalid(rule.error, value, **rule.context)
        return result

    return check_rules


def _is_multiple(value: Any, step: Any) -> bool:
    remainder = abs(value % step)
    if isinstance(remainder, float):
        return bool(min(remainder, abs(step) - remainder) <= 1e-9)
    return not remainder


_BOUNDS: dict[str, tuple[Callable[[Any, Any], Any], str]] = {
    "multiple_of": (_is_multiple, "multiple_of"),
    "le": (operator.le, "less_than_equal"),
    "lt": (operator.lt, "less_than"),
    "ge": (operator.ge, "greater_than_equal"),
    "gt": (operator.gt, "greater_than"),
}


def bound_rules(schema: Schema, comparable: Callable[[Any], Any] = lambda it: it) -> list[Rule]:
    def rule(key: str) -> Rule:
        holds, error = _BOUNDS[key]
        limit = comparable(schema[key])
        shown = schema[key].isoformat() if hasattr(schema[key], "isoformat") else schema[key]
        return Rule(lambda value: holds(comparable(value), limit), error, {key: shown})

    return [rule(key) for key in _BOUNDS if schema.get(key) is not None]


def length_rules(noun: str, shortest: int | None, longest: int | None) -> list[Rule]:
    rules = []
    if shortest is not None:
        context = {"min_length": shortest}
        rules.append(Rule(lambda value: len(value) >= shortest, f"{noun}_too_short", context))
    if longest is not None:
        context = {"max_length": longest}
        rules.append(Rule(lambda value: len(value) <= longest, f"{noun}_too_long", context))
    return rules


@builds("any")
def _any(schema: Schema, scope: Scope) -> Check:
    return lambda value, state: value


@builds("definitions")
def _definitions(schema: Schema, scope: Scope) -> Check:
    for definition in schema["definitions"]:
        scope.definitions[definition["ref"]] = scope.compile(definition)
    return scope.compile(schema["schema"])


@builds("definition-ref")
def _reference(schema: Schema, scope: Scope) -> Check:
    # Read now: pydantic later overwrites references in place.
    name = schema["schema_ref"]

    def check(value: Any, state: State) -> Any:
        try:
            return scope.definitions[name](value, state)
        except RecursionError:
            raise invalid("recursion_loop", value) from None

    return check
