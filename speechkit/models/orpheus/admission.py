"""Admission control: one limit on generations across all requests.

An engine's own priorities only order its queue: they never preempt a running request.
"""

import asyncio
import math
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache

from speechkit.core.caller import Caller, current_caller
from speechkit.core.errors import SpeechKitError
from speechkit.core.priority import LIVE, NEXT, PlaybackState, Priority
from speechkit.core.settings import variable
from speechkit.models.orpheus.step_timer import StepTimer

PLAYING = LIVE - 1
"""The rank of a live part whose stream is playing already."""
PACED_SHARE = 2 / 3
"""The share of the capacity up to which other work fills the batch.

In a smaller batch live parts end sooner, which leaves room for a burst.
"""
SLOW_DEVICE_BATCH = 16
"""The batch that other work may fill where no batch is in real time.

There, a stream's own look-ahead is what lets it keep up. On a GPU, this many make a step a quarter
longer than one does.
"""
LINGER_SECONDS = 0.5
"""How long a live part counts after its end, so that the limit does not flap between parts."""


@dataclass(eq=False)
class QueuedPart:
    priority: Priority
    is_admitted: asyncio.Event = field(default_factory=asyncio.Event)
    scope: asyncio.Timeout | None = None
    """Set while its work runs. Letting it expire interrupts the work."""
    caller: Caller = field(default_factory=current_caller.get)

    @property
    def rank(self) -> int:
        is_playing = self.priority.value == LIVE and self.priority.state is PlaybackState.PLAYING
        return PLAYING if is_playing else self.priority.value

    @property
    def may_be_refused(self) -> bool:
        return self.priority.value == LIVE and self.priority.state is PlaybackState.NEW


class _Queue:
    """Jobs by rank. Within one the callers take turns, each with its oldest job."""

    def __init__(self) -> None:
        self._ranks: defaultdict[int, dict[Caller, OrderedDict[QueuedPart, None]]] = defaultdict(
            dict
        )
        self.rank_of: dict[QueuedPart, int] = {}
        self._sizes: Counter[int] = Counter()

    def __len__(self) -> int:
        return len(self.rank_of)

    @property
    def playing(self) -> int:
        return self._sizes[PLAYING]

    @property
    def live(self) -> int:
        return self.playing + self._sizes[LIVE]

    @property
    def others(self) -> int:
        return len(self) - self.live

    def live_by_caller(self) -> Counter[Caller]:
        return Counter(job.caller for job, rank in self.rank_of.items() if rank <= LIVE)

    def add(self, job: QueuedPart, in_front: bool = False) -> None:
        rank = self.rank_of[job] = job.rank
        self._sizes[rank] += 1
        (jobs := self._ranks[rank].setdefault(job.caller, OrderedDict()))[job] = None
        jobs.move_to_end(job, last=not in_front)

    def discard(self, job: QueuedPart) -> bool:
        if (rank := self.rank_of.pop(job, None)) is None:
            return False
        self._sizes[rank] -= 1
        del (jobs := self._ranks[rank].pop(job.caller))[job]
        if jobs:  # Its caller goes to the back.
            self._ranks[rank][job.caller] = jobs
        elif not self._ranks[rank]:
            del self._ranks[rank], self._sizes[rank]
        return True

    def first_of_each_caller(self, live: bool) -> Iterator[QueuedPart]:
        """Each caller's first job in the best rank."""
        return (next(iter(jobs)) for jobs in self._ranks[min(self._ranks_of(live))].values())

    def last(self, live: bool) -> QueuedPart:
        """The newest job in the worst rank, from the caller who has the most there."""
        jobs = max(self._ranks[max(self._ranks_of(live))].values(), key=len)
        return next(reversed(jobs))

    def _ranks_of(self, live: bool) -> Iterator[int]:
        return (rank for rank in self._ranks if (rank <= LIVE) == live)


class AdmissionControl:
    """Streams that are playing may take all `total` permits, and new ones fill up to the capacity.

    Other work has all the permits while nobody listens, and otherwise fills the batch only up to
    the paced size. It always has one, if need be an extra.
    """

    def __init__(
        self,
        total: int,
        paced: int = SLOW_DEVICE_BATCH,
        timer: StepTimer | None = None,
        max_wait_seconds: float = math.inf,
    ) -> None:
        """`paced` holds while the timer finds no batch in real time."""
        self.total = total
        self.timer = timer
        self._slow_paced = min(paced, total)
        self._max_wait_seconds = max_wait_seconds
        self._waiting, self._admitted = _Queue(), _Queue()
        self._leaving: set[QueuedPart] = set()
        self._lingering: asyncio.TimerHandle | None = None

    @property
    def capacity(self) -> int:
        """How many streams keep up with their listeners. With 0, nobody is refused."""
        return min(self.total, self.timer.capacity) if self.timer else 0

    @property
    def batch(self) -> int:
        return len(self._admitted)

    def note_steps(self, seconds: float, steps: int, batch: float) -> None:
        if self.timer is not None and self.timer.note(seconds, steps, batch):
            self._rebalance()

    @contextmanager
    def job(self, priority: Priority) -> Iterator[QueuedPart]:
        """Gives a job, which waits for a permit or holds one until the `with` ends."""
        job = QueuedPart(priority)
        priority.on_change = lambda: self._rerank(job)
        self._waiting.add(job)
        try:
            yield job
        finally:
            priority.on_change = None
            self._waiting.discard(job)
            if self._admitted.discard(job) and priority.value == LIVE:
                self._linger()
            self._rebalance()

    async def run(self, job: QueuedPart, work: Callable[[], Awaitable[None]]) -> None:
        """Do the work once admitted. If it is preempted it is cancelled, and later called again."""
        while not await self._attempt(job, work):
            pass

    async def _attempt(self, job: QueuedPart, work: Callable[[], Awaitable[None]]) -> bool:
        """Whether the work came to its end."""
        self._rebalance()
        if job.may_be_refused and not job.is_admitted.is_set():
            await self._wait_briefly(job)
        while not job.is_admitted.is_set():
            await job.is_admitted.wait()
        job.scope = asyncio.timeout(None)  # As a local, it would tie a cycle through a traceback.
        try:
            async with job.scope:
                await work()
        except TimeoutError:
            if not job.scope.expired():
                raise
            return False
        finally:
            job.scope = None
            self._leaving.discard(job)
        return True

    async def _wait_briefly(self, job: QueuedPart) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(self._max_wait_seconds):
                await job.is_admitted.wait()
        if self.capacity and job.may_be_refused and not job.is_admitted.is_set():
            who = self._past_share(job, self._admitted.live_by_caller)
            lacking = f"none of {who.lower()}'s share" if who else "no place"
            raise SpeechKitError(
                f"The engine keeps {self.capacity} streams in real time, and {lacking} came free "
                f"in {self._max_wait_seconds:g} s ({variable('max_stream_wait_seconds')}). "
                "Try again shortly.",
                code="overloaded",
            )

    def _past_share(self, job: QueuedPart, live: Callable[[], Counter[Caller]]) -> str | None:
        """Who would pass their share of the capacity if the job started, or None.

        Streams that play keep their permits, so one caller must not start them all.
        """
        if job.rank == PLAYING or not (job.caller.has_share and (capacity := self.capacity)):
            return None
        (held := live().copy())[job.caller] += 1
        return job.caller.over_share(held, capacity)

    def _next_live(self) -> QueuedPart | None:
        live = cache(self._admitted.live_by_caller)
        jobs = self._waiting.first_of_each_caller(live=True)
        return next((job for job in jobs if not self._past_share(job, live)), None)

    def _limits(self) -> tuple[int, int]:
        """The batches up to which new streams and other work may enter."""
        if not (self.timer and (capacity := self.capacity)):
            return self.total, self._slow_paced
        others = 1 if self._admitted.others or self._waiting.others else 0
        # Other work's one permit slows the step too. It is no loss where permits are the limit.
        in_real_time = min(self.timer.capacity - others, self.timer.largest_safe_batch)
        return max(1, in_real_time), min(capacity, int(PACED_SHARE * self.timer.capacity))

    def _rebalance(self) -> None:
        waiting, admitted = self._waiting, self._admitted
        open_to_new, paced = self._limits()
        live = min(open_to_new, admitted.live + waiting.live)
        live = min(self.total, max(live, admitted.live + waiting.playing))
        room = max(1, paced - live) if live or self._lingering else self.total
        while admitted.live > live:
            self._preempt(admitted.last(live=True))
        while admitted.others > room:
            self._preempt(admitted.last(live=False))
        if self._leaving:
            return  # Each rebalances again, once it has left the engine.
        while admitted.live < live and (job := self._next_live()):
            self._admit(job)
        while waiting.others and admitted.others < room:
            self._admit(next(waiting.first_of_each_caller(live=False)))
        # Giving way costs a little work, so among look-ahead parts nobody does.
        if waiting.others and next(waiting.first_of_each_caller(live=False)).priority.value == NEXT:
            furthest = admitted.last(live=False)
            if furthest.priority.value > NEXT:
                self._preempt(furthest)
                self._rebalance()

    def _admit(self, job: QueuedPart) -> None:
        self._waiting.discard(job)
        self._admitted.add(job)
        job.is_admitted.set()

    def _preempt(self, job: QueuedPart) -> None:
        self._admitted.discard(job)
        self._waiting.add(job, in_front=True)
        job.is_admitted.clear()
        if job.scope is not None:
            self._leaving.add(job)
            job.scope.reschedule(0)

    def _rerank(self, job: QueuedPart) -> None:
        queue = self._admitted if job.is_admitted.is_set() else self._waiting
        # Most moves are among look-ahead parts, and admit nobody.
        matters = min(queue.rank_of[job], job.priority.value) <= NEXT
        queue.discard(job)
        queue.add(job)
        if matters:
            self._rebalance()

    def _linger(self) -> None:
        def end() -> None:
            self._lingering = None
            self._rebalance()

        if self._lingering is not None:
            self._lingering.cancel()
        self._lingering = asyncio.get_running_loop().call_later(LINGER_SECONDS, end)
