"""An asyncio event loop that waits on WASI pollables, since there are no sockets to select on."""

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from wit_world.imports import monotonic_clock, poll

if TYPE_CHECKING:
    # The stubs hide the private members that a subclass has to use.
    BaseEventLoop: Any
else:
    from asyncio import BaseEventLoop

# A sleeping loop wakes this often, so that its driver can look for a cancellation.
_LONGEST_SLEEP = 0.05
# How often the loop turns for background tasks before a call goes on without them.
_CATCH_UP_TURNS = 16


def ready_among(pollables: list[poll.Pollable], seconds: float | None) -> list[int]:
    """Blocks until a pollable is ready or the time is up, and returns the ready ones' indexes."""
    if seconds is None:
        return list(poll.poll(pollables))
    with monotonic_clock.subscribe_duration(int(seconds * 1e9)) as timer:
        return [index for index in poll.poll([*pollables, timer]) if index < len(pollables)]


class Loop(BaseEventLoop):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self._selector = self
        self._waiters: dict[asyncio.Future[None], poll.Pollable] = {}
        self._may_sleep = True
        # Runs outside every task at the end of a turn, so that what it raises leaves the loop.
        self.after_turn: Callable[[], None] | None = None

    async def ready(self, pollable: poll.Pollable) -> None:
        waiter = self.create_future()
        self._waiters[waiter] = pollable
        try:
            await waiter
        finally:
            del self._waiters[waiter]

    def select(self, timeout: float | None) -> list[asyncio.Future[None]]:
        seconds = min(_LONGEST_SLEEP if timeout is None else timeout, _LONGEST_SLEEP)
        seconds = seconds if self._may_sleep else 0
        if not seconds and not self._waiters:
            return []
        waiters = list(self._waiters)
        return [waiters[index] for index in ready_among(list(self._waiters.values()), seconds)]

    def _process_events(self, waiters: list[asyncio.Future[None]]) -> None:
        for waiter in waiters:
            if not waiter.done():
                waiter.set_result(None)

    def _write_to_self(self) -> None:
        """There is no other thread that could need to wake the loop."""

    def add_signal_handler(self, *handler: object) -> None:
        """No signal ever arrives."""

    def remove_signal_handler(self, signal: int) -> bool:
        return False

    def _run_once(self) -> None:
        super()._run_once()
        if action := self.after_turn:
            self.after_turn = None
            action()

    def start(self) -> None:
        """Makes this the running loop for good. From then on, `turn` drives it."""
        if not self.is_running():
            self._run_forever_setup()

    def turn(self) -> None:
        self._run_once()

    @property
    def is_idle(self) -> bool:
        return not self._ready

    def catch_up(self) -> None:
        """Lets background tasks do what they can without waiting."""
        if not (self._ready or self._scheduled or self._waiters):
            return
        self._may_sleep = False
        try:
            for _ in range(_CATCH_UP_TURNS):
                self._run_once()
                if self.is_idle:
                    break
        finally:
            self._may_sleep = True


def running_loop() -> Loop:
    loop = asyncio.get_running_loop()
    assert isinstance(loop, Loop)
    return loop


def install() -> None:
    asyncio.events._get_event_loop_policy()._loop_factory = Loop  # type: ignore[attr-defined]
