"""Recognizes one window, checks the result against the VAD, and decodes a faulty one again."""

from dataclasses import replace
from itertools import pairwise

import regex

from speechkit.audio.vad import FRAME_SECONDS
from speechkit.core.options import TranscribeOptions
from speechkit.core.priority import Priority
from speechkit.core.protocols import EncodedWindow, Recognizer
from speechkit.core.tasks import gather_or_cancel
from speechkit.core.thresholds import RecoveryThresholds
from speechkit.core.tracing import span
from speechkit.core.transcript import Abilities, Recognition, Segment
from speechkit.text.length import is_speakable, spoken_length
from speechkit.transcribe.timing import fit_times
from speechkit.transcribe.windows import Window

REPEATS = regex.compile(r"(.{2,120}?)\1{3,}", regex.DOTALL)


async def recognize_window(
    recognizer: Recognizer,
    window: Window,
    options: TranscribeOptions,
    priority: Priority,
    encoded: EncodedWindow | None = None,
    halvings: int = 0,
) -> list[Recognition]:
    """What the window says, in order, with times from the start of the recording.

    Halves replace the whole, so that every word comes from one decoding of its own audio.
    `halvings` is how often this audio has been halved for a fault already.
    """
    abilities, limits = recognizer.abilities, recognizer.abilities.recovery_thresholds

    async def in_halves(halvings: int) -> list[Recognition]:
        halves = await gather_or_cancel(
            recognize_window(recognizer, half, options, priority, halvings=halvings)
            for half in window.halves()
        )
        return [part for half in halves for part in half]

    if window.duration > abilities.window_seconds:  # It was cut for another model.
        return await in_halves(halvings)
    with span("window") as traced:
        traced.set(start_seconds=window.start, audio_seconds=window.duration)
        if encoded is None:
            result = await recognizer.recognize(window.levelled(), options, priority)
        else:
            result = await encoded.recognize(options)
        traced.set(language=result.language, truncated=result.truncated)
    if result.truncated and options.max_tokens and result.token_cap == options.max_tokens:
        return [_placed(result, window, abilities)]  # The caller asked for the cut.
    # In an unsupported language any text is sparse, and halving finds no right word.
    supported = abilities.supported_languages
    is_checked = supported is None or result.language in (None, *supported)
    lacks_words = result.truncated or (is_checked and _lacks_words(result, window, limits))
    if lacks_words or (is_checked and _may_lack_a_sentence(result, window, limits)):
        if not priority.may_retry:
            result = replace(result, may_lack_words=True, truncated=lacks_words)
        elif halvings < limits.max_halvings and window.duration >= limits.min_halved_seconds:
            halves = await in_halves(halvings + 1)
            gain = sum(len(half.text) for half in halves) - len(result.text)
            if result.truncated or gain > limits.min_gain_characters:
                return halves
    if result.truncated and limits.cuts_loops:
        result = replace(result, segments=tuple(map(_without_loops, result.segments)))
    return [_placed(result, window, abilities)]


def _lacks_words(result: Recognition, window: Window, limits: RecoveryThresholds) -> bool:
    """Whether speech lies between the segments, or one has too little text for its speech."""
    starts = [*(segment.start for segment in result.segments), window.duration]
    ends = [0, *(segment.end for segment in result.segments)]
    gaps = zip(ends, starts, strict=True)
    if any(window.speech_seconds(*gap) > limits.max_gap_seconds for gap in gaps):
        return True
    rate, margin = limits.min_characters_per_second, limits.slow_margin_seconds
    return any(
        spoken_length(each.text) < rate * (window.speech_seconds(each.start, each.end) - margin)
        for each in result.segments
    )


def _may_lack_a_sentence(result: Recognition, window: Window, limits: RecoveryThresholds) -> bool:
    """Without inner times, Whisper often writes only what is on one side of a pause."""
    if len(result.segments) != 1:
        return False
    edges = [0, *(start * FRAME_SECONDS for start, _ in window.inner_pauses()), window.duration]
    stretches = [window.speech_seconds(*span) for span in pairwise(edges)]
    length, seconds = spoken_length(result.text), sum(stretches)
    fits_the_rest = length < limits.brisk_characters_per_second * (seconds - min(stretches))
    return length < limits.usual_characters_per_second * seconds and fits_the_rest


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


def _placed(result: Recognition, window: Window, abilities: Abilities) -> Recognition:
    """The result on the recording's clock, with warnings, and without any hallucination."""
    segments, warnings, limits = [], result.warnings, abilities.recovery_thresholds
    span = f"between {window.start:.1f}s and {window.start + window.duration:.1f}s"
    for segment in result.segments:
        is_silence = (segment.no_speech_prob or 0) > limits.max_no_speech_prob
        if is_silence and (segment.avg_logprob or 0) < limits.min_avg_logprob:
            warnings += (f"The sound {span} does not seem to be speech, and was left out.",)
        elif is_speakable(segment.text):
            segments.append(replace(segment, speaker=window.speaker or segment.speaker))
    if result.truncated:
        warnings += (f"Words may be missing {span}: the recognizer looped or ran out of tokens.",)
    fitted = fit_times(segments, window, abilities.word_time_thresholds)
    return replace(result, segments=tuple(fitted), warnings=warnings)
