"""Admission control: one limit on generations across all requests.

An engine's own priorities only order its queue: they never preempt a running request.
"""

import asyncio
from collections import OrderedDict, defaultdict
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from speechkit.core.priority import LIVE, NEXT, Priority

LINGER_SECONDS = 0.5
"""Covers the moment between two parts of a live stream, so that the limit does not flap."""


@dataclass(eq=False)
class _Job:
    priority: Priority
    is_admitted: asyncio.Event = field(default_factory=asyncio.Event)
    scope: asyncio.Timeout | None = None
    """Set while its work runs. Letting it expire interrupts the work."""


class _Queue:
    """Jobs by priority, and then by how long they have had it."""

    def __init__(self) -> None:
        self._ranks: defaultdict[int, OrderedDict[_Job, None]] = defaultdict(OrderedDict)
        self.rank_of: dict[_Job, int] = {}

    def __len__(self) -> int:
        return len(self.rank_of)

    @property
    def live(self) -> int:
        return len(self._ranks.get(LIVE, ()))

    @property
    def others(self) -> int:
        return len(self) - self.live

    def add(self, job: _Job, in_front: bool = False) -> None:
        rank = self.rank_of[job] = job.priority.value
        self._ranks[rank][job] = None
        if in_front:
            self._ranks[rank].move_to_end(job, last=False)

    def discard(self, job: _Job) -> bool:
        if (rank := self.rank_of.pop(job, None)) is None:
            return False
        del self._ranks[rank][job]
        if not self._ranks[rank]:
            del self._ranks[rank]
        return True

    def first(self, live: bool) -> _Job:
        rank = LIVE if live else min(self._ranks.keys() - {LIVE})
        return next(iter(self._ranks[rank]))

    def last(self, live: bool) -> _Job:
        return next(reversed(self._ranks[LIVE if live else max(self._ranks)]))


class AdmissionControl:
    """Live streams may take all `total` permits. Other work has them all while nobody listens,
    and otherwise fills the batch only up to `paced`. It always has one, if need be an extra.
    """

    def __init__(self, total: int, paced: int) -> None:
        self.total = total
        self.paced = min(paced, total)
        self._waiting, self._admitted = _Queue(), _Queue()
        self._leaving: set[_Job] = set()
        self._lingering: asyncio.TimerHandle | None = None

    async def run(self, priority: Priority, work: Callable[[], Awaitable[None]]) -> None:
        """Do the work once admitted. If it is preempted it is cancelled, and later called again."""
        job = _Job(priority)
        priority.on_change = lambda: self._rerank(job)
        self._waiting.add(job)
        try:
            while not await self._attempt(job, work):
                pass
        finally:
            priority.on_change = None
            self._waiting.discard(job)
            if self._admitted.discard(job) and priority.value == LIVE:
                self._linger()
            self._settle()

    async def _attempt(self, job: _Job, work: Callable[[], Awaitable[None]]) -> bool:
        """Whether the work came to its end."""
        self._settle()
        while not job.is_admitted.is_set():
            await job.is_admitted.wait()
        scope = job.scope = asyncio.timeout(None)
        try:
            async with scope:
                await work()
        except TimeoutError:
            if not scope.expired():
                raise
            return False
        finally:
            job.scope = None
            self._leaving.discard(job)
        return True

    def _settle(self) -> None:
        waiting, admitted = self._waiting, self._admitted
        live = min(self.total, admitted.live + waiting.live)
        room = max(1, self.paced - live) if live or self._lingering else self.total
        while admitted.live > live:
            self._preempt(admitted.last(live=True))
        while admitted.others > room:
            self._preempt(admitted.last(live=False))
        if self._leaving:
            return  # Each settles again, once it has left the engine.
        while admitted.live < live:
            self._admit(waiting.first(live=True))
        while waiting.others and admitted.others < room:
            self._admit(waiting.first(live=False))
        # Giving way costs a little work, so among look-ahead parts nobody does.
        if waiting.others and waiting.first(live=False).priority.value == NEXT:
            furthest = admitted.last(live=False)
            if furthest.priority.value > NEXT:
                self._preempt(furthest)
                self._settle()

    def _admit(self, job: _Job) -> None:
        self._waiting.discard(job)
        self._admitted.add(job)
        job.is_admitted.set()

    def _preempt(self, job: _Job) -> None:
        self._admitted.discard(job)
        self._waiting.add(job, in_front=True)
        job.is_admitted.clear()
        if job.scope is not None:
            self._leaving.add(job)
            job.scope.reschedule(0)

    def _rerank(self, job: _Job) -> None:
        queue = self._admitted if job.is_admitted.is_set() else self._waiting
        # Most moves are among look-ahead parts, and admit nobody.
        matters = min(queue.rank_of[job], job.priority.value) <= NEXT
        queue.discard(job)
        queue.add(job)
        if matters:
            self._settle()

    def _linger(self) -> None:
        def end() -> None:
            self._lingering = None
            self._settle()

        if self._lingering is not None:
            self._lingering.cancel()
        self._lingering = asyncio.get_running_loop().call_later(LINGER_SECONDS, end)
