"""URLs, normalised as browsers do it."""

import re
from functools import total_ordering
from typing import Any, Self
from urllib.parse import parse_qsl, quote, urljoin, urlsplit

from .compiler import Check, Scope, State, builds
from .errors import SchemaError, invalid, one_of
from .values import Schema

_WEB_PORTS = {"http": 80, "https": 443, "ws": 80, "wss": 443, "ftp": 21}
_KEPT_IN_PATHS = "/%!$&'()*+,;=:@[]|^\\"


@total_ordering
class Url:
    def __init__(self, url: str, *, preserve_empty_path: bool = False) -> None:
        parts = urlsplit(str(url).strip())
        if not parts.scheme:
            raise ValueError("relative URL without a base" if url else "input is empty")
        web = parts.scheme in _WEB_PORTS
        host = re.sub(r":\d*$", "", parts.netloc.rpartition("@")[2])
        if web and not host:
            raise ValueError("empty host")
        if re.search(r"[\s<>^|]", host):
            raise ValueError("invalid international domain name")
        try:
            port = parts.port
        except ValueError:
            raise ValueError("invalid port number") from None

        self.scheme = parts.scheme
        self.username = parts.username or None
        self.password = parts.password or None
        self.host = (host.lower().encode("idna").decode() if web else quote(host, "%[]:{}")) or None
        self.port = _WEB_PORTS.get(self.scheme) if port is None else port
        self._has_authority = str(url).partition(":")[2].startswith("//")
        self.path = quote(parts.path, _KEPT_IN_PATHS) or None
        if web and (self.path or not preserve_empty_path):
            self.path = urljoin("/", self.path) if "/." in parts.path else self.path or "/"
        self.query = quote(parts.query, _KEPT_IN_PATHS + "?{}`") or None
        self.fragment = quote(parts.fragment, _KEPT_IN_PATHS + "?#{}") or None

    @classmethod
    def build(cls, *, scheme: str, host: str, path: str | None = None, **rest: Any) -> Self:
        path = path and "/" + path.removeprefix("/")
        return cls(f"{scheme}://{_spell(host=host, path=path, **rest)}")

    def unicode_host(self) -> str | None:
        return self.host and self.host.encode().decode("idna")

    def unicode_string(self) -> str:
        return str(self).replace(self.host or "", self.unicode_host() or "", 1)

    def query_params(self) -> list[tuple[str, str]]:
        return parse_qsl(self.query or "", keep_blank_values=True)

    def __str__(self) -> str:
        port = None if self.port == _WEB_PORTS.get(self.scheme) else self.port
        slashes = "//" if self._has_authority else ""
        return f"{self.scheme}:{slashes}{_spell(**vars(self) | {'port': port})}"

    def __repr__(self) -> str:
        return f"Url({str(self)!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Url) and str(self) == str(other)

    def __lt__(self, other: Self) -> bool:
        return str(self) < str(other)

    def __hash__(self) -> int:
        return hash(str(self))


def _spell(**parts: Any) -> str:
    def part(name: str, mark: str = "") -> str:
        return "" if parts.get(name) is None else f"{mark}{parts[name]}"

    user = part("username") + part("password", ":")
    place = part("host") + part("port", ":") + part("path")
    return (user and f"{user}@") + place + part("query", "?") + part("fragment", "#")


class MultiHostUrl:
    def __init__(self, url: str) -> None:
        raise SchemaError("pydantic's multi-host URLs are not supported in toolcell")


@builds("url")
def _url(schema: Schema, scope: Scope) -> Check:
    preserve = bool(scope.setting(schema, "preserve_empty_path", "url_preserve_empty_path"))
    longest, schemes = schema.get("max_length"), schema.get("allowed_schemes")

    def check(value: Any, state: State) -> Url:
        value = value.decode(errors="replace") if isinstance(value, bytes) else value
        if not isinstance(value, (str, Url)):
            raise invalid("url_type", value)
        if isinstance(value, str):
            state.may_parse(value, strict=False)
        if longest is not None and len(str(value)) > longest:
            raise invalid("url_too_long", value, max_length=longest)
        try:
            url = Url(str(value), preserve_empty_path=preserve)
        except ValueError as error:
            raise invalid("url_parsing", value, error=str(error)) from None
        if schemes and url.scheme not in schemes:
            raise invalid("url_scheme", value, expected_schemes=one_of(schemes))
        for part in ("host", "port", "path"):
            if (default := schema.get(f"default_{part}")) and getattr(url, part) in (None, "/"):
                setattr(url, part, default)
        if schema.get("host_required") and not url.host:
            raise invalid("url_parsing", value, error="empty host")
        return url

    return check
