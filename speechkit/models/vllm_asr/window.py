"""A window for a model whose engine keeps no encoding from one request to the next."""

from collections.abc import Awaitable, Callable, Coroutine, Sequence
from dataclasses import dataclass, replace
from typing import Any

from speechkit.core.options import TranscribeOptions
from speechkit.core.speech import Samples
from speechkit.core.tasks import gather_or_cancel
from speechkit.core.transcript import LanguageProbs, Recognition
from speechkit.text.keywords import check_keywords


@dataclass
class UncachedWindow:
    samples: Samples
    language_of: Callable[[Samples], Coroutine[Any, Any, LanguageProbs]]
    decode: Callable[[TranscribeOptions], Awaitable[Recognition]]
    reuses_encoding: bool = False
    _probs: LanguageProbs | None = None

    async def detect(self) -> LanguageProbs:
        if self._probs is None:
            self._probs = await self.language_of(self.samples)
        return self._probs

    async def detect_parts(self, spans: Sequence[tuple[int, int]]) -> list[LanguageProbs]:
        return await gather_or_cancel(self.language_of(self.samples[a:b]) for a, b in spans)

    async def recognize(self, options: TranscribeOptions) -> Recognition:
        """A keyword stands only where the text without keywords has something like it."""
        result, keywords = await self.decode(options), options.keywords
        if not check_keywords(keywords, "", result.text)[1]:
            return result
        plain = await self.decode(replace(options, keywords=()))
        said, unsaid = check_keywords(keywords, plain.text, result.text)
        if unsaid and said:
            fewer = tuple(keyword for keyword in keywords if keyword in said)
            result = await self.decode(replace(options, keywords=fewer))
            unsaid = check_keywords(keywords, plain.text, result.text)[1]
        return plain if unsaid else result
