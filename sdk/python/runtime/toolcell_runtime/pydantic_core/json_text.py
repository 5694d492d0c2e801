"""Writes plain data as the compiled core spells JSON."""

import re
from collections.abc import Callable
from decimal import Decimal
from functools import cache
from json import encoder
from typing import Any

_STRING_OR_SMALL_NUMBER = re.compile(r'"(?:[^"\\]|\\.)*"|([\d.]+)e-0(\d)')


def _refuse(value: Any) -> None:
    raise TypeError(f"{type(value)} is not plain data")


@cache
def _encoder(indent: int | None, ensure_ascii: bool) -> Callable[[Any, int], list[str]]:
    """The C encoder that `json.dumps` would set up anew for every value."""
    quote = encoder.encode_basestring_ascii if ensure_ascii else encoder.encode_basestring
    spaces, colon = (None, ":") if indent is None else (" " * indent, ": ")
    make: Any = vars(encoder)["c_make_encoder"]
    return make(None, _refuse, quote, spaces, colon, ",", False, False, True)  # type: ignore[no-any-return]


def _respell(token: re.Match[str]) -> str:
    if token[1] is None:
        return token[0]
    return f"{Decimal(token[0]):f}" if token[2] == "5" else f"{token[1]}e-{token[2]}"


def json_text(plain: Any, indent: int | None = None, ensure_ascii: bool = False) -> str:
    text = "".join(_encoder(indent, ensure_ascii)(plain, 0))
    # Python writes 1e-05 and 1e-07 for what the core writes as 0.00001 and 1e-7.
    return _STRING_OR_SMALL_NUMBER.sub(_respell, text) if "e-0" in text else text
