"""Models whose answers are kept in a journal, so that a later run need not ask again."""

import asyncio
import hashlib
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray
from pydantic import TypeAdapter

from speechkit.core.options import TranscribeOptions
from speechkit.core.priority import Priority
from speechkit.core.protocols import (
    EncodedWindow,
    LanguageDetector,
    Recognizer,
    SpeakerEncoder,
)
from speechkit.core.speech import Samples
from speechkit.core.transcript import LanguageProbs, Recognition
from speechkit.speak.journal import Journal

T = TypeVar("T")

_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


@dataclass(frozen=True)
class Memory:
    """One model's place in a journal."""

    journal: Journal
    model: str
    """Its fingerprint."""

    async def answer(self, facts: object, kind: object, ask: Callable[[], Awaitable[T]]) -> T:
        if (kept := await asyncio.to_thread(self.journal.recall, self.model, facts)) is not None:
            return cast(T, _adapter(kind).validate_json(kept))
        if (answer := await ask()) is not None:
            data = _adapter(kind).dump_json(answer)
            await asyncio.to_thread(self.journal.remember, self.model, facts, data)
        return answer

    async def text(self, facts: object, ask: Callable[[], Awaitable[str | None]]) -> str | None:
        """None is not kept, so that the next run asks again."""
        return await self.answer(facts, str, ask)

    def recognizer(self, recognizer: Recognizer) -> Recognizer:
        detects = isinstance(recognizer, LanguageDetector)
        return (_Detector if detects else _Recognizer)(self, recognizer)

    def speaker_encoder(self, encoder: SpeakerEncoder) -> SpeakerEncoder:
        return _SpeakerEncoder(self, encoder)


def _digest(*clips: Samples) -> str:
    digest = hashlib.sha256(repr([len(clip) for clip in clips]).encode())
    for clip in clips:
        digest.update(clip.tobytes())
    return digest.hexdigest()


class _Recognizer:
    def __init__(self, memory: Memory, inner: Recognizer) -> None:
        self.abilities, self.parallel_windows = inner.abilities, inner.parallel_windows
        self.close = inner.close
        self._memory, self._inner = memory, inner

    async def recognize(
        self, samples: Samples, options: TranscribeOptions, priority: Priority
    ) -> Recognition:
        ask = partial(self._inner.recognize, samples, options, priority)
        return await self._memory.answer((_digest(samples), options), Recognition, ask)


class _Detector(_Recognizer):
    @property
    def detects_languages(self) -> bool:
        return cast(LanguageDetector, self._inner).detects_languages

    def encode(self, samples: Samples, priority: Priority) -> EncodedWindow:
        inner = cast(LanguageDetector, self._inner).encode(samples, priority)
        return _Hearing(self._memory, inner, samples)


@dataclass
class _Hearing:
    memory: Memory
    inner: EncodedWindow
    samples: Samples

    @cached_property
    def _sound(self) -> str:
        return _digest(self.samples)

    @property
    def reuses_encoding(self) -> bool:
        return self.inner.reuses_encoding

    async def detect(self) -> LanguageProbs:
        async def ask() -> dict[str, float]:
            return dict(await self.inner.detect())

        return await self.memory.answer((self._sound, "language"), dict[str, float], ask)

    async def detect_parts(self, spans: Sequence[tuple[int, int]]) -> list[LanguageProbs]:
        async def ask() -> list[dict[str, float]]:
            return list(map(dict, await self.inner.detect_parts(spans)))

        return [*await self.memory.answer((self._sound, spans), list[dict[str, float]], ask)]

    async def recognize(self, options: TranscribeOptions) -> Recognition:
        ask = partial(self.inner.recognize, options)
        return await self.memory.answer((self._sound, options), Recognition, ask)


class _SpeakerEncoder:
    def __init__(self, memory: Memory, inner: SpeakerEncoder) -> None:
        self.thresholds = inner.thresholds
        self.close = inner.close
        self._memory, self._inner = memory, inner

    async def embed(self, clips: Sequence[Samples]) -> NDArray[np.float32]:
        async def ask() -> list[list[float]]:
            return list((await self._inner.embed(clips)).tolist())

        if not clips:
            return await self._inner.embed(clips)
        facts = await asyncio.to_thread(_digest, *clips)
        return np.array(await self._memory.answer(facts, list[list[float]], ask), np.float32)
