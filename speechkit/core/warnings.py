"""What a caller is told about a request that succeeded."""

from collections.abc import Iterable
from typing import Self

JOINED_PAUSE_SECONDS = 1.0


class Warnings(list[str]):
    """Messages in the order in which they arose, each once."""

    def add(self, *messages: str) -> None:
        for message in messages:
            if self and (joined := _joined(self[-1], message)):
                self[-1] = joined
            elif message not in self:
                self.append(message)


class LossWarning(str):
    """A warning that a part of a recording or a document could not be read."""

    __slots__ = ()


class TimedWarning(str):
    """A warning about a stretch of audio, which can be moved onto another clock."""

    template: str
    start: float
    end: float

    @classmethod
    def of(cls, template: str, start: float, end: float) -> Self:
        """The times take the place of the template's braces."""
        warning = cls(template.format(f"between {start:.1f}s and {end:.1f}s"))
        warning.template, warning.start, warning.end = template, start, end
        return warning

    def shifted(self, seconds: float) -> Self:
        return self.of(self.template, self.start + seconds, self.end + seconds)


def _joined(first: str, second: str) -> TimedWarning | None:
    """One warning for two that say the same of neighbouring stretches."""
    if not (isinstance(first, TimedWarning) and isinstance(second, TimedWarning)):
        return None
    is_next = first.start <= second.start <= first.end + JOINED_PAUSE_SECONDS
    if not is_next or first.template != second.template:
        return None
    return first.of(first.template, first.start, max(first.end, second.end))


def has_loss(warnings: Iterable[str]) -> bool:
    return any(isinstance(warning, LossWarning) for warning in warnings)
