"""One budget of generations across all requests.

An engine's own priorities only order its queue: they never take a seat from a running request.
"""

import asyncio
from collections import OrderedDict, defaultdict
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from speechkit.core.priority import LIVE, NEXT, Priority

LINGER_SECONDS = 0.5
"""Bridges the moment between two parts of a live stream, so that seats do not open and close."""


@dataclass(eq=False)
class _Ticket:
    priority: Priority
    is_seated: asyncio.Event = field(default_factory=asyncio.Event)
    scope: asyncio.Timeout | None = None
    """Set while its work runs. Letting it expire interrupts the work."""


class _Queue:
    """Tickets by priority, and then by how long they have had it."""

    def __init__(self) -> None:
        self._ranks: defaultdict[int, OrderedDict[_Ticket, None]] = defaultdict(OrderedDict)
        self.rank_of: dict[_Ticket, int] = {}

    def __len__(self) -> int:
        return len(self.rank_of)

    @property
    def live(self) -> int:
        return len(self._ranks.get(LIVE, ()))

    @property
    def others(self) -> int:
        return len(self) - self.live

    def add(self, ticket: _Ticket, in_front: bool = False) -> None:
        rank = self.rank_of[ticket] = ticket.priority.value
        self._ranks[rank][ticket] = None
        if in_front:
            self._ranks[rank].move_to_end(ticket, last=False)

    def discard(self, ticket: _Ticket) -> bool:
        if (rank := self.rank_of.pop(ticket, None)) is None:
            return False
        del self._ranks[rank][ticket]
        if not self._ranks[rank]:
            del self._ranks[rank]
        return True

    def first(self, live: bool) -> _Ticket:
        rank = LIVE if live else min(self._ranks.keys() - {LIVE})
        return next(iter(self._ranks[rank]))

    def last(self, live: bool) -> _Ticket:
        return next(reversed(self._ranks[LIVE if live else max(self._ranks)]))


class Seats:
    """Live streams may take all `total` seats. Other work has them all while nobody is listening,
    and otherwise fills the batch only up to `paced`. It always has one seat, if need be an extra.
    """

    def __init__(self, total: int, paced: int) -> None:
        self.total = total
        self.paced = min(paced, total)
        self._waiting, self._seated = _Queue(), _Queue()
        self._leaving: set[_Ticket] = set()
        self._lingering: asyncio.TimerHandle | None = None

    async def run(self, priority: Priority, work: Callable[[], Awaitable[None]]) -> None:
        """Do the work in a seat. If it has to give way it is cancelled, and later called again."""
        ticket = _Ticket(priority)
        priority.on_change = lambda: self._rerank(ticket)
        self._waiting.add(ticket)
        try:
            while not await self._sit(ticket, work):
                pass
        finally:
            priority.on_change = None
            self._waiting.discard(ticket)
            if self._seated.discard(ticket) and priority.value == LIVE:
                self._linger()
            self._settle()

    async def _sit(self, ticket: _Ticket, work: Callable[[], Awaitable[None]]) -> bool:
        """Whether the work came to its end."""
        self._settle()
        while not ticket.is_seated.is_set():
            await ticket.is_seated.wait()
        scope = ticket.scope = asyncio.timeout(None)
        try:
            async with scope:
                await work()
        except TimeoutError:
            if not scope.expired():
                raise
            return False
        finally:
            ticket.scope = None
            self._leaving.discard(ticket)
        return True

    def _settle(self) -> None:
        waiting, seated = self._waiting, self._seated
        live = min(self.total, seated.live + waiting.live)
        room = max(1, self.paced - live) if live or self._lingering else self.total
        while seated.live > live:
            self._unseat(seated.last(live=True))
        while seated.others > room:
            self._unseat(seated.last(live=False))
        if self._leaving:
            return  # Each settles again, once it has left the engine.
        while seated.live < live:
            self._seat(waiting.first(live=True))
        while waiting.others and seated.others < room:
            self._seat(waiting.first(live=False))
        # Giving way costs a little work, so among look-ahead parts nobody does.
        if waiting.others and waiting.first(live=False).priority.value == NEXT:
            furthest = seated.last(live=False)
            if furthest.priority.value > NEXT:
                self._unseat(furthest)
                self._settle()

    def _seat(self, ticket: _Ticket) -> None:
        self._waiting.discard(ticket)
        self._seated.add(ticket)
        ticket.is_seated.set()

    def _unseat(self, ticket: _Ticket) -> None:
        self._seated.discard(ticket)
        self._waiting.add(ticket, in_front=True)
        ticket.is_seated.clear()
        if ticket.scope is not None:
            self._leaving.add(ticket)
            ticket.scope.reschedule(0)

    def _rerank(self, ticket: _Ticket) -> None:
        queue = self._seated if ticket.is_seated.is_set() else self._waiting
        # Most moves are among look-ahead parts, and give nobody a seat.
        matters = min(queue.rank_of[ticket], ticket.priority.value) <= NEXT
        queue.discard(ticket)
        queue.add(ticket)
        if matters:
            self._settle()

    def _linger(self) -> None:
        def end() -> None:
            self._lingering = None
            self._settle()

        if self._lingering is not None:
            self._lingering.cancel()
        self._lingering = asyncio.get_running_loop().call_later(LINGER_SECONDS, end)
