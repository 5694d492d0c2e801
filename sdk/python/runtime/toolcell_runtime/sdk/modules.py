"""Where scripts find each name: the import paths of mcp 1, mcp 2 and fastmcp.

The `mcp` package is the real one of version 1, for its types, with the modules below replaced.
"""

import importlib.machinery
import logging
import sys
from contextlib import asynccontextmanager
from types import ModuleType
from typing import Any

from mcp import types

from . import (
    components,
    context,
    elicitation,
    errors,
    fast_dialect,
    fast_server,
    hosting,
    injection,
    lowlevel,
    media,
    middleware,
    official,
    resources,
    session,
    uvicorn,
)
from .stand_ins import Client, StandIns

FASTMCP_VERSION = "4.1.3"


def _from(module: ModuleType, names: str = "") -> dict[str, Any]:
    """The named members of `module`, or else all the public classes that it defines."""
    if names:
        return {name: getattr(module, name) for name in names.split()}
    return {
        name: value
        for name, value in vars(module).items()
        if not name.startswith("_") and getattr(value, "__module__", None) == module.__name__
    }


def _configure_logging(level: str | int = "INFO", **options: Any) -> None:
    logging.basicConfig(level=level, format="%(message)s")


_ERRORS = _from(errors) | {"MCPError": errors.McpError, "MCPServerError": errors.FastMCPError}
_MEDIA = _from(media, "Image Audio File")
_ELICITATION = _from(elicitation)
_TOOLS = {"Tool": components.Tool, "FunctionTool": components.Tool}
_PROMPTS = _from(components, "Prompt Message UserMessage AssistantMessage PromptResult") | {
    "FunctionPrompt": components.Prompt,
    **_from(types, "PromptMessage PromptArgument TextContent"),
}
_RESOURCES = _from(resources) | dict.fromkeys(
    ("FunctionResource", "ResourceTemplate"), resources.Resource
)
_LOGGING = {"get_logger": logging.getLogger, "configure_logging": _configure_logging}
_LOWLEVEL = _from(lowlevel, "Server NotificationOptions ReadResourceContents")
_INITIALIZATION = {"InitializationOptions": hosting.Settings, **_from(types, "ServerCapabilities")}
_HOSTS_CONCERN = dict.fromkeys(("RequestStateSecurity", "CacheHint"), hosting.Settings)
_REQUEST = dict.fromkeys(("RequestContext", "ServerRequestContext"), session.RequestContext)


def _official(package: str, members: dict[str, Any]) -> dict[str, dict[str, Any]]:
    members = members | _MEDIA | _HOSTS_CONCERN | {"Context": context.Context, "Icon": types.Icon}
    return {
        package: members,
        f"{package}.server": members | {"Settings": hosting.Settings},
        f"{package}.context": members,
        f"{package}.exceptions": _ERRORS,
        f"{package}.tools": _TOOLS,
        f"{package}.tools.base": _TOOLS,
        f"{package}.prompts": _PROMPTS,
        f"{package}.prompts.base": _PROMPTS,
        f"{package}.resources": _RESOURCES,
        f"{package}.resources.base": _RESOURCES,
        f"{package}.resources.types": _RESOURCES,
        f"{package}.utilities.types": _MEDIA,
        f"{package}.utilities.logging": _LOGGING,
    }


def _fastmcp() -> dict[str, dict[str, Any]]:
    server = {"FastMCP": fast_server.FastMCP, "Context": context.FastContext}
    tools = _TOOLS | _from(fast_dialect, "ToolResult")
    readables = _RESOURCES | _from(fast_dialect, "ResourceContent ResourceResult")
    package = {"__version__": FASTMCP_VERSION, "settings": hosting.Settings(), "Client": Client}
    by_submodules = {
        ("tools", "tools.tool", "tools.base", "tools.function_tool"): tools,
        ("prompts", "prompts.prompt", "prompts.base"): _PROMPTS,
        ("resources", "resources.resource", "resources.base", "resources.types"): readables,
        ("server", "server.server", "server.context"): server,
        ("server.middleware", "server.middleware.middleware"): _from(middleware),
        ("dependencies", "server.dependencies"): fast_server.DEPENDENCIES,
        ("server.elicitation",): _ELICITATION,
        ("server.lifespan",): {"lifespan": asynccontextmanager},
        ("exceptions",): _ERRORS,
        ("utilities.types",): _MEDIA,
        ("utilities.logging",): _LOGGING,
    }
    return {"fastmcp": server | _MEDIA | package} | {
        f"fastmcp.{name}": members for names, members in by_submodules.items() for name in names
    }


def _modules() -> dict[str, dict[str, Any]]:
    fast_mcp, mcp_server = _from(official, "FastMCP"), _from(official, "MCPServer")
    stdio = {"stdio_server": hosting.no_streams}
    server_session = _from(session, "ServerSession")
    protocol_errors = dict.fromkeys(("McpError", "MCPError"), errors.McpError)
    return {
        "mcp": _from(types) | stdio | server_session | protocol_errors | {"Client": Client},
        "mcp.client": {"Client": Client},
        "mcp.shared.exceptions": protocol_errors,
        "mcp.shared.context": _REQUEST,
        "mcp.server": _LOWLEVEL
        | _INITIALIZATION
        | _REQUEST
        | _HOSTS_CONCERN
        | fast_mcp
        | mcp_server,
        "mcp.server.context": _REQUEST,
        "mcp.server.elicitation": _ELICITATION,
        "mcp.server.lowlevel": _LOWLEVEL,
        "mcp.server.lowlevel.server": _LOWLEVEL | _INITIALIZATION,
        "mcp.server.lowlevel.helper_types": _LOWLEVEL,
        "mcp.server.models": _INITIALIZATION,
        "mcp.server.session": server_session | _INITIALIZATION,
        "mcp.server.stdio": stdio,
        "mcp.server.sse": {"SseServerTransport": hosting.Transport},
        "mcp.server.streamable_http_manager": {"StreamableHTTPSessionManager": hosting.Transport},
        "mcp.server.request_state": _HOSTS_CONCERN,
        **_official("mcp.server.fastmcp", fast_mcp),
        **_official(
            "mcp.server.mcpserver", mcp_server | _ELICITATION | _PROMPTS | _from(injection)
        ),
        **_fastmcp(),
    }


def _module(name: str) -> ModuleType:
    if name not in sys.modules:
        module = sys.modules[name] = ModuleType(name)
        module.__path__ = []
        module.__spec__ = importlib.machinery.ModuleSpec(name, None, is_package=True)
        parent, _, child = name.rpartition(".")
        if parent:
            setattr(_module(parent), child, module)
    return sys.modules[name]


def _client_member(name: str) -> Any:
    """Imports the real client only for the rare server that names it."""
    homes = {"ClientSession": "session", "StdioServerParameters": "stdio", "stdio_client": "stdio"}
    if name not in homes:
        raise AttributeError(f"module 'mcp' has no attribute {name!r}")
    return getattr(importlib.import_module(f"mcp.client.{homes[name]}"), name)


def install() -> None:
    for name, members in _modules().items():
        vars(_module(name)).update(members)
    package = sys.modules["mcp"]
    vars(package)["__getattr__"] = _client_member
    for part in ("client", "server"):
        sys.modules[f"mcp.{part}"].__path__ = [f"{package.__path__[0]}/{part}"]
    sys.meta_path.append(StandIns())
    sys.modules.update(mcp_types=types, uvicorn=uvicorn)
