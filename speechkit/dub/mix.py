"""Lays the new speech over the original sound, and writes the file as it goes."""

from collections import deque
from contextlib import ExitStack, closing
from math import inf
from pathlib import Path
from typing import BinaryIO

import numpy as np

from speechkit.audio.read.soundtrack import Soundtrack
from speechkit.audio.read.tracks import TrackChoice
from speechkit.audio.resample import resample
from speechkit.audio.write.remux import SURROUND, Remux
from speechkit.core.options import DubOptions
from speechkit.core.speech import OUTPUT_RATE, Samples
from speechkit.dub.result import Line
from speechkit.text.languages import container_tag

LOWERED_DB = -20
MARGIN_SECONDS = 0.1
"""The sound is down this long before a line and after it, since its times are estimates."""
FADE_SECONDS = 0.15
REACH_SECONDS = MARGIN_SECONDS + FADE_SECONDS
STEP_SECONDS = 2
CENTRE = 2
"""The channel for dialogue in surround sound."""


class Mix:
    """Every call blocks, but only briefly."""

    def __init__(
        self,
        source: BinaryIO,
        track: TrackChoice,
        path: Path,
        options: DubOptions,
        max_seconds: float,
    ) -> None:
        with ExitStack() as stack:
            self._original = stack.enter_context(closing(Soundtrack(source, track, max_seconds)))
            reader = self._original.reader
            self._remux = Remux(
                source,
                track,
                path,
                rate=reader.sample_rate,
                channels=reader.channels,
                language=container_tag(options.to_language),
                second_track=options.second_track,
            )
            stack.callback(self._remux.close)
            self.close = stack.pop_all().close
        self._rate = self._remux.rate
        self._original.start(self._rate)
        self._keeps_original = options.original
        self._max_seconds = max_seconds
        self._speech: deque[tuple[int, Samples]] = deque()
        self._lowered: deque[tuple[float, float]] = deque()
        self._position = 0

    @property
    def seconds(self) -> float:
        return self._position / self._rate

    @property
    def picture_seconds(self) -> float:
        return self._remux.picture_seconds

    @property
    def original_seconds(self) -> float:
        """Final once all has been written."""
        return max(self._original.position / self._rate, self.picture_seconds)

    @property
    def warnings(self) -> list[str]:
        return [*self._original.reader.warnings, *self._remux.warnings]

    def add(self, line: Line, speech: Samples) -> None:
        """The original is lowered under its own words too, which may outlast the new ones."""
        if len(speech):
            start = round((line.start or 0) * self._rate)
            self._speech.append((start, resample(speech, OUTPUT_RATE, self._rate)))
            self._lowered.append((line.original_start, max(line.original_end, line.end or 0)))

    def step(self, until: float = inf) -> bool:
        """Writes a little more. False if it has come to `until`, or to the end of everything."""
        count = int(min(STEP_SECONDS * self._rate, until * self._rate - self._position))
        if count <= 0:
            return False
        original = self._original.take(count)
        if until == inf:
            count = max(len(original), min(count, self._frames_left()))
        if not count:
            return False
        original = np.pad(original, ((0, count - len(original)), (0, 0)))
        sound = original * self._gains(count)[:, None]
        voiced = slice(CENTRE, CENTRE + 1) if sound.shape[1] in SURROUND else slice(None)
        sound[:, voiced] += self._take_speech(count)[:, None]
        self._remux.write(sound, original)
        self._position += count
        return True

    def finish(self) -> None:
        self._remux.finish()

    def _frames_left(self) -> int:
        """How many frames remain until both the speech and the picture have ended."""
        ends = [start + len(samples) for start, samples in self._speech]
        if self._remux.has_more_picture():
            ends.append(round(min(self.picture_seconds, self._max_seconds) * self._rate))
        return max(ends, default=0) - self._position

    def _gains(self, count: int) -> Samples:
        now = self.seconds
        self._lowered = deque(span for span in self._lowered if span[1] + REACH_SECONDS > now)
        if not (self._keeps_original and self._lowered):
            return np.full(count, 1 if self._keeps_original else 0, np.float32)
        times = now + np.arange(count) / self._rate
        distance = np.full(count, inf)
        for start, end in self._lowered:
            distance = np.minimum(distance, np.maximum(start - times, times - end))
        share = ((distance - MARGIN_SECONDS) / FADE_SECONDS).clip(0, 1).astype(np.float32)
        return np.asarray(10 ** (LOWERED_DB / 20 * (1 - share)), np.float32)

    def _take_speech(self, count: int) -> Samples:
        block, first = np.zeros(count, np.float32), self._position
        for start, samples in self._speech:
            piece = samples[max(0, first - start) : max(0, first + count - start)]
            block[max(0, start - first) :][: len(piece)] += piece
        while self._speech and self._speech[0][0] + len(self._speech[0][1]) <= first + count:
            self._speech.popleft()
        return block
