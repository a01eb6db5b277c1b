"""Recognizes a recording's windows side by side, each span of them in its own language."""

from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field, replace
from functools import partial

from speechkit.core import tracing
from speechkit.core.options import TranscribeOptions
from speechkit.core.priority import Priority
from speechkit.core.protocols import EncodedWindow, LanguageDetector
from speechkit.core.tasks import gather_or_cancel, in_order
from speechkit.core.transcript import LanguageProbs, Recognition
from speechkit.transcribe.abilities import serves_poorly
from speechkit.transcribe.coverage import with_word_times
from speechkit.transcribe.language.detection import DetectedSpeech, detect_languages
from speechkit.transcribe.language.evidence import confirmed
from speechkit.transcribe.language.prior import OTHER, LanguagePrior
from speechkit.transcribe.language.report import LanguageReport, either
from speechkit.transcribe.language.tracker import LanguageDetection, LanguageSpan, LanguageTracker
from speechkit.transcribe.recover import Decoding, placed, recover
from speechkit.transcribe.routing import LanguageRouter, Route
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
        self._limits = self._prior.thresholds
        self._tracker = LanguageTracker(self._prior, before)
        self.report = LanguageReport(self._prior)
        self._is_given = len(router.allowed) == 1
        self._has_detected = self._detector is not None
        self._chooses_languages = self._has_detected and not self._is_given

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
        if self._detector is None:
            decoded = _DecodedWindow(self._router.main, window, self._priority(number))
            whole = DetectedSpeech(window, decoded, await decoded.detect())
            return LanguageDetection(window, decoded, [whole])
        encoded = (encode := partial(self._encode, number))(window)
        parts = await detect_languages(window, encoded, encode, self._prior)
        return LanguageDetection(window, encoded, parts)

    async def _recognize(
        self, span: LanguageSpan, number: int
    ) -> tuple[LanguageSpan, list[Decoding]]:
        decode, priority = partial(self._decode_part, number), self._priority(number)
        decodings = await self._decode(span, number, confirms=True)
        recovered = await gather_or_cancel(recover(each, decode, priority) for each in decodings)
        return span, [each for parts in recovered for each in parts]

    async def _decode(self, span: LanguageSpan, number: int, confirms: bool) -> list[Decoding]:
        """The span's text, in halves if it was cut for another model. With `confirms`, a doubtful
        language is tested first."""
        window, priority = span.window, self._priority(number)
        if self._detector is not None and span.encoded is None:
            span = replace(span, encoded=self._encode(number, window))
        results: dict[Route, Recognition] = {}

        async def recognize(route: Route) -> Recognition:
            if route not in results:
                encoded = span.encoded if route.recognizer is self._router.main.recognizer else None
                results[route] = await _recognized(route, window, priority, encoded)
            return results[route]

        if confirms and self._chooses_languages:
            on_main = self._router.on_main
            span = await confirmed(span, self._prior, lambda code: recognize(on_main(code)))
        route = await self._router.route(span.language)
        abilities = route.recognizer.abilities
        if window.duration <= abilities.window_seconds:
            decoding = Decoding(span, await recognize(route), route.options, abilities)
            return [await self._checked(decoding, number)]
        halves = await gather_or_cancel(
            self._decode(span.within(half), number, confirms=False) for half in window.halves()
        )
        return [decoding for half in halves for decoding in half]

    async def _decode_part(self, number: int, span: LanguageSpan, detects: bool) -> list[Decoding]:
        if detects and self._chooses_languages:
            encoded = self._encode(number, span.window)
            speech = DetectedSpeech(span.window, encoded, await encoded.detect())
            tracker = LanguageTracker(self._prior, before=span.language)
            detection = LanguageDetection(span.window, encoded, [speech])
            (span,) = tracker.push(detection) or tracker.flush()
            span = replace(span, was_skipped=True)
        return await self._decode(span, number, confirms=detects)

    async def _checked(self, decoding: Decoding, number: int) -> Decoding:
        """With the languages detected, if it was taken to be in the given one."""
        prior, limits, span = self._prior, self._limits, decoding.span
        window, encoded = span.window, span.encoded
        is_long = window.speech_duration >= limits.min_foreign_seconds
        if not (self._is_given and self._detector is not None and encoded and is_long):
            return decoding
        parts = []
        if not encoded.reuses_encoding:
            whole = DetectedSpeech(window, encoded, await encoded.detect())
            fits = prior.weigh(whole.probs, whole.seconds)[OTHER] <= 1 - limits.sure_probability
            is_fluent = (decoding.result.confidence or 0) >= limits.min_fluent_confidence
            # In an unsupported language, a model is never confident.
            if fits and (is_fluent or prior.is_unsupported(prior.allowed[0])):
                parts = [whole]
        parts = parts or await detect_languages(
            window, encoded, partial(self._encode, number), prior
        )
        return replace(decoding, span=replace(span, parts=parts))

    def _priority(self, number: int) -> Priority:
        """A recording's first window goes ahead of other recordings' later ones."""
        first = self._first_priority
        return replace(first, value=first.value + 1) if number else first

    def _encode(self, number: int, window: Window) -> EncodedWindow:
        assert self._detector is not None
        return self._detector.encode(window.levelled(), self._priority(number))

    def _reported(self, decoding: Decoding) -> Recognition:
        """The result with each segment's language, which is also noted for the warnings."""
        span, result = decoding.span, placed(decoding)
        # Another recognizer's confidence says nothing of the detector's choice.
        is_main = decoding.abilities is self._router.main.recognizer.abilities
        confidence = result.confidence if is_main else None
        unreliable = self.report.add_foreign(span.parts, confidence)
        if span.language is not None and result.segments:
            self._has_detected |= self._reports_languages
            if self._chooses_languages:
                unreliable += self.report.add_detected(span, confidence)
            if serves_poorly(span.language, decoding.abilities, self._trusted):
                self.report.add_unsupported(span.language, span.window.start)
                unreliable = [span.window]
        segments = (
            replace(
                segment,
                language=segment.language or span.language or result.language,
                is_unreliable=any(w.holds((segment.start + segment.end) / 2) for w in unreliable),
            )
            for segment in result.segments
        )
        return replace(result, segments=tuple(segments))


async def _recognized(
    route: Route, window: Window, priority: Priority, encoded: EncodedWindow | None
) -> Recognition:
    options = with_word_times(route.options, window, route.recognizer.abilities, priority)
    with tracing.span("window") as traced:
        traced.set(start_seconds=window.start, audio_seconds=window.duration)
        if encoded is None:
            result = await route.recognizer.recognize(window.levelled(), options, priority)
        else:
            result = await encoded.recognize(options)
        traced.set(language=result.language, truncated=result.truncated)
    return result


async def _windows(read: ReadWindows) -> AsyncGenerator[Window, None]:
    while (windows := await read()) is not None:
        for window in windows:
            yield window
