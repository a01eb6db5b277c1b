"""Finds the speech that the VAD heard and that a recognizer's words do not account for."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise
from statistics import median
from typing import NamedTuple

from speechkit.audio.vad import FRAME_SECONDS
from speechkit.core.options import TranscribeOptions, WordTimesUse
from speechkit.core.priority import Priority
from speechkit.core.thresholds import RecoveryThresholds
from speechkit.core.transcript import Abilities, Segment, TimeSpan, Word
from speechkit.text.length import spoken_length
from speechkit.transcribe.windows import Window

MIN_PACED_WORDS = 5
"""Fewer words do not show a speaker's pace."""


class _Stretch(NamedTuple):
    """A word, a segment, or what lies between two of them."""

    start: float
    end: float
    speech_seconds: float
    length: float

    def surplus(self, characters_per_second: float) -> float:
        """The seconds of speech that are left once its text has been said at this rate."""
        return self.speech_seconds - self.length / characters_per_second


def with_word_times(
    options: TranscribeOptions, window: Window, abilities: Abilities, priority: Priority
) -> TranscribeOptions:
    """The options with word times wherever they could show a gap. They cost Whisper a pass."""
    is_one_phrase = window.speech_duration < abilities.recovery_thresholds.min_halved_seconds
    if not (abilities.word_times and priority.may_retry) or options.translate:
        return options
    if is_one_phrase and not window.inner_pauses():
        return options
    use = WordTimesUse.OPTIONAL if options.word_times else WordTimesUse.COVERAGE
    return replace(options, word_times=True, word_times_use=use)


def word_gaps(words: Sequence[Word], window: Window, limits: RecoveryThresholds) -> list[TimeSpan]:
    """Where words may be missing. Whisper stretches a word, or a few, over what it skipped."""
    stretches = [each for each in _stretches(words, window) if each.speech_seconds or each.length]
    paces = [s.length / s.speech_seconds for s in stretches if s.length and s.speech_seconds]
    rate = limits.slow_characters_per_second
    if len(paces) >= MIN_PACED_WORDS:
        rate = min(rate, limits.slow_pace_share * median(paces))
    runs = ([*run] for _, run in groupby(stretches, lambda each: each.surplus(rate) > 0))
    return [
        (run[0].start, run[-1].end)
        for run in runs
        if sum(each.surplus(rate) for each in run) > limits.max_word_gap_seconds
    ]


def has_segment_gap(
    segments: Sequence[Segment], window: Window, limits: RecoveryThresholds, by_rate: bool
) -> bool:
    """Whether speech lies between the segments, or `by_rate` one has too little text."""
    return any(
        each.surplus(limits.slow_characters_per_second) > limits.max_gap_seconds
        for each in _stretches(segments, window)
        if by_rate or not each.length
    )


def may_lack_a_phrase(
    segments: Sequence[Segment], window: Window, limits: RecoveryThresholds
) -> bool:
    """Whether a segment's text would fit its speech without what is on one side of a pause."""
    pauses = [start * FRAME_SECONDS for start, _ in window.inner_pauses()]
    for segment in segments:
        inner = (pause for pause in pauses if segment.start < pause < segment.end)
        edges = pairwise([segment.start, *inner, segment.end])
        phrases = [seconds for span in edges if (seconds := window.speech_seconds(*span))]
        length, seconds = spoken_length(segment.text), sum(phrases)
        rest = seconds - min(phrases, default=0)
        is_sparse = length < limits.usual_characters_per_second * seconds
        if is_sparse and length < limits.brisk_characters_per_second * rest:
            return True
    return False


def wordless_speech(
    pieces: Sequence[Segment] | Sequence[Word], window: Window, limits: RecoveryThresholds
) -> list[TimeSpan]:
    """The speech that surely lacks words, since nobody speaks so slowly."""
    rate = limits.min_characters_per_second
    most = limits.max_gap_seconds if pieces else limits.max_word_gap_seconds
    gaps = (
        s for s in _stretches(pieces, window) if s.speech_seconds > most and s.surplus(rate) > 0
    )
    heard = (window.speech_between(gap.start, gap.end) for gap in gaps)
    return [(speech[0][0], speech[-1][1]) for speech in heard]


def _stretches(pieces: Sequence[Segment] | Sequence[Word], window: Window) -> Iterator[_Stretch]:
    def stretch(start: float, end: float, text: str = "") -> _Stretch:
        return _Stretch(start, end, window.speech_seconds(start, end), spoken_length(text))

    covered = 0.0
    for piece in pieces:
        if piece.start > covered:
            yield stretch(covered, piece.start)
        yield stretch(piece.start, piece.end, piece.text)
        covered = max(covered, piece.end)
    yield stretch(covered, window.duration)
