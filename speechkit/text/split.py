"""Cut text into parts that can be spoken separately. Only whitespace at the cuts is lost."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from typing import TypeAlias

import numpy as np
import regex

from speechkit.core.errors import InvalidRequestError
from speechkit.core.threads import checked
from speechkit.text.boundaries import AT_PUNCTUATION, CLAUSE, LINE, SENTENCE, SPACE, UNITS, WORD
from speechkit.text.length import SPEAKABLE, character_weights, is_speakable, spoken_length

# A word, number or tag of up to this spoken length stays whole, however small the size.
MAX_WORD_CHARACTERS = 60.0

_NOT_SPACE = regex.compile(r"\S")
_LAST_SPEAKABLE = regex.compile(SPEAKABLE.pattern, regex.REVERSE)
# str.strip takes these for whitespace, and \s does not.
_SEPARATOR_CONTROLS = regex.compile(r"[\x1c-\x1f]")
_INNER_GAP = regex.compile(r"(?<=\w)[ ,\-]++(?=\w)")

TextSpans: TypeAlias = Sequence[tuple[int, int]]
"""The start and the end of each stretch of a text, in order."""


def split_text(text: str, size: float, groups: TextSpans = ()) -> list[str]:
    """Stripped parts of at most `size` in spoken length, each with as many sentences as fit.

    A longer sentence is cut into even pieces at clauses, then line ends, then words, then
    graphemes. Only a lone word, number or tag exceeds `size`, and never `MAX_WORD_CHARACTERS`.
    Each of `groups` that is no longer than that counts as one word.
    """
    if not size > 0:
        raise InvalidRequestError(f"'size' must be above 0, not {size}.", param="size")
    cutter = _Cutter(text, max(size, MAX_WORD_CHARACTERS), groups)
    return [cutter.stripped[start:end] for start, end in checked(cutter.spans(size))]


def split_sentences(text: str) -> list[str]:
    """Stripped sentences of any length. Stray punctuation joins the sentence beside it."""
    text = text.strip()
    if not text:
        return []
    ends: list[int] = []
    start = 0
    for end in [*(match.end() for match in SENTENCE.finditer(text)), len(text)]:
        if is_speakable(text[start:end]):
            ends.append(end)
        elif ends:
            ends[-1] = end
        start = end
    starts = [0, *ends[:-1]]
    return [text[start:end].strip() for start, end in zip(starts, ends or [len(text)], strict=True)]


def halve(text: str, groups: TextSpans = ()) -> list[str]:
    """Two speakable parts, cut at the best boundary near the middle, or `[text]` for one word."""
    cutter = _Cutter(text, MAX_WORD_CHARACTERS, groups)
    stripped, cut = cutter.stripped, cutter.middle()
    return [text] if cut is None else [stripped[:cut], stripped[cut:].lstrip()]


class _Cutter:
    """Chooses cuts in stripped text. A cut is the index at which a part ends."""

    def __init__(self, text: str, longest_word: float, groups: TextSpans) -> None:
        self.stripped = text.strip()
        joined = _joined_groups(text, groups, longest_word)
        self._text = _SEPARATOR_CONTROLS.sub(" ", joined).strip()
        text = self.stripped
        self._longest_word = longest_word
        self._matched: dict[regex.Pattern[str] | str, list[int]] = {}
        # The spoken length of the text before each index.
        self._before = np.append(0.0, character_weights(text)).cumsum().data
        last = _LAST_SPEAKABLE.search(text)
        self._last_speakable = last.start() if last else 0

    def spans(self, size: float) -> Iterator[tuple[int, int]]:
        end = 0
        while following := _NOT_SPACE.search(self._text, end):
            start = following.start()
            end = self._end_of_part(start, size)
            yield start, end

    def middle(self) -> int | None:
        whole = self._before[-1]
        allowed = self._between_speech(0, len(self._text))
        if not allowed:
            return None
        central = _overlap(allowed, self._indices(whole / 4, whole * 3 / 4))
        return (
            self._nearest(self._cuts(SENTENCE), central, whole / 2)
            or self._best(central, whole / 2)
            or self._best(allowed, whole / 2)
            or self._nearest(self._cuts(SPACE), allowed, whole / 2)
        )

    def _end_of_part(self, start: int, size: float) -> int:
        origin = self._before[start]
        limit = bisect_right(self._before, origin + size, start) - 1
        if limit == len(self._text):
            return limit
        fitting = range(start + 1, limit + 1)
        allowed = self._between_speech(start, limit) or fitting
        sentences = self._cuts(SENTENCE)
        if cut := self._nearest(sentences, allowed, origin + size):
            return cut

        sentence_end = self._before[self._first_after(sentences, limit)]
        piece = (sentence_end - origin) / math.ceil((sentence_end - origin) / max(size, 1))
        target = origin + piece
        # A stronger boundary is worth uneven pieces, but not a tiny one on either side.
        balanced = _overlap(allowed, self._indices(origin + piece / 3, sentence_end - piece / 3))
        return (
            self._best(balanced, target)
            or self._best(allowed, target)
            or self._nearest(self._cuts(SPACE), allowed, target)
            or self._nearest(self._unit_ends, allowed, target)
            or self._nearest(self._unit_ends, fitting, origin + size)
            or self._first_after(self._unit_ends, start)
        )

    def _between_speech(self, start: int, limit: int) -> range:
        """The cuts up to `limit` that leave something to say on both sides."""
        first = SPEAKABLE.search(self._text, start, limit)
        return range(first.end(), min(limit, self._last_speakable) + 1) if first else range(0)

    def _indices(self, low: float, high: float) -> range:
        return range(bisect_left(self._before, low), bisect_right(self._before, high))

    def _best(self, allowed: range, target: float) -> int | None:
        """The strongest boundary inside a sentence."""
        if not allowed:
            return None
        for boundary in (CLAUSE, LINE, WORD):
            if cut := self._nearest(self._cuts(boundary), allowed, target):
                return cut
        return self._nearest(self._unspaced_cuts, allowed, target)

    def _nearest(self, cuts: list[int], allowed: range, target: float) -> int | None:
        """The allowed cut whose spoken length from the start of the text is nearest `target`."""
        low, high = bisect_left(cuts, allowed.start), bisect_left(cuts, allowed.stop)
        if low >= high:
            return None
        index = bisect_left(cuts, target, low, high, key=self._before.__getitem__)
        neighbours = cuts[max(index - 1, low) : min(index + 1, high)]
        return min(neighbours, key=lambda cut: abs(self._before[cut] - target))

    def _first_after(self, cuts: list[int], position: int) -> int:
        index = bisect_right(cuts, position)
        return cuts[index] if index < len(cuts) else len(self._text)

    def _cuts(self, boundary: regex.Pattern[str]) -> list[int]:
        if boundary not in self._matched:
            matches = checked(boundary.finditer(self._text))
            self._matched[boundary] = [match.end() for match in matches]
        return self._matched[boundary]

    @property
    def _unspaced_cuts(self) -> list[int]:
        if "unspaced" not in self._matched:
            forbidden = set(self._cuts(AT_PUNCTUATION))
            self._matched["unspaced"] = [cut for cut in self._unit_ends if cut not in forbidden]
        return self._matched["unspaced"]

    @property
    def _unit_ends(self) -> list[int]:
        """Every cut that is permitted at all."""
        if "units" not in self._matched:
            self._matched["units"] = self._divide(0, len(self._text), depth=0)
        return self._matched["units"]

    def _divide(self, start: int, end: int, depth: int) -> list[int]:
        cuts: list[int] = []
        for unit in checked(UNITS[depth].finditer(self._text[start:end])):
            left, right = start + unit.start(), start + unit.end()
            if self._before[right] - self._before[left] > self._longest_word:
                cuts += self._divide(left, right, depth + 1)
            else:
                cuts.append(right)
        return cuts


def _joined_groups(text: str, groups: TextSpans, longest: float) -> str:
    """The text with letters for the spaces and marks inside each group, so that none is cut."""
    pieces, done = [], 0
    for start, end in checked(groups):
        if spoken_length(group := text[start:end]) <= longest:
            pieces += [text[done:start], _INNER_GAP.sub(lambda gap: "x" * len(gap[0]), group)]
            done = end
    return "".join([*pieces, text[done:]])


def _overlap(first: range, second: range) -> range:
    return range(max(first.start, second.start), min(first.stop, second.stop))
