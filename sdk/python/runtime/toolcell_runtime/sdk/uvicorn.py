"""Imported as `uvicorn`: serving a web app means serving the MCP server inside it."""

import pkgutil
from contextlib import AsyncExitStack
from typing import Any

from ..handover import hand_over, hand_over_from_task
from ..system.refusals import Refused
from . import lowlevel


class Config:
    def __init__(self, app: Any, **settings: Any) -> None:
        vars(self).update(settings)
        self.app = app


class Server:
    def __init__(self, config: Config) -> None:
        self.config = config

    def _mcp_server(self) -> lowlevel.Server:
        app = self.config.app
        if isinstance(app, str) and lowlevel.likeliest_server() is None:
            app = pkgutil.resolve_name(app)
        server = lowlevel.likeliest_server()
        if server is None:
            raise Refused("a sandboxed plugin cannot listen on a socket, and has no MCP server")
        if router := getattr(app, "router", None):

            async def enter(stack: AsyncExitStack) -> None:
                await stack.enter_async_context(router.lifespan_context(app))

            server.lifespans.insert(0, enter)
        return server

    def run(self) -> None:
        hand_over(self._mcp_server())

    async def serve(self) -> None:
        await hand_over_from_task(self._mcp_server())


def run(app: Any, **settings: Any) -> None:
    Server(Config(app)).run()
