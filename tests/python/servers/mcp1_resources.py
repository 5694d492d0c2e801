from mcp.server.fastmcp import Context, FastMCP
from mcp.server.fastmcp.resources import TextResource

REQUESTS = [
    ("read", "config://app"),
    ("read", "data://bytes"),
    ("read", "data://object"),
    ("read", "note://fixed"),
    ("read", "users://7/posts/first"),
    ("read", "users://seven/posts/first"),
    ("read", "data://nothing"),
    ("read", "data://broken"),
    ("quote", {}),
]
mcp = FastMCP("resources")
mcp.add_resource(TextResource(uri="note://fixed", name="fixed", text="unchanging"))


@mcp.resource("config://app", title="Configuration")
def config() -> str:
    """The settings."""
    return "debug=false"


@mcp.resource("data://bytes", mime_type="image/png", name="picture")
def raw() -> bytes:
    return b"\x89PNG"


@mcp.resource("data://object", mime_type="application/json")
async def document():
    return {"a": [1, 2]}


@mcp.resource("data://broken")
def broken():
    raise OSError("gone")


@mcp.resource("users://{user_id}/posts/{slug}", description="A post")
def post(user_id: int, slug: str) -> str:
    return f"{user_id + 1} {slug}"


@mcp.tool()
async def quote(ctx: Context) -> str:
    return next(iter(await ctx.read_resource("config://app"))).content


mcp.run()
