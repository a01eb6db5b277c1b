"""Decides which words of a growing recording will no longer change."""

from collections import deque
from dataclasses import replace
from itertools import accumulate, takewhile
from typing import Literal, TypeAlias

import regex
from rapidfuzz.distance import Indel

from speechkit.core.transcript import Segment, Transcript
from speechkit.text.length import spoken_length
from speechkit.text.scoring import comparable_words
from speechkit.text.words import split_words
from speechkit.transcribe.live.thresholds import PartialThresholds

ANCHOR_LETTERS = 16

Ending: TypeAlias = Literal["speech", "pause", "long pause"]
"""What a transcript's audio ends in."""

_NUMBER = regex.compile(
    r"""(?xi) \d | ^\W* (?: (?: zero | oh | one | two | three | four | five | six | seven | eight
      | nine | ten | eleven | twelve | (?: thir|four|fif|six|seven|eigh|nine ) teen
      | (?: twen|thir|for|fif|six|seven|eigh|nine ) ty | hundred | thousand | [mb]illion
      | double | point | percent | cents? | dollars? | pounds? | euros? | naira ) \W* )+ $"""
)
_TRAILING = regex.compile(r"(?r)[^\p{L}\p{N}\p{M}]*\Z")


class _Words:
    def __init__(self, transcript: Transcript) -> None:
        self.text = "".join(segment.text for segment in transcript.segments)
        self.language = transcript.language
        words = split_words(self.text)
        self.readings = [" ".join(comparable_words(word, transcript.language)) for word in words]
        # Transcripts regroup a row of numbers freely, so it is given whole, and is no landmark.
        self.keys = [
            "" if _NUMBER.search(word) else reading.replace(" ", "")
            for word, reading in zip(words, self.readings, strict=True)
        ]
        ends = accumulate(map(len, words))
        # A word's punctuation depends on what follows, so it goes with the next.
        self.cuts = [0, *(e - len(_trailing(word)) for e, word in zip(ends, words, strict=True))]

    def count_like(self, letters: str) -> int:
        """How many words say these letters. In doubt the fewer: a repeat is better than a loss."""
        starts = ["", *accumulate(self.keys)]
        counts, ending = range(len(starts)), letters[-ANCHOR_LETTERS:]
        anchored = [count for count in counts if starts[count][-ANCHOR_LETTERS:] == ending]
        return min(anchored or counts, key=lambda count: Indel.distance(starts[count], letters))

    def open_with(self, letters: str) -> bool:
        """Whether it opens with these letters, or with enough of their end to show that."""
        opening = "".join(self.keys[: self.count_like(letters)])
        ending = letters[-max(len(opening), ANCHOR_LETTERS) :]
        return Indel.distance(opening, ending) <= len(ending) / 2

    def count_with_lag(self, lag: float) -> int:
        return sum(1 for cut in self.cuts[1:] if spoken_length(self.text[cut:]) >= lag)


class StableWords:
    """Takes ever longer transcripts of the same audio, and gives each word once."""

    def __init__(self, limits: PartialThresholds = PartialThresholds()) -> None:
        self._limits, self._given = limits, ""
        self._recent: deque[_Words] = deque(maxlen=limits.agreeing_transcripts)

    def offer(self, transcript: Transcript, ending: Ending = "speech") -> list[Segment]:
        """The words that this transcript makes stable."""
        words, confidence, limits = _Words(transcript), transcript.confidence or 1, self._limits
        if transcript.finish_reason != "stop":
            self._recent.clear()  # Else its gap would count as agreeing with the next one's.
            return []
        self._recent.appendleft(words)
        if confidence < limits.min_confidence:
            return []
        first = words.count_like(self._given)
        is_sure = confidence >= limits.sure_confidence and not transcript.may_lack_words
        if not words.open_with(self._given):
            return []  # It skipped what has been given, and so perhaps what comes next.
        needed = limits.sure_agreeing_transcripts if is_sure else limits.agreeing_transcripts
        lone_lag = limits.sure_lone_lag_characters if is_sure else limits.lone_lag_characters
        lag = limits.agreed_lag_characters if ending == "speech" else 0
        agreed = first + self._count_agreed(1 if ending == "long pause" else needed)
        end = max(min(agreed, words.count_with_lag(lag)), words.count_with_lag(lone_lag))
        while end > first and not words.keys[end - 1]:
            end -= 1
        if end <= first:
            return []
        self._given += "".join(words.keys[first:end])
        return _excerpt(transcript, words.cuts[first], words.cuts[end])

    def forget(self, opening: Transcript) -> bool:
        """Take later transcripts to start after this one, if its words and some more are given."""
        # The audio is then dropped, so words that this transcript lacks would be lost for good.
        is_whole = opening.finish_reason == "stop" and not opening.may_lack_words
        is_sure = (opening.confidence or 1) > self._limits.drop_audio_confidence
        if not (self._recent and is_whole and is_sure):
            return False
        letters, latest = "".join(_Words(opening).keys), self._recent[0]
        cut = latest.count_like(letters)
        before = "".join(latest.keys[:cut])
        rest = "".join(latest.keys[cut : latest.count_like(self._given)])
        if Indel.distance(before[-ANCHOR_LETTERS:], letters[-ANCHOR_LETTERS:]) > ANCHOR_LETTERS / 2:
            return False  # One of the two skipped the words just before the cut.
        if len(rest) < ANCHOR_LETTERS or len(self._given) < len(letters):
            return False
        if len(letters) + len(rest) > len(self._given) + self._limits.max_missed_letters:
            return False  # The last transcript has to find them, to name them in a warning.
        self._given = rest
        for words in self._recent:
            count = words.count_like(letters)
            del words.keys[:count], words.readings[:count]
        return True

    def finish(self, transcript: Transcript) -> tuple[list[Segment], list[str]]:
        """The rest of the last transcript, and a warning if it or an earlier one skipped words."""
        if not self._given:
            return transcript.segments, []
        words = _Words(transcript)
        count = words.count_like(self._given)
        surplus = len("".join(words.keys[:count])) - len(self._given)
        warnings = []
        if surplus < -self._limits.max_missed_letters and not words.open_with(self._given):
            count = 0
            warnings.append("Words may be missing: the recognizer skipped a part of this turn.")
        elif surplus > self._limits.max_missed_letters:
            whole = words.text[: words.cuts[count]].strip()
            warnings.append(f"Some words were missed at first. Heard again, they are {whole!r}.")
        return _excerpt(transcript, words.cuts[count], len(words.text)), warnings

    def _count_agreed(self, count: int) -> int:
        """The new words on which so many of the latest transcripts agree."""
        latest = [*self._recent][:count]
        if len(latest) < count or len({words.language for words in latest}) > 1:
            return 0
        rests = (words.readings[words.count_like(self._given) :] for words in latest)
        return len([*takewhile(lambda each: len(set(each)) == 1, zip(*rests, strict=False))])


def _trailing(word: str) -> str:
    found = _TRAILING.search(word)
    return found[0] if found else ""


def _excerpt(transcript: Transcript, first: int, end: int) -> list[Segment]:
    """The segments for these characters of its text. Their times assume an even pace."""
    parts, offset = [], 0
    for segment in transcript.segments:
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
