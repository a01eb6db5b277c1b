"""How sure each language of a recording is, and what the caller should be warned of."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from speechkit.core.settings import variable
from speechkit.text.languages import language_name
from speechkit.transcribe.language.prior import OTHER, PLAIN, POOLED_SECONDS, Prior
from speechkit.transcribe.language.stretches import DetectedSpeech

SURE_LANGUAGE = 0.6
"""Below this probability a language is a guess."""
FOREIGN = 0.9
FOREIGN_SECONDS = 1.5
"""Speech is plainly in a language that is not allowed if it is this likely to be, for this long."""


@dataclass
class _LanguageSeconds:
    start: float
    seconds: float = 0.0
    likely_seconds: float = 0.0


class LanguageReport:
    def __init__(self, prior: Prior) -> None:
        self._prior = prior
        self._detected: dict[str, _LanguageSeconds] = {}
        self._foreign: dict[str, _LanguageSeconds] = {}
        self._poor: dict[str, float] = {}

    def add_detected(self, language: str, stretches: Iterable[DetectedSpeech]) -> None:
        for stretch in stretches:
            chance = self._prior.probability(language, stretch.chances, stretch.seconds)
            _count(self._detected, language, stretch).likely_seconds += chance * stretch.seconds

    def add_foreign(self, stretches: Iterable[DetectedSpeech]) -> None:
        """Of these, it keeps those that are plainly in no allowed language."""
        # A phrase of a language that the detector hardly knows can sound just like another.
        least = FOREIGN_SECONDS * (2 if any(map(self._prior.is_poor, self._prior.allowed)) else 1)
        for stretch in stretches:
            scores = self._prior.weigh(chances := stretch.chances, stretch.seconds)
            if chances and scores.get(OTHER, 0) >= FOREIGN and stretch.seconds >= least:
                likeliest = max(chances, key=chances.__getitem__)
                _count(self._foreign, likeliest if chances[likeliest] >= PLAIN else OTHER, stretch)

    def add_poorly_served(self, language: str, start: float) -> None:
        self._poor.setdefault(language, start)

    def probability(self, language: str | None) -> float | None:
        tally = self._detected.get(language or "")
        return min(1, tally.likely_seconds / tally.seconds) if tally else None

    def warnings(self) -> list[str]:
        notes = []
        for code, tally in self._foreign.items():
            notes.append(
                f"{tally.seconds:.0f}s of the speech, first at {tally.start:.1f}s, sounds like "
                f"{language_name(code) if code else 'another language'}, not "
                f"{either(self._prior.allowed)}, so it may be translated, wrong or missing. "
                "Add its language to the list, or ask for the language 'auto'."
            )
        for code, start in self._poor.items():
            name = language_name(code)
            guess = f"seems to be in {name}, or in another language that this model serves poorly"
            spoken = (
                guess if self._is_a_guess(code) else f"is in {name}, which this model serves poorly"
            )
            notes.append(
                f"The speech at {start:.1f}s {spoken}: expect many wrong words. "
                f"A model that was made for the language can be added to {variable('models')}."
            )
        for code, tally in self._detected.items():
            if (
                code not in self._poor
                and self._is_a_guess(code)
                and tally.seconds >= POOLED_SECONDS
            ):
                notes.append(
                    f"The language at {tally.start:.1f}s is uncertain. It was taken for "
                    f"{language_name(code)}, but may be one that this model serves poorly, or "
                    "lacks. Give the languages that may be spoken."
                )
        return notes

    def _is_a_guess(self, language: str) -> bool:
        return (chance := self.probability(language)) is not None and chance < SURE_LANGUAGE


def either(codes: Sequence[str]) -> str:
    return " or ".join(map(language_name, codes))


def _count(
    tallies: dict[str, _LanguageSeconds], key: str, stretch: DetectedSpeech
) -> _LanguageSeconds:
    tally = tallies.setdefault(key, _LanguageSeconds(stretch.window.start))
    tally.seconds += stretch.seconds
    return tally
