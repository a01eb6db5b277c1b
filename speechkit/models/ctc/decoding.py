"""Greedy CTC decoding: from each frame's best label to timed words and segments."""

import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import regex
from numpy.typing import NDArray

from speechkit.core.transcript import Segment, Word
from speechkit.models.ctc.vocabulary import CtcVocabulary
from speechkit.text.words import UNSPACED_LETTER

WORD_TAIL_SECONDS = 0.08
"""A model writes a letter as its sound starts, so a word goes on after its last one."""
SEGMENT_PAUSE_SECONDS = 0.5
"""Such a gap between words ends a segment, since few of these models write punctuation."""
LONGEST_SEGMENT_SECONDS = 10.0

_UNSPACED = regex.compile(UNSPACED_LETTER, regex.VERSION1)
_PUNCTUATION = regex.compile(r"\p{Terminal_Punctuation}+")
_SENTENCE_END = regex.compile(r"(?r)\p{Sentence_Terminal}\p{P}*\Z")


class BestPath(NamedTuple):
    """Each frame's likeliest label, and the probability of that label."""

    labels: NDArray[np.int64]
    probabilities: NDArray[np.float32]


@dataclass
class _SpelledWord:
    text: str
    start: float
    end: float
    labels: list[int] = field(default_factory=list)
    probability: float = 1.0


def best_path(logits: NDArray[np.float32]) -> BestPath:
    shifted = logits - logits.max(axis=1, keepdims=True)
    return BestPath(logits.argmax(axis=1), 1 / np.exp(shifted, out=shifted).sum(axis=1))


def join_paths(paths: Sequence[BestPath], first_frames: Sequence[int]) -> BestPath:
    """Joins the paths of overlapping chunks, which start at these frames of one recording.

    Two chunks may place a letter a frame apart, so a seam at a fixed frame could lose or double it.
    Each seam goes in the longest run of frames on which they agree, away from either's edge.
    """
    whole = paths[0]
    for path, first in zip(paths[1:], first_frames[1:], strict=True):
        shared = min(len(whole.labels) - first, len(path.labels))
        low, high = shared // 4, shared - shared // 4
        differ = whole.labels[first + low : first + high] != path.labels[low:high]
        bounds = pairwise([low - 1, *(low + np.flatnonzero(differ)).tolist(), high])
        seam = (sum(max(bounds, key=lambda run: run[1] - run[0])) + 1) // 2
        whole = BestPath(
            np.concatenate([whole.labels[: first + seam], path.labels[seam:]]),
            np.concatenate([whole.probabilities[: first + seam], path.probabilities[seam:]]),
        )
    return whole


def decode(
    path: BestPath, vocabulary: CtcVocabulary, frame_seconds: float, lead_frames: int = 0
) -> list[Segment]:
    """The segments, each with its words. A word is as likely as all its letters together.

    Times are counted from the end of the `lead_frames`.
    """
    words, lead = _spell(path, vocabulary, frame_seconds), lead_frames * frame_seconds
    for word in words:
        word.start, word.end = max(0, word.start - lead), max(0, word.end - lead)
    return [
        Segment(
            "".join(word.text for word in run),
            run[0].start,
            run[-1].end,
            tuple(Word(word.text, word.start, word.end, word.probability) for word in run),
            tuple(label for word in run for label in word.labels),
        )
        for phrase in _phrases(words)
        for run in _short_runs(phrase)
    ]


def _spell(path: BestPath, vocabulary: CtcVocabulary, frame_seconds: float) -> list[_SpelledWord]:
    words: list[_SpelledWord] = []
    edges = np.flatnonzero(np.diff(path.labels, prepend=-1, append=-1)).tolist()
    is_spaced = True
    for first, end in pairwise(edges):
        text = vocabulary.text(label := int(path.labels[first]))
        is_spaced |= text.startswith(" ")
        if not (letters := text.strip()):
            continue
        # A full stop may come long after its word, so it does not move the word's end.
        is_stop = bool(words and _PUNCTUATION.fullmatch(letters))
        if not is_stop and (is_spaced or _UNSPACED.match(letters)):
            words.append(_SpelledWord(" " * is_spaced, first * frame_seconds, 0))
        word = words[-1]
        word.text += letters
        word.end = word.end if is_stop else end * frame_seconds + WORD_TAIL_SECONDS
        word.labels.append(label)
        word.probability *= float(path.probabilities[first:end].max())
        is_spaced = text.endswith(" ")
    starts = [*(word.start for word in words), len(path.labels) * frame_seconds]
    for word, following in zip(words, starts[1:], strict=True):
        word.text = unicodedata.normalize("NFC", word.text)  # Tone marks may be separate tokens.
        word.end = min(word.end, following)
    return words


def _phrases(words: list[_SpelledWord]) -> Iterator[list[_SpelledWord]]:
    first = 0
    for count, word in enumerate(words, 1):
        is_last = count == len(words) or _SENTENCE_END.search(word.text)
        if is_last or words[count].start - word.end >= SEGMENT_PAUSE_SECONDS:
            yield words[first:count]
            first = count


def _short_runs(words: list[_SpelledWord]) -> list[list[_SpelledWord]]:
    """Cuts a long phrase at its widest gap that is not near an end."""
    if len(words) < 2 or words[-1].end - words[0].start <= LONGEST_SEGMENT_SECONDS:
        return [words]
    margin = max(1, len(words) // 5)
    cuts = range(margin, len(words) - margin + 1)
    cut = max(cuts, key=lambda index: words[index].start - words[index - 1].end)
    return [*_short_runs(words[:cut]), *_short_runs(words[cut:])]
