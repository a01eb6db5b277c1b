"""Recognizes a recording's windows side by side, each span of them in its own language."""

from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field, replace
from functools import partial

from speechkit.core.options import TranscribeOptions
from speechkit.core.priority import Priority
from speechkit.core.protocols import EncodedWindow, LanguageDetector
from speechkit.core.tasks import in_order
from speechkit.core.transcript import LanguageProbs, Recognition
from speechkit.transcribe.abilities import find_language
from speechkit.transcribe.language.detection import DetectedSpeech, detect_languages
from speechkit.transcribe.language.prior import OTHER, LanguagePrior
from speechkit.transcribe.language.report import LanguageReport, either
from speechkit.transcribe.language.tracker import LanguageDetection, LanguageSpan, LanguageTracker
from speechkit.transcribe.recover import recognize_window
from speechkit.transcribe.routing import LanguageRouter, Route
from speechkit.transcribe.windows import Window

ReadWindows = Callable[[], Awaitable[list[Window] | None]]


@dataclass(frozen=True)
class SpanResult:
    span: LanguageSpan
    recognitions: list[Recognition]
    is_unsupported: bool
    """Whether the span's own recognizer serves its language poorly."""


@dataclass
class _DecodedWindow:
    """An `EncodedWindow` for a model that tells a language only by writing the words. It keeps
    them, so a window is decoded twice only if its language is overruled."""

    route: Route
    window: Window
    priority: Priority
    reuses_encoding: bool = False
    _results: dict[TranscribeOptions, Recognition] = field(default_factory=dict)

    async def detect(self) -> LanguageProbs:
        options = self.route.options
        result = await self.recognize(options)
        self._results[replace(options, language=result.language)] = result
        if result.language is None or not result.segments:
            return {}
        return {result.language: result.language_probability or 1}

    async def detect_parts(self, spans: Sequence[tuple[int, int]]) -> list[LanguageProbs]:
        return [await self.detect()] * len(spans)

    async def recognize(self, options: TranscribeOptions) -> Recognition:
        if options not in self._results:
            recognizer, samples = self.route.recognizer, self.window.levelled()
            self._results[options] = await recognizer.recognize(samples, options, self.priority)
        return self._results[options]


class SpanRecognizer:
    def __init__(
        self, router: LanguageRouter, trusted: Sequence[str], before: str | None, priority: Priority
    ) -> None:
        """`trusted` languages count as supported, whatever a model says of itself."""
        self._first_priority = priority
        self._router = router
        self._trusted = trusted
        recognizer = router.main.recognizer
        self._at_once = recognizer.parallel_windows
        detector = recognizer if isinstance(recognizer, LanguageDetector) else None
        self._detector = detector if detector and detector.detects_languages else None
        self._reports_languages = detector is None
        self._prior = LanguagePrior(recognizer.abilities, router.allowed, router.preferred)
        self._limits = self._prior.thresholds
        self._tracker = LanguageTracker(self._prior, before)
        self.report = LanguageReport(self._prior)
        self._is_given = len(router.allowed) == 1
        self._has_detected = self._detector is not None

    async def recognize(self, read: ReadWindows) -> AsyncGenerator[SpanResult, None]:
        spans = self._as_given(read) if self._is_given else self._detected(read)
        async with aclosing(in_order(spans, self._recognize, self._at_once)) as results:
            async for result in results:
                self._count(result)
                yield result

    def warnings(self) -> list[str]:
        """The warnings about languages, which are complete once every span is recognized."""
        notes, name = self.report.warnings(), self._router.main.recognizer.abilities.name
        if len(self._prior.allowed) > 1 and not self._has_detected:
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

    async def _detected(self, read: ReadWindows) -> AsyncGenerator[LanguageSpan, None]:
        async with aclosing(in_order(_windows(read), self._detect, self._at_once)) as detections:
            async for detection in detections:
                for span in self._tracker.push(detection):
                    yield span
        for span in self._tracker.flush():
            yield span

    async def _detect(self, window: Window, number: int) -> LanguageDetection:
        if self._detector is None:
            decoded = _DecodedWindow(self._router.main, window, self._priority(number))
            whole = DetectedSpeech(window, decoded, await decoded.detect())
            return LanguageDetection(window, decoded, [whole])
        encoded = (encode := partial(self._encode, number))(window)
        parts = await detect_languages(window, encoded, encode, self._prior)
        return LanguageDetection(window, encoded, parts)

    async def _recognize(self, span: LanguageSpan, number: int) -> SpanResult:
        window, priority = span.window, self._priority(number)
        recognizer, options = await self._router.route(span.language)
        encoded = span.encoded if recognizer is self._router.main.recognizer else None
        if is_checked := self._is_given and self._detector is not None:
            encoded = self._encode(number, window)
        results = await recognize_window(recognizer, window, options, priority, encoded)
        if is_checked and encoded and window.speech_duration >= self._limits.min_foreign_seconds:
            span = replace(span, parts=await self._check(window, encoded, results, number))
        supported, language = recognizer.abilities.supported_languages, span.language
        is_unsupported = bool(
            language and supported and not find_language(language, (*supported, *self._trusted))
        )
        if is_unsupported:
            results = [
                replace(r, segments=tuple(replace(s, is_unreliable=True) for s in r.segments))
                for r in results
            ]
        return SpanResult(span, results, is_unsupported)

    async def _check(
        self, window: Window, encoded: EncodedWindow, results: list[Recognition], number: int
    ) -> list[DetectedSpeech]:
        """The languages of a window that was taken to be in the given one."""
        prior, limits = self._prior, self._limits
        if not encoded.reuses_encoding:
            whole = DetectedSpeech(window, encoded, await encoded.detect())
            fits = prior.weigh(whole.probs, whole.seconds)[OTHER] <= 1 - limits.sure_probability
            is_fluent = all((r.confidence or 0) >= limits.min_fluent_confidence for r in results)
            # In an unsupported language, a model is never confident.
            if fits and (is_fluent or prior.is_unsupported(prior.allowed[0])):
                return [whole]
        return await detect_languages(window, encoded, partial(self._encode, number), prior)

    def _priority(self, number: int) -> Priority:
        """A recording's first window goes ahead of other recordings' later ones."""
        first = self._first_priority
        return replace(first, value=first.value + 1) if number else first

    def _encode(self, number: int, window: Window) -> EncodedWindow:
        assert self._detector is not None
        return self._detector.encode(window.levelled(), self._priority(number))

    def _count(self, result: SpanResult) -> None:
        language = result.span.language
        self.report.add_foreign(result.span.parts)
        if language is None or not any(part.segments for part in result.recognitions):
            return
        self._has_detected |= self._reports_languages
        if self._detector is not None and not self._is_given:
            self.report.add_detected(language, result.span.parts)
        if result.is_unsupported:
            self.report.add_unsupported(language, result.span.window.start)


async def _windows(read: ReadWindows) -> AsyncGenerator[Window, None]:
    while (windows := await read()) is not None:
        for window in windows:
            yield window
