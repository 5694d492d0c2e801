"""The exceptions that scripts raise, shared by all SDKs."""

from typing import Any

from mcp import types
from mcp.shared import exceptions


class FastMCPError(Exception):
    """Its message is meant for the client, even where other errors are hidden."""

    def __init__(self, *args: object, log_level: int | None = None) -> None:
        super().__init__(*args)


class ToolError(FastMCPError):
    pass


class ResourceError(FastMCPError):
    pass


class ResourceNotFoundError(ResourceError):
    pass


class PromptError(FastMCPError):
    pass


class ValidationError(FastMCPError):
    pass


class NotFoundError(Exception):
    pass


class InvalidSignature(Exception):
    pass


class McpError(exceptions.McpError):
    """Takes an `ErrorData`, as in mcp 1, or that type's fields, as in mcp 2."""

    def __init__(self, code: Any = None, message: str = "", data: Any = None, error: Any = None):
        error = error or code
        if isinstance(error, int):
            error = types.ErrorData(code=error, message=message, data=data)
        super().__init__(error)
        self.code, self.message, self.data = error.code, error.message, error.data
