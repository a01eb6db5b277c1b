"""Tells a warning that something is missing from one that only informs."""

from collections.abc import Iterable


class LossWarning(str):
    """A warning that a part of a recording or a document could not be read."""

    __slots__ = ()


def has_loss(warnings: Iterable[str]) -> bool:
    return any(isinstance(warning, LossWarning) for warning in warnings)
