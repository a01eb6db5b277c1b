"""A turn's span: from the caller's first word to the end of the answer."""

import time

from speechkit.core.tracing import Span, span


class TurnTrace:
    """Each stage is an event, and an attribute with its seconds since the caller finished."""

    def __init__(self, conversation: Span) -> None:
        self.span = span("turn", conversation)
        self._waiting_since = self._latest = time.time_ns()
        self._reached: set[str] = set()
        self._holders = 1

    def begin_wait(self) -> None:
        self._waiting_since = self._latest = time.time_ns()
        self.span.event("committed")

    def reach(self, stage: str) -> None:
        if stage not in self._reached:
            self._reached.add(stage)
            self._latest = time.time_ns()
            self.span.event(stage)
            self.span.set(**{f"{stage}_seconds": (self._latest - self._waiting_since) / 1e9})

    def hold(self) -> None:
        self._holders += 1

    def release(self) -> None:
        """It ends at its last stage, once it is transcribed and no answer is to come."""
        self._holders -= 1
        if not self._holders:
            self.span.end(self._latest if self._reached else None)
