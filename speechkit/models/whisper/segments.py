"""Whisper's tokens as segments and words."""

import codecs
import unicodedata
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import accumulate

from speechkit.core.transcript import Segment, TokenLogprob, Word
from speechkit.models.whisper.vocabulary import Vocabulary
from speechkit.text.words import split_words


def read_segments(tokens: Sequence[int], vocabulary: Vocabulary, window: Segment) -> list[Segment]:
    """The text between timestamps. `window` has the times and figures of the whole.

    Text after the last timestamp runs to the window's end; it is never dropped.
    """
    segments = []
    start = 0.0
    text: list[int] = []
    for token in [*tokens, None]:
        if token is not None and vocabulary.is_text(token):
            text.append(token)
        elif token is None or token in vocabulary.timestamps:
            end = window.end if token is None else min(vocabulary.seconds(token), window.end)
            end = max(start, end)
            words = _composed(vocabulary.decode(text))
            if words.strip():
                segments.append(replace(window, text=words, start=start, end=end, tokens=(*text,)))
            start, text = end, []
    return segments


def with_words(
    segments: Sequence[Segment],
    vocabulary: Vocabulary,
    times: Sequence[float],
    probabilities: Sequence[float],
) -> list[Segment]:
    """`times` has the start of each of the segments' tokens, and then the end of the last."""
    timed = []
    offset = 0
    for segment in segments:
        decoder = codecs.getincrementaldecoder("utf-8")(errors="ignore")
        pieces = [decoder.decode(vocabulary.bytes_of(token)) for token in segment.tokens]
        ends = list(accumulate(map(len, pieces)))
        words, position, first = [], 0, 0
        for text in split_words("".join(pieces)):
            position += len(text)
            last = bisect_left(ends, position)
            probs = probabilities[offset + min(first, last) : offset + last + 1]
            start, end = times[offset + first], times[offset + last + 1]
            words.append(Word(_composed(text), start, end, sum(probs) / len(probs)))
            # Words that share a token, as Chinese characters can, do not overlap.
            first = last + 1
        timed.append(replace(segment, words=tuple(words)))
        offset += len(segment.tokens)
    return timed


def with_logprobs(
    segments: Sequence[Segment], vocabulary: Vocabulary, scored: Iterable[tuple[int, float]]
) -> list[Segment]:
    """`scored` has the segments' tokens in order, among others, with their log probabilities."""
    rest = iter(scored)

    def score(token: int) -> TokenLogprob:
        return TokenLogprob(vocabulary.bytes_of(token), next(p for t, p in rest if t == token))

    return [replace(each, logprobs=tuple(map(score, each.tokens))) for each in segments]


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)
