"""Estimates when each character of a phrase is said, from its audio and with no recognizer."""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

import numpy as np
import regex
from numpy.typing import NDArray

from speechkit.core.speech import OUTPUT_RATE, Samples
from speechkit.core.transcript import RECOGNITION_RATE
from speechkit.speak.align import AFTER_CLAUSE, best_breaks
from speechkit.speak.verify.flaws import is_sounding, pauses
from speechkit.text.length import character_weights
from speechkit.text.spoken.wording import Wording
from speechkit.text.words import split_words

CLAUSE_END_WEIGHT = 2.0
"""Speakers slow down over a clause's last letters, by this many letters' time."""
PAUSE_WEIGHT = 3.0
_UNSAID = regex.compile(r"(?V1)[\p{P}--[%&#@]]")
_CLAUSE_END = regex.compile(r"\p{L}(?=\P{L}*(?:\p{Terminal_Punctuation}\s|\Z))")


@dataclass(frozen=True)
class TimedText:
    """Character `i` lasts from `edges[i]` to `edges[i + 1]`, in seconds from the speech's start."""

    text: str
    edges: Sequence[float]


class PartTimer:
    """Times one part, some words at a time. What it has given is never taken back."""

    def __init__(self, written: str, wording: Wording, start: float) -> None:
        """`written` starts with the part as its writer gave it, with any markup."""
        typed_places = _typed_places(written, wording.typed)
        self.written = written[: len(typed_places) - 1]
        # The comma after a fragment was only for the voice. Clients put this text in a history.
        is_fragment = wording.typed.endswith(",") and self.written[-1:].isalpha()
        self._spoken = wording.spoken.removesuffix("," if is_fragment else "")
        self._places = _spoken_places(wording, typed_places)
        self._weights = _weights(self._spoken)
        self._start = start
        self._audio: list[Samples] = []
        self._written_given = self._spoken_given = 0
        self._until = start

    @property
    def length(self) -> float:
        """The text's length, in the units that a pace counts."""
        return float(self._weights.sum()) + PAUSE_WEIGHT * len(self._clause_starts(0))

    @property
    def seconds(self) -> float:
        return sum(map(len, self._audio)) / OUTPUT_RATE

    def add_audio(self, samples: Samples) -> None:
        self._audio.append(samples)

    def so_far(self, pace: float, until: float) -> tuple[TimedText, TimedText] | None:
        """The words that end by `until` at this pace, but for the last. Written, then spoken."""
        first, weights = self._spoken_given, self._weights.copy()
        weights[np.array(self._clause_starts(0)[1:], int) - 1] += PAUSE_WEIGHT
        since = self._until
        if not first:
            quiet = self._pauses(self._start)
            since += quiet[0][1] if quiet and not quiet[0][0] else 0
        edges = since + np.append(0, weights[first:].cumsum()) / pace
        # A word goes with the space after it, which is how clients know that it is whole.
        ends = np.cumsum([len(word) for word in split_words(self.written)[:-1]], dtype=int)
        ends += np.array([self.written[end].isspace() for end in ends], int)
        for end in reversed(ends[ends > self._written_given].tolist()):
            place = round(self._places[end])
            if first < place < len(self._spoken) and edges[place - first] <= until:
                return self._give(end, place, edges[: place - first + 1])
        return None

    def rest(self) -> tuple[TimedText, TimedText]:
        """The other words, with their clauses fitted to the pauses of the audio that is left."""
        first, end = self._spoken_given, self._start + self.seconds
        starts = np.array([*self._clause_starts(first), len(self._spoken)]) - first
        sums = np.append(0, self._weights[first:].cumsum())
        lengths = np.diff(sums[starts])
        gaps = best_breaks(lengths, self._pauses(self._until), max(end - self._until, 0))
        edges = np.zeros(len(sums))
        for index, length in enumerate(lengths):
            own = slice(starts[index], starts[index + 1])
            opens, closes = gaps[index][1], gaps[index + 1][0]
            edges[own] = opens + (closes - opens) * (sums[own] - sums[own.start]) / length
        edges[-1] = end - self._until
        return self._give(len(self.written), len(self._spoken), self._until + edges)

    def _give(
        self, written_end: int, spoken_end: int, edges: NDArray[np.float64]
    ) -> tuple[TimedText, TimedText]:
        written_first, first = self._written_given, self._spoken_given
        places = self._places[written_first : written_end + 1]
        own = np.interp(places, np.arange(first, spoken_end + 1), edges)
        own[-1] = self._until = float(edges[-1])
        self._written_given, self._spoken_given = written_end, spoken_end
        return (
            TimedText(self.written[written_first:written_end], own.tolist()),
            TimedText(self._spoken[first:spoken_end], edges.tolist()),
        )

    def _clause_starts(self, first: int) -> list[int]:
        inner = (found.end() for found in AFTER_CLAUSE.finditer(self._spoken, first + 1))
        return [first, *(start for start in inner if start < len(self._spoken))]

    def _pauses(self, since: float) -> list[tuple[float, float]]:
        audio = np.concatenate(self._audio)[round((since - self._start) * OUTPUT_RATE) :]
        scale = RECOGNITION_RATE / OUTPUT_RATE  # They are found as if at that rate.
        return [(start * scale, end * scale) for start, end in pauses(is_sounding(audio))]


def _weights(spoken: str) -> NDArray[np.float64]:
    weights = character_weights(spoken).astype(np.float64)
    weights[[found.start() for found in _UNSAID.finditer(spoken)]] = 0.1
    weights[[found.start() for found in _CLAUSE_END.finditer(spoken)]] += CLAUSE_END_WEIGHT
    return weights


def _typed_places(written: str, typed: str) -> NDArray[np.float64]:
    """For each edge of `written`, up to where it has given all of `typed`."""
    if (start := written.find(bare := typed.removesuffix(","))) >= 0:
        blocks = [(start, 0, len(typed if written.startswith(typed, start) else bare))]
    else:
        matcher = SequenceMatcher(None, written, typed, autojunk=False)
        blocks = [(a, b, size) for a, b, size in matcher.get_matching_blocks()[:-1]]
    theirs = [a + step for a, _, size in blocks for step in (0, size)] or [0]
    ours = [b + step for _, b, size in blocks for step in (0, size)] or [0]
    end = theirs[-1] + len(regex.split(r"\s|(?<=\W)\w", written[theirs[-1] :], maxsplit=1)[0])
    return np.asarray(np.interp(np.arange(end + 1), theirs, ours))


def _spoken_places(wording: Wording, typed_places: NDArray[np.float64]) -> NDArray[np.float64]:
    typed, spoken = [0], [0]
    for change in wording.changes:
        typed += change[:2]
        spoken += change[2:]
    places = np.interp(typed_places, [*typed, len(wording.typed)], [*spoken, len(wording.spoken)])
    return np.asarray(np.maximum.accumulate(places))
