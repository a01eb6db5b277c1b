"""Hears a turn again and again while it lasts, whenever the recognizer has time to spare."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from typing import Any, TypeAlias

from speechkit.core.speech import Samples
from speechkit.core.transcript import RECOGNITION_RATE as RATE
from speechkit.core.transcript import Transcript
from speechkit.transcribe.live.live_recognizer import LiveRecognizer
from speechkit.transcribe.live.stable_words import Ending
from speechkit.transcribe.live.turn import has_succeeded

STEP_SAMPLES = RATE * 2 // 5
"""The least new audio between two hearings."""
LEAST_SAMPLES = RATE * 3 // 2
"""In less, the language is a guess."""
SLOW_SECONDS = 1.5
HOPELESS_CONFIDENCE = 0.4
REST_FACTOR = 3
"""Any hearing may delay the end of the turn, so a rest follows one that was slow or hopeless."""

StartTask: TypeAlias = Callable[[Coroutine[Any, Any, Any]], asyncio.Task[Any]]


class Partials:
    """A failure is left for the turn's last hearing to report."""

    def __init__(
        self,
        recognizer: LiveRecognizer,
        start: StartTask,
        on_heard: Callable[[Transcript, Ending], None],
    ) -> None:
        self._recognizer = recognizer
        self._start = start
        self._on_heard = on_heard
        self._running: list[asyncio.Task[Transcript]] = []
        self._heard_to = self._passed_to = 0
        self._rests_until = self._half_done_at = self._seconds = 0.0

    def is_due(self, first: int, end: int) -> bool:
        """Whether to hear these samples of the stream now."""
        return (
            not self._running
            and end >= max(self._heard_to + STEP_SAMPLES, first + LEAST_SAMPLES)
            and time.monotonic() >= self._rests_until
            and self._recognizer.spare() > 0
        )

    def hear(self, samples: Samples, end: int) -> None:
        self._half_done_at = time.monotonic() + self._seconds / 2
        self.follow(self._start(self._timed(samples)), end, "speech")

    def follow(self, hearing: asyncio.Task[Transcript], end: int, ending: Ending) -> None:
        """Take a hearing of the stream up to `end`, which may be cancelled from now on."""

        def pass_on(_: object) -> None:
            if hearing in self._running:
                self._running.remove(hearing)
                if has_succeeded(hearing) and end > self._passed_to:
                    self._passed_to = end
                    self._on_heard(hearing.result(), ending)

        for older in self._running[:-1]:
            older.cancel()
        self._running, self._heard_to = [*self._running[-1:], hearing], end
        hearing.add_done_callback(pass_on)

    def give_way(self, may_be_ending: bool) -> None:
        """To other work, and to the turn's last hearing. An engine cannot stop in mid-step, so
        one that is nearly done is left to finish."""
        is_young = may_be_ending and time.monotonic() < self._half_done_at
        if self._running and (is_young or self._recognizer.spare() < 1 - len(self._running)):
            self.stop()

    def stop(self, but: asyncio.Task[Transcript] | None = None) -> None:
        """`but` goes on, for another owner."""
        for hearing in {*self._running} - {but}:
            hearing.cancel()
        self._running.clear()

    async def _timed(self, samples: Samples) -> Transcript:
        started = time.monotonic()
        heard = await self._recognizer.hear(samples, is_partial=True)
        self._seconds = time.monotonic() - started
        worth = 0 if (heard.confidence or 1) < HOPELESS_CONFIDENCE else SLOW_SECONDS
        self._rests_until = time.monotonic() + REST_FACTOR * (self._seconds - worth)
        return heard
