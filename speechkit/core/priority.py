"""How soon a part of a text is needed."""

from collections.abc import Callable
from enum import Enum, auto

LIVE = 0
"""Someone is listening to the part as it is made."""
NEXT = 1
"""It is the next that its caller needs. Each part that lies further ahead has one more."""
SPARE = 1_000_000
"""It may as well be left undone."""


class Listener(Enum):
    """Who waits for a live part, which decides its fate when the engine is full."""

    NEW = auto()
    """Nothing has been sent, so the request can still be refused."""
    WAITING = auto()
    """It is silent for now, so it can wait. A refusal would lose words."""
    PLAYING = auto()
    """Any wait would be heard."""


class Priority:
    """A lower value goes first. It changes as the parts before this one are heard."""

    def __init__(self, value: int, listener: Listener = Listener.WAITING) -> None:
        self.value = value
        self.listener = listener
        self.on_change: Callable[[], None] | None = None

    def __int__(self) -> int:
        return self.value

    def set(self, value: int, listener: Listener = Listener.WAITING) -> None:
        has_changed = value != self.value or (value == LIVE and listener is not self.listener)
        self.value, self.listener = value, listener
        if has_changed and self.on_change is not None:
            self.on_change()
