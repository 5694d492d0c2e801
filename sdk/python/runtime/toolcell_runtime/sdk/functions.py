"""A script's function, with a schema for its parameters and a way to call it with JSON values."""

import functools
import inspect
import json
import operator
from collections.abc import Callable, Collection
from contextlib import AsyncExitStack, suppress
from inspect import Parameter
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import ConfigDict, TypeAdapter
from pydantic.fields import FieldInfo

from ..system.workers import as_if_in_thread
from .injection import Injector, context_class, dependency_of
from .lowlevel import resolved
from .protocol import Json

# JSON values of exactly these types need no conversion.
PLAIN_TYPES: tuple[Any, ...] = (str, int, float, bool, type(None))
_LARGEST_EXACT_FLOAT = 2**53
_DESCRIPTIVE = {"default", "description", "title", "examples"}


@functools.cache
def plain_schema(members: tuple[Any, ...]) -> Json:
    return TypeAdapter(functools.reduce(operator.or_, members)).json_schema()


def _only_describes(note: Any) -> bool:
    given = getattr(note, "_attributes_set", None)
    return given is not None and given.keys() <= _DESCRIPTIVE and not note.metadata


def _plain_types(parameter: Parameter) -> tuple[type, ...]:
    annotation = parameter.annotation
    kind, *notes = get_args(annotation) if get_origin(annotation) is Annotated else [annotation]
    notes += [parameter.default] if isinstance(parameter.default, FieldInfo) else []
    members = get_args(kind) if get_origin(kind) is Union else (kind,)
    is_plain = all(member in PLAIN_TYPES for member in members) and all(map(_only_describes, notes))
    return members if is_plain else ()


def default_title(name: str) -> str:
    return name.title().replace("_", " ").strip()


def function_name(function: Any) -> str:
    while isinstance(function, functools.partial) and not hasattr(function, "__name__"):
        function = function.func
    return getattr(function, "__name__", type(function).__name__)


class Function:
    def __init__(
        self,
        function: Callable[..., Any],
        server: Any,
        *,
        title: str,
        annotate: Callable[[Parameter], Any],
        hidden: Collection[str] = (),
    ) -> None:
        self.function = function
        self._server, self._title = server, title
        self._keeps_loop = server.dialect.runs_sync_code_on_loop
        self.signature = inspect.signature(function, eval_str=True)
        self._contexts = {}
        self._dependencies = {}
        # The parameters that the client supplies.
        self.parameters: dict[str, Parameter] = {}
        for name, parameter in self.signature.parameters.items():
            if dependency := dependency_of(parameter):
                self._dependencies[name] = parameter, dependency
            elif context := context_class(parameter.annotation):
                self._contexts[name] = context
            elif name not in hidden:
                self.parameters[name] = parameter.replace(
                    kind=Parameter.KEYWORD_ONLY, annotation=annotate(parameter)
                )
        # The types that each parameter takes without help from pydantic.
        self._plain = {name: _plain_types(it) for name, it in self.parameters.items()}
        # pydantic must also supply every default that is not a plain value in the signature.
        self._essential = {
            name
            for name, it in self.parameters.items()
            if type(it.default) not in PLAIN_TYPES or get_origin(it.annotation) is Annotated
        }

    @functools.cached_property
    def _adapter(self) -> TypeAdapter[Json]:
        def collect(**arguments: Any) -> Json:
            return arguments

        vars(collect)["__signature__"] = inspect.Signature(list(self.parameters.values()))
        collect.__annotations__ = {name: it.annotation for name, it in self.parameters.items()}
        collect.__module__ = getattr(self.function, "__module__", "__main__")
        config = ConfigDict(title=self._title, arbitrary_types_allowed=True)
        return TypeAdapter(collect, config=config)  # type: ignore[arg-type]

    def schema(self) -> Json:
        """An object schema with `properties`, and `required` and `$defs` where they apply."""
        required = [name for name, it in self.parameters.items() if it.default is Parameter.empty]
        annotated = any(get_origin(it.annotation) is Annotated for it in self.parameters.values())
        if annotated or not all(self._plain.values()) or self._essential.difference(required):
            schema = self._adapter.json_schema()
            del schema["additionalProperties"]
            return schema
        # Most tools take only plain values, and start sooner for not involving pydantic.
        properties = {
            name: plain_schema(self._plain[name])
            | ({} if name in required else {"default": it.default})
            | {"title": default_title(name)}
            for name, it in self.parameters.items()
        }
        demands = {"required": required} if required else {}
        return {"properties": properties, **demands, "type": "object"}

    def bind(self, arguments: Json) -> Json:
        """Validates and converts the client's arguments, ignoring those that are not parameters."""
        for name, value in arguments.items():
            accepted = self._plain.get(name, ())
            if type(value) in accepted:
                continue
            if type(value) is not int or accepted != (float,) or abs(value) > _LARGEST_EXACT_FLOAT:
                break
            arguments = arguments | {name: float(value)}
        else:
            if self._essential <= arguments.keys():
                return arguments
        return self._adapter.validate_python(arguments, extra="ignore")

    def bind_text(self, arguments: Json) -> Json:
        """Like `bind`, for prompts and URIs, whose arguments are all text."""
        parsed = dict(arguments)
        for name, text in arguments.items():
            if name in self._plain and not self._plain[name] and text.startswith(("[", "{")):
                with suppress(ValueError):
                    parsed[name] = json.loads(text)
        with suppress(ValueError):
            return self.bind(arguments)
        return self.bind(parsed)

    def call(self, arguments: Json) -> Any:
        """Calls the function with bound arguments. The result may be awaitable."""
        if self._contexts:
            arguments = arguments | {name: it(self._server) for name, it in self._contexts.items()}
        if self._dependencies:
            return self._call_with_dependencies(arguments)
        if self._keeps_loop:
            return self.function(**arguments)
        return as_if_in_thread(self.function, **arguments)

    async def _call_with_dependencies(self, arguments: Json) -> Any:
        async with AsyncExitStack() as stack:
            injector = Injector(self._server, arguments, stack)
            provided = {
                name: await injector.value_for(*needed)
                for name, needed in self._dependencies.items()
            }
            return await resolved(as_if_in_thread(self.function, **arguments, **provided))
