"""Puts times on a text's own words and sentences."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import jiwer
import numpy as np
import regex
from numpy.typing import NDArray

from speechkit.core.transcript import Segment, Word
from speechkit.text.length import EMOTION_TAG, is_speakable, spoken_length
from speechkit.text.scoring import comparable_words
from speechkit.text.split import split_sentences
from speechkit.text.words import split_words

LEAST_MATCH = 0.6
"""The share of the text's letters that must have been heard."""
PACE_ERROR = 0.1
"""A clause's length strays from an even pace's by about this share of it, and as many seconds."""
PAUSE_WEIGHT = 2.0
SHORTEST_PAUSE_SECONDS = 0.02
TICK_SECONDS = 0.2
CLAUSE_PAUSE_SECONDS = 0.12
"""Longer than the closure of a stop consonant."""
REACH_SECONDS = 0.35
SHORTEST_WORD_SECONDS = 0.04

_ENDS_CLAUSE = regex.compile(r"\p{Terminal_Punctuation}[^\p{L}\p{N}]*$")
AFTER_CLAUSE = regex.compile(r"(?<=[,;:]\s|[，、；：،؛])")


def by_words(
    text: str,
    heard: Sequence[Word],
    language: str | None,
    pauses: Sequence[tuple[float, float]] = (),
) -> list[Segment] | None:
    """The sentences with their words timed, or None if what was heard is too unlike the text."""
    sentences = [split_words(shown(each)) for each in split_sentences(text) if shown(each)]
    written = [word for words in sentences for word in words]
    spans = _word_spans(written, heard, language)
    if spans is None:
        return None
    times = iter(_parted_at_pauses(written, spans, pauses))
    timed = [tuple(Word(word, *next(times)) for word in words) for words in sentences]
    return [
        Segment("".join(word.text for word in words), words[0].start, words[-1].end, words)
        for words in timed
    ]


def by_pauses(text: str, pauses: Sequence[tuple[float, float]], seconds: float) -> list[Segment]:
    """The sentences, timed by fitting their clauses to the pauses. A comma explains a pause too."""
    sentences = split_sentences(text)
    clauses = [[part for part in AFTER_CLAUSE.split(each) if part.strip()] for each in sentences]
    lengths = [spoken_length(clause.strip()) for own in clauses for clause in own]
    if not lengths:
        return []
    breaks = best_breaks(np.array(lengths), pauses, seconds)
    firsts = accumulate(map(len, clauses), initial=0)
    return [
        Segment(shown(sentence), breaks[first][1], breaks[end][0])
        for sentence, (first, end) in zip(sentences, pairwise(firsts), strict=True)
        if shown(sentence)
    ]


def best_breaks(
    lengths: NDArray[np.float64], pauses: Sequence[tuple[float, float]], seconds: float
) -> list[tuple[float, float]]:
    """The gap before each clause and after the last: long pauses, at a pace that stays even."""
    start = next((b for a, b in pauses if a == 0 and b < seconds), 0.0)
    stop = next((a for a, b in pauses if b >= seconds - 1e-3 and a > start), seconds)
    inner = [
        (a, b) for a, b in pauses if start < a and b < stop and b - a >= SHORTEST_PAUSE_SECONDS
    ]
    # Where no pause is near, a clause may end in mid-speech.
    ticks = np.arange(start, stop, TICK_SECONDS)[1:].tolist()
    inner += [(at, at) for at in ticks if not any(a <= at <= b for a, b in inner)]
    gaps = [(start, start), *sorted(inner), (stop, stop)]
    silences = np.array([b - a for a, b in gaps])
    spoken = np.array([b for _, b in gaps]) - silences.cumsum() - start
    between = spoken[None, :] - spoken[:, None]
    rewards = PAUSE_WEIGHT * np.log1p(silences / SHORTEST_PAUSE_SECONDS)
    totals, came_from = np.where(np.arange(len(gaps)) == 0, 0, -np.inf), []
    for expected in lengths / max(lengths.sum(), 1) * spoken[-1]:
        misses = (between - expected) / (PACE_ERROR * (1 + expected))
        options = np.where(between > 0, totals[:, None] - misses**2 / 2 + rewards, -np.inf)
        came_from.append(options.argmax(axis=0))
        totals = options.max(axis=0)
    if totals[-1] == -np.inf:  # The audio is too short to hold them.
        return [(at, at) for at in np.linspace(start, stop, len(lengths) + 1).tolist()]
    path = [len(gaps) - 1]
    for choices in reversed(came_from):
        path.append(choices[path[-1]])
    return [gaps[index] for index in reversed(path)]


def shown(sentence: str) -> str:
    """Emotion tags are acted, not read."""
    if EMOTION_TAG.search(sentence):
        sentence = " ".join(EMOTION_TAG.sub(" ", sentence).split())
    return sentence if is_speakable(sentence) else ""


def _word_spans(
    words: list[str], heard: Sequence[Word], language: str | None
) -> list[tuple[float, float]] | None:
    """By letters, so that "25" finds "twenty-five" and "icecream" finds "ice cream"."""
    said = [" ".join(comparable_words(word, language)) or "-" for word in words]
    got = [(" ".join(comparable_words(word.text, language)), word) for word in heard]
    got = [(letters, word) for letters, word in got if letters]
    if not said or not got:
        return None
    ticks: list[tuple[float, float] | None] = []
    for letters, word in got:
        ticks += [*pairwise(np.linspace(word.start, word.end, len(letters) + 1).tolist()), None]
    ours = " ".join(said)
    edits = jiwer.process_characters(ours, " ".join(letters for letters, _ in got))
    agreed = (
        ours[c.ref_start_idx : c.ref_end_idx] for c in edits.alignments[0] if c.type == "equal"
    )
    if len("".join(agreed).replace(" ", "")) < LEAST_MATCH * len(ours.replace(" ", "")):
        return None
    times: list[tuple[float, float] | None] = [None] * len(ours)
    for chunk in edits.alignments[0]:
        if chunk.type in ("equal", "substitute"):
            heard_at = ticks[chunk.hyp_start_idx : chunk.hyp_end_idx]
            times[chunk.ref_start_idx : chunk.ref_end_idx] = heard_at
    firsts = accumulate((len(letters) + 1 for letters in said), initial=0)
    found = [list(filter(None, times[a : b - 1])) for a, b in pairwise(firsts)]
    spans = [(own[0][0], own[-1][1]) if own else None for own in found]
    return _with_gaps_filled(spans, got[0][1].start, got[-1][1].end)


def _parted_at_pauses(
    words: list[str], spans: list[tuple[float, float]], pauses: Sequence[tuple[float, float]]
) -> list[tuple[float, float]]:
    """Recognizers give the pause at a punctuation mark to one of the words beside it."""
    parted = list(spans)
    for index, word in enumerate(words[:-1]):
        (start, end), (next_start, next_end) = parted[index : index + 2]
        near = [
            (a, b)
            for a, b in pauses
            if start < a < next_start + REACH_SECONDS
            and end - SHORTEST_WORD_SECONDS < b < next_end - SHORTEST_WORD_SECONDS
        ]
        a, b = max(near, key=lambda pause: pause[1] - pause[0], default=(0, 0))
        if _ENDS_CLAUSE.search(word) and b - a >= CLAUSE_PAUSE_SECONDS:
            parted[index : index + 2] = [(start, a), (b, next_end)]
    return parted


def _with_gaps_filled(
    spans: list[tuple[float, float] | None], first: float, last: float
) -> list[tuple[float, float]]:
    """Words that were not heard share the time between their neighbours."""
    filled: list[tuple[float, float]] = []
    missing = 0
    for span in [*spans, (last, last)]:
        if span is None:
            missing += 1
            continue
        since = filled[-1][1] if filled else first
        filled += [*pairwise(np.linspace(since, max(since, span[0]), missing + 1).tolist()), span]
        missing = 0
    return filled[:-1]
