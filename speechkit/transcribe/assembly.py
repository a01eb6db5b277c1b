"""Puts the recognized spans into a transcript, in order of time."""

from bisect import insort
from collections.abc import Hashable, Iterator
from dataclasses import replace
from math import inf

from speechkit.core.transcript import Recognition, Segment, Transcript
from speechkit.text.words import space_between
from speechkit.transcribe.diarize.turn_reader import speaker_letters
from speechkit.transcribe.span_recognizer import SpanResult

NEW_NAMES = (
    "The model names speakers within one window only, so after {start:.1f}s the same people get "
    "new names. Give speaker_count to have them matched by voice."
)


class TranscriptAssembler:
    def __init__(self, transcript: Transcript, renames_speakers: bool) -> None:
        """With `renames_speakers`, the recognizer's own labels become A, B and so on."""
        self._transcript = transcript
        self._renames_speakers = renames_speakers
        self._waiting: list[Segment] = []
        self._names: dict[Hashable, str] = {}
        self._unused_names = speaker_letters()
        self._named_windows: set[float] = set()

    def add(self, result: SpanResult) -> Iterator[Segment]:
        """The segments that are now final. One of a channel waits for the others to reach it."""
        span, window = result.span, result.span.window
        self._transcript.speech.setdefault(window.channel, []).extend(
            (window.start + start, window.start + end)
            for start, end in window.speech_between(0, window.duration)
        )
        for recognition in result.recognitions:
            self._record(recognition)
            for segment in recognition.segments:
                segment = replace(segment, channel=window.channel)
                if segment.channel is None:
                    self._waiting.append(segment)
                else:
                    insort(self._waiting, segment, key=lambda each: each.start)
        return self.release(inf if window.channel is None else span.earliest_next_start)

    def release(self, until: float = inf) -> Iterator[Segment]:
        transcript = self._transcript
        while self._waiting and self._waiting[0].start <= until:
            before = transcript.segments[-1].text if transcript.segments else ""
            segment = _spaced(self._waiting.pop(0), before)
            transcript.segments.append(self._named(segment) if self._renames_speakers else segment)
            transcript.language = transcript.language or segment.language
            yield transcript.segments[-1]

    def _record(self, result: Recognition) -> None:
        transcript = self._transcript
        transcript.prompt_tokens += result.prompt_tokens
        transcript.warnings.add(*result.warnings)
        transcript.may_lack_words |= result.may_lack_words
        if result.truncated:
            transcript.finish_reason = "length"
        if not result.segments:
            return
        if result.language_probability is not None:
            surest = max(result.language_probability, transcript.language_probability or 0)
            transcript.language_probability = surest
        if result.confidence is not None:
            transcript.confidence = min(result.confidence, transcript.confidence or 1)

    def _named(self, segment: Segment) -> Segment:
        key: Hashable = segment.channel
        if key is None:
            key = (segment.window_start, segment.speaker)
            if len(self._named_windows) == 1 and segment.window_start not in self._named_windows:
                self._transcript.warnings.append(NEW_NAMES.format(start=segment.window_start))
            self._named_windows.add(segment.window_start)
        if key not in self._names:
            self._names[key] = next(self._unused_names)
        return replace(segment, speaker=self._names[key])


def _spaced(segment: Segment, before: str) -> Segment:
    """The segment with one space before it, unless it comes first or its script has none."""
    space = space_between(before, segment.text.lstrip())
    words = list(segment.words)
    if words:
        words[0] = replace(words[0], text=space + words[0].text.lstrip())
        words[-1] = replace(words[-1], text=words[-1].text.rstrip())
    return replace(segment, text=space + segment.text.strip(), words=tuple(words))
