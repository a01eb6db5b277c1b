"""The voices of groups of clips, and the evidence that two groups are different people."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from speechkit.core.protocols import SpeakerEncoder
from speechkit.transcribe.diarize.clips import Clip, shared_seconds
from speechkit.transcribe.diarize.timbre import Moments, divergences, moments_of
from speechkit.transcribe.windows import Window

Vectors: TypeAlias = NDArray[np.float32]
Labels: TypeAlias = NDArray[np.intp]
Numbers: TypeAlias = NDArray[np.float64]

PRIOR_SECONDS = 3.0
"""The weight of the encoder's usual spread, beside the one that the recording shows."""
DOUBT_AT_ONE_SECOND = 0.82
"""The share by which a second of speech must differ more than a long sample. It halves in two."""
LONGEST_TURN_SECONDS = 8.0
"""A turn counts for no more: a voice drifts, so one long passage can differ from the next."""
ENOUGH_SECONDS = 6.0
"""More counts for nothing, or the slightest change in one person's voice would be proof."""
STEADY_DIFFERENCE = 40.0
"""Two groups are two people once their distance, divergence and weight multiply to this."""


def unit(vectors: Vectors) -> Vectors:
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return np.asarray(vectors / np.maximum(lengths, 1e-9), np.float32)


@dataclass(frozen=True)
class Heard:
    """What is kept of a recording's clips: a row for each, in order."""

    vectors: Vectors
    moments: Moments
    seconds: Numbers
    follows_pause: NDArray[np.bool_]

    @classmethod
    def of(cls, window: Window, clips: Sequence[Clip], vectors: Vectors) -> Self:
        at_pause = np.array([clip.follows_pause for clip in clips])
        return cls(vectors, moments_of(window, clips), np.array(shared_seconds(clips)), at_pause)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


class Voices:
    """The clips under one labelling, which counts from 0 and skips no number."""

    def __init__(self, heard: Heard, labels: Labels, encoder: SpeakerEncoder) -> None:
        self._heard, self._labels, self._same = heard, labels, encoder.same_speaker
        self._members = (labels == np.arange(labels.max() + 1)[:, None]).astype(np.float32)
        self._seconds = np.bincount(labels, heard.seconds).astype(float)
        shares = (heard.seconds / self._seconds[labels]).astype(np.float32)
        self._means = (self._members * shares) @ heard.vectors
        self.centres = unit(self._means)
        # A group of one clip is its own mean, and says nothing of how clips vary.
        spare_seconds = np.maximum(self._seconds - encoder.clip_seconds, 0).sum()
        scatter = self._seconds @ np.maximum(1 - (self._means**2).sum(axis=1), 0)
        prior = (1 - self._same) * PRIOR_SECONDS
        self.spread = float((scatter + prior) / (spare_seconds + PRIOR_SECONDS))
        """The variance of one voice's clips. Distances in this unit suit any encoder."""

    def compare(self, known: Vectors) -> tuple[Numbers, Numbers]:
        """For each two groups: evidence that is 1 or more if they are two people, and the cost
        of joining them. Both are infinite for a group with itself."""
        distances = ((self._means[:, None] - self._means) ** 2).sum(axis=2) / self.spread
        timbres = divergences(np.tensordot(self._members, self._heard.moments, 1).astype(float))
        plain = self._plain_difference(known)
        # One line or one room makes all voices alike, so that no fixed cosine parts them.
        steady = distances * timbres * self._weights() / STEADY_DIFFERENCE
        # Cubed, the first is in doubt over the same range as the second.
        evidence = np.maximum(plain**3, steady)
        costs = distances * np.sqrt(timbres) * _paired(self._seconds)
        costs += (plain >= 1) * costs.max()
        for table in (evidence, costs):
            np.fill_diagonal(table, np.inf)
        return evidence, costs

    def _plain_difference(self, known: Vectors) -> Numbers:
        """Above 1 where the cosine alone says that they are two people."""
        is_known = (self.centres @ known.T >= self._same).any(axis=1)
        doubt = np.where(is_known, 0, DOUBT_AT_ONE_SECOND / self._seconds)
        needed = (1 - self._same) * (1 + np.maximum.outer(doubt, doubt))
        return np.asarray((1 - self.centres @ self.centres.T) / needed)

    def _weights(self) -> Numbers:
        """How far a difference between two groups can be believed, from how much each says."""
        turns = np.cumsum(np.diff(self._labels, prepend=-1) != 0) - 1
        counted = np.minimum(1, LONGEST_TURN_SECONDS / np.bincount(turns, self._heard.seconds))
        seconds = np.bincount(self._labels, self._heard.seconds * counted[turns]).astype(float)
        # The more that one person says, the odder the oddest of it is.
        own = self._seconds
        balance = 2 * np.minimum.outer(own, own) / np.add.outer(own, own)
        return np.asarray(np.minimum(_paired(seconds), ENOUGH_SECONDS) ** 2 * np.sqrt(balance))


def _paired(seconds: Numbers) -> Numbers:
    """The sample whose mean is as noisy as the difference between two groups' means."""
    return np.asarray(1 / np.add.outer(1 / seconds, 1 / seconds))
