"""Validators made of other validators: unions, defaults, and the user's own functions."""

import copy
import json
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import Any

from .compiler import EXACT, Check, Scope, State, builds
from .errors import (
    Invalid,
    Problem,
    PydanticCustomError,
    PydanticKnownError,
    PydanticOmit,
    PydanticUseDefault,
    ValidationError,
    invalid,
)
from .naming import schema_name
from .values import PydanticUndefined, Schema

_BARE = {"str": str, "int": int, "bool": bool}


@dataclass
class ValidationInfo:
    config: dict[str, Any] | None
    context: Any
    mode: str
    data: dict[str, Any] | None
    field_name: str | None


def call_user_code(function: Callable[..., Any], value: Any, *arguments: Any) -> Any:
    """Calls a function whose `ValueError` or failed assertion means that `value` is invalid."""
    try:
        return function(*arguments)
    except ValidationError as error:
        raise Invalid(error.problems) from None
    except PydanticCustomError as error:
        raise Invalid([Problem(error, value)]) from None
    except ValueError as error:
        raise invalid("value_error", value, error=error) from None
    except AssertionError as error:
        raise invalid("assertion_error", value, error=error) from None


@builds("function-before", "function-after", "function-plain", "function-wrap")
def _function(schema: Schema, scope: Scope) -> Check:
    described = schema["function"]
    inner = scope.compile(schema.get("schema"))

    def call(value: Any, state: State, *arguments: Any) -> Any:
        if described["type"] == "with-info":
            name = state.field_name or described.get("field_name")
            info = ValidationInfo(scope.config or None, state.context, state.mode, state.data, name)
            arguments = (*arguments, info)
        return call_user_code(described["function"], value, *arguments)

    def wrap(value: Any, state: State) -> Any:
        def handler(value: Any, outer_location: str | int | None = None) -> Any:
            try:
                return inner(value, state)
            except Invalid as error:
                problems = error.problems if outer_location is None else error.under(outer_location)
                raise ValidationError("ValidatorCallable", problems) from None

        return call(value, state, value, handler)

    checks: dict[str, Check] = {
        "function-before": lambda value, state: inner(call(value, state, value), state),
        "function-after": lambda value, state: call(value, state, inner(value, state)),
        "function-plain": lambda value, state: call(value, state, value),
        "function-wrap": wrap,
    }
    return checks[schema["type"]]


def has_default(schema: Schema) -> bool:
    return schema["type"] == "default" and ("default" in schema or "default_factory" in schema)


@builds("default")
def _default(schema: Schema, scope: Scope) -> Check:
    """Gives the default when asked to validate `PydanticUndefined`."""
    inner = scope.compile(schema["schema"])
    factory, on_error = schema.get("default_factory"), schema.get("on_error")
    validate_default = scope.setting(schema, "validate_default")

    def default(state: State) -> Any:
        if factory is None:
            value = schema["default"]
            try:
                hash(value)
            except TypeError:
                value = copy.deepcopy(value)
        elif not schema.get("default_factory_takes_data"):
            value = factory()
        elif state.data_is_partial:
            raise invalid("default_factory_not_called", PydanticUndefined)
        else:
            value = factory(state.data)
        return inner(value, state) if validate_default else value

    def check(value: Any, state: State) -> Any:
        try:
            if value is not PydanticUndefined:
                return inner(value, state)
        except PydanticUseDefault:
            pass
        except Invalid:
            if on_error == "omit":
                raise PydanticOmit from None
            if on_error != "default":
                raise
        return default(state)

    return check


@builds("nullable")
def _nullable(schema: Schema, scope: Scope) -> Check:
    inner = scope.compile(schema["schema"])
    return lambda value, state: None if value is None else inner(value, state)


@builds("missing-sentinel")
def _missing_sentinel(schema: Schema, scope: Scope) -> Check:
    from pydantic_core import MISSING  # which imports this package

    inner = scope.compile(schema.get("schema") or {"type": "literal", "expected": [MISSING]})
    return lambda value, state: value if value is MISSING else inner(value, state)


@builds("chain")
def _chain(schema: Schema, scope: Scope) -> Check:
    steps = [scope.compile(step) for step in schema["steps"]]

    def check(value: Any, state: State) -> Any:
        for step in steps:
            value = step(value, state)
        return value

    return check


@builds("lax-or-strict")
def _lax_or_strict(schema: Schema, scope: Scope) -> Check:
    lax, exact = scope.compile(schema["lax_schema"]), scope.compile(schema["strict_schema"])
    strict = scope.strict(schema)
    return lambda value, state: (lax if state.may_convert(strict) else exact)(value, state)


@builds("json-or-python")
def _json_or_python(schema: Schema, scope: Scope) -> Check:
    by_mode = {mode: scope.compile(schema[f"{mode}_schema"]) for mode in ("json", "python")}
    return lambda value, state: by_mode[state.mode](value, state)


def parse_json(text: Any) -> Any:
    if not isinstance(text, (str, bytes, bytearray)):
        raise invalid("json_type", text)
    try:
        return json.loads(text)
    except ValueError as error:
        raise invalid("json_invalid", text, error=str(error)) from None


@builds("json")
def _json(schema: Schema, scope: Scope) -> Check:
    inner = scope.compile(schema.get("schema"))
    return lambda value, state: inner(parse_json(value), state)


def _custom_error(schema: Schema, value: Any) -> Invalid | None:
    kind, context = schema.get("custom_error_type"), schema.get("custom_error_context")
    if kind is None:
        return None
    text = schema.get("custom_error_message")
    error = PydanticCustomError(kind, text, context) if text else PydanticKnownError(kind, context)
    return Invalid([Problem(error, value)])


@builds("union", "custom-error")
def _union(schema: Schema, scope: Scope) -> Check:
    choices = schema.get("choices") or [schema["schema"]]
    labelled = [choice if isinstance(choice, tuple) else (choice, None) for choice in choices]
    members = [(scope.compile(choice), label or schema_name(choice)) for choice, label in labelled]
    first_wins = schema.get("mode") == "left_to_right"
    if len(members) == 1 and "custom_error_type" not in schema:
        return members[0][0]
    # A value of exactly one of these types is the best match there can be.
    reconfigured = first_wins or any(key.startswith("str_") for key in scope.config)
    settled = {_BARE.get(it["type"]) for it, _ in labelled if len(it) == 1 and not reconfigured}

    def check(value: Any, state: State) -> Any:
        if type(value) in settled:
            return value
        outer_exactness, outer_count = state.exactness, state.fields_set_count
        matches: list[tuple[int, int, Any]] = []
        failures: list[tuple[Invalid, str]] = []
        may_omit = False
        for member, label in members:
            state.exactness, state.fields_set_count = EXACT, 0
            try:
                result = member(value, state)
            except Invalid as error:
                failures.append((error, label))
                continue
            except PydanticOmit:
                may_omit = True
                continue
            matches.append((state.fields_set_count, state.exactness, result))
            if first_wins or (state.exactness == EXACT and not state.fields_set_count):
                del matches[:-1]
                break
        if not matches and may_omit:
            raise PydanticOmit
        if not matches:
            problems = [problem for error, label in failures for problem in error.under(label)]
            raise _custom_error(schema, value) or Invalid(problems)
        count, exactness, result = max(matches, key=lambda match: match[:2])
        state.exactness = min(outer_exactness, exactness)
        state.fields_set_count = outer_count + count
        return result

    return check


def alias_paths(alias: Any) -> list[list[Any]]:
    """Spells a key, a path or a choice of paths as the last of these."""
    if isinstance(alias, str):
        return [[alias]]
    return list(alias) if isinstance(alias[0], list) else [alias]


def look_up(source: Any, path: list[Any]) -> Any:
    for step in path:
        if isinstance(source, (dict, Mapping)):
            source = source.get(step, PydanticUndefined)
        elif isinstance(step, str):
            source = getattr(source, step, PydanticUndefined)
        elif isinstance(source, (list, tuple)) and -len(source) <= step < len(source):
            source = source[step]
        else:
            return PydanticUndefined
    return source


@builds("tagged-union")
def _tagged_union(schema: Schema, scope: Scope) -> Check:
    members = {tag: scope.compile(choice) for tag, choice in schema["choices"].items()}
    finder = schema["discriminator"]
    paths = [] if callable(finder) else alias_paths(finder)
    shown = " | ".join(".".join(map(repr, path)) for path in paths) or f"{finder.__name__}()"

    def check(value: Any, state: State) -> Any:
        if paths and type(value).__module__ == "builtins" and not isinstance(value, dict):
            raise invalid("model_attributes_type", value)
        tags = [look_up(value, path) for path in paths] or [finder(value)]
        tag = next((tag for tag in tags if tag is not PydanticUndefined), None)
        if isinstance(tag, Hashable) and tag in members:
            try:
                return members[tag](value, state)
            except Invalid as error:
                raise Invalid(error.under(tag)) from None
        if custom := _custom_error(schema, value):
            raise custom
        if tag is None:
            raise invalid("union_tag_not_found", value, discriminator=shown)
        context = {"tag": str(tag), "expected_tags": ", ".join(map(repr, members))}
        raise invalid("union_tag_invalid", value, discriminator=shown, **context)

    return check
