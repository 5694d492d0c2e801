"""Prepares the interpreter at build time. Every instance starts from what this leaves."""

import gc
import importlib
import importlib.util
import os
import sys

from . import pydantic_core
from .system.archive import Archive
from .web import ssl

# Importing from the archive means compiling, which takes up to a second for a large package.
_COMMONLY_USED = """
    argparse ast base64 bisect calendar configparser csv decimal difflib email.utils
    encodings.ascii encodings.idna encodings.latin_1 encodings.utf_8_sig fnmatch fractions getpass
    glob gzip hashlib hmac html.parser ipaddress logging.config logging.handlers math mimetypes
    netrc pathlib pickle platform pprint queue random secrets shlex shutil signal sqlite3
    statistics string _strptime tempfile textwrap tomllib traceback unicodedata urllib.request uuid
    xml.etree.ElementTree zoneinfo

    anyio click dotenv httpx httpx2 pydantic_settings requests tzdata yaml
    starlette.middleware.cors starlette.requests starlette.responses starlette.routing
"""


def _replace_missing_modules() -> None:
    sys.modules["ssl"] = ssl
    sys.modules["pydantic_core._pydantic_core"] = pydantic_core
    # The package, without running an `__init__` that imports every client and server.
    spec = importlib.util.find_spec("mcp")
    assert spec is not None
    sys.modules["mcp"] = importlib.util.module_from_spec(spec)


def _import_common_modules() -> None:
    for name in _COMMONLY_USED.split():
        importlib.import_module(name)
    for package in map(importlib.import_module, ("pydantic", "anyio")):
        for name in getattr(package, "__all__", ()):
            getattr(package, name)


def _adapt_to_sandbox() -> None:
    from .sdk import modules, protocol
    from .system import loop, nest_asyncio, older_python, refusals, workers
    from .web import connections, httpx_transport

    for part in (loop, older_python, workers, refusals, connections, protocol, modules):
        part.install()
    sys.modules["nest_asyncio"] = nest_asyncio
    importlib.import_module("mcp.server.transport_security")
    for name in ("httpx", "httpx2"):
        httpx_transport.install(sys.modules[name])


def prepare() -> Archive:
    sys.dont_write_bytecode = True
    _replace_missing_modules()
    # The standard library and the wheels, packed first so that imports reuse the scratch space.
    archive = Archive([os.path.dirname(sys.modules[name].__path__[0]) for name in ("re", "mcp")])
    _import_common_modules()
    _adapt_to_sandbox()
    return archive


def seal(archive: Archive) -> None:
    from . import warmup

    warmup.run()
    archive.install()
    sys.path[:] = archive.folders
    # An instance shares the snapshot's memory until it writes to it, as a collection would.
    gc.collect()
    gc.freeze()
