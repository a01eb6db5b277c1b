"""Reads what a model wrote: its words, and who said them when."""

import codecs
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import regex

from speechkit.core.transcript import Segment, TokenLogprob
from speechkit.text.words import UNSPACED_LETTER

TURN_MARK = re.compile(r"\[(?:[0-9.]+|S[0-9]+)\]|\[S?[0-9.]*\Z")
"""A time or a speaker, also one that is cut short."""
TURN_START = re.compile(r"(?=\[[0-9.]+\]\s*\[S[0-9]*(?:\]|\Z))")
UNSPACED_START = regex.compile(rf"(?V1)\P{{L}}*?{UNSPACED_LETTER}")


class TokenOutput:
    """The tokens that a model wrote, each at its position in their text."""

    def __init__(self, ids: Sequence[int], logprobs: Sequence[TokenLogprob]) -> None:
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._text = ""
        self._tokens: list[tuple[range, int, TokenLogprob]] = []
        for token, logprob in zip(ids, logprobs, strict=True):
            start = len(self._text)
            self._text += decoder.decode(logprob.data)
            is_mid_letter = bool(decoder.getstate()[0])
            stop = len(self._text) + 1 if is_mid_letter else len(self._text)
            self._tokens.append((range(start, stop), token, logprob))
        self._text += decoder.decode(b"", final=True)

    def segments(self, text: str, turns: Sequence[Segment], like: Segment) -> Iterator[Segment]:
        """The turns of `text`, its words, each with its own tokens."""
        cursor = max(0, self._text.rfind(text))  # A header may come first.
        for turn in turns:
            if not (words := turn.text.strip()):
                continue
            if (start := self._text.find(words, cursor)) >= 0:
                tokens = self._within(start, cursor := start + len(words))
            else:  # Post-processing has rewritten them.
                tokens = self._within(cursor, len(self._text)) if turn is turns[-1] else []
            begins = min(turn.start, like.end)
            yield replace(
                like,
                text=words if UNSPACED_START.match(words) else f" {words}",
                start=begins,
                end=min(max(turn.end, begins), like.end),
                speaker=turn.speaker,
                tokens=tuple(token for token, _ in tokens),
                logprobs=tuple(logprob for _, logprob in tokens),
            )

    def _within(self, start: int, stop: int) -> list[tuple[int, TokenLogprob]]:
        return [
            (token, logprob)
            for span, token, logprob in self._tokens
            if span and span.start < stop and start < span.stop
        ]


def read_turns(text: str, parse: Callable[[str], Sequence[Any]], seconds: float) -> list[Segment]:
    """Splits the text with the model's parser. Words that it skips become turns of no speaker."""
    # The parser gives nothing at all if one turn is unfinished, or ends before it starts.
    parsed = parse(text) or [turn for piece in TURN_START.split(text) for turn in parse(piece)]
    turns: list[Segment] = []
    cursor = 0

    def keep(passed_over: str, until: float) -> None:
        if words := " ".join(TURN_MARK.sub(" ", passed_over).split()):
            turns.append(Segment(words, turns[-1].end if turns else 0.0, until))

    for turn in parsed:
        if span := _find_words(text, turn.text, cursor):
            keep(text[cursor : span.start], turn.start)
            cursor = span.stop
        turns.append(Segment(turn.text, turn.start, turn.end, speaker=turn.speaker))
    keep(text[cursor:], seconds)
    return turns


def _find_words(text: str, words: str, cursor: int) -> range | None:
    """Finds the words outside the marks, in which a spoken number would also match."""
    pattern = re.compile(f"(?P<words>{re.escape(words)})|{TURN_MARK.pattern}")
    found = (range(*match.span()) for match in pattern.finditer(text, cursor) if match["words"])
    return next(found, None)
