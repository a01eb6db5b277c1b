"""The Viterbi search that gives speech its languages and its speakers."""

import numpy as np
from numpy.typing import NDArray


def viterbi(scores: NDArray[np.floating], switch_costs: NDArray[np.floating]) -> NDArray[np.intp]:
    """The state for each step that gives the highest total score, less a cost for each switch.

    `scores` has a row for each step and a column for each state. A switch into step `i` costs
    `switch_costs[i]`. In a tie the path stays in its state, or else takes the first.
    """
    totals, states = scores[0].astype(np.float64), np.arange(scores.shape[1])
    came_from = np.zeros(scores.shape, np.intp)
    for step in range(1, len(scores)):
        switched = totals.max() - switch_costs[step]
        came_from[step] = np.where(totals >= switched, states, totals.argmax())
        totals = np.maximum(totals, switched) + scores[step]
    path = [int(totals.argmax())]
    for choices in came_from[:0:-1]:
        path.append(int(choices[path[-1]]))
    return np.array(path[::-1], np.intp)
