"""Settles a doubtful language by decoding the speech in it, and in the one that was expected."""

import math
from collections.abc import Awaitable, Callable
from dataclasses import replace

from speechkit.core.transcript import Recognition
from speechkit.transcribe.language.prior import OTHER, LanguagePrior
from speechkit.transcribe.language.tracker import LanguageSpan

ACCENTED = "en"
"""Most who speak it learned it as a second language, and a detector hears their first."""
MIN_SCORE = 1e-9
MIN_CONFIDENCE = 0.2
"""Below this, one decoding is no worse than another. A loop counts as this, however sure."""


async def confirmed(
    span: LanguageSpan, prior: LanguagePrior, decode: Callable[[str], Awaitable[Recognition]]
) -> LanguageSpan:
    """The span in the language that wins on its detection, its prior and its decoding together."""
    limits, seconds, chosen = prior.thresholds, span.window.speech_duration, span.language
    if chosen is None or not span.probs:
        return span
    scores = {c: s for c, s in prior.weigh(span.probs, seconds).items() if c != OTHER}
    leader = max(scores, key=scores.__getitem__)
    for code in {ACCENTED, span.before if chosen == leader else chosen} & scores.keys():
        scores[code] *= limits.expected_odds
    supported = [code for code in scores if not prior.is_unsupported(code)]
    expected = max(supported, key=scores.__getitem__, default=chosen)
    guess = leader if chosen == expected else chosen
    # A word or two rightly takes its neighbours' language.
    is_overruled = chosen != leader and seconds < limits.min_foreign_seconds
    if guess == expected or is_overruled:
        return span
    log_odds = math.log(max(scores[expected], MIN_SCORE) / max(scores.get(guess, 0), MIN_SCORE))
    if log_odds > -math.log(limits.decisive_odds):
        own = _confidence(await decode(expected))
        # A model cannot write a language that it lacks, and would be doubtful if it could.
        is_lacked = prior.is_undetectable(guess)
        other = limits.doubtful_confidence if is_lacked else _confidence(await decode(guess))
        log_odds += limits.confidence_weight * math.log(own / other)
    if log_odds < 0:
        return replace(span, language=guess)
    return replace(span, language=expected, probability=1 / (1 + math.exp(-log_odds)))


def _confidence(result: Recognition) -> float:
    return MIN_CONFIDENCE if result.truncated else max(result.confidence or 0, MIN_CONFIDENCE)
