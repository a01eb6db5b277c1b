"""What is known of the languages before detecting them, and how that weighs a detection."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from speechkit.core.thresholds import LanguageThresholds
from speechkit.core.transcript import Abilities, LanguageProbs
from speechkit.text.languages import speaker_count

OTHER = ""
"""This code stands for every language that is not allowed."""


@dataclass(frozen=True)
class LanguagePrior:
    """A detector spreads a language that it hardly knows over many such: Whisper takes Yoruba for
    Haitian Creole, Basque and Latin at once. Their sum says more than any one of them."""

    model: Abilities
    allowed: Sequence[str] = ()
    """With none, every language is allowed."""
    preferred: Sequence[str] = ()
    """The languages that have a recognizer of their own."""

    @property
    def thresholds(self) -> LanguageThresholds:
        return self.model.language_thresholds

    def posterior(self, probs: LanguageProbs) -> LanguageProbs:
        """The probabilities once the languages that few people speak count for less."""
        weighted = {code: prob * self._weight(code) for code, prob in probs.items()}
        scale = sum(probs.values()) / (sum(weighted.values()) or 1)
        return {code: prob * scale for code, prob in weighted.items()}

    def weigh(self, probs: LanguageProbs, seconds: float) -> LanguageProbs:
        """Scores to compare. With `allowed`, they are probabilities, of those and of OTHER."""
        probs = self.posterior(probs)
        scores, clear = dict(probs), self.thresholds.clear_probability
        weak = {code: prob for code, prob in probs.items() if self.is_unsupported(code)}
        is_long = seconds >= self.thresholds.min_reliable_seconds
        scattered = self._scattered(probs)
        if (fallbacks := self._fallbacks()) and (self.allowed or is_long):
            is_unknown = self.allowed and self.is_undetectable(fallbacks[0])
            unclear = [c for c in weak if c not in fallbacks and (is_unknown or weak[c] < clear)]
            pooled = scattered + sum(scores.pop(code) for code in unclear)
            shares = {code: probs.get(code, 0) + 1e-6 for code in fallbacks}
            for code, share in shares.items():
                scores[code] = share + pooled * share / sum(shares.values())
        elif not self.allowed and 0 < (best := max(weak.values(), default=0)) < clear:
            supported = max([0, *(probs[code] for code in probs.keys() - weak.keys())])
            # A short phrase of one can sound like any language, so it stays a close second.
            second = min(self.thresholds.short_doubt_factor * (1 - supported), 0.9 * supported)
            pooled = scattered + sum(weak.values()) if is_long else second
            # Which of them leads is much a matter of chance, and no reason for a change.
            scores |= {c: max(pooled, best) * (1 + weak[c] / best) / 2 for c in weak}
        if not self.allowed:
            return scores
        scores = {code: scores.get(code, 0) for code in self.allowed}
        return scores | {OTHER: max(0, 1 - sum(scores.values()))}

    def probability(self, language: str, probs: LanguageProbs, seconds: float) -> float:
        """The language's probability, given that the speech is in one that is allowed."""
        if not self.allowed:
            return self.posterior(probs).get(language, 0)
        scores = self.weigh(probs, seconds)
        return scores[language] / max(1 - scores[OTHER], 1e-9)

    def is_undetectable(self, language: str) -> bool:
        return self.model.languages is not None and language not in self.model.languages

    def never_chosen(self) -> list[str]:
        """The allowed languages that the detector lacks, and that no elimination leads to."""
        return [c for c in self.allowed if self.is_undetectable(c) and c not in self._fallbacks()]

    def is_unsupported(self, language: str) -> bool:
        supported = self.model.supported_languages
        return supported is not None and language not in supported

    def _weight(self, language: str) -> float:
        limits, speakers = self.thresholds, speaker_count(language)
        if speakers is None or speakers >= limits.full_prior_speakers:
            return 1
        if language in (*self.allowed, *self.model.trusted_languages):
            return 1
        return math.pow(speakers / limits.full_prior_speakers, limits.prior_exponent)

    def _scattered(self, probs: LanguageProbs) -> float:
        """The sum of the supported languages' small shares, where no language has a majority."""
        if max(probs.values(), default=1) > 0.5:
            return 0
        others = (c for c in probs if not self.is_unsupported(c) and c not in self.allowed)
        return sum(probs[c] for c in others if probs[c] < self.thresholds.scattered_probability)

    def _fallbacks(self) -> list[str]:
        """The expected languages that speech is taken for if it is in none that is supported."""
        unsupported = [code for code in self.allowed or self.preferred if self.is_unsupported(code)]
        return [code for code in unsupported if not self.is_undetectable(code)] or unsupported[:1]
