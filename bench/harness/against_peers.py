"""The rows that compare toolcell with other servers. Each function is a name for --only."""

from collections.abc import Iterator

from . import servers, workloads
from .bench import Bench
from .table import MIB, Figure, Row, constant, figure
from .workloads import add

KINDS = ("native", "exports")
IN_FLIGHT = 32
CONNECTIONS = 64
# How far from proportional a time may be and still count as linear.
LINEAR = 1.25


def against(
    work: str, ours: Figure, *others: tuple[Figure, float] | None, chart: str | None = None
) -> Iterator[Row]:
    """A row for each peer that takes part, with its target. The first of them is drawn."""
    present = [other for other in others if other]
    for index, (other, target) in enumerate(present):
        yield Row(work, ours, other, better=target, chart=None if index else chart)
    if not present:
        yield Row(work, ours)


def latency(bench: Bench) -> Iterator[Row]:
    """a small Rust tool on stdio, one call at a time"""
    act = bench.act("small")
    for kind in KINDS:
        yield from against(
            f"`add`, {kind} kind, stdio, p50",
            figure(bench.latency(bench.guest(kind), add()), "p50_s"),
            act and (figure(bench.latency(act, add()), "p50_s"), 3),
            chart="Rust tool, time of a call" if kind == "native" else None,
        )


def throughput(bench: Bench) -> Iterator[Row]:
    """the same, 32 calls at a time"""

    def rate(server: servers.Server) -> Figure:
        return figure(bench.throughput(server, add(), IN_FLIGHT), "calls_per_s")

    act, node = bench.act("small"), bench.typescript
    for kind in KINDS:
        yield from against(
            f"`add`, {kind} kind, stdio, {IN_FLIGHT} in flight",
            rate(bench.guest(kind)),
            act and (rate(act), 4),
            node and (rate(node), 2),
            chart=f"Rust tool, {IN_FLIGHT} calls at once" if kind == "native" else None,
        )


def large(bench: Bench) -> Iterator[Row]:
    """large arguments and results: time, linearity and memory"""
    ours, act = bench.guest("native"), bench.act("small")
    sized = {
        "100 KB": workloads.echo(100_000),
        "5 MB": workloads.echo(5_000_000),
        "1,000 records": workloads.records(1_000),
        "10,000 records": workloads.records(10_000),
    }
    probes = {size: bench.latency(ours, workload) for size, workload in sized.items()}
    times = {size: figure(probe, "p50_s").called(size) for size, probe in probes.items()}
    for size in ("100 KB", "5 MB", "10,000 records"):
        yield from against(
            f"{size} in and out, p50",
            figure(probes[size], "p50_s"),
            act and (figure(bench.latency(act, sized[size]), "p50_s"), 2),
            chart="Rust tool, 100 KB in and out" if size == "100 KB" else None,
        )
    yield Row("50 times the text", times["5 MB"], times["100 KB"], within=50 * LINEAR)
    many, few = times["10,000 records"], times["1,000 records"]
    yield Row("10 times the records", many, few, within=10 * LINEAR)
    base = figure(bench.latency(ours, add()), "peak_bytes")
    for size in ("5 MB", "10,000 records"):
        message = constant("the request", len(workloads.compact(sized[size].case(0).params)))
        growth = figure(probes[size], "peak_bytes").minus(base)
        yield Row(f"{size}, peak memory beyond that of `add`", growth, message, within=5)


def start(bench: Bench) -> Iterator[Row]:
    """from the start of the process to the first result, and the host's memory"""
    ours, act = bench.guest("native"), bench.act("small")
    yield from against(
        "Start to first result, cache warm",
        figure(bench.start(ours), "start_s"),
        act and (figure(bench.start(act), "start_s"), 3),
        chart="Rust tool, start to first result",
    )
    peak = figure(bench.throughput(ours, add(), IN_FLIGHT), "peak_bytes")
    other = act and figure(bench.throughput(act, add(), IN_FLIGHT), "peak_bytes")
    yield Row(f"Peak memory, {IN_FLIGHT} in flight", peak, other, under=30 * MIB)


def http(bench: Bench) -> Iterator[Row]:
    """Streamable HTTP in both eras, and HTTP+SSE, at 64 connections"""

    def rate(server: servers.Server, transport: str) -> Figure:
        return figure(bench.throughput(server, add(), CONNECTIONS, transport), "calls_per_s")

    ours, act, python = bench.guest("native"), bench.act("small"), bench.python
    for transport, title in servers.HTTP_TRANSPORTS.items():
        modern = transport == "modern"
        yield from against(
            f"`add`, {title}, {CONNECTIONS} connections",
            rate(ours, transport),
            (rate(act, transport), 3) if act and transport in act.commands else None,
            (rate(python, transport), 10) if python and modern else None,
            chart=f"Rust tool, {CONNECTIONS} HTTP connections" if modern else None,
        )


def script(
    bench: Bench, ending: str, peer: servers.Server | None, call: float, start: float
) -> Iterator[Row]:
    ours, language = bench.script(ending), {"py": "Python", "ts": "TypeScript"}[ending]
    yield from against(
        f"The same .{ending}, `add`, p50",
        figure(bench.latency(ours, add()), "p50_s"),
        peer and (figure(bench.latency(peer, add()), "p50_s"), call),
        chart=f"{language} tool, time of a call",
    )
    yield from against(
        f"The same .{ending}, start to first result",
        figure(bench.start(ours), "start_s"),
        peer and (figure(bench.start(peer, repeat=1), "start_s"), start),
        chart=f"{language} tool, start to first result",
    )
    yield from against(
        f"The same .{ending}, peak memory",
        figure(bench.latency(ours, add()), "peak_bytes"),
        peer and (figure(bench.latency(peer, add()), "peak_bytes"), 1),
    )
    primes = workloads.primes(20_000 if ending == "py" else 50_000)
    yield Row(
        f"The same .{ending}, counting primes",
        figure(bench.latency(ours, primes), "p50_s"),
        peer and figure(bench.latency(peer, primes), "p50_s"),
    )


def python(bench: Bench) -> Iterator[Row]:
    """the same .py file in toolcell and on the Python SDK"""
    return script(bench, "py", bench.python, call=15, start=10)


def typescript(bench: Bench) -> Iterator[Row]:
    """the same .ts tool in toolcell and on the TypeScript SDK"""
    return script(bench, "ts", bench.typescript, call=1, start=20)


def fuel(bench: Bench) -> Iterator[Row]:
    """CPU-heavy Rust, against the same code in ACT, which counts no fuel"""
    ours, act = bench.guest("heavy"), bench.act("heavy")
    for tool, title in (("hash", "SHA-256"), ("reprint", "JSON"), ("search", "Regex")):
        workload = workloads.heavy(tool)
        time = figure(bench.latency(ours, workload), "p50_s")
        if act:
            other = figure(bench.latency(act, workload), "p50_s").called("no fuel (ACT)")
            yield Row(f"{title} in Rust, p50", time, other, within=1.25)
        else:
            yield Row(f"{title} in Rust, p50", time)
    one, two = (
        figure(bench.throughput(ours, workloads.heavy("hash"), n), "calls_per_s") for n in (1, 2)
    )
    yield Row("SHA-256, two calls at once", two, one.called("one at a time"), better=1.7)


GROUPS = [latency, throughput, large, start, http, python, typescript, fuel]
