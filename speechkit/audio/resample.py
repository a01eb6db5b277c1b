"""Sample rate conversion, of whole clips and of streams."""

import numpy as np
import soxr

from speechkit.core.speech import Samples

# Outside this range a header is damaged, and resampling would multiply the size many times.
SAMPLE_RATES = range(1_000, 768_001)


def resample(samples: Samples, from_rate: int, to_rate: int) -> Samples:
    """The same samples as `librosa.resample`, which made the model's training data."""
    samples = np.ascontiguousarray(samples, dtype=np.float32)
    if from_rate == to_rate:
        return samples
    converted = soxr.resample(samples, from_rate, to_rate, quality="HQ")
    return _fit(converted, _length(len(samples), from_rate, to_rate))


class Resampler:
    """Resamples a stream. Its pieces, joined, are what `resample` makes of the whole."""

    def __init__(self, from_rate: int, to_rate: int) -> None:
        self._rates = from_rate, to_rate
        self._stream = None
        if from_rate != to_rate:
            self._stream = soxr.ResampleStream(from_rate, to_rate, 1, "float32", quality="HQ")
        self._taken = self._given = 0

    def push(self, samples: Samples) -> Samples:
        samples = np.ascontiguousarray(samples, dtype=np.float32)
        if self._stream is None:
            return samples
        converted: Samples = self._stream.resample_chunk(samples)
        self._taken += len(samples)
        self._given += len(converted)
        return converted

    def flush(self) -> Samples:
        """What the filter still holds. A later `push` starts a new stream."""
        nothing = np.zeros(0, np.float32)
        if self._stream is None:
            return nothing
        owed = _length(self._taken, *self._rates) - self._given
        tail = self._stream.resample_chunk(nothing, last=True)
        self._stream.clear()
        self._taken = self._given = 0
        return _fit(tail, owed)


def _length(count: int, from_rate: int, to_rate: int) -> int:
    # In floats, as librosa does it: exact arithmetic is sometimes one sample shorter.
    return int(np.ceil(count * (to_rate / from_rate)))


def _fit(samples: Samples, length: int) -> Samples:
    return np.pad(samples[:length], (0, max(0, length - len(samples))))
