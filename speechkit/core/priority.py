"""How soon a part of a text is needed."""

from collections.abc import Callable

LIVE = 0
"""Someone is listening to the part as it is made."""
NEXT = 1
"""It is the next that its caller needs. Each part that lies further ahead has one more."""
SPARE = 1_000_000
"""It may as well be left undone."""


class Priority:
    """A lower value goes first. It changes as the parts before this one are heard."""

    def __init__(self, value: int) -> None:
        self.value = value
        self.on_change: Callable[[], None] | None = None

    def __int__(self) -> int:
        return self.value

    def set(self, value: int) -> None:
        if value != self.value:
            self.value = value
            if self.on_change is not None:
                self.on_change()
