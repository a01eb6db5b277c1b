"""Tests a detector's doubtful guess, by decoding the speech in it and in the expected language."""

import math
from collections.abc import Awaitable, Callable
from dataclasses import replace

from speechkit.core.thresholds import LanguageThresholds
from speechkit.core.transcript import Recognition
from speechkit.transcribe.language.prior import OTHER, LanguagePrior
from speechkit.transcribe.language.tracker import LanguageSpan

ACCENTED = "en"
"""Most of its speakers learned it as a second language, and a detector hears their first."""
MIN_SCORE = 1e-9
MAX_CONFIDENCE = 0.95


async def confirmed(
    span: LanguageSpan, prior: LanguagePrior, decode: Callable[[str], Awaitable[Recognition]]
) -> LanguageSpan:
    """The span in the language that wins on its detection, its prior and its decoding together."""
    limits, chosen, probs = prior.thresholds, span.language, span.probs
    if chosen is None or not probs:
        return span
    scores = {c: s for c, s in prior.weigh(probs, math.inf).items() if c != OTHER}
    leader = max(scores, key=scores.__getitem__)
    # The tracker has overruled the leader if the speech around it is in another language.
    context = span.before if chosen == leader else chosen
    weighted = {
        code: score * (limits.expected_odds if _is_expected(code, context, prior) else 1)
        for code, score in scores.items()
    }
    supported = [code for code in scores if not prior.is_unsupported(code)]
    expected = max(supported, key=weighted.__getitem__, default=chosen)
    guess = leader if chosen == expected else chosen
    is_clear = (
        guess in supported and prior.posterior(probs).get(guess, 0) >= limits.clear_probability
    )
    is_a_word_or_two = span.window.speech_duration < limits.min_foreign_seconds
    if (
        guess == expected
        or (is_clear and guess == chosen)
        or (is_a_word_or_two and chosen != leader)
    ):
        return span
    own, other = (max(weighted.get(code, 0), MIN_SCORE) for code in (expected, guess))
    log_odds = math.log(own / other)
    if log_odds > -math.log(limits.decisive_odds):
        log_odds += _evidence(await decode(expected), limits)
        if log_odds > 0 and not prior.is_undetectable(guess):
            log_odds -= _evidence(await decode(guess), limits)
    if log_odds <= 0:
        return replace(span, language=guess)
    return replace(span, language=expected, probability=1 / (1 + math.exp(-log_odds)))


def _is_expected(code: str, context: str | None, prior: LanguagePrior) -> bool:
    if code in (ACCENTED, context, *prior.allowed, *prior.preferred):
        return True
    # A detector takes one unsupported language for any other.
    return context is not None and prior.is_unsupported(context) and prior.is_unsupported(code)


def _evidence(result: Recognition, limits: LanguageThresholds) -> float:
    """The log odds that a decoding adds for its language. A loop is confident, and adds none."""
    confidence = min(result.confidence or 0, MAX_CONFIDENCE)
    if result.truncated or not result.segments or confidence <= limits.doubtful_confidence:
        return 0
    odds, least = (p / (1 - p) for p in (confidence, limits.doubtful_confidence))
    return limits.confidence_weight * math.log(odds / least)
