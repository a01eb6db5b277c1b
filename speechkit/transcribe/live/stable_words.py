"""Decides which words of a growing recording will no longer change."""

from dataclasses import replace
from itertools import accumulate

import regex
from rapidfuzz.distance import Indel

from speechkit.core.transcript import Segment, Transcript
from speechkit.text.length import spoken_length
from speechkit.text.scoring import comparable_words
from speechkit.text.words import split_words

AGREED_LAG = 8
"""A word that two hearings share is stable with this much after it, in spoken length."""
LONE_LAG = 50
"""And a word of one hearing alone, with this much."""
LEAST_CONFIDENCE = 0.5
ANCHOR_LETTERS = 16
MISSED_LETTERS = 20

_TRAILING = regex.compile(r"(?r)[^\p{L}\p{N}\p{M}]*\Z")


class _Words:
    def __init__(self, heard: Transcript) -> None:
        self.text = "".join(segment.text for segment in heard.segments)
        words = split_words(self.text)
        self.keys = ["".join(comparable_words(word, heard.language)) for word in words]
        ends = accumulate(map(len, words))
        # A word's punctuation depends on what follows, so it goes with the next.
        self.cuts = [0, *(e - len(_trailing(word)) for e, word in zip(ends, words, strict=True))]

    def count_like(self, letters: str) -> int:
        """How many words say these letters. In doubt the fewer: a repeat is better than a loss."""
        starts = ["", *accumulate(self.keys)]
        counts, ending = range(len(starts)), letters[-ANCHOR_LETTERS:]
        anchored = [count for count in counts if starts[count][-ANCHOR_LETTERS:] == ending]
        return min(anchored or counts, key=lambda count: Indel.distance(starts[count], letters))

    def count_with_lag(self, lag: float) -> int:
        return sum(spoken_length(self.text[cut:]) >= lag for cut in self.cuts[1:])


class StableWords:
    """Takes ever longer hearings of the same audio, and gives each word once."""

    def __init__(self) -> None:
        self._given = ""
        self._before: Transcript | None = None

    def offer(self, heard: Transcript, ends_in_pause: bool = False) -> list[Segment]:
        """The words that this hearing makes stable."""
        before, self._before = self._before, heard
        if (heard.confidence or 1) < LEAST_CONFIDENCE or heard.finish_reason != "stop":
            return []
        words = _Words(heard)
        first = agreed = words.count_like(self._given)
        if before is not None and before.language == heard.language:
            earlier = _Words(before)
            for key in earlier.keys[earlier.count_like(self._given) :]:
                if words.keys[agreed : agreed + 1] != [key]:
                    break
                agreed += 1
        agreed = min(agreed, words.count_with_lag(0 if ends_in_pause else AGREED_LAG))
        if (end := max(agreed, words.count_with_lag(LONE_LAG))) <= first:
            return []
        self._given += "".join(words.keys[first:end])
        return _excerpt(heard, words.cuts[first], words.cuts[end])

    def finish(self, heard: Transcript) -> tuple[list[Segment], list[str]]:
        """The rest of the last hearing, and a warning if it has words that were passed over."""
        if not self._given:
            return heard.segments, []
        words = _Words(heard)
        count = words.count_like(self._given)
        warnings = []
        if len("".join(words.keys[:count])) > len(self._given) + MISSED_LETTERS:
            whole = words.text[: words.cuts[count]].strip()
            warnings.append(f"Some words were missed at first. Heard again, they are {whole!r}.")
        return _excerpt(heard, words.cuts[count], len(words.text)), warnings


def _trailing(word: str) -> str:
    found = _TRAILING.search(word)
    return found[0] if found else ""


def _excerpt(heard: Transcript, first: int, end: int) -> list[Segment]:
    """These characters of its text. Times within a segment are by an even pace."""
    parts, offset = [], 0
    for segment in heard.segments:
        text = segment.text
        start, stop = max(first - offset, 0), min(end - offset, len(text))
        offset += len(text)
        if start >= stop:
            continue
        # A token goes with its last byte. The first may have a space that the text lacks.
        surplus = sum(len(token.data) for token in segment.logprobs) - len(text.encode())
        after, until = (len(text[:at].encode()) + surplus for at in (start, stop))
        token_ends = accumulate(len(token.data) for token in segment.logprobs)
        scored = zip(segment.logprobs, token_ends, strict=True)
        pace = (segment.end - segment.start) / len(text)
        parts.append(
            replace(
                segment,
                text=text[start:stop],
                start=segment.start + start * pace,
                end=segment.start + stop * pace,
                words=(),
                tokens=(),
                logprobs=tuple(t for t, at in scored if (not start or at > after) and at <= until),
            )
        )
    return parts
