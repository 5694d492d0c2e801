from mcp.server.fastmcp import Audio, FastMCP, Image
from mcp.types import (
    CallToolResult,
    EmbeddedResource,
    ResourceLink,
    TextContent,
    TextResourceContents,
    ToolAnnotations,
)

REQUESTS = [("picture", {}), ("mixed", {}), ("blocks", {}), ("whole", {})]
mcp = FastMCP("content")


@mcp.tool(title="A picture", annotations=ToolAnnotations(readOnlyHint=True), meta={"cost": 1})
def picture() -> Image:
    return Image(data=b"\xff\xd8", format="JPEG")


@mcp.tool(name="mixed", description="Several kinds", annotations={"title": "Mixed"})
def several():
    resource = TextResourceContents(uri="note://a", text="inside", mimeType="text/plain")
    return [
        "caption",
        Audio(data=b"RIFF"),
        EmbeddedResource(type="resource", resource=resource),
        ResourceLink(type="resource_link", uri="note://b", name="b"),
    ]


@mcp.tool()
def blocks() -> list[TextContent]:
    return [TextContent(type="text", text="a", annotations={"priority": 0.5})]


@mcp.tool()
def whole() -> CallToolResult:
    content = [TextContent(type="text", text="no")]
    return CallToolResult(content=content, structuredContent={"a": 1}, isError=True, _meta={"b": 2})


mcp.run()
