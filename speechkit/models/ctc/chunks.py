"""Cuts a long window into the chunks that a network hears at once."""

import math
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from speechkit.audio.levels import frame_levels
from speechkit.core.speech import Samples

CHUNK_SECONDS = 20.0
"""Attention slows with more, and Omnilingual is reported to get worse."""
OVERLAP_SECONDS = 2.0
SHORTEST_CHUNK_SECONDS = 3.0
PAUSE_SECONDS = 0.4
PAUSE_LEVEL_RATIO = 0.05
"""A pause is this much quieter than the speech on each side, so a quiet speaker is not one."""
SIDE_SECONDS = 1.5
SPARE_FRAMES = 2
"""A chunk goes this far past a pause's middle, since convolutions give no last frame."""


def chunk_spans(samples: Samples, step: int, frame_seconds: float) -> list[tuple[int, int]]:
    """The first and the end frame of each chunk. A frame has `step` samples.

    The network normalizes all that it hears together, and hears two voices or levels worse than
    each alone. So a long window is cut at its pauses, and only what is still long has overlaps.
    """
    frames = math.ceil(len(samples) / step)
    longest, overlap = (round(each / frame_seconds) for each in (CHUNK_SECONDS, OVERLAP_SECONDS))
    cuts = _pauses(samples, step, frame_seconds) if frames > longest else []
    spans = []
    for first, cut in pairwise([0, *cuts, frames]):
        inner = min(cut + SPARE_FRAMES, frames) - first - overlap
        count = max(1, math.ceil(inner / (longest - overlap)))
        starts = [first + inner * index // count for index in range(count + 1)]
        spans += [(start, following + overlap) for start, following in pairwise(starts)]
    return spans


def _pauses(samples: Samples, step: int, frame_seconds: float) -> list[int]:
    """The middle frames of the deepest pauses that leave no chunk short."""
    pause, side, shortest = (
        math.ceil(each / frame_seconds)
        for each in (PAUSE_SECONDS, SIDE_SECONDS, SHORTEST_CHUNK_SECONDS)
    )
    levels = frame_levels(samples[: len(samples) // step * step], step)
    around = sliding_window_view(levels, 2 * side + pause)
    speech = np.minimum(around[:, :side].max(axis=1), around[:, -side:].max(axis=1))
    ratios = (around[:, side:-side].max(axis=1) + 1e-9) / (speech + 1e-9)
    cuts = [0, len(levels)]
    deep = np.flatnonzero(ratios < PAUSE_LEVEL_RATIO)
    for middle in (deep[ratios[deep].argsort(kind="stable")] + side + pause // 2).tolist():
        if all(abs(middle - cut) >= shortest for cut in cuts):
            cuts.append(middle)
    return sorted(cuts)[1:-1]
