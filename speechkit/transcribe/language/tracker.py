"""Follows the language through a recording, holding windows back only while it is in doubt."""

from dataclasses import dataclass, replace
from itertools import groupby

from speechkit.core.protocols import EncodedWindow
from speechkit.core.transcript import LanguageProbs
from speechkit.transcribe.language.detection import DetectedSpeech, mean_probs
from speechkit.transcribe.language.path import language_path
from speechkit.transcribe.language.prior import OTHER, LanguagePrior
from speechkit.transcribe.windows import Window

MAX_HELD_SECONDS = 45.0
MAX_HELD_WINDOWS = 16


@dataclass(frozen=True)
class LanguageDetection:
    """A window, and the parts that it may have to be cut into."""

    window: Window
    encoded: EncodedWindow
    parts: list[DetectedSpeech]


@dataclass(frozen=True)
class LanguageSpan:
    """Speech in one language, to be recognized at one go."""

    window: Window
    language: str | None
    encoded: EncodedWindow | None
    """The detector's encoding, if it has one of exactly this audio."""
    parts: list[DetectedSpeech]
    earliest_next_start: float
    """No later span, of any channel, starts before this."""
    before: str | None = None
    """The language of the speech before it on its channel."""
    probability: float | None = None
    """The language's probability, where decodings have added to what the detector said."""

    @property
    def probs(self) -> LanguageProbs:
        return mean_probs([p.probs for p in self.parts], [p.seconds for p in self.parts])

    def within(self, part: Window) -> "LanguageSpan":
        """A part of its window, with what was detected there."""
        shared = ((part.overlap(each.window), each.probs) for each in self.parts)
        parts = [
            DetectedSpeech(window, None, probs) for window, probs in shared if window.has_speech
        ]
        return replace(self, window=part, encoded=None, parts=parts)


class LanguageTracker:
    def __init__(self, prior: LanguagePrior, before: str | None = None) -> None:
        """`before` is the language of the speech before this recording, as in a conversation."""
        self._prior = prior
        self._first = before if not prior.allowed or before in prior.allowed else None
        self._latest: dict[int | None, str | None] = {}
        """Each channel's latest language, since each party to a call keeps its own."""
        self._held: list[LanguageDetection] = []

    def push(self, detection: LanguageDetection) -> list[LanguageSpan]:
        """The spans that are now decided, in order."""
        self._held.append(detection)
        last = {held.window.channel: held.parts[-1] for held in self._held}
        seconds = sum(each.seconds for held in self._held for each in held.parts)
        is_full = seconds >= MAX_HELD_SECONDS or len(self._held) >= MAX_HELD_WINDOWS
        return self.flush() if is_full or all(map(self._is_decided, last.values())) else []

    def flush(self) -> list[LanguageSpan]:
        held, self._held, limits = self._held, [], self._prior.thresholds
        languages: dict[DetectedSpeech, str] = {}
        for channel in {detection.window.channel for detection in held}:
            own = (each for detection in held for each in detection.parts)
            if row := [each for each in own if each.window.channel == channel and each.probs]:
                pieces = [(self._scores(each), each.seconds) for each in row]
                before = self._latest.get(channel, self._first)
                path = language_path(pieces, limits.switch_cost, limits.tolerated_odds, before)
                languages |= zip(row, path, strict=True)
        spans = []
        for detection in held:
            channel = detection.window.channel
            for language, run in groupby(detection.parts, languages.get):
                before = self._latest.get(channel, self._first)
                spans.append(replace(_span(detection, [*run], language), before=before))
                self._latest[channel] = language or before
        return spans

    def _scores(self, speech: DetectedSpeech) -> dict[str, float]:
        scores = self._prior.weigh(speech.probs, speech.seconds)
        return {code: score for code, score in scores.items() if code != OTHER}

    def _is_decided(self, speech: DetectedSpeech) -> bool:
        if not speech.probs:
            return True
        scores, limits = self._scores(speech).values(), self._prior.thresholds
        is_clear = max(scores) >= limits.clear_probability * sum(scores)
        return is_clear and speech.seconds >= limits.min_decisive_seconds


def _span(
    detection: LanguageDetection, run: list[DetectedSpeech], language: str | None
) -> LanguageSpan:
    whole = detection.window
    if len(run) == len(detection.parts):
        return LanguageSpan(whole, language, detection.encoded, run, whole.start)
    if len(run) == 1:
        return LanguageSpan(run[0].window, language, run[0].encoded, run, whole.start)
    first = run[0].window.first_frame - whole.first_frame
    count = sum(len(each.window.is_speech) for each in run)
    return LanguageSpan(whole.part(first, first + count), language, None, run, whole.start)
