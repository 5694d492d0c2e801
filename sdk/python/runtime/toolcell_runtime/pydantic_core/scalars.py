"""Validators for numbers, text and other single values."""

import base64
import math
import re
from collections.abc import Callable
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from typing import Any
from uuid import UUID

from .compiler import Check, Rule, Scope, State, bound_rules, builds, constrained, length_rules
from .errors import SchemaError, invalid, one_of
from .values import Schema

_TRUTH = dict.fromkeys(("1", "on", "t", "true", "y", "yes", 1), True) | dict.fromkeys(
    ("0", "off", "f", "false", "n", "no", 0), False
)
_NUMBERS = (int, float, Decimal, Fraction)


def _test(holds: Callable[[Any], Any], error: str, /, **context: Any) -> Check:
    return constrained(lambda value, state: value, [Rule(holds, error, context)])


@builds("none")
def _none(schema: Schema, scope: Scope) -> Check:
    return _test(lambda value: value is None, "none_required")


@builds("callable")
def _callable(schema: Schema, scope: Scope) -> Check:
    return _test(callable, "callable_type")


@builds("is-instance", "is-subclass")
def _of_class(schema: Schema, scope: Scope) -> Check:
    cls = schema["cls"]
    context = {"class": schema.get("cls_repr") or getattr(cls, "__qualname__", repr(cls))}
    if schema["type"] == "is-instance":
        return _test(lambda value: isinstance(value, cls), "is_instance_of", **context)
    return _test(
        lambda value: isinstance(value, type) and issubclass(value, cls),
        "is_subclass_of",
        **context,
    )


@builds("bool")
def _bool(schema: Schema, scope: Scope) -> Check:
    strict = scope.strict(schema)

    def check(value: Any, state: State) -> bool:
        if type(value) is bool:
            return value
        if not state.may_convert(strict) or not isinstance(value, (str, bytes, *_NUMBERS)):
            raise invalid("bool_type", value)
        key = value.decode(errors="replace") if isinstance(value, bytes) else value
        truth = _TRUTH.get(key.lower() if isinstance(key, str) else key)
        if truth is None:
            fractional = isinstance(value, float) and not value.is_integer()
            raise invalid("bool_type" if fractional else "bool_parsing", value)
        return truth

    return check


@builds("int")
def _int(schema: Schema, scope: Scope) -> Check:
    strict = scope.strict(schema)

    def check(value: Any, state: State) -> int:
        if type(value) is int:
            return value
        if isinstance(value, int) and not isinstance(value, bool):
            state.note_compatible()
            return int(value)
        if not state.may_convert(strict):
            raise invalid("int_type", value)
        if isinstance(value, (str, bytes)):
            text = value if isinstance(value, str) else value.decode(errors="replace")
            try:
                return int(re.sub(r"(?<=\d)\.0+$", "", text.strip()).encode())
            except ValueError:
                raise invalid("int_parsing", value) from None
        if isinstance(value, Enum):
            return check(value.value, state)
        if not isinstance(value, _NUMBERS):
            raise invalid("int_type", value)
        if not math.isfinite(value):
            raise invalid("finite_number", value)
        if value != int(value):
            raise invalid("int_from_float", value)
        return int(value)

    return constrained(check, bound_rules(schema))


@builds("float")
def _float(schema: Schema, scope: Scope) -> Check:
    strict = scope.strict(schema)

    def check(value: Any, state: State) -> float:
        if type(value) is float:
            return value
        is_text = isinstance(value, (str, bytes))
        if isinstance(value, _NUMBERS) and not isinstance(value, bool):
            state.note_compatible()
        elif not state.may_convert(strict):
            raise invalid("float_type", value)
        try:
            return float(value)
        except TypeError, ValueError, OverflowError:
            raise invalid("float_parsing" if is_text else "float_type", value) from None

    any_float = scope.setting(schema, "allow_inf_nan", default=True)
    finite = [] if any_float else [Rule(math.isfinite, "finite_number")]
    return constrained(check, finite + bound_rules(schema))


def _parsed(cls: type, parse: Callable[[Any], Any], strict: bool, sources: Any) -> Check:
    """Validates a class whose instances can also be made from text or numbers."""
    name = cls.__name__.lower()

    def check(value: Any, state: State) -> Any:
        if isinstance(value, cls):
            return value
        if state.mode != "json" and not state.may_convert(strict):
            raise invalid("is_instance_of", value, **{"class": cls.__name__})
        if not isinstance(value, sources) or isinstance(value, bool):
            raise invalid(f"{name}_type", value)
        try:
            return parse(value)
        except (ValueError, ArithmeticError) as error:
            context = {"error": str(error)} if cls is UUID else {}
            kind = "complex_type" if cls is complex else f"{name}_parsing"
            raise invalid(kind, value, **context) from None

    return check


def _digits(number: Decimal) -> tuple[int, int]:
    """Counts the digits before and after the point, ignoring padding zeros."""
    whole, _, places = f"{number.copy_abs():f}".partition(".")
    return len(whole.lstrip("0")), len(places.rstrip("0"))


@builds("decimal")
def _decimal(schema: Schema, scope: Scope) -> Check:
    check = _parsed(Decimal, lambda it: Decimal(str(it)), scope.strict(schema), (str, int, float))
    rules = []
    if not scope.setting(schema, "allow_inf_nan"):
        rules.append(Rule(Decimal.is_finite, "finite_number"))

    def limit(count: Callable[[tuple[int, int]], int], error: str, **named: int) -> None:
        [most] = named.values()
        rules.append(Rule(lambda it: count(_digits(it)) <= most, error, named))

    total, places = schema.get("max_digits"), schema.get("decimal_places")
    if total is not None:
        limit(sum, "decimal_max_digits", max_digits=total)
    if places is not None:
        limit(lambda digits: digits[1], "decimal_max_places", decimal_places=places)
    if total is not None and places is not None:
        limit(lambda digits: digits[0], "decimal_whole_digits", whole_digits=total - places)
    return constrained(check, rules + bound_rules(schema))


@builds("fraction", "complex")
def _other_number(schema: Schema, scope: Scope) -> Check:
    cls = Fraction if schema["type"] == "fraction" else complex
    check = _parsed(cls, cls, scope.strict(schema), (str, *_NUMBERS))
    return constrained(check, bound_rules(schema))


@builds("uuid")
def _uuid(schema: Schema, scope: Scope) -> Check:
    def parse(value: str | bytes) -> UUID:
        if isinstance(value, str):
            return UUID(value)
        return UUID(bytes=value) if len(value) == 16 else UUID(value.decode())

    check = _parsed(UUID, parse, scope.strict(schema), (str, bytes))
    if not (version := schema.get("version")):
        return check
    rule = Rule(lambda it: it.version == version, "uuid_version", {"expected_version": version})
    return constrained(check, [rule])


def _compile_pattern(pattern: str | re.Pattern[str], engine: str | None) -> re.Pattern[str]:
    if not isinstance(pattern, str):
        return pattern
    source = pattern
    if engine != "python-re" and not re.match(r"\(\?[a-z]*m", pattern):
        # In pydantic's default engine, `$` does not match before a final newline.
        token = r"\\.|\[(?:\\.|[^\]\\])*\]|\$"
        source = re.sub(token, lambda it: r"\Z" if it[0] == "$" else it[0], pattern)
    try:
        if re.search(r"\[:\^?[a-z]+:\]", pattern):
            raise re.error("POSIX character classes are not supported")
        return re.compile(source)
    except re.error as error:
        raise SchemaError(f"the pattern {pattern!r} must suit Python's `re`: {error}") from None


@builds("str")
def _str(schema: Schema, scope: Scope) -> Check:
    def setting(key: str) -> Any:
        return scope.setting(schema, key, f"str_{key}")

    strict = scope.strict(schema)
    from_numbers = scope.setting(schema, "coerce_numbers_to_str")

    def check(value: Any, state: State) -> str:
        if type(value) is str:
            return value
        if isinstance(value, str):
            state.note_compatible()
            return str.__str__(value)
        if state.may_convert(strict):
            if isinstance(value, (bytes, bytearray)):
                try:
                    return value.decode()
                except UnicodeDecodeError:
                    raise invalid("string_unicode", value) from None
            if isinstance(value, Enum):
                return str(value.value)
            if from_numbers and isinstance(value, _NUMBERS) and not isinstance(value, bool):
                return str(value)
        raise invalid("string_type", value)

    rules = length_rules("string", setting("min_length"), setting("max_length"))
    if setting("ascii_only"):
        rules.insert(0, Rule(str.isascii, "string_not_ascii"))
    if pattern := schema.get("pattern"):
        search = _compile_pattern(pattern, scope.setting(schema, "regex_engine")).search
        context = {"pattern": getattr(pattern, "pattern", pattern)}
        rules.append(Rule(search, "string_pattern_mismatch", context))

    def then(inner: Check, key: str, change: Callable[[str], str]) -> Check:
        return (lambda value, state: change(inner(value, state))) if setting(key) else inner

    checked = constrained(then(check, "strip_whitespace", str.strip), rules)
    return then(then(checked, "to_upper", str.upper), "to_lower", str.lower)


@builds("bytes")
def _bytes(schema: Schema, scope: Scope) -> Check:
    strict = scope.strict(schema)
    encoding = scope.config.get("val_json_bytes", "utf8")
    decoders: dict[str, Callable[[str], bytes]] = {
        "utf8": str.encode,
        "hex": bytes.fromhex,
        "base64": lambda text: base64.urlsafe_b64decode(text + "=="),
    }

    def check(value: Any, state: State) -> bytes:
        if isinstance(value, bytes):
            return value
        if not isinstance(value, (str, bytearray)) or not state.may_parse(value, strict):
            raise invalid("bytes_type", value)
        try:
            return decoders[encoding](value) if isinstance(value, str) else bytes(value)
        except ValueError as error:
            context = {"encoding": encoding, "encoding_error": str(error)}
            raise invalid("bytes_invalid_encoding", value, **context) from None

    rules = length_rules("bytes", schema.get("min_length"), schema.get("max_length"))
    return constrained(check, rules)


@builds("literal")
def _literal(schema: Schema, scope: Scope) -> Check:
    choices = schema["expected"]

    def check(value: Any, state: State) -> Any:
        equal = [choice for choice in choices if choice == value]
        if not equal:
            raise invalid("literal_error", value, expected=one_of(choices))
        return next((choice for choice in equal if type(choice) is type(value)), equal[0])

    return check


@builds("enum")
def _enum(schema: Schema, scope: Scope) -> Check:
    cls, strict = schema["cls"], scope.strict(schema)
    convert = scope.compile({"type": schema.get("sub_type") or "any"})

    def check(value: Any, state: State) -> Any:
        if isinstance(value, cls):
            return value
        if state.mode != "json" and not state.may_convert(strict):
            raise invalid("is_instance_of", value, **{"class": cls.__qualname__})
        try:
            return cls(convert(value, state))
        except Exception:
            expected = one_of(member.value for member in schema["members"])
            raise invalid("enum", value, expected=expected) from None

    return check
