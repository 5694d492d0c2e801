import asyncio
from typing import Annotated, NotRequired, TypedDict

from mcp.server.mcpserver import Image, MCPServer
from mcp.types import CallToolResult, TextContent, ToolAnnotations
from pydantic import BaseModel

REQUESTS = [("partial", {}), ("blocks", {}), ("whole", {}), ("own_loop", {})]
mcp = MCPServer("results")


class Reading(TypedDict):
    """A measurement."""

    value: float
    unit: NotRequired[str]


class Total(BaseModel):
    total: int


@mcp.tool(annotations=ToolAnnotations(read_only_hint=True, open_world_hint=False))
def partial() -> Reading:
    return {"value": 1}


@mcp.tool()
def blocks() -> list[TextContent | Image]:
    return [TextContent(text="a"), Image(data=b"png")]


@mcp.tool()
def whole() -> Annotated[CallToolResult, Total]:
    result = CallToolResult(content=[], structured_content={"total": 3})
    result.content.append(TextContent(text=f"{result.is_error} {result.structured_content}"))
    return result


@mcp.tool()
def own_loop() -> int:
    return asyncio.run(asyncio.sleep(0.001, 5))


mcp.run()
