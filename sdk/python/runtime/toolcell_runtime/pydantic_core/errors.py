"""The exceptions of validation and serialization."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

from .messages import MESSAGES

_DOCUMENTATION = "https://errors.pydantic.dev/2.14/v/"
_LONGEST_INPUT_SHOWN = 50


class SchemaError(Exception):
    """A type or constraint that cannot be enforced."""


class PydanticOmit(Exception):
    """Raised by a validator to leave its value out of the container."""


class PydanticUseDefault(Exception):
    """Raised by a validator to fall back on the field's default."""


class PydanticSerializationError(ValueError):
    pass


class PydanticSerializationUnexpectedValue(ValueError):
    pass


class PydanticCustomError(ValueError):
    def __init__(
        self, error_type: str, message_template: str, context: dict[str, Any] | None = None, /
    ) -> None:
        self.type = error_type
        self.message_template = message_template
        self.context = context

    def message(self) -> str:
        text = self.message_template
        for key, value in (self.context or {}).items():
            whole = isinstance(value, float) and value.is_integer()
            text = text.replace(f"{{{key}}}", str(int(value) if whole else value))
        return text

    def __str__(self) -> str:
        return self.message()


class PydanticKnownError(PydanticCustomError):
    def __init__(self, error_type: str, context: dict[str, Any] | None = None, /) -> None:
        super().__init__(error_type, MESSAGES[error_type], context)

    def message(self) -> str:
        return re.sub(
            r"(\d+)( [a-z ]+)\{s\}",
            lambda count: count[1] + count[2] + ("" if count[1] == "1" else "s"),
            super().message(),
        )


@dataclass(frozen=True, slots=True)
class Problem:
    """One thing wrong with one input."""

    error: PydanticCustomError
    input: Any
    location: tuple[str | int, ...] = ()

    @property
    def url(self) -> str | None:
        known = isinstance(self.error, PydanticKnownError)
        return _DOCUMENTATION + self.error.type if known else None


class Invalid(Exception):
    """Carries problems up through the validators; users see a `ValidationError` instead."""

    def __init__(self, problems: list[Problem]) -> None:
        self.problems = problems

    def under(self, *path: Any) -> list[Problem]:
        steps = tuple(step if isinstance(step, (str, int)) else repr(step) for step in path)
        return [replace(each, location=steps + each.location) for each in self.problems]


def invalid(kind: str, value: Any, /, **context: Any) -> Invalid:
    return Invalid([Problem(PydanticKnownError(kind, context or None), value)])


def one_of(choices: Iterable[Any]) -> str:
    *first, last = map(repr, choices)
    return f"{', '.join(first)} or {last}" if first else last


class ValidationError(ValueError):
    __module__ = "pydantic_core._pydantic_core"

    def __init__(self, title: str, problems: list[Problem], hide_input: bool = False) -> None:
        self.title = title
        self.problems = problems
        self._hide_input = hide_input

    @classmethod
    def from_exception_data(
        cls,
        title: str,
        line_errors: list[dict[str, Any]],
        input_type: str = "python",
        hide_input: bool = False,
    ) -> Self:
        problems = []
        for line in line_errors:
            error = line["type"]
            if isinstance(error, str):
                error = PydanticKnownError(error, line.get("ctx"))
            problems.append(Problem(error, line.get("input"), tuple(line.get("loc", ()))))
        return cls(title, problems, hide_input)

    def error_count(self) -> int:
        return len(self.problems)

    def errors(
        self, *, include_url: bool = True, include_context: bool = True, include_input: bool = True
    ) -> list[dict[str, Any]]:
        lines = []
        for problem in self.problems:
            error = problem.error
            line: dict[str, Any] = {"type": error.type, "loc": problem.location, "msg": str(error)}
            if include_input:
                line["input"] = problem.input
            if include_context and error.context:
                line["ctx"] = error.context
            if include_url and problem.url:
                line["url"] = problem.url
            lines.append(line)
        return lines

    def json(self, *, indent: int | None = None, **parts: bool) -> str:
        from .serializer import to_json  # which imports this module

        return to_json(self.errors(**parts), indent=indent, fallback=str).decode()

    def __str__(self) -> str:
        count = len(self.problems)
        lines = [f"{count} validation error{'' if count == 1 else 's'} for {self.title}"]
        for problem in self.problems:
            if problem.location:
                steps = map(str, problem.location)
                lines.append(".".join(f"`{step}`" if "." in step else step for step in steps))
            shown = "" if self._hide_input else _describe(problem.input)
            lines.append(f"  {problem.error} [type={problem.error.type}{shown}]")
            if problem.url:
                lines.append(f"    For further information visit {problem.url}")
        return "\n".join(lines)

    __repr__ = __str__


def _describe(value: Any) -> str:
    text = repr(value).encode()
    if len(text) > _LONGEST_INPUT_SHOWN:
        text = text[:25] + b"..." + text[-24:]
    return f", input_value={text.decode(errors='ignore')}, input_type={type(value).__qualname__}"
