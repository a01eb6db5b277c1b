"""Hears a turn again and again while it lasts, whenever the recognizer has time to spare."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from typing import Any, TypeAlias

from speechkit.core.speech import Samples
from speechkit.core.transcript import RECOGNITION_RATE as RATE
from speechkit.core.transcript import Transcript
from speechkit.transcribe.live.live_recognizer import LiveRecognizer
from speechkit.transcribe.live.turn import has_succeeded

STEP_SAMPLES = RATE // 2
"""The least new audio between two hearings."""
LEAST_SAMPLES = RATE * 3 // 2
"""In less, the language is a guess."""
SLOW_SECONDS = 1.0
REST_FACTOR = 3
"""A slow hearing would delay the end of the turn, so a rest follows it."""

Start: TypeAlias = Callable[[Coroutine[Any, Any, Any]], asyncio.Task[Any]]


class Partials:
    """One hearing at a time. A failure is left for the turn's last hearing to report."""

    def __init__(
        self, recognizer: LiveRecognizer, start: Start, on_heard: Callable[[Transcript, bool], None]
    ) -> None:
        """`on_heard` is also told whether the audio ended in a pause."""
        self._recognizer = recognizer
        self._start = start
        self._on_heard = on_heard
        self._running: asyncio.Task[Transcript] | None = None
        self._heard_to = 0
        self._rests_until = 0.0

    def is_due(self, first: int, end: int) -> bool:
        """Whether to hear these samples of the stream now."""
        return (
            self._running is None
            and end >= max(self._heard_to + STEP_SAMPLES, first + LEAST_SAMPLES)
            and time.monotonic() >= self._rests_until
            and self._recognizer.spare() > 0
        )

    def hear(self, samples: Samples, end: int) -> None:
        self.follow(self._start(self._timed(samples)), end, ends_in_pause=False)

    def follow(self, hearing: asyncio.Task[Transcript], end: int, ends_in_pause: bool) -> None:
        """Take a hearing of the stream up to `end`, in place of any other."""

        def pass_on(_: object) -> None:
            if hearing is self._running:
                self._running = None
                if has_succeeded(hearing):
                    self._on_heard(hearing.result(), ends_in_pause)

        self.stop()
        self._running, self._heard_to = hearing, end
        hearing.add_done_callback(pass_on)

    def give_way(self) -> None:
        if self._running and self._recognizer.spare() < 0:
            self.stop()

    def release(self) -> None:
        """Leave the hearing under way to another owner."""
        self._running = None

    def stop(self) -> None:
        if self._running:
            self._running.cancel()
        self.release()

    async def _timed(self, samples: Samples) -> Transcript:
        started = time.monotonic()
        try:
            return await self._recognizer.hear(samples, is_partial=True)
        finally:
            now = time.monotonic()
            self._rests_until = now + REST_FACTOR * (now - started - SLOW_SECONDS)
