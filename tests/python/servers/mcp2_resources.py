from mcp.server.mcpserver import AssistantMessage, Image, MCPServer
from mcp.server.mcpserver.exceptions import ResourceNotFoundError

REQUESTS = [
    ("read", "files://docs/a%20b/c.md"),
    ("read", "files://docs/a/../../secret"),
    ("read", "books://dune"),
    ("read", "books://dune?page=3"),
    ("read", "books://unknown"),
    ("prompt", "look", {"at": "this"}),
]
mcp = MCPServer("resources")


@mcp.resource("files://docs/{+path}")
def document(path: str) -> str:
    return path


@mcp.resource("books://{title}{?page}", mime_type="application/json")
def book(title: str, page: int = 1):
    """A page of a book."""
    if title == "unknown":
        raise ResourceNotFoundError(title)
    return {"title": title, "page": page}


@mcp.prompt()
def look(at: str):
    return [f"Look at {at}", Image(data=b"png"), AssistantMessage("I see")]


mcp.run()
