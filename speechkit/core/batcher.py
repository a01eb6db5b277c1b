"""Runs an engine's blocking work on its own thread, batching the calls that wait."""

import asyncio
import heapq
import itertools
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, TypeVar

from speechkit.core.caller import Caller, current_caller
from speechkit.core.errors import EngineError

Item = TypeVar("Item")
Result = TypeVar("Result")

_unanswered: Counter[asyncio.AbstractEventLoop] = Counter()
"""Each loop changes only its own count."""


def jobs_in_process() -> int:
    """Count the running and waiting jobs of all engines together, since they share the cores."""
    # A loop that was stopped in mid-job never takes its count back.
    return sum(count for loop, count in dict(_unanswered).items() if loop.is_running())


class _BatchJob(NamedTuple):
    """A queued item. No two have the same arrival, so a comparison ends there."""

    priority: float
    turn: int
    arrival: int
    kind: Hashable
    item: Any
    future: asyncio.Future[Any]


@dataclass(slots=True)
class _Turns:
    """Round-robin among callers at one priority, so that one's backlog holds up nobody else."""

    waiting: int = 0
    current: int = 0
    latest: dict[Caller, int] = field(default_factory=dict)

    def join(self, caller: Caller) -> int:
        self.waiting += 1
        turn = self.latest[caller] = max(self.current, self.latest.get(caller, 0)) + 1
        return turn

    def leave(self, turn: int) -> None:
        self.waiting -= 1
        self.current = max(self.current, turn)
        if len(self.latest) > 2 * self.waiting + 1:  # The queue may never be empty.
            self.latest = {each: n for each, n in self.latest.items() if n > self.current}


class Batcher(Generic[Item, Result]):
    """Takes the most urgent job, and with it up to `size` waiting jobs of the same kind.

    It never waits for a batch to fill: batches form in one turn of the callers' loop, and while
    the thread is busy.
    """

    def __init__(
        self,
        name: str,
        run: Callable[[list[Item]], Sequence[Result]],
        size: int = 1,
        threads: int = 1,
    ) -> None:
        self._run = run
        self._size = size
        self._waiting: list[_BatchJob] = []
        self._turns: defaultdict[float, _Turns] = defaultdict(_Turns)
        self._arrivals = itertools.count()
        self._lock = threading.Lock()
        self._changed = threading.Condition(self._lock)
        self._waking: set[asyncio.AbstractEventLoop] = set()
        self._closed = False
        self._threads = [
            threading.Thread(target=self._work, name=f"speechkit-{name}", daemon=True)
            for _ in range(threads)
        ]
        for thread in self._threads:
            thread.start()

    async def submit(self, item: Item, priority: float = 0, kind: Hashable = None) -> Result:
        """The item's result. A lower priority goes first; a cancelled job is not run."""
        loop = asyncio.get_running_loop()
        future: asyncio.Future[Result] = loop.create_future()
        with self._lock:
            if self._closed:
                raise EngineError("The engine has been closed.")
            turn, arrival = self._turns[priority].join(current_caller.get()), next(self._arrivals)
            heapq.heappush(self._waiting, _BatchJob(priority, turn, arrival, kind, item, future))
        if loop not in self._waking:
            self._waking.add(loop)
            loop.call_soon(self._wake, loop)
        _unanswered[loop] += 1
        try:
            return await future
        finally:
            _unanswered[loop] -= 1
            if not _unanswered[loop]:
                del _unanswered[loop]

    def close(self) -> None:
        with self._changed:
            self._closed = True
            _deliver([(job, EngineError("The engine has been closed.")) for job in self._waiting])
            self._waiting.clear()
            self._changed.notify_all()
        for thread in self._threads:
            thread.join()

    def _wake(self, loop: asyncio.AbstractEventLoop) -> None:
        self._waking.discard(loop)
        with self._changed:
            self._changed.notify_all()

    def _work(self) -> None:
        while (batch := self._next_batch()) is not None:
            if batch:
                self._answer(batch)

    def _next_batch(self) -> list[_BatchJob] | None:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._closed)
            if self._closed:
                return None
            kind = self._waiting[0].kind
            batch: list[_BatchJob] = []
            others = []
            while self._waiting and len(batch) < self._size:
                job = heapq.heappop(self._waiting)
                if job.kind != kind:
                    others.append(job)
                    continue
                (turns := self._turns[job.priority]).leave(job.turn)
                if not turns.waiting:
                    del self._turns[job.priority]
                if not job.future.cancelled():
                    batch.append(job)
            for job in others:
                heapq.heappush(self._waiting, job)
            return batch

    def _answer(self, batch: list[_BatchJob]) -> None:
        try:
            answers = list(zip(batch, self._run([job.item for job in batch]), strict=True))
        except Exception as error:
            if len(batch) == 1:
                _deliver([(batch[0], error)])
                return
        else:
            _deliver(answers)
            return
        # One bad item, or a batch too large for the memory, must not fail the other callers.
        for job in batch:
            self._answer([job])


def _deliver(outcomes: Sequence[tuple[_BatchJob, object]]) -> None:
    """Hand each job its result or its exception, waking each loop once for the whole batch."""

    def set_outcomes(loop: asyncio.AbstractEventLoop) -> None:
        for job, outcome in outcomes:
            if job.future.get_loop() is not loop or job.future.cancelled():
                continue
            if isinstance(outcome, Exception):
                job.future.set_exception(outcome)
            else:
                job.future.set_result(outcome)

    for loop in {job.future.get_loop() for job, _ in outcomes}:
        with suppress(RuntimeError):  # That loop has closed, with its callers.
            loop.call_soon_threadsafe(set_outcomes, loop)
