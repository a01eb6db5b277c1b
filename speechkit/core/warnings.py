"""What a caller is told about a request that succeeded."""

from collections.abc import Iterable


class Warnings(list[str]):
    """Messages in the order in which they arose, each once."""

    def add(self, *messages: str) -> None:
        for message in messages:
            if message not in self:
                self.append(message)


class LossWarning(str):
    """A warning that a part of a recording or a document could not be read."""

    __slots__ = ()


def has_loss(warnings: Iterable[str]) -> bool:
    return any(isinstance(warning, LossWarning) for warning in warnings)
