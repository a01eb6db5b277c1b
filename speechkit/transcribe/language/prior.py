"""What is known of the languages before listening, and how that weighs a detection."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from speechkit.core.transcript import LanguageProbs

OTHER = ""
"""Stands for every language that is not allowed."""
PLAIN = 0.8
"""The probability at which a detection is taken at its word."""
SMALL_SHARE = 0.15
POOLED_SECONDS = 3.0
"""In less speech, the detector cannot be relied on."""
SHORT_DOUBT = 5
"""Its doubt then counts this many times: turbo takes a phrase of Yoruba for French, at 95%."""


@dataclass(frozen=True)
class Prior:
    """A detector spreads a language that it hardly knows over many such: Whisper takes Yoruba for
    Haitian Creole, Basque and Latin at once. Their sum says more than any one of them."""

    detectable: Collection[str] | None
    served: Collection[str] | None
    allowed: Sequence[str] = ()
    """Empty allows all."""
    favoured: Sequence[str] = ()
    """Those that have a recognizer of their own."""

    def weigh(self, chances: LanguageProbs, seconds: float) -> LanguageProbs:
        """Scores to compare. With `allowed`, they are probabilities, of those and of OTHER."""
        scores = dict(chances)
        poor = {code: chance for code, chance in chances.items() if self.is_poor(code)}
        is_long = seconds >= POOLED_SECONDS
        scattered = self._scattered(chances)
        if (heirs := self._heirs()) and (self.allowed or is_long):
            is_unknown = self.allowed and self.is_undetectable(heirs[0])
            strays = [c for c in poor if c not in heirs and (is_unknown or poor[c] < PLAIN)]
            estate = scattered + sum(scores.pop(code) for code in strays)
            claims = {code: chances.get(code, 0) + 1e-6 for code in heirs}
            for code, claim in claims.items():
                scores[code] = claim + estate * claim / sum(claims.values())
        elif not self.allowed and 0 < (best := max(poor.values(), default=0)) < PLAIN:
            served = max([0, *(chances[code] for code in chances.keys() - poor.keys())])
            # A short phrase of one can sound like any language, so it stays a close second.
            second = min(SHORT_DOUBT * (1 - served), 0.9 * served)
            pooled = scattered + sum(poor.values()) if is_long else second
            # Which of them leads is much a matter of chance, and no reason for a change.
            scores |= {c: max(pooled, best) * (1 + poor[c] / best) / 2 for c in poor}
        if not self.allowed:
            return scores
        scores = {code: scores.get(code, 0) for code in self.allowed}
        return scores | {OTHER: max(0, 1 - sum(scores.values()))}

    def probability(self, language: str, chances: LanguageProbs, seconds: float) -> float:
        """Of the language, given that the speech is in one that is allowed."""
        if not self.allowed:
            return chances.get(language, 0)
        scores = self.weigh(chances, seconds)
        return scores[language] / max(1 - scores[OTHER], 1e-9)

    def is_undetectable(self, language: str) -> bool:
        return self.detectable is not None and language not in self.detectable

    def never_chosen(self) -> list[str]:
        """The allowed languages that the detector lacks, and that no elimination leads to."""
        return [c for c in self.allowed if self.is_undetectable(c) and c not in self._heirs()]

    def is_poor(self, language: str) -> bool:
        return self.served is not None and language not in self.served

    def _scattered(self, chances: LanguageProbs) -> float:
        """Where no language has a majority, what the served ones get in small shares."""
        if max(chances.values(), default=1) > 0.5:
            return 0
        others = (c for c in chances if not self.is_poor(c) and c not in self.allowed)
        return sum(chances[code] for code in others if chances[code] < SMALL_SHARE)

    def _heirs(self) -> list[str]:
        """The expected languages that speech is taken for if it is in none that is served."""
        poor = [code for code in self.allowed or self.favoured if self.is_poor(code)]
        return [code for code in poor if not self.is_undetectable(code)] or poor[:1]
