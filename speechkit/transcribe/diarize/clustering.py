"""Groups the embeddings of a recording's clips by speaker."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Vectors: TypeAlias = NDArray[np.float32]
Labels: TypeAlias = NDArray[np.intp]
Seconds: TypeAlias = NDArray[np.float64]

MOST_CLUSTERED = 3000
"""Clustering takes memory by the square, so a long recording's speakers come from a sample."""
TIGHT_DISTANCE = 0.3
"""Clips this near are one voice for sure. Their mean is far less noisy than any one of them."""
MOST_GROUPS = 200
"""Merging takes time by the cube. Clips outside the largest groups go to the nearest voice."""
DOUBT_AT_ONE_SECOND = 0.18
"""How much less like itself a voice can sound in a second of speech. It halves in two."""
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
    seconds: Seconds,
    same_speaker: float,
    count: int | None,
    known: Sequence[Vectors] = (),
) -> Labels:
    """A label from 0 for each clip, in order. `seconds` is the speech that each clip adds."""
    if len(vectors) < 2:
        return np.zeros(len(vectors), np.intp)
    named = np.array(known, np.float32).reshape(-1, vectors.shape[1])
    step = -(-len(vectors) // MOST_CLUSTERED)
    groups = _grouped(vectors[::step], seconds[::step], _tight_groups(vectors[::step], count))
    costs = np.where(follows_pause, SWITCH_AT_PAUSE, SWITCH_IN_SPEECH)
    voices = np.vstack([_merged(*groups, same_speaker, count, named), named])
    for _ in range(ROUNDS):
        groups = _grouped(vectors, seconds, _best_path(vectors @ voices.T, costs))
        voices = _merged(*groups, same_speaker, count, named)
    return np.unique(_best_path(vectors @ voices.T, costs), return_inverse=True)[1]


def _tight_groups(vectors: Vectors, count: int | None) -> Labels:
    """At least `count` of them, with some to spare for odd clips."""
    from scipy.cluster.hierarchy import fcluster, linkage  # It comes with an extra.

    tree = linkage(vectors, "average", "cosine")
    tight = fcluster(tree, TIGHT_DISTANCE, "distance").max()
    return np.asarray(fcluster(tree, max(tight, 2 * (count or 0)), "maxclust"), np.intp)


def _grouped(vectors: Vectors, seconds: Seconds, labels: Labels) -> tuple[Vectors, Seconds]:
    """The sum of each group's vectors, and its speech."""
    totals = np.bincount(labels, seconds).astype(np.float64)
    largest = np.argsort(-totals, kind="stable")[: min(MOST_GROUPS, np.count_nonzero(totals))]
    return np.stack([vectors[labels == label].sum(axis=0) for label in largest]), totals[largest]


def _merged(
    sums: Vectors, seconds: Seconds, same_speaker: float, count: int | None, known: Vectors
) -> Vectors:
    """The groups' centres, after joining the nearest two for as long as they are one voice."""
    while len(sums) > (count or 1):
        voices = unit(sums)
        is_known = (voices @ known.T >= same_speaker).any(axis=1)
        doubt = np.where(is_known, 0, DOUBT_AT_ONE_SECOND / seconds)
        likeness = voices @ voices.T + np.maximum.outer(doubt, doubt)
        likeness[np.tril_indices(len(sums))] = -np.inf
        a, b = np.unravel_index(likeness.argmax(), likeness.shape)
        if count is None and likeness[a, b] < same_speaker:
            break
        sums[a] += sums[b]
        seconds[a] += seconds[b]
        sums, seconds = np.delete(sums, b, axis=0), np.delete(seconds, b)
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
