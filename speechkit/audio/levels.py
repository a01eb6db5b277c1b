"""The level of speech from moment to moment."""

import numpy as np

from speechkit.core.speech import Samples

FRAME_SECONDS = 0.01
_AUDIBLE_DB = -40
"""Beside the loudest frame."""
_LEAD_SECONDS, _TAIL_SECONDS = 0.06, 0.12
"""Kept for soft consonants, and as a breath before the next line."""


def levels_db(samples: Samples, rate: int) -> Samples:
    """One for each FRAME_SECONDS."""
    size = round(FRAME_SECONDS * rate)
    frames = np.pad(samples, (0, -len(samples) % size)).reshape(-1, size)
    return np.asarray(20 * np.log10(frames.std(axis=1) + 1e-6), np.float32)


def audible_part(samples: Samples, rate: int) -> slice:
    """All but the silence at each end."""
    if not len(levels := levels_db(samples, rate)):
        return slice(0, 0)
    audible = np.flatnonzero(levels >= levels.max() + _AUDIBLE_DB) * FRAME_SECONDS
    start, end = audible[0] - _LEAD_SECONDS, audible[-1] + FRAME_SECONDS + _TAIL_SECONDS
    return slice(max(0, round(start * rate)), min(len(samples), round(end * rate)))
