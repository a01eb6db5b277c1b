"""The hearing of a recognizer that tells a window's language only by writing its words."""

from collections.abc import Sequence
from dataclasses import replace

from speechkit.core.options import TranscribeOptions
from speechkit.core.priority import Priority
from speechkit.core.transcript import LanguageProbs, Recognition
from speechkit.transcribe.routing import Route
from speechkit.transcribe.windows import Window


class _DecodedWindow:
    """It keeps those words, so a window is heard twice only if its language is overruled."""

    reuses_encoding = False

    def __init__(self, route: Route, window: Window, priority: Priority) -> None:
        self._route = route
        self._window = window
        self._priority = priority
        self._results: dict[TranscribeOptions, Recognition] = {}

    async def detect(self) -> LanguageProbs:
        options = self._route.options
        result = await self.recognize(options)
        self._results[replace(options, language=result.language)] = result
        if result.language is None or not result.segments:
            return {}
        return {result.language: result.language_probability or 1}

    async def detect_parts(self, spans: Sequence[tuple[int, int]]) -> list[LanguageProbs]:
        return [await self.detect()] * len(spans)

    async def recognize(self, options: TranscribeOptions) -> Recognition:
        if options not in self._results:
            recognizer, samples = self._route.recognizer, self._window.levelled()
            self._results[options] = await recognizer.recognize(samples, options, self._priority)
        return self._results[options]
