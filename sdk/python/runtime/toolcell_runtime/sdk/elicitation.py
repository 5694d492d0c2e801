"""Asks the user for a value of some type."""

import dataclasses
from enum import Enum
from typing import Any, Literal, get_origin

from pydantic import BaseModel, TypeAdapter
from typing_extensions import TypedDict, is_typeddict

from .protocol import Json, present
from .schemas import inline_definitions
from .session import SESSION


class AcceptedElicitation[T](BaseModel):
    action: Literal["accept"] = "accept"
    data: T


class DeclinedElicitation(BaseModel):
    action: Literal["decline"] = "decline"


class CancelledElicitation(BaseModel):
    action: Literal["cancel"] = "cancel"


type ElicitationResult[T] = AcceptedElicitation[T] | DeclinedElicitation | CancelledElicitation


def outcome(action: str, data: Any) -> ElicitationResult[Any]:
    if action == "accept":
        return AcceptedElicitation(data=data)
    return DeclinedElicitation() if action == "decline" else CancelledElicitation()


def _as_type(choices: Any) -> Any:
    """fastmcp writes `["a", "b"]` for one choice among values, and `[["a", "b"]]` for several."""
    if isinstance(choices, list) and isinstance(choices[0], (list, dict)):
        return list[_as_type(choices[0])]  # type: ignore[misc]
    return Literal[tuple(choices)] if isinstance(choices, (list, dict)) else choices


def _is_form(kind: Any) -> bool:
    if get_origin(kind) or not isinstance(kind, type) or issubclass(kind, Enum):
        return False
    return issubclass(kind, BaseModel) or dataclasses.is_dataclass(kind) or is_typeddict(kind)


def _require_flat(schema: Json) -> None:
    for name, field in schema["properties"].items():
        for option in field.get("anyOf", [field]):
            if option.get("items", option).get("type") in ("object", "array"):
                raise TypeError(
                    f"Elicitation schema field '{name}' must be a primitive type, a list of "
                    "strings, or Optional of these"
                )


async def elicit(
    message: str,
    wanted: Any,
    title: str | None = None,
    description: str | None = None,
) -> ElicitationResult[Any]:
    if wanted is None:
        answer = await SESSION.elicit_form(message, {"type": "object", "properties": {}})
        return outcome(answer.action, {})
    is_form = _is_form(wanted)
    single: Any = TypedDict
    adapter = TypeAdapter(
        wanted if is_form else single("ScalarElicitationType", {"value": _as_type(wanted)})
    )
    schema = inline_definitions(adapter.json_schema())
    _require_flat(schema)
    if not is_form:
        del schema["title"]
        schema["properties"]["value"] |= present(title=title, description=description)
    answer = await SESSION.elicit_form(message, schema)
    if answer.action != "accept":
        return outcome(answer.action, None)
    data = adapter.validate_python(answer.content or {})
    return outcome(answer.action, data if is_form else data["value"])
