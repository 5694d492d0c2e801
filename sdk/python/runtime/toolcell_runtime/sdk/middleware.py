"""fastmcp's middleware: hooks around each request."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import partial
from typing import Any, Self

type CallNext[Message = Any, Result = Any] = Callable[["MiddlewareContext"], Awaitable[Result]]

HOOKS = {
    "tools/call": "on_call_tool",
    "tools/list": "on_list_tools",
    "resources/read": "on_read_resource",
    "resources/list": "on_list_resources",
    "resources/templates/list": "on_list_resource_templates",
    "prompts/get": "on_get_prompt",
    "prompts/list": "on_list_prompts",
}


@dataclass(frozen=True, kw_only=True)
class MiddlewareContext:
    message: Any
    method: str
    fastmcp_context: Any
    source: str = "client"
    type: str = "request"
    timestamp: datetime = field(default_factory=lambda: datetime.now(UTC))

    def __class_getitem__(cls, parameters: object) -> Any:
        return cls

    def copy(self, **changes: Any) -> Self:
        return replace(self, **changes)


class Middleware:
    async def __call__(self, context: MiddlewareContext, call_next: CallNext) -> Any:
        for hook in (HOOKS[context.method], "on_request", "on_message"):
            call_next = partial(getattr(self, hook), call_next=call_next)
        return await call_next(context)

    async def on_message(self, context: MiddlewareContext, call_next: CallNext) -> Any:
        return await call_next(context)

    on_request = on_call_tool = on_read_resource = on_get_prompt = on_message
    on_list_tools = on_list_resources = on_list_resource_templates = on_list_prompts = on_message


async def through(chain: list[Middleware], context: MiddlewareContext, last: CallNext) -> Any:
    for middleware in reversed(chain):
        last = partial(middleware, call_next=last)
    return await last(context)
