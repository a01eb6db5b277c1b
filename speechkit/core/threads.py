"""Threads for work whose length a caller chooses, such as parsing.

Such work stops when its caller leaves. While it is long it runs in turns, one job at a time and
key by key, since more at once would only take the interpreter's lock from everything else.
"""

import asyncio
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from contextvars import ContextVar, copy_context
from typing import TypeVar

from speechkit.core.caller import current_caller
from speechkit.core.request_work import CountedThreads, until_done

T = TypeVar("T")

TURN_SECONDS = 0.01
HANDOVER_SECONDS = 0.0002
"""Locks are not fair: without a pause, a thread would take its own turn back."""

# No job waits for a thread. The server's limit on requests bounds how many there are.
_threads = CountedThreads(4096, "speechkit-caller")
_turn = threading.Lock()
_turn_of_key: defaultdict[str | None, threading.Lock] = defaultdict(threading.Lock)


class _ThreadJob:
    def __init__(self) -> None:
        self.is_abandoned = False
        self.turn_ends = 0.0
        self._held = ExitStack()

    def run(self, work: Callable[..., T], *arguments: object) -> T:
        _job.set(self)
        self.turn_ends = time.monotonic() + TURN_SECONDS
        with self._held:
            return work(*arguments)

    def end_turn(self) -> None:
        self._held.close()

    def wait_for_turn(self) -> None:
        self.end_turn()
        time.sleep(HANDOVER_SECONDS)
        self._held.enter_context(_turn_of_key[current_caller.get().key_name])
        self._held.enter_context(_turn)
        self.turn_ends = time.monotonic() + TURN_SECONDS


_job: ContextVar[_ThreadJob | None] = ContextVar("job", default=None)


async def on_thread(work: Callable[..., T], *arguments: object) -> T:
    """Run work on a thread. If cancelled, it stops at its next `checkpoint`, and is waited for."""
    job = _ThreadJob()
    future = _threads.submit(copy_context().run, job.run, work, *arguments)
    try:
        return await asyncio.wrap_future(future)
    except asyncio.CancelledError:
        job.is_abandoned = True
        await until_done(future)
        raise


def checkpoint() -> None:
    """Let a long loop yield its turn, or be cancelled. It does nothing outside `on_thread`.

    It may wait for another job, so hold no lock here. Python 3.11's `cached_property` holds one.
    """
    if (job := _job.get()) is not None:
        if not job.is_abandoned and time.monotonic() > job.turn_ends:
            job.wait_for_turn()
        if job.is_abandoned:
            job.end_turn()
            raise asyncio.CancelledError


def checked(items: Iterable[T]) -> Iterator[T]:
    """Yield the items, with a `checkpoint` before each."""
    for item in items:
        checkpoint()
        yield item
