"""What a request has running on threads and on other loops, so that it can outlast all of it."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from typing import Any, ParamSpec, TypeAlias, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

Running: TypeAlias = dict[Future[Any], Callable[[], object]]
"""Futures that are done when their work has really ended, each with what asks it to stop."""

_running: ContextVar[Running | None] = ContextVar("running", default=None)


@contextmanager
def new_request() -> Iterator[None]:
    token = _running.set({})
    try:
        yield
    finally:
        _running.reset(token)


def count_work(ended: Future[Any], stop: Callable[[], object] = lambda: None) -> None:
    """Count this as work of the current request, if there is one."""
    if (running := _running.get()) is not None:
        running[ended] = stop
        ended.add_done_callback(running.pop)


@asynccontextmanager
async def outlasting_work() -> AsyncIterator[None]:
    """On exit, stop the request's work and wait for it, so that what it uses can be freed."""
    running = _running.get()
    try:
        yield
    finally:
        while running and (left := running.copy()):
            for stop in left.values():
                stop()
            await asyncio.gather(*map(until_done, left))


async def until_done(future: Future[Any]) -> None:
    """Wait for the future. Unlike `wrap_future`, this never raises its error or cancels it."""
    done: Future[None] = Future()
    done.set_running_or_notify_cancel()
    future.add_done_callback(lambda _: done.set_result(None))
    await asyncio.wrap_future(done)


class CountedThreads(ThreadPoolExecutor):
    """A thread pool whose jobs count as the work of the request that submits them."""

    def submit(self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        count_work(future := super().submit(fn, *args, **kwargs))
        return future
