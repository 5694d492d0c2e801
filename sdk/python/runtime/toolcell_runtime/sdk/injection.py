"""Parameters that the server fills in: fastmcp's `Depends` and mcp 2's `Resolve`."""

import inspect
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, AbstractContextManager, AsyncExitStack
from dataclasses import dataclass
from typing import Annotated, Any, Union, get_args, get_origin

from . import elicitation
from .context import Context
from .errors import ToolError
from .lowlevel import resolved
from .session import SESSION


@dataclass(frozen=True)
class Depends:
    factory: Callable[..., Any]


class Resolve(Depends):
    """Its function may also return a question, whose answer becomes the parameter's value."""


@dataclass
class Elicit[T]:
    message: str
    schema: type[T]


class Sample:
    def __init__(self, messages: list[Any], **options: Any) -> None:
        self.messages, self.options = messages, options


class ListRoots:
    pass


def context_class(annotation: Any) -> type[Context] | None:
    if get_origin(annotation) in (Union, Annotated):
        return next(filter(None, map(context_class, get_args(annotation))), None)
    return annotation if isinstance(annotation, type) and issubclass(annotation, Context) else None


def dependency_of(parameter: inspect.Parameter) -> Depends | None:
    marks = (parameter.default, *getattr(parameter.annotation, "__metadata__", ()))
    return next((mark for mark in marks if isinstance(mark, Depends)), None)


def _wants_outcome(parameter: inspect.Parameter) -> bool:
    """Whether the function deals with a declined question itself."""
    outcomes = (elicitation.ElicitationResult, elicitation.DeclinedElicitation)
    kind = getattr(parameter.annotation, "__origin__", None)
    return any(each in outcomes for each in (kind, get_origin(kind), *get_args(kind)))


class Injector:
    """Provides the dependencies of one call, each at most once, and closes them afterwards."""

    def __init__(self, server: Any, arguments: dict[str, Any], stack: AsyncExitStack) -> None:
        self._server, self._arguments, self._stack = server, arguments, stack
        self._provided: dict[Callable[..., Any], elicitation.ElicitationResult[Any]] = {}

    async def value_for(self, parameter: inspect.Parameter, dependency: Depends) -> Any:
        if dependency.factory not in self._provided:
            self._provided[dependency.factory] = await self._provide(dependency)
        outcome = self._provided[dependency.factory]
        if _wants_outcome(parameter):
            return outcome
        if outcome.action != "accept":
            raise ToolError(
                f"Resolver for parameter {parameter.name!r} could not resolve: "
                f"elicitation was {outcome.action}"
            )
        return outcome.data

    async def _provide(self, dependency: Depends) -> elicitation.ElicitationResult[Any]:
        arguments = {}
        for name, each in inspect.signature(dependency.factory, eval_str=True).parameters.items():
            if inner := dependency_of(each):
                arguments[name] = await self.value_for(each, inner)
            elif context := context_class(each.annotation):
                arguments[name] = context(self._server)
            elif isinstance(dependency, Resolve):
                arguments[name] = self._arguments[name]
        match value := await resolved(dependency.factory(**arguments)):
            case Elicit():
                return await elicitation.elicit(value.message, value.schema)
            case Sample():
                value = await SESSION.create_message(value.messages, **value.options)
            case ListRoots():
                value = await SESSION.list_roots()
            case AbstractAsyncContextManager() if not isinstance(dependency, Resolve):
                value = await self._stack.enter_async_context(value)
            case AbstractContextManager() if not isinstance(dependency, Resolve):
                value = self._stack.enter_context(value)
        return elicitation.outcome("accept", value)
