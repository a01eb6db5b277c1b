"""Tests a detector's doubtful guess, by decoding the speech in it and in the expected language."""

import math
from collections.abc import Awaitable, Callable
from dataclasses import replace

from speechkit.core.transcript import Recognition
from speechkit.transcribe.language.prior import OTHER, LanguagePrior
from speechkit.transcribe.language.tracker import LanguageSpan

ACCENTED = "en"
"""Most of its speakers learned it as a second language, and a detector hears their first."""
MIN_SCORE = 1e-9
MIN_CONFIDENCE, MAX_CONFIDENCE = 0.15, 0.95
MAX_COMPRESSION = 2.4
"""A text that compresses better is a loop. The figure is OpenAI's."""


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
    if expected == leader == chosen:
        likely = (code for code in supported if _is_expected(code, context, prior))
        expected = max(likely, key=weighted.__getitem__, default=chosen)
    guess = leader if chosen == expected else chosen
    is_a_word_or_two = span.window.speech_duration < limits.min_foreign_seconds
    if guess == expected or (is_a_word_or_two and chosen != leader):
        return span
    own, other = (max(weighted.get(code, 0), MIN_SCORE) for code in (expected, guess))
    log_odds = math.log(own / other)
    if log_odds <= -math.log(limits.decisive_odds):
        return replace(span, language=guess)
    # In a language that it serves poorly a model is never sure, so its doubt counts for nothing.
    least = MIN_CONFIDENCE if guess in supported else limits.doubtful_confidence

    async def evidence(code: str) -> float:
        return limits.confidence_weight * _log_odds(await decode(code), least)

    if guess == chosen and guess in supported:
        is_clear = prior.posterior(probs).get(guess, 0) >= limits.clear_probability
        if is_clear and _log_odds(await decode(guess), least) >= 0:
            return span
    log_odds += await evidence(expected)
    if (log_odds > 0 or guess in supported) and not prior.is_undetectable(guess):
        log_odds -= await evidence(guess)
    if log_odds <= 0:
        return replace(span, language=guess)
    return replace(span, language=expected, probability=1 / (1 + math.exp(-log_odds)))


def _is_expected(code: str, context: str | None, prior: LanguagePrior) -> bool:
    if code in (ACCENTED, context, *prior.allowed, *prior.preferred):
        return True
    # A detector takes one unsupported language for any other.
    return context is not None and prior.is_unsupported(context) and prior.is_unsupported(code)


def _log_odds(result: Recognition, least: float) -> float:
    """The log odds of a text's confidence, which is at least `least`. A loop has only that."""
    repeats = max((each.compression_ratio for each in result.segments), default=math.inf)
    confidence = 0 if result.truncated or repeats > MAX_COMPRESSION else result.confidence or 0
    confidence = min(max(confidence, least), MAX_CONFIDENCE)
    return math.log(confidence / (1 - confidence))
