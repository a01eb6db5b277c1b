"""The voices of groups of clips, and the evidence that two groups are different people."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from speechkit.core.thresholds import SpeakerThresholds

Vectors: TypeAlias = NDArray[np.float32]
Labels: TypeAlias = NDArray[np.intp]

MIN_DISTANCE = 1e-3
"""This floor makes the smallest groups join first, where they differ only by noise."""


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
        self._limits, self._usual_spread = limits, 1 - limits.same_speaker_cosine
        self._is_by_telephone = clips.is_by_telephone
        members = (labels == np.arange(labels.max() + 1)[:, None]).astype(np.float32)
        self._seconds = np.bincount(labels, clips.seconds).astype(float)
        shares = (clips.seconds / self._seconds[labels]).astype(np.float32)
        self._means = (members * shares) @ clips.vectors
        self.centres = unit_length(self._means)
        # A group of one clip is its own mean, and says nothing of how clips vary.
        free_seconds = np.maximum(self._seconds - limits.clip_seconds, 0).sum()
        scatter = self._seconds @ np.maximum(1 - (self._means**2).sum(axis=1), 0)
        prior = self._usual_spread * limits.prior_seconds
        self.spread = float((scatter + prior) / (free_seconds + limits.prior_seconds))
        """The variance of a group's clips."""

    def compare(self, known: Vectors) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """For each two groups: evidence that is 1 or more if they are two people, and the cost
        of joining them. Both are infinite for a group with itself."""
        limits = self._limits
        # The mean of this much speech is as noisy as the difference between two groups' means.
        paired = 1 / np.add.outer(1 / self._seconds, 1 / self._seconds)
        paired = np.minimum(paired, limits.max_paired_seconds)
        differences = (1 - self.centres @ self.centres.T) / self._usual_spread
        # A match with a known voice lifts the doubt, unless the other group matches that too.
        matches = self.centres @ known.T >= limits.same_speaker_cosine
        is_known = matches.any(axis=1, keepdims=True) & ~(matches @ matches.T)
        evidence = differences * np.maximum(self._weights(paired), is_known | is_known.T)
        costs = self._costs(paired)
        costs[evidence >= 1] += costs.max()
        for table in (evidence, costs):
            np.fill_diagonal(table, np.inf)
        return evidence, costs

    def _weights(self, paired: NDArray[np.float64]) -> NDArray[np.float64]:
        """How much a difference counts. The longer it lasts, the smaller it may be."""
        limits = self._limits
        # The more that is said, the odder the oddest of it is.
        support = paired / np.sqrt(min(self._seconds.sum(), limits.max_total_seconds))
        # Clips that hold the ends of two people's turns widen the spread, and narrow the distance.
        support *= max(1, self.spread / self._usual_spread)
        needed = limits.telephone_evidence if self._is_by_telephone else limits.wideband_evidence
        return np.asarray(support**limits.evidence_exponent / needed[0 if len(paired) == 2 else 1])

    def _costs(self, paired: NDArray[np.float64]) -> NDArray[np.float64]:
        limits = self._limits
        products = self._means @ self._means.T
        distances = np.add.outer(products.diagonal(), products.diagonal()) - 2 * products
        if self._is_by_telephone:
            # Both parties to a call say much and sound alike, which Ward's cost suits.
            return np.asarray(distances * paired)
        # In a meeting it would lose whoever says little, and keep the main speaker in two. So
        # size counts for less, and a small group is only spared the distance that its noise adds.
        noise = limits.noise_spreads * self.spread
        noises = noise / np.maximum(self._seconds / limits.clip_seconds, 1)
        beyond_noise = np.maximum(distances - np.add.outer(noises, noises), MIN_DISTANCE)
        return np.asarray(beyond_noise * paired**limits.join_exponent)
