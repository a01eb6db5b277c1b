"""What can be told of generated speech without knowing its words. The audio is at 16 kHz."""

import numpy as np
from numpy.typing import NDArray

from speechkit.audio.mel import HOP, HOP_SECONDS, mel_power
from speechkit.audio.windows import runs
from speechkit.core.speech import Samples

QUIET_SHARE = 0.03
"""Of the loud frames' level: 30 dB below them."""
SILENCE = 10 ** (-60 / 20)
LOOP_FRAMES = 15
LOOP_LAGS = range(12, 600)
LOOP_LIKENESS = 0.985


def is_sounding(samples: Samples) -> NDArray[np.bool_]:
    """A flag for each 10 ms."""
    levels = np.pad(samples, (0, -len(samples) % HOP)).reshape(-1, HOP).std(axis=1)
    loud = np.percentile(levels, 95) if len(levels) else 0
    return np.asarray(levels > max(SILENCE, QUIET_SHARE * loud))


def pauses(sounding: NDArray[np.bool_]) -> list[tuple[float, float]]:
    """The start and the end of each quiet stretch, those at either end included."""
    return [(start * HOP_SECONDS, end * HOP_SECONDS) for start, end in runs(~sounding)]


def find_loop(samples: Samples) -> float | None:
    """When a stretch of sound comes again more exactly than a speaker could repeat it."""
    if len(samples) < (LOOP_LAGS.start + LOOP_FRAMES) * HOP:
        return None
    power = mel_power(samples, 40).T
    levels = np.log(power + 1e-4 * power.mean() + 1e-12)
    # Changes, so that a held vowel or a silence does not resemble itself.
    changes = levels[2:] - levels[:-2]
    energy = _moving_sum(np.einsum("tf,tf->t", changes, changes))
    least = 0.25 * np.median(energy) + 1e-6
    for lag in LOOP_LAGS[: max(0, len(energy) - LOOP_LAGS.start)]:
        shared = _moving_sum(np.einsum("tf,tf->t", changes[lag:], changes[:-lag]))
        likeness = 2 * shared / np.maximum(energy[lag:] + energy[:-lag], 2 * least)
        if likeness.max() > LOOP_LIKENESS:
            return float((likeness.argmax() + lag) * HOP_SECONDS)
    return None


def _moving_sum(values: NDArray[np.float32]) -> NDArray[np.float64]:
    totals = np.concatenate([[0], values.cumsum(dtype=np.float64)])
    return np.asarray(totals[LOOP_FRAMES:] - totals[:-LOOP_FRAMES])
