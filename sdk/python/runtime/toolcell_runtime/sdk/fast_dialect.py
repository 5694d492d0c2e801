"""How the fastmcp package describes functions and shapes their results."""

import base64
import inspect
import json
from collections.abc import Callable, Collection, Sequence
from typing import Annotated, Any, Union, get_args, get_origin

from mcp.shared.exceptions import McpError
from mcp.types import CallToolResult
from pydantic import Field, PydanticUserError, TypeAdapter
from pydantic_core import PydanticSerializationError, ValidationError, to_jsonable_python

from ..pydantic_core.json_text import json_text
from . import docstrings
from .dialect import CONTENT, Dialect, Kind, Output, content_block, mentions
from .errors import FastMCPError
from .functions import PLAIN_TYPES, Function, default_title, function_name, plain_schema
from .lowlevel import ReadResourceContents
from .protocol import (
    InputRequiredResult,
    Json,
    Reply,
    is_exactly,
    optional_json,
    plain_json,
    present,
    without_questions,
)
from .schemas import inline_definitions, inline_root, without_titles

_UNTYPED: TypeAdapter[Any] = TypeAdapter(Any)
_WRAPS_RESULT = "x-fastmcp-wrap-result"
_WRAPPED = json_text({"fastmcp": {"wrap_result": True}})


def _compact(value: Any) -> str:
    return _UNTYPED.dump_json(value, fallback=str).decode()


def _has_content(value: Any) -> bool:
    items = value if isinstance(value, (list, tuple)) else [value]
    return any(type(item) not in PLAIN_TYPES and isinstance(item, CONTENT) for item in items)


def _block(value: Any) -> str | Json:
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:
            return base64.b64encode(value).decode()
    if isinstance(value, str):
        return value
    return content_block(value) if isinstance(value, CONTENT) else _compact(value)


def _content(value: Any) -> list[str | Json]:
    if isinstance(value, (list, tuple)) and (not value or _has_content(value)):
        return [_block(item) for item in value]
    return [] if value is None else [_block(value)]


class ToolResult(CallToolResult):
    def __init__(
        self,
        content: Any = None,
        structured_content: Any = None,
        meta: Json | None = None,
        is_error: bool = False,
    ) -> None:
        if content is None and structured_content is None:
            raise ValueError("Either content or structured_content must be provided")
        blocks = _content(structured_content if content is None else content)
        reply = Reply(blocks, optional_json(structured_content), is_error, optional_json(meta))
        super().__init__(**dict(reply.to_result()))


class ResourceContent(ReadResourceContents):
    def __init__(self, content: Any, mime_type: str | None = None, meta: Any = None) -> None:
        if not isinstance(content, (str, bytes)):
            content, mime_type = _compact(content), mime_type or "application/json"
        super().__init__(content, mime_type, meta)


class ResourceResult:
    def __init__(self, contents: Any, meta: Json | None = None) -> None:
        self.contents = contents if isinstance(contents, list) else [ResourceContent(contents)]


def _says_nothing_of_shape(annotation: Any) -> bool:
    if annotation in (inspect.Parameter.empty, None, Any, bytes):
        return True
    origin, arguments = get_origin(annotation) or annotation, get_args(annotation)
    if origin in (list, tuple, Sequence) and all(it in (Any, ...) for it in arguments):
        return True
    opaque = (*CONTENT, CallToolResult, InputRequiredResult)
    return mentions(annotation, opaque) or (origin is Union and bytes in arguments)


class _Output(Output):
    def __init__(self, annotation: Any, options: Json) -> None:
        self._adapter = _UNTYPED
        self._annotation = annotation
        derived = None if _says_nothing_of_shape(annotation) else self._derive(annotation)
        self.schema = options.get("output_schema", derived) or None
        self._wraps = bool(self.schema and self.schema.get(_WRAPS_RESULT))

    def _derive(self, annotation: Any) -> Json | None:
        try:
            if annotation in PLAIN_TYPES:
                schema = plain_schema((annotation,))
            else:
                self._adapter = TypeAdapter(annotation)
                schema = self._adapter.json_schema(mode="serialization", by_alias=False)
        except PydanticUserError:
            return None
        if inline_root(schema).get("type") != "object":
            inner = dict(schema)
            definitions = present(**{"$defs": inner.pop("$defs", None)})
            wrapper = {"properties": {"result": inner}, "required": ["result"], "type": "object"}
            schema = definitions | wrapper | {_WRAPS_RESULT: True}
        return inline_definitions(without_titles(schema))

    def reply(self, value: Any) -> Reply:
        if self._wraps and is_exactly(value, self._annotation):
            text = plain_json(value)
            shown = value if type(value) is str else text
            return Reply([shown], f'{{"result":{text}}}', False, _WRAPPED)
        if isinstance(value, CallToolResult):
            return Reply.from_result(value)
        has_content = _has_content(value)
        if isinstance(value, bytes) or (has_content and not self.schema):
            return Reply(_content(value))
        try:
            plain = self._adapter.dump_python(value, mode="json")
        except PydanticSerializationError, UnicodeDecodeError:
            if self.schema:
                raise
            return Reply(_content(value))
        content = _content(value if has_content else plain)
        if self._wraps:
            return Reply(content, json_text({"result": plain}), False, _WRAPPED)
        return Reply(content, json_text(plain) if isinstance(plain, dict) else None)


def _described(parameter: inspect.Parameter) -> Any:
    """Reads `Annotated[int, "text"]` as a description."""
    match get_origin(parameter.annotation) is Annotated and get_args(parameter.annotation):
        case (kind, str(description)):
            return Annotated[kind, Field(description=description)]
    return Any if parameter.annotation is parameter.empty else parameter.annotation


class FastDialect(Dialect):
    first_registration_wins = False

    def __init__(self, mask_error_details: bool) -> None:
        self._masks_errors = mask_error_details

    def function(
        self, function: Callable[..., Any], server: Any, hidden: Collection[str] = ()
    ) -> Function:
        title = f"call[{function_name(function)}]"
        bound = Function(function, server, title=title, annotate=_described, hidden=hidden)
        for each in bound.signature.parameters.values():
            if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD, each.POSITIONAL_ONLY):
                raise ValueError(
                    f"Functions with {each.kind.description} parameters are not supported"
                )
        return bound

    def description(self, function: Callable[..., Any], kind: Kind) -> str | None:
        docstring = inspect.getdoc(function)
        return docstrings.parse(docstring)[0] if kind in ("tool", "prompt") else docstring

    def input_schema(self, function: Function) -> Json:
        titled = function.schema()
        schema = without_titles(titled)
        notes = docstrings.parse(inspect.getdoc(function.function))[1]
        for name, described in schema["properties"].items():
            if (title := titled["properties"][name].get("title")) not in (
                None,
                default_title(name),
            ):
                described["title"] = title
            if name in notes:
                described.setdefault("description", notes[name])
        return inline_definitions({"additionalProperties": False} | schema)

    def argument_description(self, function: Function, name: str, schema: Json) -> str | None:
        parameter = function.signature.parameters.get(name)
        if parameter is None or parameter.annotation in (str, parameter.empty):
            return schema.get("description")
        expected = json.dumps(
            TypeAdapter(parameter.annotation).json_schema(), separators=(",", ":")
        )
        note = (
            f"Provide a value matching the following JSON schema: {expected}. "
            "Encode non-string values as JSON."
        )
        return "\n\n".join(filter(None, [schema.get("description"), note]))

    def output(self, function: Function, options: Json) -> Output:
        return _Output(without_questions(function.signature.return_annotation), options)

    def labels(self, kind: Kind, name: str, options: Json) -> Json:
        title = options.get("title")
        if kind == "tool" and not title:
            hints = options.get("annotations")
            title = dict(hints or {}).get("title") or default_title(name.replace("-", " "))
        version = options.get("version")
        own = present(tags=sorted(options.get("tags") or ()), version=version and str(version))
        return {"title": title, "_meta": (options.get("meta") or {}) | {"fastmcp": own}}

    def failure(self, kind: Kind, name: str, error: Exception, in_arguments: bool = False) -> str:
        if isinstance(error, FastMCPError) or (kind == "tool" and type(error) is ValidationError):
            return str(error)
        if isinstance(error, McpError) and kind != "tool":
            return str(error)
        action = {"tool": "calling tool", "prompt": "rendering prompt"}.get(
            kind, "reading resource"
        )
        heading = f"Error {action} {name!r}"
        return heading if self._masks_errors else f"{heading}: {error}"

    def resource_contents(self, value: Any, mime_type: str) -> list[ReadResourceContents]:
        if isinstance(value, ResourceResult):
            return list(value.contents)
        if isinstance(value, list) and value and isinstance(value[0], ResourceContent):
            return list(value)
        if not isinstance(value, (str, bytes)):
            value = json.dumps(value, default=to_jsonable_python)
        return [ReadResourceContents(value, mime_type)]
