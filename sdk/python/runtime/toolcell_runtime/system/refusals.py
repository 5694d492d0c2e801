"""Makes what a sandbox cannot do fail with a reason, not with an obscure error from deep inside."""

import _thread
import asyncio
import os
import socket
import subprocess
import threading
from collections.abc import Callable
from typing import Any, NoReturn


class Refused(OSError, RuntimeError):
    """The sandbox does not do this. Scripts that expect either of the usual errors catch it."""


def refuse(reason: str) -> Callable[..., NoReturn]:
    def refusal(*args: Any, **kwargs: Any) -> NoReturn:
        raise Refused(reason)

    return refusal


def install() -> None:
    entry_points: dict[str, list[tuple[Any, str]]] = {
        "a sandboxed plugin cannot start a subprocess": [
            (subprocess.Popen, "__init__"),
            (asyncio.BaseEventLoop, "subprocess_exec"),
            (asyncio.BaseEventLoop, "subprocess_shell"),
            *((os, name) for name in ("system", "popen", "fork", "execv", "execvp")),
        ],
        "a sandboxed plugin cannot start a thread; asyncio tasks and thread pools work": [
            (threading.Thread, "start"),
            (_thread, "start_new_thread"),
        ],
        "a sandboxed plugin cannot use raw sockets; httpx, requests and urllib work": [
            (socket.socket, "__init__"),
            (socket, "getaddrinfo"),
            (socket, "gethostbyname"),
        ],
    }
    for reason, places in entry_points.items():
        for owner, name in places:
            setattr(owner, name, refuse(reason))
