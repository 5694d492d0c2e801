"""Stands in for transports, so that a script's start-up code gets as far as running its server.

The host owns stdio and HTTP. A web app is built and then never receives a request.
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from types import SimpleNamespace
from typing import Any

from starlette.applications import Starlette


@asynccontextmanager
async def no_streams(*transport: Any, **options: Any) -> AsyncIterator[tuple[None, None]]:
    yield None, None


@asynccontextmanager
async def _no_setup(*app: Any) -> AsyncIterator[None]:
    yield


def placeholder_app() -> Starlette:
    app = Starlette()
    vars(app)["lifespan"] = _no_setup
    return app


class Settings(SimpleNamespace):
    """Holds any settings. They concern transports, so nothing here acts on them."""


class Transport:
    """`SseServerTransport` and `StreamableHTTPSessionManager`."""

    def __init__(self, *endpoint: Any, **options: Any) -> None:
        for server in (*endpoint[:1], options.get("app")):
            if hasattr(server, "has_web_app"):
                vars(server)["has_web_app"] = True

    connect_sse = staticmethod(no_streams)
    run = staticmethod(_no_setup)

    async def handle_request(self, *request: Any) -> None:
        raise NotImplementedError("HTTP requests go to the toolcell host, never to a plugin")

    handle_post_message = handle_request
