"""Joins between separately generated parts."""

import numpy as np

from speechkit.core.speech import Samples

FADE_SECONDS = 0.005


class Joiner:
    """Fades both sides of a join to zero, so that it cannot click. Lengths do not change."""

    def __init__(self, sample_rate: int) -> None:
        self._length = round(FADE_SECONDS * sample_rate)
        self._ramp = np.sin(np.linspace(0, np.pi / 2, self._length, dtype=np.float32)) ** 2
        self._ramp_ahead = self._ramp[:0]
        self._tail = self._ramp[:0]

    def push(self, samples: Samples, join_follows: bool) -> Samples:
        """The samples that are final. Before a join, the last few wait for `end_part`."""
        if count := min(len(samples), len(self._ramp_ahead)):
            samples = np.concatenate([samples[:count] * self._ramp_ahead[:count], samples[count:]])
            self._ramp_ahead = self._ramp_ahead[count:]
        if not (join_follows or len(self._tail)):
            return samples
        samples = np.concatenate([self._tail, samples])
        self._tail = samples[-self._length :]
        return samples[: -self._length]

    def end_part(self) -> Samples:
        tail: Samples = self._tail * self._ramp[: len(self._tail)][::-1]
        self._tail = self._ramp[:0]
        self._ramp_ahead = self._ramp
        return tail
