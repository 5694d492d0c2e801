"""Installs a script's pure-Python dependencies: `python3 install_deps.py ENTRY.py DEST`.

They are named in the script's PEP 723 metadata, or else in a `requirements.txt` beside it. Only
wheels are unpacked, so none of their code runs. DEST is created only if something is needed.
"""

from __future__ import annotations

import importlib
import importlib.metadata
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

sys.dont_write_bytecode = True

from packaging_tools import RUNTIME_PYTHON, RUNTIME_WHEELS, install_wheels, require_pip

# The runtime has its own version of these.
REPLACED = {"fastmcp", "fastmcp-slim", "mcp-types", "nest-asyncio", "uvicorn"}
# Native packages that `pip freeze` lists only because an SDK's transports use them.
FOR_TRANSPORTS = {"caio", "cffi", "cryptography", "httptools", "rpds-py", "uvloop", "watchfiles"}
# pip would judge markers such as `sys_platform` by the Python that runs it.
RUNTIME_MARKERS = {
    "implementation_name": "cpython",
    "os_name": "posix",
    "platform_machine": "wasm32",
    "platform_python_implementation": "CPython",
    "platform_system": "wasi",
    "python_full_version": f"{RUNTIME_PYTHON}.0",
    "python_version": RUNTIME_PYTHON,
    "sys_platform": "wasi",
}
PURE_WHEELS = ["--platform=any", "--implementation=py", f"--python-version={RUNTIME_PYTHON}"]
SCRIPT_METADATA = re.compile(r"^# /// script\n((?:#(?: .*)?\n)+?)# ///$", re.MULTILINE)


def vendored(name: str) -> Any:
    """Borrows a parser from pip, since Python 3.9 has none for TOML or for requirements."""
    return importlib.import_module(f"pip._vendor.{name}")


def canonical(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def read_text(path: Path) -> str:
    # Windows PowerShell saves `pip freeze > requirements.txt` as UTF-16.
    is_utf16 = path.read_bytes().startswith((b"\xff\xfe", b"\xfe\xff"))
    return path.read_text("utf-16" if is_utf16 else "utf-8-sig", errors="replace")


def requirement_lines(path: Path) -> list[str]:
    text = re.sub(r"(^|\s)#.*", "", read_text(path).replace("\\\n", " "), flags=re.MULTILINE)
    return [line.strip() for line in text.splitlines() if line.strip()]


def declared(entry: Path) -> list[str]:
    metadata = SCRIPT_METADATA.search(read_text(entry))
    if metadata is None:
        sibling = entry.with_name("requirements.txt")
        return requirement_lines(sibling) if sibling.is_file() else []
    require_pip()
    toml = importlib.import_module("tomllib") if sys.version_info >= (3, 11) else vendored("tomli")
    try:
        lines = toml.loads(re.sub(r"(?m)^# ?", "", metadata[1])).get("dependencies", [])
    except ValueError as error:
        sys.exit(f"{entry.name}: its `# /// script` block is not valid TOML: {error}")
    if not isinstance(lines, list) or not all(isinstance(line, str) for line in lines):
        sys.exit(f"{entry.name}: `dependencies` must be a list of strings")
    return lines


class Wanted:
    """What has been asked for so far, by the script and by its dependencies."""

    def __init__(self) -> None:
        bundled = {canonical(line.split("==")[0]) for line in requirement_lines(RUNTIME_WHEELS)}
        self._provided = bundled | REPLACED | FOR_TRANSPORTS
        self.versions: dict[str, Any] = {}
        self.extras: dict[str, set[str]] = {}
        self.hashes: dict[str, str] = {}

    def add(self, line: str, for_extras: set[str]) -> None:
        text, *hashes = re.split(r"\s+(?=--hash[= ]\w+:\w+)", line)
        try:
            requirement = vendored("packaging.requirements").Requirement(text)
        except ValueError:
            requirement = None
        # pip would build a path, an archive or a repository, which runs its code.
        if (
            requirement is None
            or requirement.url
            or re.search(r"\.(zip|tar|t?[gbx]z2?|whl)$", requirement.name)
        ):
            sys.exit(
                f"Cannot install {line!r}: name a package on the index, such as `humanize>=4`. "
                "Paths, URLs and pip options are not accepted."
            )
        name, marker = canonical(requirement.name), requirement.marker
        environments = ({**RUNTIME_MARKERS, "extra": extra} for extra in {"", *for_extras})
        if name in self._provided or (marker and not any(map(marker.evaluate, environments))):
            return
        self.versions[name] = requirement.specifier & self.versions.get(name, "")
        self.extras.setdefault(name, set()).update(requirement.extras)
        self.hashes.setdefault(name, " ".join(re.findall(r"--hash[= ]\w+:\w+", " ".join(hashes))))


def distribution_in(folder: Path) -> importlib.metadata.Distribution:
    return next(iter(importlib.metadata.distributions(path=[str(folder)])))


def fetch(name: str, wanted: Wanted, folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    requirement = f"{name}{wanted.versions[name]}"
    print(f"Installing {requirement}", flush=True)
    listing = folder.with_name("requirement.txt")
    listing.write_text(f"{requirement} {wanted.hashes[name]}")
    install_wheels(
        folder,
        ["--no-deps", *PURE_WHEELS, "--requirement", listing],
        f"Could not install {requirement} as a pure-Python wheel. If its name and version are "
        "right and the index can be reached, it has native code, which cannot run in the sandbox.",
    )


def resolve(lines: list[str], work: Path) -> Iterator[Path]:
    """Fetches each package into a folder of its own, until every requirement is met."""
    wanted = Wanted()
    for line in lines:
        wanted.add(line, set())
    done: dict[str, tuple[Any, set[str]]] = {}
    while pending := [
        name
        for name in wanted.versions
        if done.get(name) != (wanted.versions[name], wanted.extras[name])
    ]:
        for name in pending:
            folder, versions = work / name, wanted.versions[name]
            if name not in done or not versions.contains(distribution_in(folder).version, True):
                fetch(name, wanted, folder)
            done[name] = versions, set(wanted.extras[name])
            for line in distribution_in(folder).requires or ():
                wanted.add(line, done[name][1])
    return (work / name for name in done)


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit("usage: install_deps.py ENTRY.py DEST")
    entry, destination = (Path(argument).resolve() for argument in sys.argv[1:])
    if not entry.is_file():
        sys.exit(f"{entry}: no such file")
    if not (lines := declared(entry)):
        return
    require_pip()
    with tempfile.TemporaryDirectory(prefix="toolcell-deps-") as work:
        for folder in resolve(lines, Path(work)):
            shutil.rmtree(folder / "bin", ignore_errors=True)
            shutil.copytree(folder, destination, dirs_exist_ok=True)


if __name__ == "__main__":
    main()
