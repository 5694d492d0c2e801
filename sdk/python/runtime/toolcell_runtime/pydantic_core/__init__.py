"""pydantic's compiled core, in Python, because that core has no WASI build.

The real pydantic runs on top of this: it turns types into core schemas and JSON Schemas, and this
package validates and serializes by those core schemas. It is imported in place of
`pydantic_core._pydantic_core`.
"""

from . import references as _schema_gather
from .errors import (
    PydanticCustomError,
    PydanticKnownError,
    PydanticOmit,
    PydanticSerializationError,
    PydanticSerializationUnexpectedValue,
    PydanticUseDefault,
    SchemaError,
    ValidationError,
)
from .serializer import SchemaSerializer, to_json, to_jsonable_python
from .urls import MultiHostUrl, Url
from .validator import SchemaValidator
from .values import ArgsKwargs, PydanticUndefined, PydanticUndefinedType, Some, TzInfo, from_json

# pydantic refuses any core but the one it was released with; see wheels.txt.
__version__ = "2.50.5"
build_profile = build_info = "toolcell"

__all__ = [
    "ArgsKwargs",
    "MultiHostUrl",
    "PydanticCustomError",
    "PydanticKnownError",
    "PydanticOmit",
    "PydanticSerializationError",
    "PydanticSerializationUnexpectedValue",
    "PydanticUndefined",
    "PydanticUndefinedType",
    "PydanticUseDefault",
    "SchemaError",
    "SchemaSerializer",
    "SchemaValidator",
    "Some",
    "TzInfo",
    "Url",
    "ValidationError",
    "_schema_gather",
    "from_json",
    "to_json",
    "to_jsonable_python",
]
