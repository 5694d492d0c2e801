from datetime import date, datetime, timedelta
from decimal import Decimal
from enum import Enum
from pathlib import Path
from typing import Annotated, Any, Dict, List, Literal, Optional, Union
from uuid import UUID

from mcp.server.fastmcp import FastMCP
from pydantic import Field

REQUESTS = [
    ("plain", {"name": "x"}),
    ("plain", {"name": "x", "ratio": 2, "max_count": 3, "either": 4}),
    ("constrained", {"size": 3}),
    ("constrained", {"size": 0}),
    ("constrained", {"size": 3, "code": "abc"}),
    ("choices", {"color": "red", "mode": "slow"}),
    ("choices", {"color": "pink"}),
    ("containers", {"names": ["a"], "pair": [1, "b"], "unique": [1], "table": {"k": 1}}),
    ("containers", {"names": '["a", "b"]', "pair": [1, "b"]}),
    (
        "standard",
        {
            "day": "2024-02-29",
            "moment": "2024-01-02T03:04:05+01:00",
            "span": "PT90M",
            "price": "1.50",
            "path": "a/b",
            "key": "12345678-1234-5678-1234-567812345678",
        },
    ),
    ("untyped", {"anything": "text"}),
    ("reserved", {"schema": "s", "json": 1, "copy": True}),
]
mcp = FastMCP("parameters")


class Color(str, Enum):
    """A colour."""

    RED = "red"
    BLUE = "blue"


@mcp.tool()
def plain(
    name: str,
    ratio: float = 0.5,
    max_count: Optional[int] = None,
    loud: bool = False,
    either: Union[int, str] = "x",
    note: str = None,
):
    return repr((name, ratio, max_count, loud, either, note))


@mcp.tool()
def constrained(
    size: Annotated[int, Field(ge=1, le=9, description="How big")],
    code: str = Field("AB", pattern="^[A-Z]+$", max_length=4),
    tags: list[str] = Field(default_factory=list),
    step: Annotated[int, Field(default=2, multiple_of=2)] = 2,
):
    return repr((size, code, tags, step))


@mcp.tool()
def choices(color: Color, mode: Literal["fast", "slow"] = "fast", other: Color = Color.BLUE):
    return repr((color, mode, other))


@mcp.tool()
def containers(
    names: List[str],
    pair: tuple[int, str],
    unique: set[int] | None = None,
    table: Dict[str, Any] = {},
):
    return repr((names, pair, unique, table))


@mcp.tool()
def standard(day: date, moment: datetime, span: timedelta, price: Decimal, path: Path, key: UUID):
    return {"day": day, "moment": moment, "span": span, "price": price, "path": path, "key": key}


@mcp.tool()
def untyped(anything, fallback=3):
    return [anything, fallback]


@mcp.tool()
def reserved(schema: str, json: int, copy: bool):
    return repr((schema, json, copy))


mcp.run()
