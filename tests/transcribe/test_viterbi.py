from itertools import product

import numpy as np
import pytest

from speechkit.transcribe.viterbi import viterbi


@pytest.mark.parametrize("seed", range(20))
def test_no_other_path_scores_higher(seed):
    draw = np.random.default_rng(seed)
    steps, states = draw.integers(1, 7), draw.integers(1, 4)
    scores, costs = draw.normal(size=(steps, states)), draw.uniform(0, 2, steps)

    def total(path):
        return scores[np.arange(steps), path].sum() - costs[1:][np.diff(path) != 0].sum()

    assert tuple(viterbi(scores, costs)) == max(product(range(states), repeat=steps), key=total)
