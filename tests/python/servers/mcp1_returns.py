from dataclasses import dataclass
from typing import Any, Dict, List, Optional, TypedDict

from mcp.server.fastmcp import FastMCP
from pydantic import BaseModel

REQUESTS = [
    ("number", {}),
    ("flag", {}),
    ("bare_dict", {}),
    ("typed_dict", {}),
    ("old_dict", {}),
    ("rows", {}),
    ("maybe", {}),
    ("point", {}),
    ("row", {}),
    ("person", {}),
    ("people", {}),
    ("nested", {}),
    ("anything", {}),
    ("wrong", {}),
    ("opted_out", {}),
    ("pair", {}),
]
mcp = FastMCP("returns")


@dataclass
class Point:
    x: float
    y: float = 0.0


class Row(TypedDict):
    key: str
    count: int


class Person(BaseModel):
    """Someone."""

    name: str
    age: int | None = None


def returning(name, annotation, value, **options):
    def tool():
        return value

    tool.__name__ = name
    tool.__annotations__ = {"return": annotation}
    mcp.add_tool(tool, **options)


returning("number", float, 3)
returning("flag", bool, True)
returning("bare_dict", dict, {"é": [1, 2.5, None], 3: {}})
returning("typed_dict", dict[str, Any], {"a": {"b": []}})
returning("old_dict", Dict[str, int], {"a": 1})
returning("rows", List[Dict[str, Any]], [{"a": 1}, {"a": 2}])
returning("maybe", Optional[str], None)
returning("point", Point, Point(1))
returning("row", Row, {"key": "k", "count": 1})
returning("person", Person, Person(name="Ada"))
returning("people", list[Person], [Person(name="Ada", age=36), {"name": "Bob"}])
returning("nested", list, [1, ["two", None], {"three"}])
returning("anything", Any, ValueError("shown as text"))
returning("wrong", int, "many")
returning("opted_out", int, 1, structured_output=False)
returning("pair", tuple[int, str], (1, "a"))
mcp.run()
