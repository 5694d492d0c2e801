"""One run's choices, and the servers and probes that follow from them."""

import os
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from . import install, probes, servers
from .probes import Probe
from .servers import Server
from .workloads import Workload, add

CORES = len(os.sched_getaffinity(0))


@dataclass
class Bench:
    binary: Path
    peers: set[str]
    quick: bool
    # What must be ended when the run is.
    cleanup: ExitStack
    prepared: dict[str, Server] = field(default_factory=dict)

    def toolcell(self, name: str, plugins: Mapping[str, bytes], config: str = "") -> Server:
        """A server whose cache is warm."""
        if name not in self.prepared:
            server = servers.toolcell(self.binary, name, plugins, config)
            if any(file.endswith(".py") for file in plugins):
                # It needs the user's own settings for pip.
                install.run(self.binary, "setup", "python", env={**os.environ, **server.settings})
            if not (server.home / "cache").exists():
                install.note(f"Compiling the plugins of {server.name}")
            install.run(self.binary, "list", env=server.env)
            self.prepared[name] = server
        return self.prepared[name]

    def guest(self, name: str) -> Server:
        return self.toolcell(name, {f"{name}.wasm": install.toolcell_guest(name)})

    def script(self, ending: str) -> Server:
        source = install.BENCH / f"servers/tools.{ending}"
        return self.toolcell(ending, {source.name: source.read_bytes()})

    def act(self, guest: str) -> Server | None:
        return servers.act(guest) if "act" in self.peers else None

    @property
    def hyper_mcp(self) -> Server | None:
        return servers.hyper_mcp() if "hyper-mcp" in self.peers else None

    @property
    def python(self) -> Server | None:
        return servers.python_sdk() if "python" in self.peers else None

    @property
    def typescript(self) -> Server | None:
        return servers.typescript_sdk() if "typescript" in self.peers else None

    @cached_property
    def origin(self) -> str:
        """The address of a web server for plugins to download from."""
        process = self.cleanup.enter_context(
            servers.started([install.load_generator(), "origin"], {})
        )
        return f"http://127.0.0.1:{int(servers.pipes(process)[1].readline())}"

    def millis(self, usual: int) -> int:
        return usual // 3 if self.quick else usual

    def latency(
        self, server: Server, workload: Workload, transport: str = "stdio", millis: int = 200
    ) -> Probe:
        """On one core: across two, waking the other side drowns the rest."""
        return probes.load(server, workload, transport, pin=True, millis=self.millis(millis))

    def throughput(
        self, server: Server, workload: Workload, in_flight: int, transport: str = "stdio"
    ) -> Probe:
        millis = self.millis(500)
        return probes.load(
            server, workload, transport, pin=False, millis=millis, in_flight=in_flight
        )

    def start(self, server: Server) -> Probe:
        """From the start of the process, through the handshake and a list, to one result."""
        return probes.load(server, add(), "stdio", pin=False, repeat=3)
