"""Groups a recording's clips by speaker."""

import math
from dataclasses import dataclass

import numpy as np

from speechkit.core.options import MAX_SPEAKERS
from speechkit.core.thresholds import SpeakerThresholds
from speechkit.transcribe.diarize.embeddings import (
    ClipEmbeddings,
    Labels,
    SpeakerClusters,
    Vectors,
    unit_length,
)
from speechkit.transcribe.viterbi import viterbi

MAX_CLUSTERED_CLIPS = 3000
"""Clustering takes memory by the square, so a long recording's groups come from a sample."""
MAX_CLUSTERS = 2 * MAX_SPEAKERS
ROUNDS = 2


@dataclass(frozen=True)
class Diarization:
    labels: Labels
    """Each clip's speaker, from 0."""
    centres: Vectors
    may_be_fewer: bool = False
    may_be_more: bool = False


def find_speakers(
    clips: ClipEmbeddings, limits: SpeakerThresholds, count: int | None, known: Vectors
) -> Diarization:
    """Starts with too many groups, and joins them until `count` are left, or all differ."""
    labels = _first_clusters(clips, limits, count, known)
    last_joined, has_converged = 0.0, False
    while not has_converged:
        labels, has_converged = _reassigned(clips, labels, limits, count or 2), True
        # Reassigning takes most of the time, so while there are many groups it waits for several.
        for _ in range(max(1, (labels.max() + 1) // 4)):
            clusters = SpeakerClusters(clips, labels, limits)
            evidence, costs = clusters.compare(known)
            weakest = float(evidence.min())
            if len(costs) <= count if count else weakest >= 1:
                break
            kept, joined = np.unravel_index(costs.argmin(), costs.shape)
            labels = _numbered(np.where(labels == joined, kept, labels))
            last_joined, has_converged = weakest, False
    if count:
        return Diarization(labels, clusters.centres)
    doubt = limits.doubtful_evidence_ratio
    return Diarization(labels, clusters.centres, weakest < doubt, last_joined > 1 / doubt)


def _numbered(labels: Labels) -> Labels:
    return np.unique(labels, return_inverse=True)[1]


def _first_clusters(
    clips: ClipEmbeddings, limits: SpeakerThresholds, count: int | None, known: Vectors
) -> Labels:
    """At least `count` clusters, with more for odd clips, and one for each known voice."""
    from scipy.cluster.hierarchy import fcluster, linkage  # It comes with an extra.

    if len(clips.vectors) < 2:
        return np.zeros(len(clips.vectors), np.intp)
    sample = clips.vectors[:: math.ceil(len(clips.vectors) / MAX_CLUSTERED_CLIPS)]
    wanted = max(math.ceil(clips.seconds.sum() / limits.first_cluster_seconds), 2 * (count or 1))
    labels = fcluster(linkage(sample, "ward"), min(wanted, MAX_CLUSTERS), "maxclust")
    centres = unit_length(np.stack([sample[labels == n].mean(axis=0) for n in np.unique(labels)]))
    if len(sample) < len(clips.vectors) or len(known):
        labels = (clips.vectors @ np.vstack([centres, known]).T).argmax(axis=1)
    return _numbered(labels)


def _reassigned(
    clips: ClipEmbeddings, labels: Labels, limits: SpeakerThresholds, fewest: int
) -> Labels:
    """Each clip with the group that suits it, unless that would leave fewer than `fewest`."""
    at_pause, in_speech = limits.switch_at_pause_spreads, limits.switch_in_speech_spreads
    switches = np.where(clips.follows_pause, at_pause, in_speech)
    for _ in range(ROUNDS):
        clusters = SpeakerClusters(clips, labels, limits)
        path = _numbered(viterbi(clips.vectors @ clusters.centres.T, switches * clusters.spread))
        if path.max() + 1 < fewest or np.array_equal(path, labels):
            break
        labels = path
    return labels
