"""Whether the work under way is worth a second try, which can change while it runs."""

from contextvars import ContextVar
from dataclasses import dataclass


@dataclass
class Effort:
    is_quick: bool = False


effort: ContextVar[Effort | None] = ContextVar("effort", default=None)


def is_quick() -> bool:
    return (current := effort.get()) is not None and current.is_quick
