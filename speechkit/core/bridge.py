"""The loop thread that tasks run on, and the way to it from threads and other loops."""

import asyncio
import concurrent.futures
import sys
import threading
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Coroutine, Iterator
from contextlib import aclosing, suppress
from functools import partial
from typing import Any, Generic, Self, TypeVar

from speechkit.core.errors import EngineError
from speechkit.core.request_work import CountedThreads, count_work
from speechkit.core.tasks import Signal

if sys.platform == "win32":
    from asyncio import new_event_loop
else:  # With hundreds of streams, asyncio's own loop would take a third of our time.
    from uvloop import new_event_loop

T = TypeVar("T")

STREAM_BUFFER_ITEMS = 8
CLOSED = "SpeechKit has been closed."
_ENDED: concurrent.futures.Future[None] = concurrent.futures.Future()
_ENDED.cancel()


class Bridge:
    """Owns an event loop. Giving up on a call, in any way, cancels it on the loop."""

    def __init__(self) -> None:
        self.loop: asyncio.AbstractEventLoop = new_event_loop()
        self.loop.set_default_executor(CountedThreads(thread_name_prefix="speechkit"))
        self._closed = False
        self._lock = threading.Lock()
        self._thread = threading.Thread(
            target=self.loop.run_forever, name="speechkit-loop", daemon=True
        )
        self._thread.start()

    def call(self, work: Coroutine[Any, Any, T]) -> T:
        future = self.submit(work)
        try:
            return future.result()
        except concurrent.futures.CancelledError:
            raise EngineError(CLOSED) from None
        finally:
            future.cancel()

    async def acall(self, work: Coroutine[Any, Any, T]) -> T:
        try:
            return await asyncio.wrap_future(self.submit(work))
        except asyncio.CancelledError:
            caller = asyncio.current_task()
            if self._closed and caller is not None and not caller.cancelling():
                raise EngineError(CLOSED) from None
            raise

    def close(self) -> None:
        with self._lock:
            if self._closed:
                return
            self._closed = True
        asyncio.run_coroutine_threadsafe(self._cancel_all(), self.loop).result()
        self.loop.call_soon_threadsafe(self.loop.stop)
        self._thread.join()
        self.loop.close()

    def submit(self, work: Coroutine[Any, Any, T]) -> concurrent.futures.Future[T]:
        result: concurrent.futures.Future[T] = concurrent.futures.Future()
        # A cancelled result is done at once, though its task has yet to clean up.
        ended: concurrent.futures.Future[None] = concurrent.futures.Future()
        with self._lock:
            if self._closed:
                work.close()
                raise EngineError(CLOSED)
            self.loop.call_soon_threadsafe(self._start, work, result, ended)
        count_work(ended, result.cancel)
        return result

    def _start(
        self,
        work: Coroutine[Any, Any, T],
        result: concurrent.futures.Future[T],
        ended: concurrent.futures.Future[None],
    ) -> None:
        """Run the work as a task. `run_coroutine_threadsafe` gives no way to wait for its end."""

        def finish(task: asyncio.Task[T]) -> None:
            ended.set_result(None)
            if task.cancelled():
                result.cancel()
            error = None if task.cancelled() else task.exception()
            if not result.set_running_or_notify_cancel():
                return
            if error is None:
                result.set_result(task.result())
            else:
                result.set_exception(error)

        def pass_on_cancel(done: concurrent.futures.Future[T]) -> None:
            if done.cancelled() and not task.done():
                with suppress(RuntimeError):  # The loop has closed.
                    self.loop.call_soon_threadsafe(task.cancel)

        task = self.loop.create_task(work)
        task.add_done_callback(finish)
        result.add_done_callback(pass_on_cancel)

    async def _cancel_all(self) -> None:
        tasks = asyncio.all_tasks() - {asyncio.current_task()}
        for task in tasks:
            task.cancel()
        if tasks:
            await asyncio.wait(tasks, timeout=10)


class OtherLoop:
    """A running loop that someone else owns, on which a `Stream`'s source can run."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.loop = loop

    def submit(self, work: Coroutine[Any, Any, T]) -> concurrent.futures.Future[T]:
        return asyncio.run_coroutine_threadsafe(work, self.loop)


class _Prefetcher(Generic[T]):
    """Runs the source on the loop, a bounded way ahead of a reader on another thread.

    A chunk costs one wake-up and no task, which counts at thousands of chunks a second.
    """

    def __init__(self, bridge: Bridge | OtherLoop, source: AsyncGenerator[T, None]) -> None:
        self._bridge = bridge
        self._source = source
        self._lock = threading.RLock()  # The garbage collector may close a stream at any point.
        self._items: list[T] = []
        self._room = asyncio.Event()
        self._run: concurrent.futures.Future[None] | None = None
        self._wake_reader: Callable[[], object] | None = None

    def take(self, wake: Callable[[], object]) -> list[T] | None:
        """All that is ready, which is nothing only at the end. None means: wait for `wake`."""
        if self._run is None:
            self._run = self._bridge.submit(self._fill())
            self._run.add_done_callback(lambda _: self._notify())
        with self._lock:
            items, self._items = self._items, []
            if not items and not self._run.done():
                self._wake_reader = wake
                return None
        if len(items) >= STREAM_BUFFER_ITEMS:
            with suppress(RuntimeError):  # The loop has closed; the next call says so.
                self._bridge.loop.call_soon_threadsafe(self._room.set)
        if not items:
            if self._run.cancelled():
                raise EngineError(CLOSED)
            self._run.result()
        return items

    def cancel(self) -> None:
        if self._run is not None:
            self._run.cancel()
            # The run's callback and its traceback hold this object, which would make a cycle.
            self._run = _ENDED

    async def _fill(self) -> None:
        async with aclosing(self._source) as source:
            async for item in source:
                with self._lock:
                    self._items.append(item)
                    is_full = len(self._items) >= STREAM_BUFFER_ITEMS
                self._notify()
                if is_full:
                    self._room.clear()
                    await self._room.wait()

    def _notify(self) -> None:
        with self._lock:
            wake, self._wake_reader = self._wake_reader, None
        if wake is not None:
            with suppress(RuntimeError):  # The reader's loop has closed.
                wake()


class Stream(Iterator[T], AsyncIterator[T]):
    """Items from the loop, for `for` or `async for`. Closing or dropping it cancels the work."""

    def __init__(self, bridge: Bridge | OtherLoop, source: AsyncGenerator[T, None]) -> None:
        self._prefetcher = _Prefetcher(bridge, source)
        self._ready: deque[T] = deque()
        self._closed = False

    def __next__(self) -> T:
        while not self._ready:
            woken = threading.Event()
            if self._closed or (items := self._prefetcher.take(woken.set)) == []:
                raise StopIteration
            if items is None:
                woken.wait()
            else:
                self._ready.extend(items)
        return self._ready.popleft()

    async def __anext__(self) -> T:
        while not self._ready:
            woken = Signal()
            wake = partial(woken.loop.call_soon_threadsafe, woken.wake)
            if self._closed or (items := self._prefetcher.take(wake)) == []:
                raise StopAsyncIteration
            if items is None:
                await woken.wait()
            else:
                self._ready.extend(items)
        return self._ready.popleft()

    def close(self) -> None:
        self._closed = True
        self._ready.clear()
        self._prefetcher.cancel()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __del__(self) -> None:
        self.close()


async def pulled(
    home: Bridge | OtherLoop, source: AsyncGenerator[T, None]
) -> AsyncGenerator[T, None]:
    """The items of a source that runs on another loop."""
    with Stream(home, source) as stream:
        async for item in stream:
            yield item
