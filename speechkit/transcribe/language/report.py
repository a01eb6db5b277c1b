"""How sure each language of a recording is, and what the caller should be warned of."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from speechkit.core.thresholds import LanguageThresholds
from speechkit.text.languages import language_name
from speechkit.text.recommended import recognizer_advice
from speechkit.transcribe.language.detection import DetectedSpeech
from speechkit.transcribe.language.evidence import ACCENTED
from speechkit.transcribe.language.prior import OTHER, LanguagePrior
from speechkit.transcribe.language.tracker import LanguageSpan
from speechkit.transcribe.windows import Window


@dataclass
class _LanguageTotal:
    start: float
    seconds: float = 0.0
    likely_seconds: float = 0.0


class LanguageReport:
    def __init__(self, prior: LanguagePrior) -> None:
        self._prior, self._limits = prior, prior.thresholds
        self._detected: dict[str, _LanguageTotal] = {}
        self._foreign: dict[str, _LanguageTotal] = {}
        self._unsupported: dict[str, float] = {}
        self._uncertain: dict[str, float] = {}
        self._nonsense: dict[str, _LanguageTotal] = {}

    def add_detected(self, span: LanguageSpan, confidence: float | None) -> list[Window]:
        """Counts the span, and gives its window if both its language and its text are in doubt.

        `confidence` is that of the detector's own text, if it wrote the span.
        """
        limits, language, seconds = self._limits, span.language or "", span.window.speech_duration
        detected = self._prior.probability(language, span.probs, seconds)
        is_new = language not in (ACCENTED, span.before, *self._prior.allowed, *self._detected)
        total = _count(self._detected, language, span.window)
        total.likely_seconds += (span.probability or detected) * seconds
        is_unsure = (confidence or 0) < limits.doubtful_confidence
        is_uncertain = is_unsure and detected < limits.guess_probability
        # A few seconds of Swahili can pass for Polish, however sure the detector is.
        if is_new and span.before and confidence and seconds < limits.short_turn_seconds:
            is_uncertain |= confidence < limits.min_foreign_confidence
        if not is_uncertain or seconds < limits.min_uncertain_seconds:
            return []
        self._uncertain.setdefault(language, span.window.start)
        # A short remark in a meeting is often this doubtful, and right.
        is_remark = language == span.before and seconds < limits.min_reliable_seconds
        return [] if confidence is None or is_remark else [span.window]

    def add_foreign(
        self, parts: Iterable[DetectedSpeech], confidence: float | None
    ) -> list[Window]:
        """Counts the parts that are in no allowed language, and gives those whose text is wrong."""
        prior, limits, wrong = self._prior, self._limits, []
        # A phrase of a language that the detector hardly knows can sound just like another.
        factor = 2 if any(map(prior.is_unsupported, prior.allowed)) else 1
        is_unsure = confidence is not None and confidence < limits.doubtful_confidence
        for speech in parts:
            if not (prior.allowed and speech.probs):
                continue
            other = prior.weigh(speech.probs, speech.seconds)[OTHER]
            is_clear = other >= limits.foreign_probability
            is_foreign = is_clear or (is_unsure and other > 1 - limits.guess_probability)
            is_wrong = (
                is_clear and confidence is not None and confidence < limits.min_foreign_confidence
            )
            if is_wrong and speech.seconds >= factor * limits.min_uncertain_seconds:
                wrong.append(speech.window)
            elif not is_foreign or speech.seconds < factor * limits.min_foreign_seconds:
                continue
            probs = prior.posterior(speech.probs)
            top = max(probs, key=probs.__getitem__)
            code = top if probs[top] >= limits.clear_probability else OTHER
            _count(self._foreign, code, speech.window)
        return wrong

    def add_nonsense(
        self, span: LanguageSpan, confidence: float | None, limits: LanguageThresholds
    ) -> list[Window]:
        """Counts the span and gives its window, if its text is nonsense by its writer's limits."""
        is_short = span.window.speech_duration < limits.min_nonsense_seconds
        if is_short or confidence is None or confidence >= limits.nonsense_confidence:
            return []
        _count(self._nonsense, span.language or "", span.window)
        return [span.window]

    def add_unsupported(self, language: str, start: float) -> None:
        self._unsupported.setdefault(language, start)

    def probability(self, language: str | None) -> float | None:
        total = self._detected.get(language or "")
        return min(1, total.likely_seconds / total.seconds) if total else None

    def warnings(self) -> list[str]:
        notes = []
        for code, total in self._foreign.items():
            notes.append(
                f"{total.seconds:.0f}s of the speech, first at {total.start:.1f}s, sounds like "
                f"{language_name(code) if code else 'another language'}, not "
                f"{either(self._prior.allowed)}, so it may be translated, wrong or missing. "
                "Add its language to the list, or ask for the language 'auto'."
                + (f" {recognizer_advice(code, True)}" if self._prior.is_unsupported(code) else "")
            )
        for code, start in self._unsupported.items():
            name = language_name(code)
            guess = f"seems to be in {name}, or in another language that"
            spoken = guess if self._is_a_guess(code) else f"is in {name}, which"
            notes.append(
                f"The speech at {start:.1f}s {spoken} this model serves poorly: expect many wrong "
                f"words. {recognizer_advice(code, is_guess=code in self._detected)}"
            )
        for code, start in self._uncertain.items():
            if code not in self._unsupported:
                notes.append(
                    f"The language at {start:.1f}s is uncertain. It was taken for "
                    f"{language_name(code)}, but may be one that this model serves poorly, or "
                    f"lacks. Give the languages that may be spoken. {recognizer_advice()}"
                )
        for code, total in self._nonsense.items():
            written = f" as {language_name(code)}" if code else ""
            notes.append(
                f"{total.seconds:.0f}s of the speech, first at {total.start:.1f}s, was written"
                f"{written} with so little confidence that it is probably nonsense. It may be "
                f"unclear, or in another language. {recognizer_advice()}"
            )
        return notes

    def _is_a_guess(self, language: str) -> bool:
        probability = self.probability(language)
        return probability is not None and probability < self._limits.guess_probability


def either(codes: Sequence[str]) -> str:
    return " or ".join(map(language_name, codes))


def _count(totals: dict[str, _LanguageTotal], key: str, window: Window) -> _LanguageTotal:
    total = totals.setdefault(key, _LanguageTotal(window.start))
    total.seconds += window.speech_duration
    return total
