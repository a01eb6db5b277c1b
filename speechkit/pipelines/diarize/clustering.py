"""Groups the embeddings of a recording's clips by speaker."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import fcluster, linkage

Vectors: TypeAlias = NDArray[np.float32]
Labels: TypeAlias = NDArray[np.intp]

MOST_CLUSTERED = 3000
"""Clustering takes memory by the square, so a long recording's speakers come from a sample."""
TIGHT_DISTANCE = 0.3
"""Clips this near are one voice for sure. Their mean is far less noisy than any one of them."""
LEAST_SPEAKER_CLIPS = 4
STRANGER_MARGIN = 0.2
SWITCH_IN_SPEECH = 0.35
SWITCH_AT_PAUSE = 0.06
"""What a change of speaker costs, in the similarity that it must gain."""
ROUNDS = 3


def unit(vectors: Vectors) -> Vectors:
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return np.asarray(vectors / np.maximum(lengths, 1e-9), np.float32)


def centres(vectors: Vectors, labels: Labels) -> Vectors:
    return unit(np.stack([vectors[labels == label].mean(axis=0) for label in np.unique(labels)]))


def find_speakers(
    vectors: Vectors,
    follows_pause: NDArray[np.bool_],
    same_speaker: float,
    count: int | None,
    known: Sequence[Vectors] = (),
    is_brief: NDArray[np.bool_] | None = None,
) -> Labels:
    """A label from 0 for each clip, in order. A brief clip cannot make a speaker by itself."""
    if len(vectors) < 2:
        return np.zeros(len(vectors), np.intp)
    step = -(-len(vectors) // MOST_CLUSTERED)
    sample = vectors[::step]
    tree = linkage(sample, "average", "cosine")
    groups = fcluster(tree, TIGHT_DISTANCE, "distance")
    for wanted in range(groups.max() + 1, min(len(sample), 4 * (count or 0)) + 1):
        if len(_large(groups)) >= (count or 0):
            break
        groups = fcluster(tree, wanted, "maxclust")
    large = _large(groups)
    is_kept = np.isin(groups, large if len(large) >= (count or 1) else groups)
    voices = centres(sample[is_kept], groups[is_kept])
    for group in np.unique(groups if is_brief is None else groups[~is_brief[::step]]):
        small = unit(sample[groups == group].mean(axis=0))
        # A few words count as a speaker if unlike any other.
        if (voices @ small).max() < same_speaker - STRANGER_MARGIN:
            voices = np.vstack([voices, small])
    voices = np.vstack([voices, *known])
    costs = np.where(follows_pause, SWITCH_AT_PAUSE, SWITCH_IN_SPEECH)
    for _ in range(ROUNDS):
        labels = _best_path(vectors @ voices.T, costs)
        voices = _merged(vectors, labels, same_speaker, count)
    return np.unique(_best_path(vectors @ voices.T, costs), return_inverse=True)[1]


def _large(groups: Labels) -> Labels:
    return np.flatnonzero(np.bincount(groups) >= LEAST_SPEAKER_CLIPS)


def _merged(vectors: Vectors, labels: Labels, same_speaker: float, count: int | None) -> Vectors:
    """The groups' centres, after joining the nearest two for as long as they are one voice."""
    sums = np.stack([vectors[labels == label].sum(axis=0) for label in np.unique(labels)])
    while len(sums) > (count or 1):
        likeness = np.triu(unit(sums) @ unit(sums).T, 1)
        a, b = np.unravel_index(likeness.argmax(), likeness.shape)
        if count is None and likeness[a, b] < same_speaker:
            break
        sums[a] += sums[b]
        sums = np.delete(sums, b, axis=0)
    return unit(sums)


def _best_path(likeness: Vectors, switch_costs: NDArray[np.float64]) -> Labels:
    """Viterbi: the speakers that fit the clips best, less a cost for each change."""
    totals, speakers = likeness[0].astype(np.float64), np.arange(likeness.shape[1])
    came_from = np.zeros(likeness.shape, np.intp)
    for step in range(1, len(likeness)):
        switched = totals.max() - switch_costs[step]
        came_from[step] = np.where(totals >= switched, speakers, totals.argmax())
        totals = np.maximum(totals, switched) + likeness[step]
    path = [int(totals.argmax())]
    for choices in came_from[:0:-1]:
        path.append(int(choices[path[-1]]))
    return np.array(path[::-1], np.intp)
