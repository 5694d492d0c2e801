import asyncio

import mcp.server.stdio
import mcp.types as types
from mcp.server import NotificationOptions, Server
from mcp.server.lowlevel.helper_types import ReadResourceContents
from mcp.server.models import InitializationOptions
from mcp.shared.exceptions import McpError
from pydantic import AnyUrl

REQUESTS = [
    ("save", {"name": "a"}),
    ("save", {}),
    ("count", {}),
    ("fail", {}),
    ("read", "note://internal/a"),
    ("read", "note://internal/b"),
    ("prompt", "summary", {"style": "brief"}),
]
server = Server("lowlevel")
notes = {"first": "text"}
NAMED = {"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]}
EMPTY = {"type": "object", "properties": {}}


@server.list_tools()
async def list_tools() -> list[types.Tool]:
    return [
        types.Tool(name="save", description="Saves", inputSchema=NAMED),
        types.Tool(
            name="count", inputSchema=EMPTY, outputSchema={"type": "object", "required": ["n"]}
        ),
        types.Tool(name="fail", inputSchema=EMPTY),
    ]


@server.call_tool()
async def call_tool(name, arguments):
    if name == "count":
        return {"n": len(notes)}
    if name == "fail":
        raise McpError(types.ErrorData(code=types.INVALID_PARAMS, message="as asked"))
    notes[arguments["name"]] = "saved"
    await server.request_context.session.send_log_message(level="info", data={"saved": 1})
    return [types.TextContent(type="text", text="ok")]


@server.list_resources()
async def list_resources():
    return [
        types.Resource(uri=AnyUrl("note://internal/first"), name="first", mimeType="text/plain")
    ]


@server.list_resource_templates()
async def list_templates():
    return [types.ResourceTemplate(uriTemplate="note://internal/{name}", name="note")]


@server.read_resource()
async def read_resource(uri: AnyUrl):
    return [ReadResourceContents(notes[uri.path.lstrip("/")], "text/markdown")]


@server.list_prompts()
async def list_prompts():
    return [
        types.Prompt(name="summary", arguments=[types.PromptArgument(name="style", required=False)])
    ]


@server.get_prompt()
async def get_prompt(name, arguments):
    content = types.TextContent(type="text", text=arguments["style"])
    return types.GetPromptResult(
        description=name, messages=[types.PromptMessage(role="user", content=content)]
    )


async def main():
    capabilities = server.get_capabilities(NotificationOptions(), experimental_capabilities={})
    options = InitializationOptions(
        server_name="notes", server_version="1", capabilities=capabilities
    )
    async with mcp.server.stdio.stdio_server() as (read, write):
        await server.run(read, write, options)


if __name__ == "__main__":
    asyncio.run(main())
