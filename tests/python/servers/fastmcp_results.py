from dataclasses import dataclass
from datetime import date
from enum import Enum
from typing import Any

from fastmcp import FastMCP
from fastmcp.tools import ToolResult
from fastmcp.utilities.types import File, Image
from pydantic import BaseModel, Field

REQUESTS = [
    ("mapping", {}),
    ("rows", {}),
    ("bare_list", {}),
    ("empty", {}),
    ("nothing", {}),
    ("maybe", {}),
    ("point", {}),
    ("move", {"shape": {"kind": "round", "at": {"x": 1}}}),
    ("media", {}),
    ("whole", {}),
    ("undeclared", {}),
]
mcp = FastMCP("results")


class Kind(Enum):
    ROUND = "round"


@dataclass
class Point:
    x: int
    seen: date | None = None


class Shape(BaseModel):
    """Something drawn."""

    kind: Kind = Field(description="Its outline")
    at: Point
    title: str = "untitled"


@mcp.tool
def move(shape: Shape) -> list[Shape]:
    return [shape]


def returning(name, annotation, value):
    def tool():
        return value

    tool.__annotations__ = {"return": annotation}
    mcp.tool(tool, name=name)


returning("mapping", dict, {"é": date(2024, 1, 2), "n": 1.0})
returning("rows", list[dict[str, Any]], [{"a": 1}, {"a": 2}])
returning("bare_list", list, [1, "a"])
returning("empty", list[int], [])
returning("nothing", None, None)
returning("maybe", str | None, None)
returning("point", Point, Point(1))
returning(
    "media", list[Image | File], [Image(data=b"png"), File(data=b"a,b", format="csv", name="t")]
)
returning("whole", ToolResult, ToolResult("text", structured_content={"a": 1}, meta={"b": 2}))
returning("undeclared", Any, Point(2))
mcp.run()
