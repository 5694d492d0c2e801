"""The small value types of the core's interface."""

import json
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone, tzinfo
from typing import Any, Self

type Schema = dict[str, Any]


class PydanticUndefinedType:
    """Marks the absence of a value where `None` is one."""

    def __repr__(self) -> str:
        return "PydanticUndefined"

    def __reduce__(self) -> str:
        # Naming the global keeps it a singleton through `copy` and `pickle`.
        return "PydanticUndefined"


PydanticUndefined = PydanticUndefinedType()


@dataclass
class Some[T]:
    value: T


@dataclass
class ArgsKwargs:
    args: tuple[Any, ...]
    kwargs: dict[str, Any] | None = None

    def __repr__(self) -> str:
        keywords = f", {self.kwargs!r}" if self.kwargs else ""
        return f"ArgsKwargs({self.args!r}{keywords})"


class TzInfo(tzinfo):
    """A fixed offset from UTC."""

    def __init__(self, seconds: float = 0) -> None:
        self._zone = timezone(timedelta(seconds=seconds))

    def utcoffset(self, moment: datetime | None) -> timedelta:
        return self._zone.utcoffset(None)

    def dst(self, moment: datetime | None) -> None:
        return None

    def fromutc(self, moment: datetime) -> datetime:
        return moment + self.utcoffset(None)

    def tzname(self, moment: datetime | None) -> str:
        return str(self)

    def __str__(self) -> str:
        return str(self._zone).removeprefix("UTC") or "UTC"

    def __repr__(self) -> str:
        return f"TzInfo({int(self.utcoffset(None).total_seconds())})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, tzinfo) and other.utcoffset(None) == self.utcoffset(None)

    def __hash__(self) -> int:
        return hash(self._zone)

    def __deepcopy__(self, memo: object) -> Self:
        return self


def from_json(
    data: str | bytes | bytearray,
    *,
    allow_inf_nan: bool = True,
    cache_strings: object = True,
    allow_partial: object = False,
) -> Any:
    if allow_partial:
        raise NotImplementedError("partial JSON is not supported in toolcell")

    def refuse(constant: str) -> None:
        raise ValueError(f"{constant} is not valid JSON")

    return json.loads(data, parse_constant=None if allow_inf_nan else refuse)
