"""The recognizer for each language of one request, and the options as that one takes them."""

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

from speechkit.core.errors import UnsupportedError
from speechkit.core.lease import RecognizersByLanguage
from speechkit.core.options import TranscribeOptions, WordTimesUse
from speechkit.core.priority import Priority
from speechkit.core.protocols import LanguageDetector, Recognizer
from speechkit.core.speech import Samples
from speechkit.core.transcript import Recognition
from speechkit.core.warnings import Warnings
from speechkit.text.languages import language_name
from speechkit.transcribe.abilities import (
    find_language,
    fit_options,
    ignored_hints,
    own_code,
    serves_poorly,
)


class Route(NamedTuple):
    recognizer: Recognizer
    options: TranscribeOptions


class _Redetecting(Recognizer):
    """A recognizer that tells the language itself, since the one that it is given is a guess."""

    def __init__(self, detector: LanguageDetector) -> None:
        self.abilities, self.parallel_windows = detector.abilities, detector.parallel_windows
        self._detector = detector

    async def recognize(
        self, samples: Samples, options: TranscribeOptions, priority: Priority
    ) -> Recognition:
        window = self._detector.encode(samples, priority)
        probs = await window.detect()
        served = (code for code in probs if not serves_poorly(code, self.abilities, ()))
        language = max(served, key=probs.__getitem__, default=options.language)
        result = await window.recognize(replace(options, language=language))
        segments = (replace(segment, language=language) for segment in result.segments)
        return replace(result, segments=tuple(segments))

    def close(self) -> None:
        """The lease owns the detector."""


class LanguageRouter:
    """Chooses each language's recognizer. Making one refuses a request that cannot be met."""

    def __init__(
        self,
        recognizer: Recognizer,
        by_language: RecognizersByLanguage,
        options: TranscribeOptions,
        warnings: Warnings,
        incidental: Collection[str] = (),
    ) -> None:
        self._by_language = by_language
        self.used_fallback = False
        self._options = options
        self._warnings = warnings
        self._known = recognizer.abilities.languages or ()
        expected = (code for code in by_language if code not in incidental)
        self.preferred = [find_language(code, self._known) or code for code in expected]
        self.allowed = [*dict.fromkeys(self._code(each, recognizer) for each in options.languages)]
        """The request's languages, in the main recognizer's codes where it has them."""
        self.main = self._route(recognizer, self.allowed[0] if len(self.allowed) == 1 else None)
        self._routes: dict[str | None, Route] = {None: self.main}

    async def route(self, language: str | None) -> Route:
        if language is not None and language not in self._routes:
            self._routes[language] = await self._choose(language)
        return self._routes[language]

    def on_main(self, language: str) -> Route:
        """The main recognizer's route, also if the language has a recognizer of its own."""
        # A model may report a language that it cannot be asked for.
        asked = language if not self._known or language in self._known else None
        return self._route(self.main.recognizer, asked)

    def _code(self, language: str, recognizer: Recognizer) -> str:
        return find_language(language, self.preferred) or own_code(language, recognizer.abilities)

    async def _choose(self, language: str) -> Route:
        if made_for := find_language(language, self._by_language):
            try:
                own, main = await self._by_language[made_for](), self.main.recognizer
                # Whisper cannot tell apart the languages that it serves poorly.
                is_guess = not self.allowed and serves_poorly(language, main.abilities, ())
                if is_guess and isinstance(own, LanguageDetector) and own.detects_languages:
                    own = _Redetecting(own)
                return self._route(own, made_for)
            except UnsupportedError as error:
                if self._known and language not in self._known:
                    raise
                self.used_fallback, name = True, language_name(language)
                self._warnings.add(f"The recognizer for {name} was not used for it. {error}")
        return self.on_main(language)

    def _route(self, recognizer: Recognizer, language: str | None) -> Route:
        options = replace(self._options, language=language)
        is_optional = options.word_times_use is not WordTimesUse.REQUIRED
        if is_optional and not recognizer.abilities.word_times:
            options = replace(options, word_times=False)
        options = fit_options(options, recognizer.abilities)
        self._warnings.add(*ignored_hints(self._options, recognizer.abilities))
        return Route(recognizer, options)
