"""How the official SDK behaves: `FastMCP` of mcp 1, and `MCPServer` of mcp 2."""

import functools
import types
from collections.abc import Callable, Collection
from inspect import Parameter
from typing import Annotated, Any, get_args, get_origin, get_type_hints

from mcp.shared.exceptions import McpError
from mcp.types import CallToolResult
from pydantic import (
    BaseModel,
    ConfigDict,
    PydanticUserError,
    TypeAdapter,
    WithJsonSchema,
    create_model,
)
from pydantic_core import ValidationError, to_json
from typing_extensions import TypedDict, is_typeddict

from ..pydantic_core.json_text import json_text
from .dialect import CONTENT, Dialect, Kind, Output, content_block, mentions
from .errors import FastMCPError, InvalidSignature
from .functions import PLAIN_TYPES, Function, function_name
from .lowlevel import ReadResourceContents
from .protocol import InputRequiredResult, Json, Reply, is_exactly, plain_json, without_questions
from .schemas import inline_root
from .server import Framework


def indented(value: Any) -> str:
    return to_json(value, fallback=str, indent=2).decode()


def _content(value: Any) -> list[str | Json]:
    if type(value) in (str, int, bool):
        return [value if type(value) is str else plain_json(value)]
    if value is None:
        return []
    if isinstance(value, (list, tuple)):
        return [block for item in value for block in _content(item)]
    if isinstance(value, CONTENT):
        return [content_block(value)]
    return [str.__str__(value) if isinstance(value, str) else indented(value)]


class _Unstructured(Output):
    def reply(self, value: Any) -> Reply:
        if type(value) is CallToolResult:
            return Reply.from_result(value)
        return Reply(_content(value))


class _Structured(Output):
    def __init__(self, shape: tuple[TypeAdapter[Any], Json], title: str | None = None) -> None:
        self._adapter, schema = shape
        self._title = title
        self.schema = schema | {"title": title} if title else schema

    def _validate(self, value: Any) -> Any:
        try:
            return self._adapter.validate_python(value, by_alias=True, by_name=True)
        except ValidationError as error:
            vars(error)["title"] = self._title or error.title
            raise

    def _structure(self, value: Any) -> Any:
        return self._adapter.dump_python(self._validate(value), mode="json", by_alias=True)

    def reply(self, value: Any) -> Reply:
        if not isinstance(value, CallToolResult):
            return Reply(_content(value), json_text(self._structure(value)))
        if not value.isError:
            self._validate(value.structuredContent)
        return Reply.from_result(value)


class _Wrapped(_Structured):
    """For values that are not objects, which go under the key `result`."""

    def __init__(self, annotation: Any, name: str) -> None:
        self._annotation = annotation
        shape = _plain_wrapper if annotation in PLAIN_TYPES else _wrapper
        super().__init__(shape(annotation), f"{name}Output")

    def _structure(self, value: Any) -> Any:
        return super()._structure({"result": value})

    def reply(self, value: Any) -> Reply:
        if not is_exactly(value, self._annotation):
            return super().reply(value)
        text = plain_json(value)
        return Reply([value if type(value) is str else text], f'{{"result":{text}}}')


def _shape(kind: Any) -> tuple[TypeAdapter[Any], Json]:
    adapter = TypeAdapter(kind)
    return adapter, inline_root(adapter.json_schema())


def _wrapper(annotation: Any) -> tuple[TypeAdapter[Any], Json]:
    record: Any = TypedDict
    return _shape(record("Output", {"result": annotation}))


_plain_wrapper = functools.cache(_wrapper)


def _model_of(cls: type, default: Callable[[str], Any]) -> type[BaseModel]:
    hints = get_type_hints(cls).items()
    fields: Any = {name: (it, default(name)) for name, it in hints if not name.startswith("_")}
    return create_model(cls.__name__, __config__=ConfigDict(from_attributes=True), **fields)


def _untyped_as_string(parameter: Parameter) -> Any:
    if parameter.annotation is not Parameter.empty:
        return parameter.annotation
    return Annotated[Any, WithJsonSchema({"title": parameter.name, "type": "string"})]


class Mcp1(Dialect):
    runs_sync_code_on_loop = True
    decodes_uris = False

    def function(
        self, function: Callable[..., Any], server: Any, hidden: Collection[str] = ()
    ) -> Function:
        title = f"{function_name(function)}Arguments"
        return Function(function, server, title=title, annotate=_untyped_as_string)

    def description(self, function: Callable[..., Any], kind: Kind) -> str:
        return function.__doc__ or ""

    def input_schema(self, function: Function) -> Json:
        return function.schema() | {"title": f"{function_name(function.function)}Arguments"}

    def output(self, function: Function, options: Json) -> Output:
        name, wanted = function_name(function.function), options.get("structured_output")
        annotation = without_questions(function.signature.return_annotation)
        if wanted is False or (wanted is None and self._is_content(annotation)):
            return _Unstructured()
        try:
            output = self._structured(annotation, name)
        except PydanticUserError:
            output = None
        if wanted and output is None:
            raise InvalidSignature(
                f"Function {name}: {annotation} is not serializable for structured output"
            )
        return output or _Unstructured()

    def _is_content(self, annotation: Any) -> bool:
        return False

    def _structured(self, annotation: Any, name: str) -> Output | None:
        kind, *notes = get_args(annotation) if get_origin(annotation) is Annotated else [annotation]
        if kind in (CallToolResult, InputRequiredResult, Parameter.empty):
            return self._structured(notes[0], name) if notes else None
        if (
            type(kind) is types.GenericAlias
            and get_origin(kind) is dict
            and kind.__args__[0] is str
        ):
            return _Structured(_shape(kind), f"{name}DictOutput")
        if not isinstance(kind, type) or kind in (*PLAIN_TYPES, bytes):
            return _Wrapped(annotation, name)
        if issubclass(kind, BaseModel):
            return _Structured(_shape(kind))
        if is_typeddict(kind):
            return _Structured(_shape(self._typed_dict(kind)))
        if issubclass(kind, CONTENT) or not get_type_hints(kind):
            return None
        return _Structured(_shape(_model_of(kind, lambda field: getattr(kind, field, ...))))

    def _typed_dict(self, cls: Any) -> Any:
        return _model_of(cls, lambda field: ... if field in cls.__required_keys__ else None)

    def failure(self, kind: Kind, name: str, error: Exception, in_arguments: bool = False) -> str:
        return f"{self._heading(kind, name)}: {error}"

    def _heading(self, kind: Kind, name: str) -> str:
        return {
            "tool": f"Error executing tool {name}",
            "resource": f"Error reading resource {name}",
            "template": "Error creating resource from template",
            "prompt": f"Error rendering prompt {name}",
        }[kind]

    def resource_contents(self, value: Any, mime_type: str) -> list[ReadResourceContents]:
        body = value if isinstance(value, (str, bytes)) else indented(value)
        return [ReadResourceContents(body, mime_type)]


class Mcp2(Mcp1):
    runs_sync_code_on_loop = False
    decodes_uris = True

    def _is_content(self, annotation: Any) -> bool:
        return get_origin(annotation) is not dict and mentions(annotation, CONTENT)

    def _typed_dict(self, cls: Any) -> Any:
        return cls

    def failure(self, kind: Kind, name: str, error: Exception, in_arguments: bool = False) -> str:
        anticipated = in_arguments or isinstance(error, FastMCPError)
        if isinstance(error, McpError) or (anticipated and kind != "tool"):
            return str(error)
        return super().failure(kind, name, error) if anticipated else self._heading(kind, name)


class FastMCP(Framework):
    dialect = Mcp1()

    async def call_tool(self, name: str, arguments: Json | None = None, context: Any = None) -> Any:
        result = await super().call_tool(name, arguments)
        structured = result.structuredContent
        return result.content if structured is None else (result.content, structured)


class MCPServer(Framework):
    dialect = Mcp2()
