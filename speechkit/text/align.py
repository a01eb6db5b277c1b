"""Puts times on a text's own words and sentences."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import jiwer
import numpy as np

from speechkit.core.transcript import Segment, Word
from speechkit.text.length import EMOTION_TAG, is_speakable, spoken_length
from speechkit.text.scoring import comparable_words
from speechkit.text.split import split_sentences
from speechkit.text.words import split_words

LEAST_MATCH = 0.6
"""The share of the text's letters that must have been heard."""
PACE_ERROR = 0.06
"""How far, as a share of the whole, a sentence's end strays from where an even pace puts it."""
SHORTEST_PAUSE_SECONDS = 0.03


def by_words(text: str, heard: Sequence[Word], language: str | None) -> list[Segment] | None:
    """The sentences with their words timed, or None if what was heard is too unlike the text."""
    sentences = [split_words(_shown(each)) for each in split_sentences(text) if _shown(each)]
    spans = _word_spans([word for words in sentences for word in words], heard, language)
    if spans is None:
        return None
    times = iter(spans)
    timed = [tuple(Word(word, *next(times)) for word in words) for words in sentences]
    return [
        Segment("".join(word.text for word in words), words[0].start, words[-1].end, words)
        for words in timed
    ]


def by_pauses(text: str, pauses: Sequence[tuple[float, float]], seconds: float) -> list[Segment]:
    """Each sentence ends at the best pause near where an even pace would end it."""
    start = next((end for begin, end in pauses if begin == 0 and end < seconds), 0.0)
    stop = next(
        (begin for begin, end in pauses if end >= seconds - 1e-3 and begin > start), seconds
    )
    sentences = split_sentences(text)
    lengths = list(map(spoken_length, sentences))
    segments, spread = [], PACE_ERROR * (stop - start) + 0.1
    for index, sentence in enumerate(sentences):
        guess = start + (stop - start) * lengths[index] / sum(lengths[index:])
        # With no pause in reach, the guess stands.
        choices = [(np.log(SHORTEST_PAUSE_SECONDS) - 1, guess, guess)]
        for a, b in pauses if index + 1 < len(sentences) else ():
            if start < a and b < stop and b - a >= SHORTEST_PAUSE_SECONDS:
                miss = max(0, a - guess, guess - b) / spread
                choices.append((np.log(b - a) - miss**2 / 2, a, b))
        _, end, resumes = max(choices)
        if shown := _shown(sentence):
            segments.append(Segment(shown, start, end))
        start = resumes
    return segments


def _shown(sentence: str) -> str:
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
