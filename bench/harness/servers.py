"""How each server is started. All run on their defaults, with a home of their own, on loopback."""

import json
import os
import signal
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen
from typing import IO

from . import install
from .install import BENCH, PLACE, Failure, write

PEERS = {
    "act": "ACT",
    "hyper-mcp": "hyper-mcp",
    "python": "Python SDK",
    "typescript": "TypeScript SDK",
}
HTTP_TRANSPORTS = {"modern": "stateless HTTP", "legacy": "HTTP with sessions", "sse": "HTTP+SSE"}
PATIENCE_S = 120

Command = Sequence[str | Path]


@dataclass(frozen=True)
class Server:
    name: str
    label: str
    # The command for each transport that it has: stdio, modern, legacy, sse, cli.
    commands: Mapping[str, Command]
    home: Path
    settings: Mapping[str, str] = field(default_factory=dict)
    warm_up_ms: int = 0
    # What it puts before the name of each tool.
    prefix: str = ""

    @property
    def env(self) -> dict[str, str]:
        """Nothing of the user's: no proxy, log level, keyring or telemetry endpoint."""
        self.home.mkdir(parents=True, exist_ok=True)
        no_bus = f"unix:path={self.home}/no-bus"
        own = {"HOME": str(self.home), "DBUS_SESSION_BUS_ADDRESS": no_bus}
        return {"PATH": os.environ["PATH"], **own, **self.settings}


def streamable(command: Command) -> dict[str, Command]:
    return {"modern": command, "legacy": command}


def toolcell(binary: Path, name: str, plugins: Mapping[str, bytes], config: str = "") -> Server:
    """Lays out a home that has just these plugins. Its cache lasts from run to run."""
    home = PLACE / "homes" / name
    write(home / "toolcell.toml", config.encode())
    (home / "plugins").mkdir(exist_ok=True)
    for file in (home / "plugins").iterdir():
        if file.name not in plugins:
            file.unlink()
    for file_name, content in plugins.items():
        write(home / "plugins" / file_name, content)
    http: Command = [binary, "serve", "--http", "127.0.0.1:0"]
    stdio: Command = [binary, "serve"]
    commands = {"stdio": stdio, **streamable(http), "sse": http, "cli": [binary]}
    return Server(f"toolcell/{name}", "toolcell", commands, home, {"TOOLCELL_HOME": str(home)})


@cache
def act(guest: str) -> Server:
    stdio: Command = [install.act(), "run", install.act_guest(guest), "--mcp"]
    commands = {"stdio": stdio, **streamable([*stdio, "--http", "--listen", "127.0.0.1:0"])}
    server = Server(f"act/{guest}", PEERS["act"], commands, PLACE / "homes/act")
    # Fills its cache of compiled code.
    install.run(install.act(), "info", "--tools", install.act_guest(guest), env=server.env)
    return server


@cache
def hyper_mcp() -> Server:
    """It has stdio only."""
    home = PLACE / "homes/hyper-mcp"
    plugins = {"bench": {"url": install.hyper_mcp_guest().as_uri()}}
    config = write(home / "config.json", json.dumps({"plugins": plugins}).encode())
    stdio: Command = [install.hyper_mcp(), "--config-file", config]
    # By default it writes each whole request to a file, which no other server here does.
    quiet = {"RUST_LOG": "warn"}
    server = Server("hyper-mcp", PEERS["hyper-mcp"], {"stdio": stdio}, home, quiet, prefix="bench-")
    # Fills its cache of compiled code, and ends with its input.
    install.run(*stdio, env=server.env)
    return server


def python_sdk() -> Server:
    stdio: Command = [install.python_sdk(), BENCH / "servers/tools.py"]
    commands = {"stdio": stdio, **streamable([*stdio, "streamable-http"]), "sse": [*stdio, "sse"]}
    return Server("python", PEERS["python"], commands, PLACE / "homes/sdk")


def typescript_sdk() -> Server:
    stdio = [install.node(), BENCH / "servers/sdk.js", install.stripped_typescript()]
    # Node's compiler needs some ten thousand calls, and then halves their time.
    home = PLACE / "homes/sdk"
    return Server("typescript", PEERS["typescript"], {"stdio": stdio}, home, warm_up_ms=1000)


@contextmanager
def pinned(to_one_core: bool) -> Iterator[None]:
    """Processes started meanwhile inherit it."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)} if to_one_core else cores)
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


@contextmanager
def started(
    command: Command, env: Mapping[str, str], stdout: int = PIPE, stderr: int = DEVNULL
) -> Iterator[Popen[bytes]]:
    """A process that is ended afterwards, with any that it started."""
    with Popen(
        command, env=env, stdin=PIPE, stdout=stdout, stderr=stderr, process_group=0
    ) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def pipes(process: Popen[bytes]) -> tuple[IO[bytes], IO[bytes]]:
    assert process.stdin and process.stdout
    return process.stdin, process.stdout


def port_of(process: Popen[bytes]) -> int:
    """Waits for the process to listen. The kernel chose the port, so it is nobody else's."""
    deadline = time.monotonic() + PATIENCE_S
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(FileNotFoundError):
            own = {os.readlink(fd) for fd in Path(f"/proc/{process.pid}/fd").iterdir()}
            if any(link.startswith("socket:") for link in own):
                for row in map(str.split, Path("/proc/net/tcp").read_text().splitlines()):
                    if row[3] == "0A" and f"socket:[{row[9]}]" in own:
                        return int(row[1].split(":")[1], 16)
        time.sleep(0.002)
    raise Failure(f"{process.args!r} did not listen")
