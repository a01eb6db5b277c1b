"""How soon a part of a text, or a window of a recording, is needed."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto

LIVE = 0
"""Someone is waiting for the work as it is done."""
NEXT = 1
"""The work is the next that its caller needs. Each part that lies further ahead has one more."""
BACKGROUND = 1_000_000
"""The work runs only when nothing else waits, as a partial transcript does."""


class PlaybackState(Enum):
    """How far a live stream has got, which decides its fate when the engine is full."""

    NEW = auto()
    """Nothing has been sent, so the request can still be refused."""
    WAITING = auto()
    """The stream is silent for now, so it can wait. A refusal would lose words."""
    PLAYING = auto()
    """Any wait would be heard."""


@dataclass(eq=False)
class Priority:
    """A lower value goes first. Its owner may change it while the work waits or runs."""

    value: int = LIVE
    state: PlaybackState = PlaybackState.WAITING
    may_retry: bool = True
    """Whether a recognizer's doubtful result is worth decoding again."""
    on_change: Callable[[], None] | None = None

    def __int__(self) -> int:
        return self.value

    def set(self, value: int, state: PlaybackState = PlaybackState.WAITING) -> None:
        has_changed = value != self.value or (value == LIVE and state is not self.state)
        self.value, self.state = value, state
        if has_changed and self.on_change is not None:
            self.on_change()
