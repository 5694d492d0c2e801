"""`fastmcp.FastMCP`, which adds composition, tags and middleware to the common server."""

import copy
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from types import FunctionType
from typing import Any

from .components import Component, Tool
from .context import Context, FastContext
from .fast_dialect import FastDialect, ResourceResult
from .injection import Depends
from .lowlevel import METHODS, likeliest_server, resolved
from .middleware import Middleware, MiddlewareContext, through
from .protocol import Json, Reply, wire
from .resources import Resource, UriTemplate
from .server import Framework
from .session import announce_changed_lists


@dataclass(frozen=True)
class _Rule:
    """Shows or hides the components that meet all its criteria. The last to match has its way."""

    enabled: bool
    names: Collection[str] | None = None
    tags: Collection[str] | None = None
    keys: Collection[str] | None = None
    components: Collection[str] | None = None

    def matches(self, it: Component) -> bool:
        return (
            (self.names is None or it.name in self.names or it.key in self.names)
            and (self.tags is None or not it.tags.isdisjoint(self.tags))
            and (self.keys is None or f"{it.kind}:{it.key}" in {k.rstrip("@") for k in self.keys})
            and (self.components is None or it.kind in self.components)
        )


class FastMCP(Framework):
    context_class = FastContext
    _unsupported_options = ("providers", "transforms", "tool_serializer", "tool_transformations")

    def __init__(self, name: str | None = None, instructions: str | None = None, **options: Any):
        self.dialect = FastDialect(bool(options.get("mask_error_details")))
        self.middleware: list[Middleware] = []
        self.local_provider = self
        self._mounted: list[tuple[FastMCP, str | None, dict[str, str]]] = []
        self._visibility: list[_Rule] = []
        self._before_session: dict[Component, bool] = {}
        super().__init__(name, instructions, **options)
        self._mcp_server.before_serving.append(self._assemble)
        self._mcp_server.is_empty = lambda: not (self._components() or self._mounted)
        instances.append(self)
        for middleware in options.get("middleware") or ():
            self.add_middleware(middleware)
        if tags := options.get("include_tags"):
            self.enable(tags=tags, only=True)
        if tags := options.get("exclude_tags"):
            self.disable(tags=tags)

    def _decorated(self, function: Any) -> Any:
        # fastmcp 2 returned a wrapper, and its users call the function as `tool.fn`.
        if isinstance(function, FunctionType):
            vars(function)["fn"] = function
        return function

    def _assemble(self) -> None:
        """Takes in what mounted servers have by now, since they may grow after being mounted."""
        for child, namespace, tool_names in self._mounted:
            child._assemble()
            if child.middleware:
                raise NotImplementedError(
                    "middleware on a mounted server is not supported in toolcell"
                )
            self._mcp_server.lifespans += child._mcp_server.lifespans
            for own, theirs in zip(self._registries(), child._registries(), strict=True):
                for component in theirs.enabled():
                    renamed = _renamed(component, namespace, tool_names)
                    own.items.setdefault(renamed.key, renamed)
        self._mounted.clear()
        self._apply_visibility(self._visibility)

    def mount(
        self, server: Any, namespace: Any = None, tool_names: Any = None, **options: Any
    ) -> None:
        if isinstance(server, str):  # The order of the arguments in early releases.
            server, namespace = namespace, server
        server._mcp_server.is_mounted = True
        self._mounted.append((server, namespace or options.get("prefix"), tool_names or {}))

    async def import_server(self, server: Any, prefix: Any = None) -> None:
        self.mount(server, prefix)

    def _apply_visibility(self, rules: list[_Rule]) -> None:
        for rule in rules:
            for component in filter(rule.matches, self._components()):
                component.enabled = rule.enabled

    def _add_rule(self, rule: _Rule) -> None:
        self._visibility.append(rule)
        self._apply_visibility([rule])

    def enable(self, *, only: bool = False, **criteria: Any) -> None:
        if only:
            self._add_rule(_Rule(False))
        self._add_rule(_Rule(True, **criteria))

    def disable(self, **criteria: Any) -> None:
        self._add_rule(_Rule(False, **criteria))

    def show_to_session(self, enabled: bool, **criteria: Any) -> None:
        """An instance has one session, so its view is the server's, until that is reset."""
        for component in self._components():
            self._before_session.setdefault(component, component.enabled)
        self._apply_visibility([_Rule(enabled, **criteria)])
        announce_changed_lists()

    def reset_session_visibility(self) -> None:
        while self._before_session:
            component, enabled = self._before_session.popitem()
            component.enabled = enabled
        announce_changed_lists()

    def add_middleware(self, middleware: Middleware) -> None:
        if not self.middleware:
            self._route_through_middleware()
        self.middleware.append(middleware)

    def _route_through_middleware(self) -> None:
        def route(name: str, last: Callable[[Any], Any], finish: Callable[..., Any]) -> None:
            method = METHODS[name]

            async def serve(*arguments: Any) -> Any:
                request = method.request(params=method.params(*arguments))
                context = MiddlewareContext(
                    message=request.params,
                    method=request.method,
                    fastmcp_context=self.get_context(),
                )
                result = await through(
                    self.middleware, context, lambda it: resolved(last(it.message))
                )
                return finish(result, *arguments)

            self._mcp_server.handlers[name] = serve

        def listed(components: list[Component]) -> list[Json]:
            return [component.listing() for component in components]

        def read(result: ResourceResult, uri: str) -> list[Json]:
            return [part.wire(uri) for part in result.contents]

        route("list_tools", lambda _: self.list_tools(), listed)
        route("list_resources", lambda _: self.list_resources(), listed)
        route("list_resource_templates", lambda _: self.list_resource_templates(), listed)
        route("list_prompts", lambda _: self.list_prompts(), listed)
        route("read_resource", lambda it: self.read_resource(it.uri), read)
        route(
            "call_tool",
            lambda it: self.call_tool(it.name, it.arguments),
            lambda result, *_: Reply.from_result(result),
        )
        route(
            "get_prompt",
            lambda it: self.render_prompt(it.name, it.arguments),
            lambda result, *_: wire(result),
        )

    async def list_tools(self) -> list[Any]:
        return self._tool_manager.enabled()

    async def list_resources(self) -> list[Any]:
        return [it for it in self._resource_manager.enabled() if not it.template]

    async def list_resource_templates(self) -> list[Any]:
        return [it for it in self._resource_manager.enabled() if it.template]

    async def list_prompts(self) -> list[Any]:
        return self._prompt_manager.enabled()

    async def get_tool(self, name: str) -> Tool | None:
        return self._tool_manager.get(name)

    async def get_tools(self) -> dict[str, Tool]:
        return dict(self._tool_manager.items)

    async def read_resource(self, uri: object) -> Any:
        return ResourceResult(await super().read_resource(uri))

    render_prompt = Framework.get_prompt
    add_template = Framework.add_resource
    http_app = Framework.streamable_http_app


def _renamed(original: Component, namespace: str | None, tool_names: dict[str, str]) -> Component:
    component = copy.copy(original)
    if isinstance(component, Tool):
        component.name = tool_names.get(component.name, component.name)
    if namespace and isinstance(component, Resource):
        component.uri = re.sub("://", f"://{namespace}/", component.uri, count=1)
        component.template = component.template and UriTemplate(component.uri)
    elif namespace:
        component.name = f"{namespace}_{component.name}"
    return component


instances: list[FastMCP] = []


def get_server() -> FastMCP:
    served = likeliest_server()
    return next((it for it in instances if it._mcp_server is served), instances[-1])


def get_context() -> Context:
    return get_server().get_context()


def get_http_request() -> None:
    raise RuntimeError("No active HTTP request found.")


# As on stdio, there are no headers and no token.
DEPENDENCIES = {
    "Depends": Depends,
    "CurrentContext": lambda: Depends(get_context),
    "CurrentFastMCP": lambda: Depends(get_server),
    "CurrentHeaders": lambda: Depends(dict),
    "get_context": get_context,
    "get_server": get_server,
    "get_http_request": get_http_request,
    "get_http_headers": lambda *selection, **options: {},
    "get_access_token": lambda: None,
}
