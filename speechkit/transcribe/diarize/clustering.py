"""Groups a recording's clips by speaker."""

import math
from dataclasses import dataclass

import numpy as np

from speechkit.core.options import MAX_SPEAKERS
from speechkit.core.protocols import SpeakerEncoder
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
GROUP_SECONDS = 1.5
"""Of speech for each of the first groups, so that each is likely to be one voice."""
SWITCH_IN_SPEECH = 1.0
SWITCH_AT_PAUSE = 0.1
"""What a change of speaker costs: the similarity that it must gain, in units of the spread."""
ROUNDS = 2
DOUBT = 1.15
"""Evidence within this factor of what is needed could have gone the other way."""


@dataclass(frozen=True)
class Diarization:
    labels: Labels
    """One for each clip, from 0."""
    centres: Vectors
    may_be_fewer: bool = False
    may_be_more: bool = False


def find_speakers(
    embeddings: ClipEmbeddings, encoder: SpeakerEncoder, count: int | None, known: Vectors
) -> Diarization:
    """Starts with too many groups, and joins them until `count` are left, or all differ."""
    labels = _first_clusters(embeddings, count, known)
    last_joined, has_converged = 0.0, False
    while not has_converged:
        labels, has_converged = _reassigned(embeddings, labels, encoder, count or 2), True
        # Reassigning takes most of the time, so while there are many groups it waits for several.
        for _ in range(max(1, (labels.max() + 1) // 4)):
            clusters = SpeakerClusters(embeddings, labels, encoder)
            evidence, costs = clusters.compare(known)
            weakest = float(evidence.min())
            if len(costs) <= count if count else weakest >= 1:
                break
            kept, joined = np.unravel_index(costs.argmin(), costs.shape)
            labels = _numbered(np.where(labels == joined, kept, labels))
            last_joined, has_converged = weakest, False
    if count:
        return Diarization(labels, clusters.centres)
    return Diarization(labels, clusters.centres, weakest < DOUBT, last_joined > 1 / DOUBT)


def _numbered(labels: Labels) -> Labels:
    return np.unique(labels, return_inverse=True)[1]


def _first_clusters(embeddings: ClipEmbeddings, count: int | None, known: Vectors) -> Labels:
    """At least `count` of them, with some to spare for odd clips, and one for each known voice."""
    from scipy.cluster.hierarchy import fcluster, linkage  # It comes with an extra.

    if len(embeddings.vectors) < 2:
        return np.zeros(len(embeddings.vectors), np.intp)
    sample = embeddings.vectors[:: math.ceil(len(embeddings.vectors) / MAX_CLUSTERED_CLIPS)]
    wanted = max(math.ceil(embeddings.seconds.sum() / GROUP_SECONDS), 2 * (count or 1))
    labels = fcluster(linkage(sample, "ward"), min(wanted, MAX_CLUSTERS), "maxclust")
    centres = unit_length(
        np.stack([sample[labels == each].mean(axis=0) for each in np.unique(labels)])
    )
    if len(sample) < len(embeddings.vectors) or len(known):
        labels = (embeddings.vectors @ np.vstack([centres, known]).T).argmax(axis=1)
    return _numbered(labels)


def _reassigned(
    embeddings: ClipEmbeddings, labels: Labels, encoder: SpeakerEncoder, fewest: int
) -> Labels:
    """Each clip with the group that suits it, unless that would leave fewer than `fewest`."""
    switches = np.where(embeddings.follows_pause, SWITCH_AT_PAUSE, SWITCH_IN_SPEECH)
    for _ in range(ROUNDS):
        clusters = SpeakerClusters(embeddings, labels, encoder)
        path = _numbered(
            viterbi(embeddings.vectors @ clusters.centres.T, switches * clusters.spread)
        )
        if path.max() + 1 < fewest or np.array_equal(path, labels):
            break
        labels = path
    return labels
