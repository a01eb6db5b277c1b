"""Running coroutines side by side."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Coroutine, Iterable
from contextlib import aclosing
from typing import Any, TypeVar

from speechkit.core.errors import log_unexpected

T = TypeVar("T")
Item = TypeVar("Item")

RECHECK_SECONDS = 0.02


async def cancel_and_wait(tasks: Iterable[asyncio.Task[Any]]) -> None:
    """Cancel tasks and let their clean-up run."""
    tasks = list(tasks)
    for task in tasks:
        _cancel_once(task)
    await asyncio.shield(asyncio.gather(*tasks, return_exceptions=True))


def _cancel_once(task: asyncio.Task[Any]) -> None:
    if not task.cancelling():  # A second cancellation would interrupt the clean-up.
        task.cancel()
    elif not task.done():  # A timeout inside the task takes its own cancellation back.
        task.get_loop().call_later(RECHECK_SECONDS, _cancel_once, task)


async def gather_or_cancel(work: Iterable[Coroutine[Any, Any, T]]) -> list[T]:
    """All results in order. The first failure cancels the rest and is raised as it is."""
    tasks = [asyncio.create_task(item) for item in work]
    try:
        return await asyncio.gather(*tasks)
    finally:
        await cancel_and_wait(tasks)


async def gather_flat(work: Iterable[Coroutine[Any, Any, list[T]]]) -> list[T]:
    """The items of all results in order, with failures as in `gather_or_cancel`."""
    return [item for items in await gather_or_cancel(work) for item in items]


async def in_order(
    items: AsyncGenerator[Item, None],
    work: Callable[[Item, int], Coroutine[Any, Any, T]],
    at_once: int,
) -> AsyncGenerator[T, None]:
    """The results of work on each item and its number. None waits for a later item to come."""
    room = asyncio.Semaphore(at_once)
    started: asyncio.Queue[asyncio.Task[T] | None] = asyncio.Queue()
    running: set[asyncio.Task[Any]] = set()

    async def start_each() -> None:
        number = 0
        try:
            async with aclosing(items):
                async for item in items:
                    await room.acquire()
                    running.add(task := asyncio.create_task(work(item, number)))
                    started.put_nowait(task)
                    number += 1
        finally:
            started.put_nowait(None)

    starter = asyncio.create_task(start_each())
    try:
        while (task := await started.get()) is not None:
            yield await task
            running.discard(task)
            room.release()
        await starter
    finally:
        await cancel_and_wait([starter, *running])


class Signal:
    """Wakes one waiter on the running loop, for a third of the cost of an `asyncio.Event`."""

    def __init__(self) -> None:
        self.loop = asyncio.get_running_loop()
        self._waiter: asyncio.Future[None] | None = None

    def wait(self) -> asyncio.Future[None]:
        """A future for the next `wake`. An earlier one does not count."""
        self._waiter = self.loop.create_future()
        return self._waiter

    def wake(self) -> None:
        if self._waiter is not None and not self._waiter.done():
            self._waiter.set_result(None)


class Tasks:
    """Background tasks that end with their owner. A failure is for whoever awaits the task."""

    def __init__(self) -> None:
        self._running: set[asyncio.Task[Any]] = set()
        self._is_closed = False

    def start(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        self._running.add(task := asyncio.create_task(work))
        task.add_done_callback(self._forget)
        if self._is_closed:
            task.cancel()
        return task

    async def close(self) -> None:
        self._is_closed = True
        await cancel_and_wait(self._running)

    def _forget(self, task: asyncio.Task[Any]) -> None:
        self._running.discard(task)
        if not task.cancelled() and (error := task.exception()):
            log_unexpected(error)
