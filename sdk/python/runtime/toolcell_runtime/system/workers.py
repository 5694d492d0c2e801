"""Runs at once what would go to a worker thread. The results are the same; only slower."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import anyio.from_thread
from anyio._backends._asyncio import AsyncIOBackend

_swap_task = asyncio.tasks._swap_current_task  # type: ignore[attr-defined]


def as_if_in_thread[T](function: Callable[..., T], /, *args: Any, **kwargs: Any) -> T:
    """Calls `function` with the event loop hidden, so that it may run one of its own."""
    loop = asyncio._get_running_loop()
    if loop is None:
        return function(*args, **kwargs)
    task = _swap_task(loop, None)
    asyncio._set_running_loop(None)
    try:
        return function(*args, **kwargs)
    finally:
        asyncio._set_running_loop(loop)
        _swap_task(loop, task)


def _submit(pool: Any, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
    future: Future[Any] = Future()
    try:
        future.set_result(as_if_in_thread(function, *args, **kwargs))
    except Exception as error:
        future.set_exception(error)
    return future


async def _run_in_worker(function: Callable[..., Any], args: tuple[Any, ...], **limits: Any) -> Any:
    return as_if_in_thread(function, *args)


async def _nothing_to_shut_down(loop: Any, timeout: float | None = None) -> None:
    """Stands in for a method that would start a thread to wait for the others."""


def install() -> None:
    replacements: list[tuple[Any, str, Any]] = [
        (ThreadPoolExecutor, "submit", _submit),
        (asyncio.BaseEventLoop, "shutdown_default_executor", _nothing_to_shut_down),
        (AsyncIOBackend, "run_sync_in_worker_thread", staticmethod(_run_in_worker)),
        (anyio.from_thread, "run", lambda function, *args, **_: asyncio.run(function(*args))),
        (anyio.from_thread, "run_sync", lambda function, *args, **_: function(*args)),
    ]
    for owner, name, replacement in replacements:
        setattr(owner, name, replacement)
