"""The level of speech from moment to moment."""

import numpy as np
from numpy.typing import NDArray

from speechkit.core.speech import Samples

FRAME_SECONDS = 0.01
_AUDIBLE_BELOW_PEAK_DB = 40
_LEAD_SECONDS, _TAIL_SECONDS = 0.06, 0.12
"""This much silence is kept, for soft consonants and as a breath before the next line."""


def frame_levels(samples: NDArray[np.floating], size: int) -> Samples:
    """The RMS level of each `size` samples, without their DC offset. Zeros fill the last frame."""
    if missing := -len(samples) % size:
        samples = np.pad(samples, (0, missing))
    return np.asarray(samples.reshape(-1, size).std(axis=1), np.float32)


def levels_db(samples: Samples, rate: int) -> Samples:
    """The level of each FRAME_SECONDS, in dB below full scale."""
    return np.asarray(20 * np.log10(frame_levels(samples, round(FRAME_SECONDS * rate)) + 1e-6))


def standardized(values: Samples, floor: float = 1e-7, ddof: int = 0) -> Samples:
    """Each column with a mean of 0 and a variance of 1. The default `floor` is transformers'."""
    deviation = np.sqrt(values.var(axis=0, ddof=ddof) + floor)
    return np.asarray((values - values.mean(axis=0)) / deviation, np.float32)


def quietest_frame(levels: Samples, run_frames: int) -> int:
    """The middle of the run of frames whose levels have the least sum."""
    return int(np.convolve(levels, np.ones(run_frames), "valid").argmin()) + run_frames // 2


def audible_part(samples: Samples, rate: int) -> slice:
    """The part of the samples that lies between the silence at each end."""
    if not len(levels := levels_db(samples, rate)):
        return slice(0, 0)
    audible = np.flatnonzero(levels >= levels.max() - _AUDIBLE_BELOW_PEAK_DB) * FRAME_SECONDS
    start, end = audible[0] - _LEAD_SECONDS, audible[-1] + FRAME_SECONDS + _TAIL_SECONDS
    return slice(max(0, round(start * rate)), min(len(samples), round(end * rate)))
