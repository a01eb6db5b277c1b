"""The loop thread that pipelines run on, and the way to it from threads and other loops."""

import asyncio
import concurrent.futures
import threading
from collections import deque
from collections.abc import AsyncGenerator, Coroutine
from contextlib import aclosing, suppress
from typing import Any, Generic, Self, TypeVar

from speechkit.core.errors import EngineError

T = TypeVar("T")

STREAM_BUFFER_ITEMS = 8
CLOSED = "SpeechKit has been closed."


class Bridge:
    """Owns an event loop. Giving up on a call, in any way, cancels it on the loop."""

    def __init__(self) -> None:
        self.loop = asyncio.new_event_loop()
        self._closed = False
        self._lock = threading.Lock()
        self._thread = threading.Thread(
            target=self.loop.run_forever, name="speechkit-loop", daemon=True
        )
        self._thread.start()

    def call(self, work: Coroutine[Any, Any, T]) -> T:
        future = self._submit(work)
        try:
            return future.result()
        except concurrent.futures.CancelledError:
            raise EngineError(CLOSED) from None
        finally:
            future.cancel()

    async def acall(self, work: Coroutine[Any, Any, T]) -> T:
        try:
            return await asyncio.wrap_future(self._submit(work))
        except asyncio.CancelledError:
            caller = asyncio.current_task()
            if self._closed and caller is not None and not caller.cancelling():
                raise EngineError(CLOSED) from None
            raise

    def stream(self, source: AsyncGenerator[T, None]) -> "Stream[T]":
        return Stream(self, source)

    def close(self) -> None:
        with self._lock:
            if self._closed:
                return
            self._closed = True
        asyncio.run_coroutine_threadsafe(self._cancel_all(), self.loop).result()
        self.loop.call_soon_threadsafe(self.loop.stop)
        self._thread.join()
        self.loop.close()

    def _submit(self, work: Coroutine[Any, Any, T]) -> concurrent.futures.Future[T]:
        with self._lock:
            if self._closed:
                work.close()
                raise EngineError(CLOSED)
            return asyncio.run_coroutine_threadsafe(work, self.loop)

    async def _cancel_all(self) -> None:
        tasks = asyncio.all_tasks() - {asyncio.current_task()}
        for task in tasks:
            task.cancel()
        if tasks:
            await asyncio.wait(tasks, timeout=10)


class _Pump(Generic[T]):
    """The loop's side of a stream: runs the source a bounded way ahead of the reader."""

    def __init__(self, source: AsyncGenerator[T, None]) -> None:
        self._source = source
        self._items: asyncio.Queue[T] = asyncio.Queue(STREAM_BUFFER_ITEMS)
        self._changed = asyncio.Event()
        self._task: asyncio.Task[None] | None = None

    async def take(self) -> list[T]:
        """All that is ready, which is nothing only at the end."""
        if self._task is None:
            self._task = asyncio.create_task(self._fill())
            self._task.add_done_callback(self._ended)
        while self._items.empty() and not self._task.done():
            self._changed.clear()
            await self._changed.wait()
        if self._items.empty() and not self._task.cancelled():
            self._task.result()
        return [self._items.get_nowait() for _ in range(self._items.qsize())]

    def cancel(self) -> None:
        if self._task is not None:
            self._task.cancel()

    async def _fill(self) -> None:
        async with aclosing(self._source) as source:
            async for item in source:
                await self._items.put(item)
                self._changed.set()

    def _ended(self, task: asyncio.Task[None]) -> None:
        if not task.cancelled():
            task.exception()  # A reader that has left need not be told.
        self._changed.set()


class Stream(Generic[T]):
    """Items from the loop, for `for` or `async for`. Closing or dropping it cancels the work."""

    def __init__(self, bridge: Bridge, source: AsyncGenerator[T, None]) -> None:
        self._bridge = bridge
        self._pump = _Pump(source)
        self._ready: deque[T] = deque()
        self._closed = False

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> T:
        if not self._ready and not self._closed:
            self._ready.extend(self._bridge.call(self._pump.take()))
        if not self._ready:
            raise StopIteration
        return self._ready.popleft()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> T:
        if not self._ready and not self._closed:
            self._ready.extend(await self._bridge.acall(self._pump.take()))
        if not self._ready:
            raise StopAsyncIteration
        return self._ready.popleft()

    def close(self) -> None:
        self._closed = True
        self._ready.clear()
        with suppress(RuntimeError):  # The loop has closed, and cancelled the work itself.
            self._bridge.loop.call_soon_threadsafe(self._pump.cancel)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __del__(self) -> None:
        self.close()
