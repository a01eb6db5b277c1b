"""The likeliest language of each piece of speech in a row, with a cost for each change."""

import math
from collections.abc import Sequence

import numpy as np

from speechkit.core.transcript import LanguageProbs
from speechkit.transcribe.viterbi import viterbi

TIE_BREAK_SHARE = 0.1
MAX_ODDS = 1000.0
MIN_WEIGHT = 0.05


def language_path(
    pieces: Sequence[tuple[LanguageProbs, float]],
    switch_cost: float,
    tolerated_odds: float,
    before: str | None = None,
) -> list[str]:
    """A language for each piece, from its scores, its seconds and the language `before` them.

    A language that is up to `tolerated_odds` times less likely than the first is nearly as good.
    """
    # A language that leads in no piece could still win, as a poor second best for two others.
    leaders = {max(scores, key=scores.__getitem__) for scores, _ in pieces if scores}
    codes = sorted(leaders | {before} if before else leaders)
    costs = np.array([[_cost(*piece, code, tolerated_odds) for code in codes] for piece in pieces])
    costs[0] += [0 if before in (None, code) else switch_cost for code in codes]
    return [codes[index] for index in viterbi(-costs, np.full(len(pieces), switch_cost))]


def _cost(scores: LanguageProbs, seconds: float, code: str, tolerated_odds: float) -> float:
    best = max([*scores.values(), 1e-9])
    log_odds = math.log(best / max(scores.get(code, 0), best / MAX_ODDS))
    # A word or two, which is up to a second, has next to no weight.
    weight = max(MIN_WEIGHT, math.log2(max(seconds, 1)))
    return (max(0, log_odds - math.log(tolerated_odds)) + TIE_BREAK_SHARE * log_odds) * weight
