"""A second opinion on two voices, from the statistics of their cepstra.

An encoder is trained to ignore the microphone, the line and the room. Within one recording those
help to tell people apart, and the cepstrum keeps them.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from speechkit.audio.mel import HOP, mel_power
from speechkit.audio.vad import FRAME
from speechkit.transcribe.diarize.clips import Clip
from speechkit.transcribe.windows import Window

Moments: TypeAlias = NDArray[np.floating]
"""Sums over frames of the outer product of [1, *cepstrum], so those of several clips add up."""

MEL_BINS = 40
CEPSTRA = 19
FLOOR = 1e-7
"""Of the window's mean power."""
PRIOR_FRAMES = 20
"""Of the whole recording's covariance, added to a group's, which may have too few of its own."""

# From the first cosine: the one before it is loudness.
_COSINES = np.cos(np.outer(np.arange(1, CEPSTRA + 1), np.arange(MEL_BINS) + 0.5) * np.pi / MEL_BINS)


def moments_of(window: Window, clips: Sequence[Clip]) -> Moments:
    """For each clip, of the speech that is nearer to its middle than to another's."""
    power = mel_power(window.samples, MEL_BINS)
    cepstra = np.einsum("cm,mt->tc", _COSINES, np.log(power + FLOOR * power.mean() + 1e-20))
    rows = np.column_stack([np.ones(len(cepstra)), cepstra])
    frames = np.minimum(np.arange(len(rows)) * HOP // FRAME, len(window.is_speech) - 1)
    borders = [0, *((b.first + a.end) // 2 for a, b in pairwise(clips)), len(window.is_speech)]
    moments = []
    for clip, (first, end) in zip(clips, pairwise(borders), strict=True):
        is_own = (frames >= max(first, clip.first)) & (frames < min(end, clip.end))
        own = rows[is_own & window.is_speech[frames]]
        moments.append(np.einsum("ta,tb->ab", own, own))
    return np.array(moments, np.float32)


def divergences(groups: Moments) -> NDArray[np.float64]:
    """For each two groups, how much better a Gaussian for each fits their frames than one for both.

    It is the log likelihood ratio, over the frames that the comparison rests on.
    """
    whole = groups.sum(axis=0)
    prior = PRIOR_FRAMES * (_scatter(whole) / max(whole[0, 0], 1) + 1e-3 * np.eye(CEPSTRA))

    def misfit(moments: Moments) -> NDArray[np.float64]:
        frames = moments[..., 0, 0]
        covariance = (_scatter(moments) + prior) / (frames[..., None, None] + PRIOR_FRAMES)
        return np.asarray(frames * np.linalg.slogdet(covariance)[1] / 2)

    alone, weights = misfit(groups), 1 / np.maximum(groups[:, 0, 0], 1)
    gain = misfit(groups[:, None] + groups) - np.add.outer(alone, alone)
    return np.asarray(np.maximum(gain, 0) * np.add.outer(weights, weights))


def _scatter(moments: Moments) -> Moments:
    frames = np.maximum(moments[..., :1, :1], 1)
    return np.asarray(moments[..., 1:, 1:] - moments[..., 1:, :1] * moments[..., :1, 1:] / frames)
