"""Follows the language through a recording, holding windows back only while it is in doubt."""

from dataclasses import dataclass
from itertools import groupby

from speechkit.core.protocols import EncodedWindow
from speechkit.transcribe.language.path import best_path
from speechkit.transcribe.language.prior import OTHER, PLAIN, Prior
from speechkit.transcribe.language.stretches import DetectedSpeech
from speechkit.transcribe.windows import Window

CHANGE_COST, TOLERANCE = 1.0, 3.0
"""With less, an accent would flap, and so would languages as close as Malay and Indonesian."""
TELLING_SECONDS = 2.0
MOST_HELD_SECONDS = 45.0
MOST_HELD_WINDOWS = 16


@dataclass(frozen=True)
class LanguageDetection:
    """A window, and the stretches that it may have to be cut into."""

    window: Window
    hearing: EncodedWindow
    stretches: list[DetectedSpeech]


@dataclass(frozen=True)
class LanguageSpan:
    """Speech in one language, to be recognized at one go."""

    window: Window
    language: str | None
    hearing: EncodedWindow | None
    """If the detector holds exactly this audio."""
    stretches: list[DetectedSpeech]
    horizon: float
    """No later passage, of any channel, starts before this."""


class LanguageTracker:
    def __init__(self, prior: Prior, before: str | None = None) -> None:
        """`before` is the language of the speech before this recording, as in a conversation."""
        self._prior = prior
        self._first = before if not prior.allowed or before in prior.allowed else None
        self._latest: dict[int | None, str] = {}
        """By channel: each party to a call keeps a language of its own."""
        self._held: list[LanguageDetection] = []

    def push(self, survey: LanguageDetection) -> list[LanguageSpan]:
        """The passages that are now decided, in order."""
        self._held.append(survey)
        last = {held.window.channel: held.stretches[-1] for held in self._held}
        seconds = sum(each.seconds for held in self._held for each in held.stretches)
        is_full = seconds >= MOST_HELD_SECONDS or len(self._held) >= MOST_HELD_WINDOWS
        return self.flush() if is_full or all(map(self._is_settled, last.values())) else []

    def flush(self) -> list[LanguageSpan]:
        held, self._held = self._held, []
        languages: dict[DetectedSpeech, str] = {}
        for channel in {survey.window.channel for survey in held}:
            own = (each for survey in held for each in survey.stretches)
            if row := [each for each in own if each.window.channel == channel and each.chances]:
                pieces = [(self._scores(each), each.seconds) for each in row]
                before = self._latest.get(channel, self._first)
                path = best_path(pieces, CHANGE_COST, TOLERANCE, before)
                languages |= zip(row, path, strict=True)
                self._latest[channel] = path[-1]
        return [
            _passage(survey, [*run], language)
            for survey in held
            for language, run in groupby(survey.stretches, languages.get)
        ]

    def _scores(self, stretch: DetectedSpeech) -> dict[str, float]:
        scores = self._prior.weigh(stretch.chances, stretch.seconds)
        return {code: score for code, score in scores.items() if code != OTHER}

    def _is_settled(self, stretch: DetectedSpeech) -> bool:
        if not stretch.chances:
            return True
        scores = self._scores(stretch).values()
        return stretch.seconds >= TELLING_SECONDS and max(scores) >= PLAIN * sum(scores)


def _passage(
    survey: LanguageDetection, run: list[DetectedSpeech], language: str | None
) -> LanguageSpan:
    whole = survey.window
    if len(run) == len(survey.stretches):
        return LanguageSpan(whole, language, survey.hearing, run, whole.start)
    if len(run) == 1:
        return LanguageSpan(run[0].window, language, run[0].hearing, run, whole.start)
    first = run[0].window.first_frame - whole.first_frame
    count = sum(len(each.window.is_speech) for each in run)
    return LanguageSpan(whole.part(first, first + count), language, None, run, whole.start)
