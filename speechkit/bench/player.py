"""A simulated audio player. All times are seconds from the start of the step."""

from collections.abc import Sequence
from dataclasses import dataclass, field

PlayedSpan = tuple[float, float]
ChunkArrival = tuple[float, float]
"""When it arrived, and the seconds of audio in it."""


@dataclass
class StreamRecord:
    due: float
    """When the request was to be sent, so that a late send cannot hide a wait."""
    chunks: list[ChunkArrival] = field(default_factory=list)
    error: str | None = None
    detail: str = ""


def play(chunks: Sequence[ChunkArrival], buffer: float) -> list[PlayedSpan]:
    """Returns when audio plays. Each gap between two spans is an underrun.

    The buffer is a delay and not an amount of audio: waiting for an amount would let a slow
    server take as long as it likes, unseen by either first audio or underruns.
    """
    spans: list[PlayedSpan] = []
    for arrived, seconds in chunks:
        if not spans:
            spans.append((arrived + buffer, arrived + buffer + seconds))
        elif arrived > spans[-1][1]:
            spans.append((arrived, arrived + seconds))
        else:
            spans[-1] = (spans[-1][0], spans[-1][1] + seconds)
    return spans
