"""Decodes one span: tests its language, routes it, and decodes again what lacks words."""

from dataclasses import dataclass, replace

from speechkit.core import tracing
from speechkit.core.priority import Priority
from speechkit.core.protocols import EncodedWindow, LanguageDetector
from speechkit.core.tasks import gather_flat
from speechkit.core.transcript import Recognition
from speechkit.transcribe.coverage import with_word_times
from speechkit.transcribe.language.detection import DetectedSpeech, detect_languages
from speechkit.transcribe.language.evidence import confirmed
from speechkit.transcribe.language.prior import OTHER, LanguagePrior
from speechkit.transcribe.language.tracker import LanguageDetection, LanguageSpan, LanguageTracker
from speechkit.transcribe.recover import Decoding, recover
from speechkit.transcribe.routing import LanguageRouter, Route
from speechkit.transcribe.windows import Window


@dataclass(frozen=True)
class SpanDecoder:
    router: LanguageRouter
    prior: LanguagePrior
    detector: LanguageDetector | None
    priority: Priority

    async def decode(self, span: LanguageSpan) -> list[Decoding]:
        """What the span says, in order."""
        decodings = await self._decode(span, confirms=True)
        return await gather_flat(
            recover(each, self._decode_part, self.priority) for each in decodings
        )

    def encode(self, window: Window) -> EncodedWindow:
        assert self.detector is not None
        return self.detector.encode(window.levelled(), self.priority)

    @property
    def chooses_languages(self) -> bool:
        return self.detector is not None and len(self.prior.allowed) != 1

    async def _decode(self, span: LanguageSpan, confirms: bool) -> list[Decoding]:
        """The span's text, in halves if it was cut for another model. With `confirms`, a doubtful
        language is tested first."""
        if self.detector is not None and span.encoded is None:
            span = replace(span, encoded=self.encode(span.window))
        results: dict[Route, Recognition] = {}

        async def recognize(route: Route) -> Recognition:
            if route not in results:
                results[route] = await self._recognize(span, route)
            return results[route]

        if confirms and self.chooses_languages:
            on_main = self.router.on_main
            span = await confirmed(span, self.prior, lambda code: recognize(on_main(code)))
        route = await self.router.route(span.language)
        abilities = route.recognizer.abilities
        if span.window.duration > abilities.window_seconds:
            return await gather_flat(
                self._decode(span.within(half), confirms=False) for half in span.window.halves()
            )
        result = await recognize(route)
        if self.detector is not None and not self.chooses_languages:
            span = replace(span, parts=await self._check(span, result))
        return [Decoding(span, result, route.options, abilities)]

    async def _decode_part(self, span: LanguageSpan, detects: bool) -> list[Decoding]:
        if detects and self.chooses_languages:
            encoded = self.encode(span.window)
            speech = DetectedSpeech(span.window, encoded, await encoded.detect())
            tracker = LanguageTracker(self.prior, before=span.language)
            detection = LanguageDetection(span.window, encoded, [speech])
            (span,) = tracker.push(detection) or tracker.flush()
        return await self._decode(span, confirms=detects)

    async def _recognize(self, span: LanguageSpan, route: Route) -> Recognition:
        window, recognizer = span.window, route.recognizer
        options = with_word_times(route.options, window, recognizer.abilities, self.priority)
        with tracing.span("window") as traced:
            traced.set(start_seconds=window.start, audio_seconds=window.duration)
            if span.encoded is not None and recognizer is self.router.main.recognizer:
                result = await span.encoded.recognize(options)
            else:
                result = await recognizer.recognize(window.levelled(), options, self.priority)
            traced.set(language=result.language, truncated=result.truncated)
        return result

    async def _check(self, span: LanguageSpan, result: Recognition) -> list[DetectedSpeech]:
        """The languages of a span that was taken to be in the given one."""
        prior, limits = self.prior, self.prior.thresholds
        window, encoded = span.window, span.encoded
        if encoded is None or window.speech_duration < limits.min_foreign_seconds:
            return span.parts
        if not encoded.reuses_encoding:
            whole = DetectedSpeech(window, encoded, await encoded.detect())
            fits = prior.weigh(whole.probs, whole.seconds)[OTHER] <= 1 - limits.sure_probability
            is_fluent = (result.confidence or 0) >= limits.min_fluent_confidence
            # In an unsupported language, a model is never confident.
            if fits and (is_fluent or prior.is_unsupported(prior.allowed[0])):
                return [whole]
        return await detect_languages(window, encoded, self.encode, prior)
