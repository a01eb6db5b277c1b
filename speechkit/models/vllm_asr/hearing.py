"""One window before a model whose engine keeps no encoding from one request to the next."""

from collections.abc import Awaitable, Callable, Coroutine, Sequence
from dataclasses import dataclass, replace
from typing import Any

from speechkit.core.options import TranscribeOptions
from speechkit.core.speech import Samples
from speechkit.core.tasks import gather_or_cancel
from speechkit.core.transcript import LanguageProbs, Recognition
from speechkit.text.keywords import judged


@dataclass
class RepeatedHearing:
    samples: Samples
    language_of: Callable[[Samples], Coroutine[Any, Any, LanguageProbs]]
    write: Callable[[TranscribeOptions], Awaitable[Recognition]]
    reuses_encoding: bool = False
    _chances: LanguageProbs | None = None

    async def detect(self) -> LanguageProbs:
        if self._chances is None:
            self._chances = await self.language_of(self.samples)
        return self._chances

    async def detect_parts(self, spans: Sequence[tuple[int, int]]) -> list[LanguageProbs]:
        return await gather_or_cancel(self.language_of(self.samples[a:b]) for a, b in spans)

    async def recognize(self, options: TranscribeOptions) -> Recognition:
        """A keyword stands only where the text without keywords has something like it."""
        heard, keywords = await self.write(options), options.keywords
        if not judged(keywords, "", heard.text)[1]:
            return heard
        plain = await self.write(replace(options, keywords=()))
        said, unsaid = judged(keywords, plain.text, heard.text)
        if unsaid and said:
            fewer = tuple(keyword for keyword in keywords if keyword in said)
            heard = await self.write(replace(options, keywords=fewer))
            unsaid = judged(keywords, plain.text, heard.text)[1]
        return plain if unsaid else heard
