"""Recognizes one window, checks the result against the VAD, and decodes a faulty one again."""

from dataclasses import replace
from itertools import pairwise

import regex

from speechkit.audio.vad import FRAME_SECONDS
from speechkit.core.options import TranscribeOptions
from speechkit.core.priority import Priority
from speechkit.core.protocols import EncodedWindow, Recognizer
from speechkit.core.tasks import gather_or_cancel
from speechkit.core.tracing import span
from speechkit.core.transcript import Recognition, Segment
from speechkit.text.length import is_speakable, spoken_length
from speechkit.transcribe.timing import fit_times
from speechkit.transcribe.windows import Window

MAX_HALVINGS = 3
SHORTEST_HALVED_SECONDS = 4.0
SLOWEST_CHARACTERS_PER_SECOND = 11
USUAL_CHARACTERS_PER_SECOND = 14.5
BRISK_CHARACTERS_PER_SECOND = 21
MORE_CHARACTERS = 8
UNHEARD_SECONDS = 1.5
"""This much speech with no text for it means that the decoder skipped, or stopped early."""
REPEATS = regex.compile(r"(.{2,120}?)\1{3,}", regex.DOTALL)


async def recognize_window(
    recognizer: Recognizer,
    window: Window,
    options: TranscribeOptions,
    priority: Priority,
    encoded: EncodedWindow | None = None,
    halvings: int = MAX_HALVINGS,
) -> list[Recognition]:
    """What the window says, in order, with times from the start of the recording.

    Halves replace the whole, so that every word comes from one decoding of its own audio.
    """
    if window.duration > recognizer.abilities.window_seconds:  # It was cut for another model.
        return await _in_halves(recognizer, window, options, priority, halvings)
    result = await _decode(recognizer, window, options, priority, encoded)
    if (
        result.truncated
        and options.max_tokens is not None
        and result.token_cap == options.max_tokens
    ):
        return [_placed(result, window)]  # The caller asked for the cut.
    is_faulty = result.truncated or (
        _may_skip(recognizer, result) and _may_lack_words(result, window)
    )
    if is_faulty and not priority.may_retry:
        is_cut = result.truncated or _lacks_words(result, window)
        result = replace(result, may_lack_words=True, truncated=is_cut)
    elif is_faulty and halvings and window.duration >= SHORTEST_HALVED_SECONDS:
        again = await _in_halves(recognizer, window, options, priority, halvings - 1)
        if result.truncated or _have_more_text(again, result):
            return again
    if result.truncated:
        result = replace(result, segments=tuple(map(_without_loops, result.segments)))
    return [_placed(result, window)]


async def _in_halves(
    recognizer: Recognizer,
    window: Window,
    options: TranscribeOptions,
    priority: Priority,
    halvings: int,
) -> list[Recognition]:
    halves = await gather_or_cancel(
        recognize_window(recognizer, half, options, priority, halvings=halvings)
        for half in window.halves()
    )
    return [part for half in halves for part in half]


async def _decode(
    recognizer: Recognizer,
    window: Window,
    options: TranscribeOptions,
    priority: Priority,
    encoded: EncodedWindow | None,
) -> Recognition:
    with span("window") as traced:
        traced.set(start_seconds=window.start, audio_seconds=window.duration)
        if encoded is None:
            result = await recognizer.recognize(window.levelled(), options, priority)
        else:
            result = await encoded.recognize(options)
        traced.set(language=result.language, truncated=result.truncated)
        return result


def _have_more_text(halves: list[Recognition], whole: Recognition) -> bool:
    """Music and very slow speech look like holes too, and then halving finds nothing more."""
    return sum(len(part.text) for part in halves) > len(whole.text) + MORE_CHARACTERS


def _may_skip(recognizer: Recognizer, result: Recognition) -> bool:
    """In a language that is served poorly any text is sparse, and halving finds no right word."""
    supported = recognizer.abilities.supported_languages
    is_supported = supported is None or result.language in (None, *supported)
    return recognizer.abilities.skips_speech and is_supported


def _may_lack_words(result: Recognition, window: Window) -> bool:
    if len(result.segments) == 1 and _may_lack_a_sentence(result.text, window):
        return True
    return _lacks_words(result, window)


def _lacks_words(result: Recognition, window: Window) -> bool:
    return _has_gaps(result, window) or any(_is_slow(each, window) for each in result.segments)


def _has_gaps(result: Recognition, window: Window) -> bool:
    starts = [*(segment.start for segment in result.segments), window.duration]
    ends = [0, *(segment.end for segment in result.segments)]
    gaps = zip(ends, starts, strict=True)
    return any(window.speech_seconds(*gap) > UNHEARD_SECONDS for gap in gaps)


def _is_slow(segment: Segment, window: Window) -> bool:
    slowest = spoken_length(segment.text) / SLOWEST_CHARACTERS_PER_SECOND
    return window.speech_seconds(segment.start, segment.end) > slowest + UNHEARD_SECONDS


def _may_lack_a_sentence(text: str, window: Window) -> bool:
    """Without inner times, Whisper often writes only what is on one side of a pause."""
    edges = [0, *(start * FRAME_SECONDS for start, _ in window.inner_pauses()), window.duration]
    parts = [window.speech_seconds(*span) for span in pairwise(edges)]
    length, seconds = spoken_length(text), sum(parts)
    is_slow = length < USUAL_CHARACTERS_PER_SECOND * seconds
    fits_the_rest = length < BRISK_CHARACTERS_PER_SECOND * (seconds - min(parts))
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


def _placed(result: Recognition, window: Window) -> Recognition:
    segments, warnings = [], result.warnings
    span = f"between {window.start:.1f}s and {window.start + window.duration:.1f}s"
    for segment in result.segments:
        if _is_hallucinated(segment):
            warnings += (f"The sound {span} does not seem to be speech, and was left out.",)
        elif is_speakable(segment.text):
            segments.append(replace(segment, speaker=window.speaker or segment.speaker))
    if result.truncated:
        warnings += (f"Words may be missing {span}: the recognizer looped or ran out of tokens.",)
    return replace(result, segments=(*fit_times(segments, window),), warnings=warnings)


def _is_hallucinated(segment: Segment) -> bool:
    """Whisper's own test. No other model has the first figure."""
    return (segment.no_speech_prob or 0) > 0.6 and (segment.avg_logprob or 0) < -1
