"""Decodes a turn again and again while it lasts, whenever the recognizer is free."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from typing import Any, TypeAlias

from speechkit.core.priority import BACKGROUND, Priority
from speechkit.core.speech import Samples
from speechkit.core.transcript import RECOGNITION_RATE as RATE
from speechkit.core.transcript import Transcript
from speechkit.transcribe.live.live_recognizer import LiveRecognizer
from speechkit.transcribe.live.stable_words import Ending
from speechkit.transcribe.live.turn import has_succeeded

StartTask: TypeAlias = Callable[[Coroutine[Any, Any, Any]], asyncio.Task[Any]]


class PartialScheduler:
    """Starts and cancels partial decodings. It leaves any failure for the last one to report."""

    def __init__(
        self,
        recognizer: LiveRecognizer,
        start: StartTask,
        on_transcript: Callable[[Transcript, Ending], None],
    ) -> None:
        self._recognizer, self._limits = recognizer, recognizer.thresholds
        self._start = start
        self._on_transcript = on_transcript
        self._running: list[asyncio.Task[Transcript]] = []
        self._decoded_to = self._passed_to = 0
        self._paused_until = self._half_done_at = self._seconds = 0.0

    def is_due(self, first: int, end: int) -> bool:
        """Whether to decode these samples of the stream now."""
        return (
            not self._running
            and end - self._decoded_to >= self._limits.step_seconds * RATE
            and end - first >= self._limits.min_audio_seconds * RATE
            and time.monotonic() >= self._paused_until
            and self._recognizer.free_windows() > 0
        )

    def decode(self, samples: Samples, end: int) -> None:
        self._half_done_at = time.monotonic() + self._seconds / 2
        self.follow(self._start(self._timed(samples)), end, "speech")

    def follow(self, decoding: asyncio.Task[Transcript], end: int, ending: Ending) -> None:
        """Take a decoding of the stream up to `end`, which may be cancelled from now on."""

        def pass_on(_: object) -> None:
            if decoding in self._running:
                self._running.remove(decoding)
                if has_succeeded(decoding) and end > self._passed_to:
                    self._passed_to = end
                    self._on_transcript(decoding.result(), ending)

        for older in self._running[:-1]:
            older.cancel()
        self._running, self._decoded_to = [*self._running[-1:], decoding], end
        decoding.add_done_callback(pass_on)

    def preempt(self, may_be_ending: bool) -> None:
        """Yields to other work, and to the turn's last decoding. An engine cannot stop in
        mid-step, so a decoding that is nearly done is left to finish."""
        is_early = may_be_ending and time.monotonic() < self._half_done_at
        if self._running and (is_early or self._recognizer.free_windows() < 1 - len(self._running)):
            self.stop()

    def stop(self, but: asyncio.Task[Transcript] | None = None) -> None:
        """Cancels the decodings, except `but`, which goes on for another owner."""
        for decoding in {*self._running} - {but}:
            decoding.cancel()
        self._running.clear()

    async def _timed(self, samples: Samples) -> Transcript:
        started = time.monotonic()
        transcript = await self._recognizer.decode(samples, Priority(BACKGROUND, may_retry=False))
        self._seconds = time.monotonic() - started
        is_useless = (transcript.confidence or 1) < self._limits.useless_confidence
        excess = self._seconds - (0 if is_useless else self._limits.slow_decoding_seconds)
        self._paused_until = time.monotonic() + self._limits.backoff_factor * excess
        return transcript
