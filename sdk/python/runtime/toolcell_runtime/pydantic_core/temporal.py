"""Validators for dates, times and durations, and their ISO 8601 text."""

import math
import re
from collections.abc import Callable
from datetime import UTC, date, datetime, time, timedelta
from functools import partial
from typing import Any

from .compiler import Check, Rule, Scope, State, bound_rules, builds, constrained
from .errors import invalid
from .values import Schema, TzInfo

# Larger timestamps are taken for milliseconds.
_LATEST_IN_SECONDS = 2e10
_AMOUNT = r"(?:(\d+(?:[.,]\d+)?){})?"
_ISO_DURATION = re.compile(
    "P(?=.){}(?:T{})?".format(*("".join(map(_AMOUNT.format, units)) for units in ("YMWD", "HMS")))
)
_UNIT_SECONDS = (365 * 86400, 30 * 86400, 7 * 86400, 86400, 3600, 60, 1)
_CLOCK_DURATION = re.compile(
    r"(?=.)(?:(\d+) ?d(?:ays?)?,? ?)?(?:(\d+):(\d\d)(?::(\d\d(?:\.\d+)?))?)?", re.IGNORECASE
)


def _with_core_zone[T: (datetime, time)](moment: T) -> T:
    offset = moment.utcoffset()
    return moment if offset is None else moment.replace(tzinfo=TzInfo(offset.total_seconds()))


def _to_datetime(value: Any, unit: str = "infer") -> datetime:
    if isinstance(value, date):
        return value if isinstance(value, datetime) else datetime.combine(value, time())
    if isinstance(value, str) and not re.fullmatch(r"-?\d+(\.\d*)?", value):
        if len(value) < len("YYYY-MM-DD"):
            raise ValueError("input is too short")
        if not value[:4].isdigit():
            raise ValueError("invalid character in year")
        if value[4] != "-" or value[7] != "-":
            raise ValueError("invalid date separator, expected `-`")
        return _with_core_zone(datetime.fromisoformat(value.upper()))
    seconds = float(value)
    if unit == "milliseconds" or (unit == "infer" and abs(seconds) > _LATEST_IN_SECONDS):
        seconds /= 1000
    return _with_core_zone(datetime.fromtimestamp(seconds, UTC))


def _to_date(value: Any, unit: str = "infer") -> date:
    moment = _to_datetime(value, unit)
    if moment.time() != time():
        raise invalid("date_from_datetime_inexact", value)
    return moment.date()


def _to_time(value: Any) -> time:
    if isinstance(value, str):
        if len(value) < len("HH:MM"):
            raise ValueError("input is too short")
        return _with_core_zone(time.fromisoformat(value.upper()))
    if not 0 <= value < 86400:
        raise ValueError("numeric times may not exceed 86,399 seconds")
    return _with_core_zone(datetime.fromtimestamp(value, UTC).timetz())


def _to_timedelta(value: Any) -> timedelta:
    if not isinstance(value, str):
        return timedelta(seconds=value)
    text = value.lstrip("+-")
    match = _ISO_DURATION.fullmatch(text) or _CLOCK_DURATION.fullmatch(text)
    if not match:
        raise ValueError("invalid digit in duration")
    amounts = [float(amount.replace(",", ".")) for amount in match.groups("0")]
    seconds = math.sumprod(amounts, _UNIT_SECONDS[-len(amounts) :])
    return timedelta(seconds=-seconds if value.startswith("-") else seconds)


_KINDS: dict[str, tuple[type, Callable[..., Any], str, str]] = {
    "date": (date, _to_date, "date_type", "date_from_datetime_parsing"),
    "datetime": (datetime, _to_datetime, "datetime_type", "datetime_from_date_parsing"),
    "time": (time, _to_time, "time_type", "time_parsing"),
    "timedelta": (timedelta, _to_timedelta, "time_delta_type", "time_delta_parsing"),
}


@builds(*_KINDS)
def _temporal(schema: Schema, scope: Scope) -> Check:
    cls, convert, wrong_type, unreadable = _KINDS[schema["type"]]
    strict = scope.strict(schema)
    if issubclass(cls, date):
        convert = partial(convert, unit=scope.config.get("val_temporal_unit", "infer"))

    def check(value: Any, state: State) -> Any:
        if isinstance(value, cls) and not (cls is date and isinstance(value, datetime)):
            return value
        if isinstance(value, bool) or not state.may_parse(value, strict):
            raise invalid(wrong_type, value)
        try:
            return convert(value.decode() if isinstance(value, bytes) else value)
        except TypeError:
            raise invalid(wrong_type, value) from None
        except (ValueError, OverflowError) as error:
            raise invalid(unreadable, value, error=str(error)) from None

    def comparable(value: Any) -> Any:
        value = value if isinstance(value, cls) else convert(value)
        naive = isinstance(value, (datetime, time)) and value.tzinfo is None
        return value.replace(tzinfo=UTC) if naive else value

    rules = bound_rules(schema, comparable)
    if tense := schema.get("now_op"):

        def in_tense(value: Any) -> Any:
            now = date.today() if cls is date else datetime.now(UTC)
            return comparable(value) < now if tense == "past" else comparable(value) > now

        rules.append(Rule(in_tense, f"{schema['type']}_{tense}"))
    if (zone := schema.get("tz_constraint")) is not None:
        rules.append(_zone_rule(zone))
    return constrained(check, rules)


def _zone_rule(zone: str | int) -> Rule:
    if isinstance(zone, str):
        return Rule(lambda it: (it.tzinfo is None) == (zone == "naive"), f"timezone_{zone}")
    context = {"tz_expected": zone, "tz_actual": "another"}
    return Rule(lambda it: it.utcoffset() == timedelta(seconds=zone), "timezone_offset", context)


def iso_text(value: date | time | timedelta) -> str:
    if not isinstance(value, timedelta):
        return value.isoformat().replace("+00:00", "Z")
    length = abs(value)
    years, days = divmod(length.days, 365)
    seconds = f"{length.seconds % 60}.{length.microseconds:06}".rstrip("0").rstrip(".")

    def spell(**amounts: int | str) -> str:
        return "".join(f"{amount}{unit}" for unit, amount in amounts.items() if float(amount))

    calendar = spell(Y=years, D=days)
    clock = spell(H=length.seconds // 3600, M=length.seconds // 60 % 60, S=seconds)
    if not calendar and not clock:
        return "PT0S"
    return f"{'-' if value != length else ''}P{calendar}{'T' if clock else ''}{clock}"
