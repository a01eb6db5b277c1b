"""The latest stretch of a stream, addressed by each sample's position in the whole."""

import numpy as np

from speechkit.core.speech import Samples

SAMPLE_BYTES = 4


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
