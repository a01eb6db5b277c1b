"""The voices of groups of clips, and the evidence that two groups are different people."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from speechkit.core.thresholds import SpeakerThresholds

Vectors: TypeAlias = NDArray[np.float32]
Labels: TypeAlias = NDArray[np.intp]


def unit_length(vectors: Vectors) -> Vectors:
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return np.asarray(vectors / np.maximum(lengths, 1e-9), np.float32)


@dataclass(frozen=True)
class ClipEmbeddings:
    """What is kept of a recording's clips: a row for each, in order."""

    vectors: Vectors
    seconds: NDArray[np.float64]
    follows_pause: NDArray[np.bool_]
    is_by_telephone: bool = False


class SpeakerClusters:
    """The clips under one labelling, which counts from 0 and skips no number."""

    def __init__(self, clips: ClipEmbeddings, labels: Labels, limits: SpeakerThresholds) -> None:
        self._limits, self._same = limits, limits.same_speaker_cosine
        self._is_by_telephone = clips.is_by_telephone
        members = (labels == np.arange(labels.max() + 1)[:, None]).astype(np.float32)
        self._seconds = np.bincount(labels, clips.seconds).astype(float)
        shares = (clips.seconds / self._seconds[labels]).astype(np.float32)
        self._means = (members * shares) @ clips.vectors
        self.centres = unit_length(self._means)
        # A group of one clip is its own mean, and says nothing of how clips vary.
        free_seconds = np.maximum(self._seconds - limits.clip_seconds, 0).sum()
        scatter = self._seconds @ np.maximum(1 - (self._means**2).sum(axis=1), 0)
        prior = (1 - self._same) * limits.prior_seconds
        self.spread = float((scatter + prior) / (free_seconds + limits.prior_seconds))
        """The variance of a group's clips."""

    def compare(self, known: Vectors) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """For each two groups: evidence that is 1 or more if they are two people, and the cost
        of joining them. Both are infinite for a group with itself."""
        distances = ((self._means[:, None] - self._means) ** 2).sum(axis=2)
        plain = self._plain_difference(known)
        evidence = np.maximum(plain, self._steady_difference(distances))
        costs = distances * _paired(self._seconds) ** self._limits.join_exponent
        costs[plain >= 1] += costs.max()
        for table in (evidence, costs):
            np.fill_diagonal(table, np.inf)
        return evidence, costs

    def _plain_difference(self, known: Vectors) -> NDArray[np.float64]:
        """Evidence that is above 1 where the cosine alone says that they are two people."""
        matches = self.centres @ known.T >= self._same
        # A match with a known voice lifts the doubt, unless the other group matches that too.
        is_known = matches.any(axis=1, keepdims=True) & ~(matches @ matches.T)
        doubt = np.where(is_known, 0, self._limits.doubt_at_one_second / self._seconds[:, None])
        needed = (1 - self._same) * (1 + np.maximum(doubt, doubt.T))
        return np.asarray((1 - self.centres @ self.centres.T) / needed)

    def _steady_difference(self, distances: NDArray[np.float64]) -> NDArray[np.float64]:
        """Evidence that is above 1 where a small difference lasts, as in one room or on a line."""
        usual, limits = 1 - self._same, self._limits
        # The more that is said, the odder the oddest of it is.
        in_all = np.minimum(np.add.outer(self._seconds, self._seconds), limits.max_total_seconds)
        weight = np.minimum(_paired(self._seconds), limits.max_paired_seconds) / np.sqrt(in_all)
        # Clips that hold the ends of two people's turns widen the spread, and narrow the distance.
        weight *= (self.spread / usual) ** limits.spread_exponent
        needed = limits.telephone_evidence if self._is_by_telephone else limits.wideband_evidence
        return np.asarray(distances / usual * weight / needed[0 if len(distances) == 2 else 1])


def _paired(seconds: NDArray[np.float64]) -> NDArray[np.float64]:
    """The sample whose mean is as noisy as the difference between two groups' means."""
    return np.asarray(1 / np.add.outer(1 / seconds, 1 / seconds))
