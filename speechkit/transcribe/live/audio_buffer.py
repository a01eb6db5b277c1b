"""The latest stretch of a stream, addressed by each sample's place in the whole."""

import numpy as np

from speechkit.audio.vad import FRAME
from speechkit.core.speech import Samples

SAMPLE_BYTES = 4
GAP_FRAMES = 4
"""So that the closure of a consonant is not taken for a gap."""


class AudioBuffer:
    def __init__(self) -> None:
        self.first = 0
        self._audio = bytearray()

    @property
    def end(self) -> int:
        return self.first + len(self._audio) // SAMPLE_BYTES

    def add(self, samples: Samples) -> None:
        self._audio += samples.tobytes()

    def drop_until(self, position: int) -> None:
        if position > self.first:
            del self._audio[: (position - self.first) * SAMPLE_BYTES]
            self.first = position

    def samples(self, first: int, end: int) -> Samples:
        start, stop = (max(0, position - self.first) * SAMPLE_BYTES for position in (first, end))
        return np.frombuffer(self._audio[start:stop], np.float32)

    def quietest(self, first: int, frames: int) -> int:
        loudness = self.samples(first, first + frames * FRAME).reshape(-1, FRAME).var(axis=1)
        gap = int(np.convolve(loudness, np.ones(GAP_FRAMES), mode="valid").argmin())
        return first + (gap + GAP_FRAMES // 2) * FRAME
