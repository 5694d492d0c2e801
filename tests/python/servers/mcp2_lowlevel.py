import os

import anyio
import httpx2
import mcp_types as types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server

REQUESTS = [("fetch", {"path": "/a"})]


async def list_tools(ctx: ServerRequestContext, params):
    schema = {"type": "object", "properties": {"path": {"type": "string"}}}
    return types.ListToolsResult(tools=[types.Tool(name="fetch", input_schema=schema)])


async def call_tool(ctx: ServerRequestContext, params: types.CallToolRequestParams):
    async with httpx2.AsyncClient() as client:
        response = await client.get(os.environ["ORIGIN"] + params.arguments["path"])
    return types.CallToolResult(
        content=[types.TextContent(text=params.name)], structured_content=response.json()
    )


async def main():
    server = Server("lowlevel", on_list_tools=list_tools, on_call_tool=call_tool)
    async with stdio_server() as (read, write):
        await server.run(read, write, server.create_initialization_options())


anyio.run(main)
