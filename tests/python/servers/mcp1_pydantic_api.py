from datetime import datetime
from enum import IntEnum
from typing import Annotated, Generic, TypeVar

from mcp.server.fastmcp import FastMCP
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    PrivateAttr,
    RootModel,
    SecretStr,
    StrictInt,
    TypeAdapter,
    ValidationError,
    conlist,
    constr,
    field_serializer,
    validate_call,
)
from pydantic.dataclasses import dataclass
from pydantic_settings import BaseSettings

REQUESTS = [("errors", {}), ("dumps", {}), ("assignment", {}), ("others", {})]
mcp = FastMCP("pydantic")
T = TypeVar("T")


class Level(IntEnum):
    LOW = 1
    HIGH = 2


class Account(BaseModel):
    model_config = ConfigDict(validate_assignment=True, populate_by_name=True)
    name: constr(min_length=2, pattern=r"^\w+$") = Field(alias="userName")
    level: Level = Level.LOW
    scores: conlist(float, max_length=2) = []
    pin: StrictInt | None = None
    token: SecretStr = SecretStr("hidden")
    since: datetime = datetime(2020, 1, 2)
    _cache: dict = PrivateAttr(default_factory=dict)

    @field_serializer("level")
    def by_name(self, level):
        return level.name


class Page(BaseModel, Generic[T]):
    items: list[T]


class Settings(BaseSettings):
    origin: str
    retries: int = 3


@dataclass
class Size:
    width: Annotated[int, AfterValidator(abs)]


@validate_call
def repeat(text: str, times: int = 2):
    return text * times


def complaint(action):
    try:
        return action()
    except ValidationError as error:
        return [str(error), error.errors(include_context=False)]


@mcp.tool()
def errors():
    wrong = {"userName": "ab\n", "level": 3, "scores": [1, "x"], "pin": "1", "since": "soon"}
    return [
        complaint(lambda: Account.model_validate(wrong)),
        complaint(lambda: Account()),
        complaint(lambda: Page[int | bool](items=[1, "x" * 80])),
        complaint(lambda: TypeAdapter(dict[int, Size]).validate_python({"k": {"width": 1.5}})),
    ]


@mcp.tool()
def dumps():
    account = Account.model_validate_json('{"name": "ada", "level": 2, "scores": [1]}')
    return [
        account.model_dump_json(by_alias=True),
        repr(account.model_dump(exclude_unset=True)),
        account.model_copy(update={"pin": 1}).model_dump(mode="json", exclude={"token"}),
        Account.model_json_schema(),
    ]


@mcp.tool()
def assignment():
    account = Account(name="ada")
    account.level = "2"
    return [repr(account.level), complaint(lambda: setattr(account, "name", "x")), account._cache]


@mcp.tool()
def others():
    return [Settings().retries, repr(Size("-3")), repeat("a", "3"), RootModel[list[int]](["1"])]


mcp.run()
