"""The likeliest language of each piece of speech in a row, where a change has to be earned."""

import math
from collections.abc import Sequence

from speechkit.core.transcript import LanguageProbs

TIE_BREAK = 0.1
LONGEST_ODDS = 1000.0
LEAST_WEIGHT = 0.05


def language_path(
    pieces: Sequence[tuple[LanguageProbs, float]],
    change_cost: float,
    tolerance: float,
    before: str | None = None,
) -> list[str]:
    """Viterbi, over each piece's scores and its seconds of speech.

    A language that is up to `tolerance` times less likely than the first is nearly as good.
    """
    # One that leads nowhere could still win, as a poor second best for two others.
    codes = [*dict.fromkeys(max(scores, key=scores.__getitem__) for scores, _ in pieces if scores)]
    if before is not None and before not in codes:
        codes.append(before)
    paths: dict[str, tuple[float, list[str]]] = {
        code: (0 if before in (None, code) else change_cost, []) for code in codes
    }
    for scores, seconds in pieces:
        least, cheapest = min(paths.values())
        for code, own in paths.items():
            cost, path = own if own[0] <= least + change_cost else (least + change_cost, cheapest)
            paths[code] = (
                cost + _misfit(scores, code, tolerance) * _weight(seconds),
                [*path, code],
            )
    return min(paths.values())[1]


def _misfit(scores: LanguageProbs, code: str, tolerance: float) -> float:
    best = max([*scores.values(), 1e-9])
    odds = math.log(best / max(scores.get(code, 0), best / LONGEST_ODDS))
    return max(0, odds - math.log(tolerance)) + TIE_BREAK * odds


def _weight(seconds: float) -> float:
    """A word or two, which is up to a second, has next to none."""
    return max(LEAST_WEIGHT, math.log2(max(seconds, 1)))
