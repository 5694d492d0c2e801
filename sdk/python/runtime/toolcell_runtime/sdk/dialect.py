"""What differs between the SDKs: descriptions, schemas, the shape of results, and error texts."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from typing import Any, ClassVar, Literal, get_args

from .functions import Function
from .lowlevel import ReadResourceContents
from .media import Media
from .protocol import CONTENT_BLOCKS, Json, Reply, block

type Kind = Literal["tool", "resource", "template", "prompt"]

CONTENT = (*CONTENT_BLOCKS, Media)


def mentions(annotation: Any, classes: tuple[type, ...]) -> bool:
    if isinstance(annotation, type):
        return issubclass(annotation, classes)
    return any(mentions(argument, classes) for argument in get_args(annotation))


def content_block(value: Any) -> str | Json:
    return block(value.to_content() if isinstance(value, Media) else value)


class Output(ABC):
    """Turns what one tool returns into its result."""

    schema: Json | None = None

    @abstractmethod
    def reply(self, value: Any) -> Reply: ...


class Dialect(ABC):
    # Otherwise plain functions run as if in a worker thread.
    runs_sync_code_on_loop: ClassVar[bool] = False
    first_registration_wins: ClassVar[bool] = True
    decodes_uris: ClassVar[bool] = True

    @abstractmethod
    def function(
        self, function: Callable[..., Any], server: Any, hidden: Collection[str] = ()
    ) -> Function: ...

    @abstractmethod
    def description(self, function: Callable[..., Any], kind: Kind) -> str | None: ...

    @abstractmethod
    def input_schema(self, function: Function) -> Json: ...

    @abstractmethod
    def output(self, function: Function, options: Json) -> Output: ...

    @abstractmethod
    def failure(self, kind: Kind, name: str, error: Exception, in_arguments: bool = False) -> str:
        """The text that the client gets for an exception."""

    @abstractmethod
    def resource_contents(self, value: Any, mime_type: str) -> list[ReadResourceContents]: ...

    def argument_description(self, function: Function, name: str, schema: Json) -> str | None:
        return schema.get("description")

    def labels(self, kind: Kind, name: str, options: Json) -> Json:
        """The `title` and `_meta` of a listed tool, resource or prompt."""
        return {"title": options.get("title"), "_meta": options.get("meta")}
