"""Requests, with the answers that they must get. Neighbouring requests always differ."""

import hashlib
import json
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from .install import PLACE, write


def compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))


@dataclass(frozen=True)
class Case:
    name: str
    arguments: dict[str, object]
    # The whole of the result's text.
    expected: str
    method: str = "tools/call"
    # What the user says if the tool asks.
    answer: str | None = None

    @property
    def params(self) -> dict[str, object]:
        if self.method == "resources/read":
            return {"uri": self.name}
        return {"name": self.name, "arguments": self.arguments}

    def line(self) -> str:
        """As `load/cases.rs` reads it."""
        accepted = {"action": "accept", "content": {"text": self.answer}}
        answer = "" if self.answer is None else compact(accepted)
        expected = f'"text":{compact(self.expected)}'
        return "\t".join([self.method, self.name, compact(self.params)[1:-1], expected, answer])


@dataclass(frozen=True)
class Workload:
    name: str
    case: Callable[[int], Case]
    count: int = 3

    @cached_property
    def file(self) -> Path:
        lines = "\n".join(self.case(index).line() for index in range(self.count))
        return write(PLACE / "cases" / self.name, lines.encode())

    def prefixed(self, prefix: str) -> "Workload":
        def case(index: int) -> Case:
            plain = self.case(index)
            return replace(plain, name=prefix + plain.name)

        return Workload(prefix + self.name, case, self.count) if prefix else self


def prose(size: int, index: int) -> str:
    """Text that takes `size` bytes as JSON, with something to escape on every line."""
    return "lorem ipsum\n" * (size // 13) + str(index)


def addition(tool: str, index: int) -> Case:
    return Case(tool, {"a": index * 3, "b": 700_000_001}, str(index * 3 + 700_000_001))


def add(tool: str = "add") -> Workload:
    return Workload(tool, lambda index: addition(tool, index), 997)


def echo(size: int) -> Workload:
    def case(index: int) -> Case:
        return Case("echo", {"text": prose(size, index)}, prose(size, index))

    return Workload(f"echo-{size}", case)


def records(count: int) -> Workload:
    def made(first: int) -> list[dict[str, object]]:
        return [{"count": first + n, "name": f"item-{n}", "open": n % 3 == 0} for n in range(count)]

    def case(index: int) -> Case:
        return Case("restock", {"records": made(index)}, compact(made(index + 1)))

    return Workload(f"records-{count}", case)


def heavy(tool: str) -> Workload:
    """Some tens of milliseconds of computing on about 20 KB of JSON."""
    times = {"hash": 250, "reprint": 50, "search": 250}[tool]

    def case(index: int) -> Case:
        people = [
            {"born": f"19{n % 90 + 10}-04-{n % 19 + 10}", "mail": f"user{n}@example.org", "n": n}
            for n in range(index, 350)
        ]
        text = compact(people)
        expected = {
            "hash": hashlib.sha256(text.encode() * times).hexdigest(),
            "reprint": len(text) * times,
            "search": len(re.findall(r"\w+@\w+\.[a-z]+|\d{4}-\d\d-\d\d", text)) * times,
        }
        return Case(tool, {"text": text, "times": times}, str(expected[tool]))

    return Workload(tool, case)


def primes(below: int) -> Workload:
    def case(index: int) -> Case:
        limit = below + 30 * index
        composite = {n for step in range(2, limit) for n in range(step * step, limit, step)}
        return Case("primes", {"below": limit}, str(limit - 2 - len(composite)))

    return Workload(f"primes-{below}", case)


def file_reads(size: int, folder: Path) -> Workload:
    """`folder` is what the plugin sees as /files."""

    def case(index: int) -> Case:
        name, text = f"{size}-{index}.txt", prose(size, index)
        write(folder / name, text.encode())
        return Case("read", {"path": f"/files/{name}"}, text)

    return Workload(f"read-{size}", case)


def downloads(size: int, origin: str) -> Workload:
    def case(index: int) -> Case:
        word, times = f"word{index}", size // 5
        return Case("download", {"url": f"{origin}/{word}/{times}"}, word * times)

    return Workload(f"download-{size}", case)


def resources(size: int) -> Workload:
    def case(index: int) -> Case:
        word, times = f"word{index}", size // 5
        return Case(f"bench://{word}/{times}", {}, word * times, "resources/read")

    return Workload(f"resource-{size}", case)


def prompts(size: int) -> Workload:
    def case(index: int) -> Case:
        text = prose(size, index)
        return Case("review", {"text": text}, f"Review this: {text}", "prompts/get")

    return Workload(f"prompt-{size}", case)


def questions(size: int) -> Workload:
    def case(index: int) -> Case:
        return Case("ask", {}, prose(size, index), answer=prose(size, index))

    return Workload(f"question-{size}", case)
