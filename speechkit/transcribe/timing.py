"""Fits a recognizer's times to the speech that the VAD found."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import pairwise
from typing import TypeVar

from speechkit.core.thresholds import WordTimeThresholds
from speechkit.core.transcript import Segment, Word
from speechkit.transcribe.windows import Window

SegmentOrWord = TypeVar("SegmentOrWord", Segment, Word)


def fit_times(
    segments: Iterable[Segment], window: Window, limits: WordTimeThresholds
) -> Iterator[Segment]:
    """The segments with fitted times, counted from the start of the recording."""
    spoken_to = 0.0
    for segment in segments:
        segment = _tightened(segment, window, limits)
        tight = [_tightened(word, window, limits) for word in segment.words]
        if words := _in_sequence(_up_to_pauses(tight, window), spoken_to):
            segment = replace(segment, words=words, start=words[0].start, end=words[-1].end)
        spoken_to = segment.end
        yield segment.shifted(window.start)


def _tightened(piece: SegmentOrWord, window: Window, limits: WordTimeThresholds) -> SegmentOrWord:
    """Recognizers stretch their times over the silence around speech; the VAD knows better."""
    start, end = min(piece.start, window.duration), min(piece.end, window.duration)
    spans, is_word = window.speech_between(start, end), isinstance(piece, Word)
    if is_word and len(spans) > 1:
        longest_pause = max(b[0] - a[1] for a, b in pairwise(spans))
        if longest_pause > limits.max_pause_in_word_seconds:
            # A word is timed from the end of the one before it, so it lies after the pause,
            # unless its own punctuation is what the pause is for.
            is_after = piece.text[-1:].isalnum()
            spans = [spans[-1] if is_after else max(spans, key=lambda span: span[1] - span[0])]
    if spans:
        start, end = spans[0][0], spans[-1][1]
    elif is_word and (soon := window.speech_between(end, end + limits.max_early_seconds)):
        start = soon[0][0]  # A short first word is often placed just before the speech.
        end = min(start + limits.early_word_seconds, window.duration)
    return replace(piece, start=start, end=end)


def _up_to_pauses(words: list[Word], window: Window) -> list[Word]:
    """Speech that runs on from a word into a pause is that word's: the "dollars" of "$25"."""
    ends = []
    for word, following in pairwise(words):
        rest = window.speech_between(word.end, following.start)
        runs_on = rest and rest[0][0] == word.end and rest[0][1] < following.start
        ends.append(replace(word, end=rest[0][1]) if runs_on else word)
    return ends + words[-1:]


def _in_sequence(words: list[Word], spoken_to: float) -> tuple[Word, ...]:
    ordered = []
    for word in words:
        start = max(word.start, spoken_to)
        spoken_to = max(word.end, start)
        ordered.append(replace(word, start=start, end=spoken_to))
    return tuple(ordered)
