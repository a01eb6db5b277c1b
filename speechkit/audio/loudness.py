"""Loudness in LUFS, as ITU-R BS.1770 measures it, and bringing speech to a level.

FFmpeg has filters for both, but PyAV frees a filter graph only at a full garbage collection, and
a graph for each part of a book came to gigabytes.
"""

from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from speechkit.audio.resample import resample
from speechkit.core.speech import Samples

CEILING_DB = -4.0
"""The limit on true peaks. A lossy codec's overshoot takes up the room up to -1 dB."""
SILENCE_LUFS = -70.0
MAX_GAIN_DB = 40.0
TOLERANCE_LU = 0.1
LIMITER_PASSES = 6
LIMITER_REACH_MS = 6
OVERSAMPLING = 4

# The standard's K-weighting, as two filters at 48 kHz, and its gating.
_WEIGHTING_RATE = 48_000
_WEIGHTING = (
    (
        (1.53512485958697, -2.69169618940638, 1.19839281085285),
        (1, -1.69065929318241, 0.73248077421585),
    ),
    ((1, -2, 1), (1, -1.99004745483398, 0.99007225036621)),
)
_OFFSET_DB = -0.691
_STEP_SECONDS, _STEPS_IN_A_BLOCK = 0.1, 4
_RELATIVE_GATE = 0.1


def measure_loudness(samples: Samples, rate: int) -> float:
    """The LUFS with silence on either side, as a part has. SILENCE_LUFS if it is inaudible."""
    step = round(_STEP_SECONDS * rate)
    margin = (_STEPS_IN_A_BLOCK - 1) * step
    padded = np.pad(samples, (margin, margin + step + -len(samples) % step))
    powers = (_weighted(padded, rate) ** 2).reshape(-1, step).mean(axis=1)
    blocks = sliding_window_view(powers, _STEPS_IN_A_BLOCK).mean(axis=1)
    audible = blocks[blocks > 10 ** ((SILENCE_LUFS - _OFFSET_DB) / 10)]
    if not len(audible):
        return SILENCE_LUFS
    gated = audible[audible > _RELATIVE_GATE * audible.mean()]
    return _OFFSET_DB + 10 * float(np.log10(gated.mean()))


def levelled(samples: Samples, rate: int, target: float) -> Samples:
    """The samples at `target` LUFS, with their peaks held to CEILING_DB."""
    if (loudness := measure_loudness(samples, rate)) <= SILENCE_LUFS:
        return samples
    peaks, gain_db = _true_peaks(samples, rate), min(target - loudness, MAX_GAIN_DB)
    if peaks.max() * _factor(gain_db) <= _factor(CEILING_DB):
        return samples * np.float32(_factor(gain_db))
    for _ in range(LIMITER_PASSES):  # Limiting lowers the loudness, which more gain makes up for.
        limited = samples * _gains(peaks, _factor(gain_db), len(samples), rate)
        if (shortfall := target - measure_loudness(limited, rate)) < TOLERANCE_LU:
            break
        gain_db = min(gain_db + 1.3 * shortfall, MAX_GAIN_DB)
    return limited


def _weighted(samples: Samples, rate: int) -> NDArray[np.floating]:
    size = 1 << len(samples).bit_length()
    return np.fft.irfft(np.fft.rfft(samples, size) * _response(size, rate), size)[: len(samples)]


@lru_cache(maxsize=8)
def _response(size: int, rate: int) -> NDArray[np.complex64]:
    turns = np.exp(2j * np.pi * np.fft.rfftfreq(size, _WEIGHTING_RATE / rate))
    response = np.ones(len(turns), np.complex64)
    for above, below in _WEIGHTING:
        response *= np.polyval(above, turns) / np.polyval(below, turns)
    return response


def _true_peaks(samples: Samples, rate: int) -> Samples:
    """The true peak of each millisecond."""
    fine, size = np.abs(resample(samples, rate, OVERSAMPLING * rate)), OVERSAMPLING * (rate // 1000)
    return np.asarray(np.pad(fine, (0, -len(fine) % size)).reshape(-1, size).max(axis=1))


def _gains(peaks: Samples, gain: float, count: int, rate: int) -> Samples:
    """Each sample's gain: `gain`, dipping smoothly around any peak over the ceiling."""
    allowed = np.minimum(gain, _factor(CEILING_DB) / np.maximum(peaks, 1e-9))
    reach = LIMITER_REACH_MS
    lowest = sliding_window_view(np.pad(allowed, 2 * reach + 1, "edge"), 2 * reach + 3).min(axis=1)
    window = np.hanning(2 * reach + 1)
    smooth = np.convolve(lowest, window / window.sum(), "valid")
    middles = (np.arange(len(smooth)) + 0.5) * (rate // 1000)
    return np.asarray(np.interp(np.arange(count), middles, smooth), np.float32)


def _factor(decibels: float) -> float:
    return float(10 ** (decibels / 20))
