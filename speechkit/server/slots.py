"""The slots that requests, sockets and conversations hold, and each caller's share of them."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from enum import Enum, auto

from speechkit.core.caller import Caller, current_caller
from speechkit.core.settings import Settings, variable
from speechkit.server.error_replies import RefusedError


class Holder(Enum):
    REQUEST = auto()
    CONTEXT = auto()
    SOCKET = auto()
    CONVERSATION = auto()
    DUB = auto()


class Pool:
    """The slots that one setting limits."""

    def __init__(self, setting: str, noun: str, capacity: Callable[[], int], *holders: Holder):
        self.setting, self.noun, self.capacity, self.holders = setting, noun, capacity, holders


@dataclass(eq=False)
class _Slot:
    caller: Caller
    is_answered: Callable[[], bool] | None
    contexts: int = 0
    """A socket's open contexts. Against its key it counts as these, or as one if it has none."""


_socket: ContextVar[_Slot] = ContextVar("socket")


class Slots:
    def __init__(self, settings: Settings, *pools: Pool) -> None:
        self._pools = {holder: pool for pool in pools for holder in pool.holders}
        self._per_key = settings.max_requests_per_key if settings.needs_key else None
        self._held: dict[Holder, set[_Slot]] = {holder: set() for holder in Holder}

    def count(self, holder: Holder) -> int:
        """How many slots are taken in this holder's pool."""
        return sum(len(self._held[each]) for each in self._pools[holder].holders)

    @contextmanager
    def take(self, holder: Holder, is_answered: Callable[[], bool] | None = None) -> Iterator[None]:
        """Hold a slot for the current caller. An answered request no longer counts against it."""
        self._held[holder].add(slot := _Slot(current_caller.get(), is_answered))
        if holder is Holder.SOCKET:
            _socket.set(slot)
        if socket := _socket.get() if holder is Holder.CONTEXT else None:
            socket.contexts += 1
        try:
            # A first context has its socket's slot, and a dub is a request already.
            if not (holder is Holder.DUB or (socket and socket.contexts == 1)):
                self._check_key(slot.caller)
            self._check_pool(slot.caller, holder)
            yield
        finally:
            if socket:
                socket.contexts -= 1
            self._held[holder].discard(slot)

    def _check_key(self, caller: Caller) -> None:
        if self._per_key is None:
            return
        held = self._by_caller(Holder.REQUEST, Holder.CONVERSATION)
        for socket in self._held[Holder.SOCKET]:
            held[socket.caller] += max(1, socket.contexts)
        what = "requests, contexts and conversations"
        if sum(n for each, n in held.items() if each.key_name == caller.key_name) > self._per_key:
            raise overloaded(f"This key has reached {self._per_key} {what}", "max_requests_per_key")
        if who := caller.over_share(held, self._per_key, is_keys_own=True):
            raise overloaded(f"{who} has its share of its key's {what}", "max_requests_per_key")

    def _check_pool(self, caller: Caller, holder: Holder) -> None:
        pool = self._pools[holder]
        if self.count(holder) > (capacity := pool.capacity()):
            raise overloaded(f"The server has reached {capacity} {pool.noun}", pool.setting)
        if caller.has_share and (
            who := caller.over_share(self._by_caller(*pool.holders), capacity)
        ):
            raise overloaded(f"{who} has its share of the server's {pool.noun}", pool.setting)

    def _by_caller(self, *holders: Holder) -> Counter[Caller]:
        slots = (slot for holder in holders for slot in self._held[holder])
        return Counter(s.caller for s in slots if not (s.is_answered and s.is_answered()))


def overloaded(state: str, setting: str) -> RefusedError:
    return RefusedError("overloaded", f"{state} ({variable(setting)}). Try again shortly.")
