"""Recognizes a recording's windows side by side, each span of them in its own language."""

from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field, replace

from speechkit.core.options import TranscribeOptions
from speechkit.core.priority import Priority
from speechkit.core.protocols import LanguageDetector
from speechkit.core.tasks import in_order
from speechkit.core.transcript import LanguageProbs, Recognition
from speechkit.transcribe.abilities import find_language, serves_poorly
from speechkit.transcribe.coverage import with_word_times
from speechkit.transcribe.language.detection import DetectedSpeech, detect_languages
from speechkit.transcribe.language.prior import LanguagePrior
from speechkit.transcribe.language.report import LanguageReport, either
from speechkit.transcribe.language.tracker import LanguageDetection, LanguageSpan, LanguageTracker
from speechkit.transcribe.recover import Decoding, placed
from speechkit.transcribe.routing import LanguageRouter, Route
from speechkit.transcribe.span_decoder import SpanDecoder
from speechkit.transcribe.windows import Window

ReadWindows = Callable[[], Awaitable[list[Window] | None]]


@dataclass(frozen=True)
class SpanResult:
    span: LanguageSpan
    recognitions: list[Recognition]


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
        abilities = self.route.recognizer.abilities
        options = with_word_times(self.route.options, self.window, abilities, self.priority)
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
        self._tracker = LanguageTracker(self._prior, before)
        self.report = LanguageReport(self._prior)
        self._is_given = len(router.allowed) == 1
        self._has_detected = self._detector is not None

    async def recognize(self, read: ReadWindows) -> AsyncGenerator[SpanResult, None]:
        spans = self._as_given(read) if self._is_given else self._detected(read)
        async with aclosing(in_order(spans, self._recognize, self._at_once)) as results:
            async for span, decodings in results:
                yield SpanResult(span, [*map(self._reported, decodings)])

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
        decoder = self._decoder(number)
        if self._detector is None:
            decoded = _DecodedWindow(self._router.main, window, decoder.priority)
            whole = DetectedSpeech(window, decoded, await decoded.detect())
            return LanguageDetection(window, decoded, [whole])
        encoded = decoder.encode(window)
        parts = await detect_languages(window, encoded, decoder.encode, self._prior)
        return LanguageDetection(window, encoded, parts)

    async def _recognize(
        self, span: LanguageSpan, number: int
    ) -> tuple[LanguageSpan, list[Decoding]]:
        return span, await self._decoder(number).decode(span)

    def _decoder(self, number: int) -> SpanDecoder:
        """A recording's first window goes ahead of other recordings' later ones."""
        first = self._first_priority
        priority = replace(first, value=first.value + 1) if number else first
        return SpanDecoder(self._router, self._prior, self._detector, priority)

    def _reported(self, decoding: Decoding) -> Recognition:
        """The result with each segment's language, which is also noted for the warnings."""
        span, result = decoding.span, placed(decoding)
        # Another recognizer's confidence says nothing of the detector's choice.
        is_main = decoding.abilities is self._router.main.recognizer.abilities
        confidence = result.confidence if is_main else None
        unreliable = self.report.add_foreign(span.parts, confidence)
        if span.language is not None and result.segments:
            self._has_detected |= self._reports_languages
            if self._detector is not None and not self._is_given:
                unreliable += self.report.add_detected(span, confidence)
            if serves_poorly(span.language, decoding.abilities, self._trusted):
                self.report.add_unsupported(span.language, span.window.start)
                unreliable = [span.window]
        given = span.language if span.language in self._prior.allowed else None
        if given and find_language(given, self._trusted):
            if self._prior.is_unsupported(given):
                unreliable = []  # The caller has vouched for it, and the detector cannot tell it.
        elif result.segments:
            limits = decoding.abilities.language_thresholds
            unreliable += self.report.add_nonsense(span, result.confidence, limits)
        segments = (
            replace(
                segment,
                language=segment.language or span.language or result.language,
                is_unreliable=any(w.holds((segment.start + segment.end) / 2) for w in unreliable),
            )
            for segment in result.segments
        )
        return replace(result, segments=tuple(segments))


async def _windows(read: ReadWindows) -> AsyncGenerator[Window, None]:
    while (windows := await read()) is not None:
        for window in windows:
            yield window
