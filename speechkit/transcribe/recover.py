"""Recognizes one window, checks the result against the VAD, and decodes a faulty one again."""

from dataclasses import replace
from itertools import pairwise
from typing import TypeVar

import regex

from speechkit.audio.vad import FRAME_SECONDS
from speechkit.core.options import TranscribeOptions
from speechkit.core.protocols import Recognizer
from speechkit.core.tasks import gather_or_cancel
from speechkit.core.tracing import span
from speechkit.core.transcript import Recognition, Segment, Word, compression_ratio
from speechkit.text.length import is_speakable, spoken_length
from speechkit.transcribe.windows import Window

MAX_HALVINGS = 3
SHORTEST_HALVED_SECONDS = 4.0
RETRY_TEMPERATURES = (0.3, 0.6)
FASTEST_CHARACTERS_PER_SECOND = 35
SLOWEST_CHARACTERS_PER_SECOND = 11
USUAL_CHARACTERS_PER_SECOND = 14.5
BRISK_CHARACTERS_PER_SECOND = 21
MORE_CHARACTERS = 8
STOCK_PHRASE_CHARACTERS = 25
UNHEARD_SECONDS = 1.5
"""This much speech with no text for it means that the decoder skipped, or stopped early."""
LOOP_COMPRESSION = 2.4
REPEATS = regex.compile(r"(.{2,120}?)\1{3,}", regex.DOTALL)
PAUSE_IN_WORD_SECONDS = 0.25
EARLY_SECONDS = 0.3
SHORT_WORD_SECONDS = 0.06

Timed = TypeVar("Timed", Segment, Word)


async def recognize_window(
    recognizer: Recognizer,
    window: Window,
    options: TranscribeOptions,
    priority: int,
    halvings: int = MAX_HALVINGS,
) -> list[Recognition]:
    """What the window says, in order, with times from the start of the recording.

    Halves replace the whole, so that every word comes from one decoding of its own audio.
    """
    heard = await _hear(recognizer, window, options, priority)
    if heard.truncated and options.max_tokens is not None and heard.token_cap == options.max_tokens:
        return [_placed(heard, window)]  # The caller asked for the cut.
    is_broken = _is_broken(heard, window)
    is_doubtful = is_broken or _repeats(heard.text) or _has_holes(heard, window)
    if is_doubtful and halvings and window.duration >= SHORTEST_HALVED_SECONDS:
        same_language = replace(options, language=heard.language)
        halves = await gather_or_cancel(
            recognize_window(recognizer, half, same_language, priority, halvings - 1)
            for half in window.halves()
        )
        again = [
            replace(part, language_probability=heard.language_probability)
            for half in halves
            for part in half
        ]
        # Music and very slow speech look like holes too, and then halving finds nothing more.
        # Or it finds one stock phrase in every piece, which counts once.
        found = {part.text for part in again if not _is_a_guess(part, heard)}
        found_more = sum(map(len, found)) > len(heard.text) + MORE_CHARACTERS
        if is_broken or _repeats(heard.text) or found_more:
            return again
    elif is_broken:
        heard = await _last_resort(recognizer, window, options, priority, heard)
    return [_placed(heard, window)]


async def _hear(
    recognizer: Recognizer, window: Window, options: TranscribeOptions, priority: int
) -> Recognition:
    with span("window") as traced:
        traced.set(start_seconds=window.start, audio_seconds=window.duration)
        heard = await recognizer.recognize(window.levelled(), options, priority)
        traced.set(language=heard.language, truncated=heard.truncated)
        return heard


async def _last_resort(
    recognizer: Recognizer,
    window: Window,
    options: TranscribeOptions,
    priority: int,
    heard: Recognition,
) -> Recognition:
    for temperature in RETRY_TEMPERATURES if recognizer.abilities.decoding_options else ():
        warmer = replace(options, temperature=temperature, beam_size=1, prompt=None)
        again = await _hear(recognizer, window, warmer, priority)
        if not _is_broken(again, window):
            return again
    segments = tuple(map(_without_loops, heard.segments))
    return replace(heard, segments=segments, truncated=True)


def _is_broken(heard: Recognition, window: Window) -> bool:
    """It ran out of tokens, or wrote more than anyone could say in the time."""
    most = FASTEST_CHARACTERS_PER_SECOND * (window.duration + 1)
    return heard.truncated or len(heard.text) > most


def _is_a_guess(part: Recognition, whole: Recognition) -> bool:
    """A half that holds only a breath gets a few unsure words, such as "Thank you"."""
    if part.confidence is None or whole.confidence is None:
        return False
    return len(part.text) <= STOCK_PHRASE_CHARACTERS and part.confidence < whole.confidence / 2


def _repeats(text: str) -> bool:
    return compression_ratio(text) > LOOP_COMPRESSION and REPEATS.search(text) is not None


def _has_holes(heard: Recognition, window: Window) -> bool:
    if len(heard.segments) == 1 and _may_lack_a_sentence(heard.text, window):
        return True
    covered_to = 0.0
    for segment in heard.segments:
        if window.speech_seconds(covered_to, segment.start) > UNHEARD_SECONDS:
            return True
        slowest = spoken_length(segment.text) / SLOWEST_CHARACTERS_PER_SECOND
        if window.speech_seconds(segment.start, segment.end) > slowest + UNHEARD_SECONDS:
            return True
        covered_to = max(covered_to, segment.end)
    return window.speech_seconds(covered_to, window.duration) > UNHEARD_SECONDS


def _may_lack_a_sentence(text: str, window: Window) -> bool:
    """Without inner times, Whisper often writes only what is on one side of a pause."""
    edges = [0, *(start * FRAME_SECONDS for start, _ in window.inner_pauses()), window.duration]
    stretches = [window.speech_seconds(*span) for span in pairwise(edges)]
    length, seconds = spoken_length(text), sum(stretches)
    is_slow = length < USUAL_CHARACTERS_PER_SECOND * seconds
    fits_the_rest = length < BRISK_CHARACTERS_PER_SECOND * (seconds - min(stretches))
    return is_slow and fits_the_rest


def _without_loops(segment: Segment) -> Segment:
    text = REPEATS.sub(r"\1", segment.text)
    if text == segment.text:
        return segment
    words, rest = [], text
    for word in segment.words:
        if rest.startswith(word.text):
            words.append(word)
            rest = rest.removeprefix(word.text)
    return replace(segment, text=text, words=() if rest else tuple(words))


def _placed(heard: Recognition, window: Window) -> Recognition:
    segments, spoken_to = [], 0.0
    warnings = heard.warnings
    span = f"between {window.start:.1f}s and {window.start + window.duration:.1f}s"
    for segment in heard.segments:
        # Whisper's own test for words that it made up.
        if (segment.no_speech_prob or 0) > 0.6 and (segment.avg_logprob or 0) < -1:
            warnings += (f"The sound {span} does not seem to be speech, and was left out.",)
        elif is_speakable(segment.text):
            segment = _tightened(segment, window)
            tight = [_tightened(word, window) for word in segment.words]
            if words := _in_sequence(_up_to_pauses(tight, window), spoken_to):
                segment = replace(segment, words=words, start=words[0].start, end=words[-1].end)
            spoken_to = segment.end
            segments.append(replace(segment, speaker=window.speaker).shifted(window.start))
    if heard.truncated:
        warnings += (f"Words may be missing {span}: the recognizer looped or ran out of tokens.",)
    return replace(heard, segments=tuple(segments), warnings=warnings)


def _tightened(piece: Timed, window: Window) -> Timed:
    """Recognizers stretch their times over the silence around speech; the VAD knows better."""
    start, end = min(piece.start, window.duration), min(piece.end, window.duration)
    spans = window.speech_between(start, end)
    if isinstance(piece, Word) and len(spans) > 1:
        longest_pause = max(b[0] - a[1] for a, b in pairwise(spans))
        if longest_pause > PAUSE_IN_WORD_SECONDS:
            # A word is timed from the end of the one before it, so it lies after the pause,
            # unless its own punctuation is what the pause is for.
            is_after = (
                piece.text[-1:].isalnum() and spans[-1][1] - spans[-1][0] >= SHORT_WORD_SECONDS
            )
            spans = [spans[-1] if is_after else max(spans, key=lambda span: span[1] - span[0])]
    if spans:
        start, end = spans[0][0], spans[-1][1]
    elif isinstance(piece, Word) and (soon := window.speech_between(end, end + EARLY_SECONDS)):
        start = soon[0][0]  # A short first word is often placed just before the speech.
        end = min(start + SHORT_WORD_SECONDS, window.duration)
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
