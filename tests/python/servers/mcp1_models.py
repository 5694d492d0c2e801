from typing import Annotated, Literal, Union

from mcp.server.fastmcp import FastMCP
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    HttpUrl,
    computed_field,
    field_validator,
    model_validator,
)

REQUESTS = [
    ("order", {"order": {"orderId": " a1 ", "lines": [{"sku": "x", "count": 2}]}}),
    ("order", {"order": {"orderId": "a1", "lines": [{"sku": "forbidden"}, {"sku": "forbidden"}]}}),
    ("order", {"order": {"orderId": "a1", "lines": [{"sku": "x", "count": 500}]}}),
    ("order", {"order": {"orderId": "a1", "lines": [], "surplus": 1}}),
    ("greet", {"pet": {"kind": "dog", "tricks": 2}}),
    ("greet", {"pet": {"kind": "cat"}}),
    ("depth", {"tree": {"children": [{"children": [{}]}]}}),
    ("visit", {"url": "HTTPS://Example.com:443"}),
    ("visit", {"url": "ftp://example.com"}),
]
mcp = FastMCP("models")


class Line(BaseModel):
    sku: str = Field(description="Stock unit", examples=["x"])
    count: int = Field(1, gt=0)

    @field_validator("sku")
    @classmethod
    def allowed(cls, sku):
        if sku == "forbidden":
            raise ValueError("not for sale")
        return sku.upper()


class Order(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)
    order_id: str = Field(alias="orderId")
    lines: list[Line] = Field(min_length=1)

    @computed_field
    @property
    def total(self) -> int:
        return sum(line.count for line in self.lines)

    @model_validator(mode="after")
    def small(self):
        assert self.total < 100, "too much"
        return self


class Cat(BaseModel):
    kind: Literal["cat"]


class Dog(BaseModel):
    kind: Literal["dog"]
    tricks: int


class Tree(BaseModel):
    children: list["Tree"] = []


@mcp.tool()
def order(order: Order):
    return [order, order.model_dump(), repr(order)]


@mcp.tool()
def greet(pet: Annotated[Union[Cat, Dog], Field(discriminator="kind")]) -> str:
    return repr(pet)


@mcp.tool()
def depth(tree: Tree) -> Tree:
    return tree


@mcp.tool()
def visit(url: HttpUrl) -> str:
    return f"{url} {url.host} {url.port}"


mcp.run()
