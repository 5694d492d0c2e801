"""Gives `http.client` something that acts like a socket, which serves urllib and requests too."""

import http.client
import io
from collections.abc import Buffer
from typing import Any

import requests.adapters
import urllib3.connection

from ..system.refusals import Refused
from . import exchange
from .ssl import refuse_client_certificate


class _Socket:
    """Collects an HTTP/1.1 request, and sends it when the response is asked for."""

    def __init__(self, scheme: str, authority: str, timeout: Any) -> None:
        self._origin = scheme, authority
        self._written = io.BytesIO()
        self.settimeout(timeout)

    def settimeout(self, timeout: Any) -> None:
        # Libraries each have their own marker for "no timeout given".
        self._timeout = timeout if isinstance(timeout, (int, float)) else None

    def sendall(self, data: bytes) -> None:
        self._written.write(data)

    def makefile(self, mode: str) -> io.BufferedReader:
        self._written.seek(0)
        method, target, _ = self._written.readline().decode().split(" ")
        if not target.startswith(("/", "*")):
            raise Refused("a sandboxed plugin cannot use a proxy")
        message = http.client.parse_headers(self._written)
        headers = [(name, value.encode("latin-1")) for name, value in message.items()]
        body = b"".join(iter(self._chunk, b"")) if message["transfer-encoding"] else None
        steps = exchange.send(method, *self._origin, target, headers, body or self._written.read())
        return io.BufferedReader(_Reply(exchange.blocking(steps, self._timeout), self._timeout))

    def _chunk(self) -> bytes:
        size = int(self._written.readline(), 16)
        return self._written.read(size + len("\r\n"))[:size]

    def close(self) -> None:
        """The reply outlives its connection, and closes itself."""


class _Reply(io.RawIOBase):
    """A response spelled as HTTP/1.1, with a body that ends where the stream does."""

    def __init__(self, response: exchange.Response, timeout: float | None) -> None:
        self._response = response
        self._timeout = timeout
        status = f"HTTP/1.1 {response.status} {http.client.responses.get(response.status, '')}"
        lines = [status.encode(), b"connection: close"] + [
            name.encode() + b": " + value
            for name, value in response.headers
            if name not in ("connection", "transfer-encoding")
        ]
        self._unread = io.BytesIO(b"\r\n".join(lines) + b"\r\n\r\n")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Buffer) -> int:
        if count := self._unread.readinto(buffer):
            return count
        self._unread = io.BytesIO(exchange.blocking(self._response.read(), self._timeout))
        return self._unread.readinto(buffer)

    def close(self) -> None:
        self._response.close()
        super().close()


def _connect(connection: Any) -> None:
    if connection._tunnel_host:
        raise Refused("a sandboxed plugin cannot use a proxy")
    scheme = "https" if connection.default_port == http.client.HTTPS_PORT else "http"
    host = f"[{connection.host}]" if ":" in connection.host else connection.host
    port = "" if connection.port == connection.default_port else f":{connection.port}"
    connection.sock = _Socket(scheme, host + port, connection.timeout)
    connection.is_verified = True


def _check_certificates(adapter: Any, conn: Any, url: str, verify: Any, cert: Any) -> None:
    if cert:
        refuse_client_certificate()


def install() -> None:
    for module in (http.client, urllib3.connection):
        module.HTTPConnection.connect = module.HTTPSConnection.connect = _connect
    # The original looks for a file of trusted roots, which only the host needs.
    requests.adapters.HTTPAdapter.cert_verify = _check_certificates  # type: ignore[assignment]
