"""A small MCP client, for what takes milliseconds and involves more than requests."""

import http.client
import json
import re
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from subprocess import Popen

from .install import Failure
from .servers import PATIENCE_S, Server, pipes, port_of, started
from .workloads import Case, compact

MODERN = "2026-07-28"
MODERN_META = {
    "io.modelcontextprotocol/protocolVersion": MODERN,
    "io.modelcontextprotocol/clientCapabilities": {},
}
INITIALIZE = {
    "protocolVersion": "2025-06-18",
    "capabilities": {},
    "clientInfo": {"name": "bench", "version": "1"},
}
UNKNOWN_TOOL = -32602
POLL_S = 0.002

# Makes a request and returns its response unparsed, so that parsing need not be timed.
Exchange = Callable[[str, Mapping[str, object]], bytes]


def message(method: str, params: Mapping[str, object], **more: int) -> bytes:
    return compact({"jsonrpc": "2.0", **more, "method": method, "params": params}).encode() + b"\n"


def over_stdio(process: Popen[bytes]) -> Exchange:
    requests, responses = pipes(process)

    def exchange(method: str, params: Mapping[str, object]) -> bytes:
        requests.write(message(method, params, id=1))
        requests.flush()
        for line in responses:
            if b'"id":' in line:
                return line
        raise Failure("the server closed its output")

    exchange("initialize", INITIALIZE)
    requests.write(message("notifications/initialized", {}))
    return exchange


def over_http(connection: http.client.HTTPConnection) -> Exchange:
    def exchange(method: str, params: Mapping[str, object]) -> bytes:
        headers = {
            "accept": "application/json, text/event-stream",
            "content-type": "application/json",
            "mcp-protocol-version": MODERN,
            "mcp-method": method,
        }
        if "name" in params:
            headers["mcp-name"] = str(params["name"])
        body = message(method, {**params, "_meta": MODERN_META}, id=1)
        connection.request("POST", "/mcp", body, headers)
        return connection.getresponse().read().rpartition(b"data:")[2]

    return exchange


@dataclass
class Client:
    process: Popen[bytes]
    exchange: Exchange

    def await_answer(self, case: Case) -> None:
        """Calls a tool until it is there."""
        while True:
            response = json.loads(self.exchange(case.method, case.params))
            if response.get("error", {}).get("code") != UNKNOWN_TOOL:
                break
            time.sleep(POLL_S)
        if response.get("result", {}).get("content") != [{"type": "text", "text": case.expected}]:
            raise Failure(f"wrong answer: expected {case.expected} in {compact(response):.400}")

    def pages_of_tools(self) -> list[bytes]:
        pages = [self.exchange("tools/list", {})]
        while cursor := re.search(rb'"nextCursor":"([^"]+)"', pages[-1]):
            pages.append(self.exchange("tools/list", {"cursor": cursor[1].decode()}))
        return pages

    def peak_bytes(self) -> int:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) * 1024


@contextmanager
def connect(server: Server, transport: str) -> Iterator[Client]:
    """Starts the server, for stdio or stateless HTTP."""
    with started(server.commands[transport], server.env) as process:
        watchdog = threading.Timer(PATIENCE_S, process.kill)
        watchdog.start()
        try:
            if transport == "stdio":
                yield Client(process, over_stdio(process))
            else:
                with closing(http.client.HTTPConnection("127.0.0.1", port_of(process))) as link:
                    yield Client(process, over_http(link))
        except (OSError, http.client.HTTPException, json.JSONDecodeError) as error:
            raise Failure(f"no answer: {error!r}") from None
        finally:
            watchdog.cancel()
