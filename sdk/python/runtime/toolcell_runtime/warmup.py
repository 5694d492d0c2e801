"""Does at build time what most servers do, so that the snapshot has the caches and imports."""

import mimetypes
from typing import Annotated, Any, Literal

import httpx
import requests
from pydantic import BaseModel, Field

from .sdk import fast_server, lowlevel, official
from .sdk.functions import PLAIN_TYPES, plain_schema


class _Item(BaseModel):
    name: Annotated[str, Field(description="A name", min_length=1)]
    kind: Literal["a", "b"] = "a"


def _structured(item: _Item, tags: list[str] | None = None) -> dict[str, Any]:
    """A summary.

    Args:
        item: An item.
    """
    return {"item": item, "tags": tags}


def _plain(kind: type) -> Any:
    def echo(value: Any) -> Any:
        return value

    echo.__annotations__ = {"value": kind, "return": kind}
    return echo


def run() -> None:
    mimetypes.init(files=[])
    for kind in PLAIN_TYPES[:-1]:
        plain_schema((kind, PLAIN_TYPES[-1]))
    for framework in (official.FastMCP, official.MCPServer, fast_server.FastMCP):
        server = framework()
        server.add_tool(_structured).call({"item": {"name": "x"}})
        for kind in PLAIN_TYPES:
            server.add_tool(_plain(kind), kind.__name__).call({"value": kind()})
    lowlevel.servers.clear()
    fast_server.instances.clear()
    httpx.Client().build_request("GET", "https://example.com/?a=b")
    requests.Session().prepare_request(requests.Request("GET", "https://example.com/?a=b"))
