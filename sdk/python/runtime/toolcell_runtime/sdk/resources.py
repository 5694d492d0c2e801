"""Resources with a fixed URI or a URI template."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, unquote

import httpx

from .components import Component
from .errors import ResourceError, ResourceNotFoundError
from .lowlevel import ReadResourceContents, resolved
from .protocol import Json, present

_EXPRESSION = re.compile(r"\{([+#./?&]?)([^}]*)\}")


class UriTemplate:
    """The parts of RFC 6570 that the SDKs match: `{a}`, `{a*}`, `{+a}`, `{/a}` and `{?a,b}`."""

    def __init__(self, template: str) -> None:
        self._in_path: list[str] = []
        self._in_query: list[str] = []
        pattern, position = "", 0
        for expression in _EXPRESSION.finditer(template):
            pattern += re.escape(template[position : expression.start()])
            position = expression.end()
            operator, names = expression[1], expression[2].split(",")
            in_query = operator in ("?", "&")
            for name in names:
                (self._in_query if in_query else self._in_path).append(name.rstrip("*"))
                if not in_query:
                    spans_slashes = operator in ("+", "#") or name.endswith("*")
                    pattern += re.escape(operator.strip("+")) + (
                        "(.+)" if spans_slashes else "([^/]+)"
                    )
        self._pattern = re.compile(pattern + re.escape(template[position:]))
        self.names = {name.replace("-", "_") for name in self._in_path + self._in_query}

    def match(self, uri: str, decode: bool) -> dict[str, str] | None:
        path, _, query = uri.partition("?") if self._in_query else (uri, "", "")
        if not (found := self._pattern.fullmatch(path)):
            return None
        parts = [unquote(part) if decode else part for part in found.groups()]
        given = [it for it in parse_qsl(query, keep_blank_values=True) if it[0] in self._in_query]
        pairs = [*given, *zip(self._in_path, parts, strict=True)]
        return {name.replace("-", "_"): value for name, value in pairs}


def _leads_out(value: str) -> bool:
    """Whether a value, if used as a path, could name something outside its folder."""
    depth = 0
    for part in value.replace("\\", "/").split("/"):
        depth += -1 if part == ".." else part not in ("", ".")
        if depth < 0:
            return True
    return "\0" in value or bool(re.match(r"[/\\]|[A-Za-z]:[/\\]", value))


class Resource(Component):
    kind = "resource"

    def __init__(self, fn: Callable[..., Any], uri: Any = None, name: Any = None, **options: Any):
        super().__init__(fn, name, **options)
        self.uri = self.uri_template = str(uri or options["uri_template"])
        self.mime_type = options.get("mime_type") or "text/plain"
        self.template = UriTemplate(self.uri) if _EXPRESSION.search(self.uri) else None
        if self.template:
            vars(self)["kind"] = "template"

    @property
    def key(self) -> str:
        return self.uri

    def attach(self, server: Any) -> None:
        super().attach(server)
        in_uri = self.template.names if self.template else set()
        parameters = self.function.signature.parameters
        takes_any = any(it.kind is it.VAR_KEYWORD for it in parameters.values())
        required = set(self.function.schema().get("required", ()))
        if takes_any or not required <= in_uri <= self.function.parameters.keys():
            raise ValueError(
                f"Mismatch between URI parameters {in_uri} and function parameters "
                f"{set(self.function.parameters)}"
            )

    def listing(self) -> Json:
        return super().listing() | present(
            **{"uriTemplate" if self.template else "uri": self.uri},
            mimeType=self.mime_type,
            annotations=self.options.get("annotations"),
        )

    def arguments_in(self, uri: str) -> dict[str, str] | None:
        if not self.template:
            return {} if uri == self.uri else None
        arguments = self.template.match(uri, self.dialect.decodes_uris)
        # The SDKs that decode also keep such values from the function, which may rely on that.
        if arguments and self.dialect.decodes_uris and any(map(_leads_out, arguments.values())):
            raise ResourceNotFoundError(f"Unknown resource: {uri}")
        return arguments

    async def contents(self, uri: str, arguments: dict[str, str]) -> list[ReadResourceContents]:
        try:
            value = await resolved(self.function.call(self.function.bind_text(arguments)))
            if isinstance(value, Resource):
                value = await resolved(value.fn())
            return self.dialect.resource_contents(value, self.mime_type)
        except ResourceNotFoundError:
            raise
        except Exception as error:
            raise ResourceError(self.explain(error, uri)) from error


class _Ready(Resource):
    """A resource that needs no function from the script."""

    def __init__(self, read: Callable[[], Any], default_type: str, /, **options: Any) -> None:
        options = {"name": str(options["uri"]), "mime_type": default_type} | options
        super().__init__(read, **options)

    def attach(self, server: Any) -> None:
        super().attach(server)
        self.description = self.options.get("description")


class TextResource(_Ready):
    def __init__(self, *, text: str, **options: Any) -> None:
        self.text = text
        super().__init__(lambda: self.text, "text/plain", **options)


class BinaryResource(_Ready):
    def __init__(self, *, data: bytes, **options: Any) -> None:
        self.data = data
        super().__init__(lambda: self.data, "text/plain", **options)


class FileResource(_Ready):
    def __init__(self, *, path: Any, is_binary: bool = False, **options: Any) -> None:
        self.path = Path(path)
        is_text = not is_binary and options.get("mime_type", "text/").startswith("text/")
        read = self.path.read_text if is_text else self.path.read_bytes
        super().__init__(lambda: read(), "text/plain", **options)


class DirectoryResource(_Ready):
    def __init__(self, *, path: Any, recursive: bool = False, pattern: Any = None, **options: Any):
        self.path = Path(path)

        def read() -> str:
            found = (self.path.rglob if recursive else self.path.glob)(pattern or "*")
            files = [str(it.relative_to(self.path)) for it in found if it.is_file()]
            return json.dumps({"files": files}, indent=2)

        super().__init__(read, "application/json", **options)


class HttpResource(_Ready):
    def __init__(self, *, url: str, **options: Any) -> None:
        super().__init__(
            lambda: httpx.get(url).raise_for_status().text, "application/json", **options
        )
