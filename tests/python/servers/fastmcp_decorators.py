from typing import Annotated, Literal

from fastmcp import FastMCP
from fastmcp.exceptions import ToolError
from pydantic import Field

REQUESTS = [
    ("add", {"a": 1, "b": 2}),
    ("add", {"a": 1, "b": 2, "c": 3}),
    ("say-hello", {}),
    ("halve", {"n": 3}),
    ("halve", {"n": -1}),
    ("halve", {"n": 0}),
    ("size", {"text": "abc"}),
    ("untyped", {"x": [1]}),
]
mcp = FastMCP(name="decorators", instructions="Try them.", version="2")


@mcp.tool
def add(a: int, b: int) -> int:
    """Adds."""
    return a + b


@mcp.tool("say-hello", tags={"b", "a"}, meta={"owner": "me"})
async def hello(
    name: Annotated[str, "Whom to greet"] = "you", tone: Literal["warm", "dry"] | None = None
) -> str:
    return f"Hello, {name}"


@mcp.tool(description="Halves", annotations={"title": "Half", "readOnlyHint": True})
def halve(n: float = Field(title="Amount", le=10)) -> float:
    if n < 0:
        raise ToolError("negative")
    return n / 2 if n else [][0]


@mcp.tool()
def untyped(x):
    return x


def length(text: str) -> bool:
    return bool(text)


mcp.tool(length, name="size")
mcp.run()
