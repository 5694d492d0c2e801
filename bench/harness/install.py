"""Builds and installs what the benchmark runs, each thing when it is first needed."""

import hashlib
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BENCH = ROOT / "bench"
PLACE = (ROOT / "target/bench").resolve()
ACT_VERSION = "0.14.6"
HYPER_MCP_VERSION = "0.8.3"
WASI_STUB_VERSION = "0.3.2"
PYTHON_SDK = "mcp==2.2.0"


class Failure(Exception):
    """Something could not be installed or measured."""


def note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def run(*command: str | Path, cwd: Path = ROOT, env: Mapping[str, str] | None = None) -> str:
    try:
        done = subprocess.run(command, cwd=cwd, env=env, input="", capture_output=True, text=True)
    except OSError as error:
        raise Failure(f"cannot run {command[0]}: {error.strerror}") from None
    if done.returncode:
        said = (done.stderr or done.stdout)[-3000:]
        raise Failure(f"`{' '.join(map(str, command))}` failed:\n{said}")
    return done.stdout


def write(path: Path, content: bytes) -> Path:
    """Renames into place, and leaves a file alone that has this content already."""
    if not path.exists() or path.read_bytes() != content:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f".{path.name}.partial")
        partial.write_bytes(content)
        partial.replace(path)
    return path


def unless_made(name: str, sources: Iterable[Path], make: Callable[[], object]) -> None:
    """Goes by content, so that checkouts which share the install place do not rebuild."""
    digest = hashlib.sha256(ACT_VERSION.encode() + PYTHON_SDK.encode())
    for source in sorted(sources):
        digest.update(source.read_bytes())
    stamp = PLACE / "stamps" / name
    if not stamp.exists() or stamp.read_bytes() != digest.digest():
        note(f"Installing {name}")
        make()
        write(stamp, digest.digest())


def sources(*folders: str) -> list[Path]:
    files = (file for folder in folders for file in (ROOT / folder).rglob("*"))
    own = (file for file in files if not {"deps", "target"} & set(file.relative_to(ROOT).parts))
    return [file for file in own if file.suffix in (".rs", ".toml", ".wit")]


def release_binary() -> Path:
    note("Building toolcell")
    run("cargo", "build", "--release", "--locked", "--target-dir", ROOT / "target")
    return ROOT / "target/release/toolcell"


@cache
def load_generator() -> Path:
    binary = PLACE / "load"
    build = ("rustc", "-O", "--edition=2024", "-o", binary, BENCH / "load/main.rs")
    unless_made("load", sources("bench/load"), lambda: run(*build))
    return binary


def virtual_environment(name: str, *requirements: str) -> Path:
    """Returns its folder of programs."""

    def make() -> None:
        run(sys.executable, "-m", "venv", PLACE / name)
        run(PLACE / name / "bin/pip", "install", "--quiet", *requirements)

    unless_made(name, [], make)
    return PLACE / name / "bin"


@cache
def act() -> Path:
    packages = (f"{package}=={ACT_VERSION}" for package in ("act-cli", "act-build"))
    return virtual_environment("act", *packages) / "act"


def crate_program(name: str, version: str) -> Path:
    root = PLACE / f"{name}-{version}"
    if not (root / "bin" / name).exists():
        note(f"Building {name}")
        run("cargo", "install", "--locked", "--root", root, f"{name}@{version}")
    return root / "bin" / name


def hyper_mcp() -> Path:
    return crate_program("hyper-mcp", HYPER_MCP_VERSION)


@cache
def python_sdk() -> Path:
    """A Python that has the SDK: the tests' own, if they have installed it."""
    of_tests = ROOT / "target/tools/mcp2/bin/python"
    return of_tests if of_tests.exists() else virtual_environment("python", PYTHON_SDK) / "python"


@cache
def node() -> Path:
    """A Node that finds the TypeScript SDK."""
    path = os.pathsep.join([str(ROOT / "target/tools/node/bin"), os.environ["PATH"]])
    found = shutil.which("node", path=path)
    if not found:
        raise Failure("install Node 22.13 or later, or pass --without typescript")
    if not (ROOT / "node_modules/@modelcontextprotocol/sdk").exists():
        note("Installing the TypeScript SDK")
        run("npm", "ci", "--ignore-scripts", env={**os.environ, "PATH": path})
    return Path(found)


@cache
def stripped_typescript() -> Path:
    strip = "require('node:module').stripTypeScriptTypes(fs.readFileSync(process.argv[1], 'utf8'))"
    return write(PLACE / "tools.mjs", run(node(), "-p", strip, BENCH / "servers/tools.ts").encode())


def guest_sources(*folders: str) -> list[Path]:
    return [BENCH / "guests/Cargo.toml", *sources("bench/guests/work", *folders)]


def build_guests(package: str, *how: str) -> Path:
    built = PLACE / "guests"
    what = ("--release", "-p", package, "--target", "wasm32-wasip2", "--target-dir", built)
    command, *options = how or ("build", "--examples")
    run("cargo", command, *what, *options, cwd=BENCH / "guests")
    return built / "wasm32-wasip2/release/examples"


@cache
def toolcell_guest(name: str) -> bytes:
    own = guest_sources("bench/guests/toolcell", "sdk/rust", "wit")
    unless_made("toolcell-guests", own, lambda: build_guests("toolcell-guests"))
    return (PLACE / f"guests/wasm32-wasip2/release/examples/{name}.wasm").read_bytes()


@cache
def act_guest(name: str) -> Path:
    def make() -> None:
        # `act-build init` would download the WIT, which is also in this crate.
        run("cargo", "info", f"act-runtime@{ACT_VERSION}", cwd=PLACE)
        cargo = Path(os.environ.get("CARGO_HOME", Path.home() / ".cargo"))
        for package in ("core", "tools"):
            wit = next(cargo.glob(f"registry/src/*/act-runtime-{ACT_VERSION}/wit/deps/*{package}*"))
            shutil.copytree(wit, BENCH / "guests/act/wit/deps" / wit.name, dirs_exist_ok=True)
        built = build_guests("act-guests")
        for guest in ("act_small.wasm", "act_heavy.wasm"):
            packed = write(PLACE / "act-guests" / guest, (built / guest).read_bytes())
            write(packed.with_name("act.toml"), b'[std]\nname = "bench"\nversion = "0.1.0"\n')
            run(act().with_name("act-build"), "pack", packed, cwd=packed.parent)

    unless_made("act-guests", guest_sources("bench/guests/act"), make)
    return PLACE / f"act-guests/act_{name}.wasm"


@cache
def hyper_mcp_guest() -> Path:
    """A core module, built with the one target that the other guests need too."""
    guest = PLACE / "hyper_small.wasm"

    def make() -> None:
        as_module = ("rustc", "--example", guest.stem, "--", "-Clink-arg=--skip-wit-component")
        module = build_guests("hyper-guests", *as_module) / guest.name
        # Only a panic would call these, and hyper-mcp does not have them.
        unused = set(re.findall(rb"wasi:[a-z/-]+@0\.2\.\d+", module.read_bytes()))
        stub = crate_program("wasi-stub", WASI_STUB_VERSION)
        run(stub, module, "--output", guest, "--stub-module", b",".join(unused).decode())

    unless_made("hyper-guests", guest_sources("bench/guests/hyper"), make)
    return guest
