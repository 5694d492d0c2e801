"""Drives a request's coroutine until it ends, asks the client something, or is cancelled."""

import asyncio
import contextvars
import json
import os
import zlib
from collections.abc import Callable, Coroutine
from types import CoroutineType
from typing import Any

from wit_world.imports import host
from wit_world.imports import toolcell_plugin_types as wit

from .system.loop import Loop
from .system.refusals import Refused

# A client may never answer, so the oldest of more waiting calls than this is cancelled.
_MOST_PARKED = 64
# The first byte of a request's state says whose it is.
_PARKED, _SCRIPTS_OWN = b"p", b"s"
_GRANTS = {"elicit": "user", "sample": "model", "roots": "roots"}

# Replaced by the script's own, if it handed over from a running loop.
loop = Loop()
request: wit.Context = wit.Context([], None, wit.QuestionKinds(0))


class Cancelled(Exception):
    def __str__(self) -> str:
        return "the call was cancelled"


class _Call:
    def __init__(self, coroutine: Coroutine[Any, Any, Any]) -> None:
        self.asked = 0
        self.waiting: dict[str, tuple[wit.Question, asyncio.Future[str]]] = {}
        variables = contextvars.copy_context()
        variables.run(_current.set, self)
        # Started eagerly: a coroutine that never waits then costs no turn of the loop.
        self.task = asyncio.Task(coroutine, loop=loop, context=variables, eager_start=True)

    def answer(self, answers: list[tuple[str, str]]) -> None:
        for key, answer in answers:
            if key in self.waiting and not self.waiting[key][1].done():
                self.waiting[key][1].set_result(answer)

    def drive(self) -> Any:
        cancelled = False
        while not self.task.done():
            if not cancelled and host.cancelled():
                cancelled = self.task.cancel()
            elif self.waiting and loop.is_idle:
                return self._park()
            loop.turn()
        if self.task.cancelled():
            raise Cancelled
        loop.catch_up()
        return self.task.result()

    def _park(self) -> wit.NeedsInput:
        if len(_parked) >= _MOST_PARKED:
            _parked.pop(next(iter(_parked))).task.cancel()
        token = _PARKED + os.urandom(16)
        _parked[token] = self
        return wit.NeedsInput([(key, it[0]) for key, it in self.waiting.items()], token)


_current: contextvars.ContextVar[_Call] = contextvars.ContextVar("call")
_parked: dict[bytes, _Call] = {}


def run(context: wit.Context, handler: Callable[..., Any], *arguments: Any) -> Any:
    """Returns the handler's result, or `NeedsInput`. Resumes the call that `context` names."""
    global request
    request = context
    if context.state and (call := _parked.pop(context.state, None)):
        call.answer(context.answers)
        return call.drive()
    loop.catch_up()
    result = handler(*arguments)
    return _Call(result).drive() if type(result) is CoroutineType else result


def run_unasked(handler: Callable[..., Any], *arguments: Any) -> Any:
    """Runs a handler for which there is no client to ask."""
    return run(wit.Context([], None, wit.QuestionKinds(0)), handler, *arguments)


def can_ask(kind: str) -> bool:
    return wit.QuestionKinds[kind.upper()] in request.can_ask


def question(kind: str, params: dict[str, Any]) -> wit.Question:
    if kind == "roots":
        return wit.Question_Roots()
    return (wit.Question_Elicit if kind == "elicit" else wit.Question_Sample)(json.dumps(params))


async def ask(kind: str, params: dict[str, Any]) -> Any:
    if not can_ask(kind):
        raise Refused(
            f"this plugin cannot ask the {_GRANTS[kind]!r} question: it is not granted that, or "
            "the client does not support it"
        )
    call = _current.get(None)
    if call is None or asyncio.get_running_loop() is not loop:
        raise Refused("only an `async def` function can ask the client, and only during its call")
    call.asked += 1
    # If the call had to start afresh, the same question finds its earlier answer under this key.
    key = f"{kind}-{call.asked}-{zlib.crc32(json.dumps(params).encode()):08x}"
    answer = loop.create_future()
    call.waiting[key] = question(kind, params), answer
    try:
        call.answer(request.answers)
        return json.loads(await answer)
    finally:
        del call.waiting[key]


def ask_and_return(questions: dict[str, wit.Question], state: str | None) -> wit.NeedsInput:
    """For scripts that return their questions, and expect to be called again from the top."""
    kept = None if state is None else _SCRIPTS_OWN + state.encode()
    return wit.NeedsInput(list(questions.items()), kept)


def scripts_own_state() -> str | None:
    state = request.state or b""
    return state[1:].decode() if state.startswith(_SCRIPTS_OWN) else None
