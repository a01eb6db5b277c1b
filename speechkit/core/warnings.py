"""What a caller is told about a request that succeeded."""

from collections.abc import Iterable
from typing import Self


class Warnings(list[str]):
    """Messages in the order in which they arose, each once."""

    def add(self, *messages: str) -> None:
        for message in messages:
            if message not in self:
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


def has_loss(warnings: Iterable[str]) -> bool:
    return any(isinstance(warning, LossWarning) for warning in warnings)
