"""Probes of how soon plugins are served: at start, with no cache, and after a save."""

import json
import random
import shutil
import string
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from .client import connect
from .install import Failure, write
from .probes import Figures, Probe, medians, timed_command
from .servers import Server
from .workloads import addition

# A template is a plugin with a tool called `pxxxx_add0`. Overwriting the mark in place gives
# another file, with other tools.
MARK = b"pxxxx"
# Long enough for the host to have finished with the previous save.
SETTLE_S = 0.1


def tool_of(mark: str) -> str:
    return f"{mark}_add0"


def marks(count: int) -> list[str]:
    return [f"p{number:04}" for number in range(count)]


def copies(template: bytes, count: int) -> dict[str, bytes]:
    return {f"{mark}.wasm": template.replace(MARK, mark.encode()) for mark in marks(count)}


def full_list(server: Server, tools: int) -> Probe:
    def take() -> Figures:
        began = time.perf_counter()
        with connect(server, "stdio") as client:
            pages = client.pages_of_tools()
            figures = {"time_s": time.perf_counter() - began, "peak_bytes": client.peak_bytes()}
        results = (json.loads(page).get("result", {}) for page in pages)
        listed = {tool["name"] for result in results for tool in result.get("tools", ())}
        if len(listed) != tools:
            raise Failure(f"{len(listed)} tools are listed, not {tools}")
        return figures

    return Probe(f"{server.name} stdio list", server.label, take)


def cold(server: Server, transport: str, count: int) -> Probe:
    """From the start of the process, with no cache, until each of `count` copies is served."""

    def take() -> Figures:
        shutil.rmtree(server.home / "cache", ignore_errors=True)
        tools = [tool_of(mark) for mark in marks(count)]
        if transport == "cli":
            return timed_command(server, ["list"], *tools)
        began = time.perf_counter()
        with connect(server, transport) as client:
            for index, tool in enumerate(tools):
                client.await_answer(addition(tool, index))
            return {"time_s": time.perf_counter() - began}

    return Probe(f"{server.name} {transport} cold", server.label, take, slow=count > 1)


@contextmanager
def restored(server: Server, files: list[str]) -> Iterator[None]:
    """Puts these plugins back afterwards, and forgets the versions that came between."""
    paths = [*(server.home / "plugins" / file for file in files), *server.home.glob("data/names.*")]
    contents = {path: path.read_bytes() for path in paths}
    cached = set(server.home.glob("cache/*/*"))
    try:
        yield
    finally:
        for path, content in contents.items():
            write(path, content)
        for path in set(server.home.glob("cache/*/*")) - cached:
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()


def saved(
    server: Server, transport: str, templates: Mapping[str, bytes], ready: str, repeat: int
) -> Probe:
    """From saving a version never seen before of each file, until each has answered a call.

    `ready` is a tool that answers once the server has started.
    """

    def take() -> Figures:
        samples = []
        with restored(server, list(templates)), connect(server, transport) as client:
            # A list waits until every plugin has loaded.
            client.pages_of_tools()
            client.await_answer(addition(ready, 0))
            for _ in range(repeat):
                new = {
                    file: "q" + "".join(random.choices(string.ascii_lowercase, k=4))
                    for file in templates
                }
                time.sleep(SETTLE_S)
                began = time.perf_counter()
                for file, mark in new.items():
                    write(
                        server.home / "plugins" / file, templates[file].replace(MARK, mark.encode())
                    )
                for index, mark in enumerate(new.values()):
                    client.await_answer(addition(tool_of(mark), index))
                samples.append({"time_s": time.perf_counter() - began})
        return medians(samples)

    name = f"{server.name} {transport} save {len(templates)}"
    return Probe(name, server.label, take, slow=len(templates) > 1)
