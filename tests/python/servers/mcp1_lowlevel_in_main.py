import sqlite3
from contextlib import asynccontextmanager, closing

import anyio
import click
from mcp import Tool, stdio_server
from mcp.server.lowlevel import Server
from mcp.types import TextContent
from pydantic import BaseModel

REQUESTS = [("query", {"sql": "select 6 * 7"}), ("query", {"sql": "nonsense"})]


class Query(BaseModel):
    sql: str


@asynccontextmanager
async def lifespan(server):
    yield {"prefix": "rows:"}


async def serve(prefix):
    app = Server("in main", lifespan=lifespan)

    @app.list_tools()
    async def list_tools():
        return [Tool(name="query", description=prefix, inputSchema=Query.model_json_schema())]

    @app.call_tool()
    async def call_tool(name, arguments):
        rows = database.execute(Query(**arguments).sql).fetchall()
        return [
            TextContent(
                type="text", text=f"{app.request_context.lifespan_context['prefix']} {rows}"
            )
        ]

    with closing(sqlite3.connect(":memory:")) as database:
        async with stdio_server() as streams:
            await app.run(*streams, app.create_initialization_options(), raise_exceptions=True)


@click.command()
@click.option("--prefix", default="Runs SQL")
def main(prefix):
    anyio.run(serve, prefix)


main()
