"""A text as it was typed and as it is spoken, and which stretch of one stands for which."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from speechkit.core.threads import checked
from speechkit.text.split import halve, split_text


class Change(NamedTuple):
    typed_start: int
    typed_end: int
    spoken_start: int
    spoken_end: int


@dataclass(frozen=True)
class Wording:
    typed: str
    spoken: str
    changes: tuple[Change, ...] = ()
    """The changes, in order. Between them, the two texts match character for character."""

    def reversed(self) -> "Wording":
        changes = (Change(c, d, a, b) for a, b, c, d in self.changes)
        return Wording(self.spoken, self.typed, tuple(changes))

    def ending_with(self, mark: str) -> "Wording":
        typed_end, end = len(self.typed), len(self.spoken)
        change = Change(typed_end, typed_end, end, end + len(mark))
        return Wording(self.typed, self.spoken + mark, (*self.changes, change))

    def split(self, size: float) -> list["Wording"]:
        """Splits it by its spoken words, as `split_text` does. A number stays whole if it fits."""
        return self._cut_into(split_text(self.spoken, size, self._spoken_spans()))

    def halve(self) -> list["Wording"]:
        return self._cut_into(halve(self.spoken, self._spoken_spans()))

    def cut(self, starts: Sequence[int]) -> list["Wording"]:
        """Cuts it into stripped pieces, at these offsets in `spoken`."""
        inner = ((self.typed_offset(start), start) for start in starts)
        edges = [(0, 0), *inner, (len(self.typed), len(self.spoken))]
        return [self._piece(*first, *last) for first, last in checked(pairwise(edges))]

    def typed_offset(self, spoken_offset: int) -> int:
        """The matching offset in `typed`, which within a change is in proportion. What is left
        unspoken goes with what precedes it."""
        index = bisect_right(self.changes, spoken_offset, key=lambda change: change.spoken_start)
        if not index:
            return spoken_offset
        typed_start, typed_end, spoken_start, spoken_end = self.changes[index - 1]
        if spoken_offset >= spoken_end:
            return typed_end + spoken_offset - spoken_end
        share = (spoken_offset - spoken_start) / (spoken_end - spoken_start)
        return typed_start + round(share * (typed_end - typed_start))

    def _spoken_spans(self) -> list[tuple[int, int]]:
        return [(change.spoken_start, change.spoken_end) for change in self.changes]

    def _cut_into(self, texts: Iterable[str]) -> list["Wording"]:
        starts, end = [], 0
        for text in texts:
            starts.append(start := self.spoken.index(text, end))
            end = start + len(text)
        return self.cut(starts[1:])

    def _piece(
        self, typed_start: int, spoken_start: int, typed_end: int, spoken_end: int
    ) -> "Wording":
        first = bisect_left(self.changes, spoken_start, key=lambda change: change.spoken_end)
        last = bisect_right(self.changes, spoken_end, key=lambda change: change.spoken_start)
        typed, typed_start = _stripped(self.typed, typed_start, typed_end)
        spoken, spoken_start = _stripped(self.spoken, spoken_start, spoken_end)
        changes = (
            Change(
                *(min(max(offset - typed_start, 0), len(typed)) for offset in change[:2]),
                *(min(max(offset - spoken_start, 0), len(spoken)) for offset in change[2:]),
            )
            for change in self.changes[first:last]
        )
        return Wording(typed, spoken, tuple(changes))


def _stripped(text: str, start: int, end: int) -> tuple[str, int]:
    """That stretch of the text, stripped, and the offset at which it then starts."""
    piece = text[start:end].lstrip()
    return piece.rstrip(), end - len(piece)
