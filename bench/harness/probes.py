"""Single measurements. A probe is taken once a round, and gives figures by name."""

import json
import statistics
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from subprocess import DEVNULL, PIPE

from . import install
from .install import PLACE, Failure, write
from .servers import PATIENCE_S, Command, Server, pinned, port_of, started
from .workloads import Case, Workload, compact

Figures = dict[str, float]


@dataclass(frozen=True)
class Probe:
    # Rows whose probes have the same name share one measurement.
    name: str
    label: str
    take: Callable[[], Figures]
    # It takes seconds and varies little, so three rounds are enough.
    slow: bool = False


def medians(samples: Sequence[Figures]) -> Figures:
    return {key: statistics.median(sample[key] for sample in samples) for key in samples[0]}


def generate(
    server: Server, transport: str, workload: Workload, pin: bool, **options: int
) -> Figures:
    """One run of the load generator, against a server that is started for it."""
    command: list[str] = [str(install.load_generator()), transport, str(workload.file)]
    command += [f"{name}={value}" for name, value in options.items()]
    command.append(f"warm_up={server.warm_up_ms}")
    with pinned(pin), ExitStack() as stack:
        if transport == "stdio":
            command += ["--", *map(str, server.commands[transport])]
        else:
            http = stack.enter_context(started(server.commands[transport], server.env, DEVNULL))
            command += [f"port={port_of(http)}", f"pid={http.pid}"]
        load = stack.enter_context(started(command, server.env, stderr=PIPE))
        try:
            output, errors = load.communicate(timeout=PATIENCE_S)
        except subprocess.TimeoutExpired:
            raise Failure(f"no result in {PATIENCE_S} s") from None
    if load.returncode:
        raise Failure(errors.decode().strip())
    figures: Figures = json.loads(output)
    return figures


def load(
    server: Server,
    workload: Workload,
    transport: str,
    *,
    pin: bool,
    repeat: int = 1,
    **options: int,
) -> Probe:
    """`options` are the load generator's."""
    workload = workload.prefixed(server.prefix)
    details = [f"{name}={value}" for name, value in options.items()] + ["pinned"] * pin

    def take() -> Figures:
        return medians(
            [generate(server, transport, workload, pin, **options) for _ in range(repeat)]
        )

    return Probe(" ".join([server.name, transport, workload.name, *details]), server.label, take)


def timed_command(server: Server, arguments: Command, *expected: str) -> Figures:
    command, env = [*server.commands["cli"], *arguments], server.env
    began = time.perf_counter()
    # With a timeout, Python would wait for the process by polling.
    done = subprocess.run(command, env=env, stdin=DEVNULL, capture_output=True)
    elapsed = time.perf_counter() - began
    if done.returncode or not all(text.encode() in done.stdout for text in expected):
        said = (done.stderr + done.stdout).decode()
        raise Failure(f"wrong answer: expected {' and '.join(expected):.100} in {said:.400}")
    return {"time_s": elapsed}


def timed_call(server: Server, case: Case) -> Figures:
    arguments = write(PLACE / "cases/arguments.json", compact(case.arguments).encode())
    return timed_command(server, ["call", case.name, "--args", f"@{arguments}"], case.expected)


def cli_call(server: Server, workload: Workload, repeat: int) -> Probe:
    def take() -> Figures:
        cases = [workload.case(index % workload.count) for index in range(repeat)]
        return medians([timed_call(server, case) for case in cases])

    return Probe(f"{server.name} cli {workload.name}", server.label, take)


def cli_list(server: Server, tool: str, repeat: int) -> Probe:
    def take() -> Figures:
        return medians([timed_command(server, ["list"], tool) for _ in range(repeat)])

    return Probe(f"{server.name} cli list", server.label, take)
