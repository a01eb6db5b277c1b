"""What can be told of generated speech without knowing its words. The audio is at 16 kHz."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from speechkit.audio.levels import frame_levels
from speechkit.audio.mel import HOP, HOP_SECONDS, mel_power
from speechkit.core.speech import Samples
from speechkit.core.thresholds import VerifyThresholds
from speechkit.transcribe.windows import runs

QUIET_SHARE = 0.03
"""A frame is quiet under this share of the loud frames' level, which is 30 dB below them."""
SILENCE_RMS = 10 ** (-60 / 20)
LOOP_LAG_FRAMES = range(8, 600)
LOOP_OFFSET_SAMPLES = (0, HOP // 2)


def is_sounding(samples: Samples) -> NDArray[np.bool_]:
    """Whether each 10 ms has sound."""
    levels = frame_levels(samples, HOP)
    loud = np.percentile(levels, 95) if len(levels) else 0
    return np.asarray(levels > max(SILENCE_RMS, QUIET_SHARE * loud))


def pauses(sounding: NDArray[np.bool_]) -> list[tuple[float, float]]:
    """The start and the end of each quiet stretch, those at either end included."""
    return [(start * HOP_SECONDS, end * HOP_SECONDS) for start, end in runs(~sounding)]


def find_dropout(samples: Samples, limits: VerifyThresholds) -> float | None:
    """The time at which the sound vanishes in mid-word, if it does."""
    levels = frame_levels(samples, HOP)
    for start, end in runs(~is_sounding(samples)):
        is_gap = start > 0 and end - start >= limits.min_dropout_frames
        if (
            is_gap
            and levels[start - 1] > limits.dropout_level_ratio * levels[start + 1 : start + 4].max()
        ):
            return start * HOP_SECONDS
    return None


def find_loop(samples: Samples, limits: VerifyThresholds = VerifyThresholds()) -> float | None:
    """The time at which a sound comes again more exactly than a speaker could repeat it."""
    loops = limits.loop_frames_and_similarity
    if len(samples) < (LOOP_LAG_FRAMES.start + loops[-1][0] + 1) * HOP:
        return None
    # A loop's length is rarely a whole number of frames, and half a frame out hides a copy.
    shifted = [_changes(samples[offset : offset - HOP]) for offset in LOOP_OFFSET_SAMPLES]
    for again in shifted:
        if (frame := _recurrence(shifted[0], again, loops)) is not None:
            return frame * HOP_SECONDS
    return None


def _changes(samples: Samples) -> Samples:
    """The spectrum's changes, in which a held vowel or a silence does not resemble itself."""
    power = mel_power(samples, 40).T
    levels = np.log(power + 1e-4 * power.mean() + 1e-12)
    return np.asarray(levels[2:] - levels[:-2])


def _recurrence(first: Samples, again: Samples, loops: Sequence[tuple[int, float]]) -> int | None:
    """The frame at which `again` repeats an earlier stretch of `first`."""
    for frames, min_similarity in loops:
        earlier, later = (_dot_sums(each, each, frames) for each in (first, again))
        least = 0.5 * np.median(earlier) + 1e-6
        for lag in LOOP_LAG_FRAMES[: max(0, len(earlier) - LOOP_LAG_FRAMES.start)]:
            shared = _dot_sums(again[lag:], first[:-lag], frames)
            similarity = 2 * shared / np.maximum(later[lag:] + earlier[:-lag], least)
            if similarity.max() > min_similarity:
                return int(similarity.argmax()) + lag
    return None


def _dot_sums(a: Samples, b: Samples, size: int) -> NDArray[np.float64]:
    """The frames' dot products, summed over each run of `size` frames."""
    totals = np.concatenate([[0], np.einsum("tf,tf->t", a, b).cumsum(dtype=np.float64)])
    return np.asarray(totals[size:] - totals[:-size])
