"""What can be told of generated speech without knowing its words. The audio is at 16 kHz."""

import numpy as np
from numpy.typing import NDArray

from speechkit.audio.mel import HOP, HOP_SECONDS, mel_power
from speechkit.audio.windows import runs
from speechkit.core.speech import Samples

QUIET_SHARE = 0.03
"""Of the loud frames' level: 30 dB below them."""
SILENCE = 10 ** (-60 / 20)
DROPOUT_FRAMES = 5
DROPOUT_DEPTH = 60
"""35 dB in 20 ms. Speech dies away more slowly."""
LOOP_LAGS = range(8, 600)
LOOPS = ((8, 0.975), (18, 0.92))
"""Frames, and how alike they must be. Short sounds often resemble each other by chance."""


def is_sounding(samples: Samples) -> NDArray[np.bool_]:
    """A flag for each 10 ms."""
    levels = _levels(samples)
    loud = np.percentile(levels, 95) if len(levels) else 0
    return np.asarray(levels > max(SILENCE, QUIET_SHARE * loud))


def pauses(sounding: NDArray[np.bool_]) -> list[tuple[float, float]]:
    """The start and the end of each quiet stretch, those at either end included."""
    return [(start * HOP_SECONDS, end * HOP_SECONDS) for start, end in runs(~sounding)]


def find_dropout(samples: Samples) -> float | None:
    """When the sound vanishes in mid-word."""
    levels = _levels(samples)
    for start, end in runs(~is_sounding(samples)):
        is_gap = start > 0 and end - start >= DROPOUT_FRAMES
        if is_gap and levels[start - 1] > DROPOUT_DEPTH * levels[start + 1 : start + 4].max():
            return start * HOP_SECONDS
    return None


def find_loop(samples: Samples) -> float | None:
    """When a stretch of sound comes again more exactly than a speaker could repeat it."""
    if len(samples) < (LOOP_LAGS.start + LOOPS[-1][0]) * HOP:
        return None
    power = mel_power(samples, 40).T
    levels = np.log(power + 1e-4 * power.mean() + 1e-12)
    # Changes, so that a held vowel or a silence does not resemble itself.
    changes = levels[2:] - levels[:-2]
    for frames, least_likeness in LOOPS:
        energy = _moving_sum(np.einsum("tf,tf->t", changes, changes), frames)
        least = 0.5 * np.median(energy) + 1e-6
        for lag in LOOP_LAGS[: max(0, len(energy) - LOOP_LAGS.start)]:
            shared = _moving_sum(np.einsum("tf,tf->t", changes[lag:], changes[:-lag]), frames)
            likeness = 2 * shared / np.maximum(energy[lag:] + energy[:-lag], least)
            if likeness.max() > least_likeness:
                return float((likeness.argmax() + lag) * HOP_SECONDS)
    return None


def _levels(samples: Samples) -> Samples:
    return np.asarray(np.pad(samples, (0, -len(samples) % HOP)).reshape(-1, HOP).std(axis=1))


def _moving_sum(values: NDArray[np.float32], size: int) -> NDArray[np.float64]:
    totals = np.concatenate([[0], values.cumsum(dtype=np.float64)])
    return np.asarray(totals[size:] - totals[:-size])
