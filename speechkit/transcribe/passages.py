"""Recognizes a recording's windows side by side, each passage of them in its own language."""

from collections.abc import AsyncGenerator, Awaitable, Callable, Collection
from contextlib import aclosing
from dataclasses import dataclass
from functools import partial

from speechkit.core.protocols import EncodedWindow, LanguageDetector
from speechkit.core.tasks import in_order
from speechkit.core.transcript import Recognition
from speechkit.transcribe.abilities import find_language
from speechkit.transcribe.language.prior import OTHER, Prior
from speechkit.transcribe.language.report import FOREIGN_SECONDS, LanguageReport, either
from speechkit.transcribe.language.reported import ReportedHearing
from speechkit.transcribe.language.stretches import (
    SURE,
    DetectedSpeech,
    find_stretches,
    speech_seconds,
)
from speechkit.transcribe.language.tracker import LanguageDetection, LanguageSpan, LanguageTracker
from speechkit.transcribe.recover import recognize_window
from speechkit.transcribe.routing import Router
from speechkit.transcribe.windows import Window

SUSPECT_CONFIDENCE = 0.7
"""Below it, a window in a given language is searched for another, even at the encoder's cost."""

ReadWindows = Callable[[], Awaitable[list[Window] | None]]


@dataclass(frozen=True)
class SpanResult:
    passage: LanguageSpan
    stretches: list[DetectedSpeech]
    recognitions: list[Recognition]
    supported_languages: tuple[str, ...] | None
    """Those of the recognizer that heard it."""


class SpanRecognizer:
    """For one recording."""

    def __init__(
        self, router: Router, trusted: Collection[str], before: str | None, priority: int = 0
    ) -> None:
        """`trusted` languages count as served, whatever a model says of itself."""
        self._first_priority = priority
        self._router = router
        self._trusted = trusted
        recognizer = router.main.recognizer
        self._detector: LanguageDetector | None = None
        if isinstance(recognizer, LanguageDetector) and recognizer.detects_languages:
            self._detector = recognizer
        abilities = recognizer.abilities
        self._prior = Prior(
            abilities.languages, abilities.supported_languages, router.allowed, router.favoured
        )
        self._tracker = LanguageTracker(self._prior, before)
        self.report = LanguageReport(self._prior)
        self._is_given = len(router.allowed) == 1
        self._was_told_apart = self._detector is not None

    async def recognize(self, read: ReadWindows) -> AsyncGenerator[SpanResult, None]:
        at_once = self._router.main.recognizer.parallel_windows
        passages = self._as_given(read) if self._is_given else self._detected(read, at_once)
        async with aclosing(in_order(passages, self._recognize, at_once)) as results:
            async for heard in results:
                self._count(heard)
                yield heard

    def warnings(self) -> list[str]:
        """When all has been heard."""
        notes, name = self.report.warnings(), self._router.main.recognizer.abilities.name
        if len(self._prior.allowed) > 1 and not self._was_told_apart:
            notes.append(f"This model ({name}) cannot choose between languages. Give only one.")
        elif never := self._prior.never_chosen():
            notes.append(
                f"This model ({name}) cannot tell {either(never)} from the others, so speech in "
                "it is written as one of them. Give that language alone to have it heard as such."
            )
        return notes

    async def _as_given(self, read: ReadWindows) -> AsyncGenerator[LanguageSpan, None]:
        async for window in _windows(read):
            yield LanguageSpan(window, self._prior.allowed[0], None, [], window.start)

    async def _detected(
        self, read: ReadWindows, at_once: int
    ) -> AsyncGenerator[LanguageSpan, None]:
        async with aclosing(in_order(_windows(read), self._survey, at_once)) as surveys:
            async for survey in surveys:
                for passage in self._tracker.push(survey):
                    yield passage
        for passage in self._tracker.flush():
            yield passage

    async def _survey(self, window: Window, number: int) -> LanguageDetection:
        priority = self._priority(number)
        if self._detector is None:
            reported = ReportedHearing(self._router.main, window, priority)
            return LanguageDetection(
                window, reported, [DetectedSpeech(window, reported, await reported.detect())]
            )
        hear = partial(self._hear, priority=priority)
        hearing = hear(window)
        return LanguageDetection(
            window, hearing, await find_stretches(window, hearing, hear, self._prior)
        )

    async def _recognize(self, passage: LanguageSpan, number: int) -> SpanResult:
        window, stretches, priority = passage.window, passage.stretches, self._priority(number)
        route = await self._router.route(passage.language)
        hearing = passage.hearing if route.recognizer is self._router.main.recognizer else None
        if is_checked := self._is_given and self._detector is not None:
            hearing = self._hear(window, priority)
        said = await recognize_window(route.recognizer, window, route.options, priority, hearing)
        if is_checked and hearing and speech_seconds(window) >= FOREIGN_SECONDS:
            stretches = await self._check(window, hearing, said, priority)
        return SpanResult(passage, stretches, said, route.recognizer.abilities.supported_languages)

    async def _check(
        self, window: Window, hearing: EncodedWindow, said: list[Recognition], priority: int
    ) -> list[DetectedSpeech]:
        """The languages of a window that was taken to be in the given one."""
        if not hearing.reuses_encoding:
            whole = DetectedSpeech(window, hearing, await hearing.detect())
            fits = self._prior.weigh(whole.chances, whole.seconds)[OTHER] <= 1 - SURE
            is_fluent = all((part.confidence or 0) >= SUSPECT_CONFIDENCE for part in said)
            # Where it is poor at the language, it is never confident.
            if fits and (is_fluent or self._prior.is_poor(self._prior.allowed[0])):
                return [whole]
        hear = partial(self._hear, priority=priority)
        return await find_stretches(window, hearing, hear, self._prior)

    def _priority(self, number: int) -> int:
        """A recording's first window goes ahead of other recordings' later ones."""
        return self._first_priority + min(number, 1)

    def _hear(self, window: Window, priority: int) -> EncodedWindow:
        assert self._detector is not None
        return self._detector.encode(window.levelled(), priority)

    def _count(self, heard: SpanResult) -> None:
        language, served = heard.passage.language, heard.supported_languages
        self.report.add_foreign(heard.stretches)
        if language is None or not any(part.segments for part in heard.recognitions):
            return
        self._was_told_apart |= not isinstance(self._router.main.recognizer, LanguageDetector)
        if self._detector is not None and not self._is_given:
            self.report.add_detected(language, heard.stretches)
        if served is not None and not find_language(language, (*served, *self._trusted)):
            self.report.add_poorly_served(language, heard.passage.window.start)


async def _windows(read: ReadWindows) -> AsyncGenerator[Window, None]:
    while (windows := await read()) is not None:
        for window in windows:
            yield window
