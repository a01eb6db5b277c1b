"""Speaks a chat model's reply while it is being written."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from typing import TypeAlias

from speechkit.core.chat import ChatEnd
from speechkit.core.speech import Samples
from speechkit.core.tasks import Tasks
from speechkit.speak.phrases import PhraseCutter, without_markdown
from speechkit.text.length import is_speakable

PHRASES_AT_ONCE = 2
"""The next phrase is generated beside this one, so that no gap opens between them."""
LULL_SECONDS = 0.2

Chunks: TypeAlias = asyncio.Queue[Samples | Exception | None]


class Voicing:
    def __init__(self, speak: Callable[[str], AsyncGenerator[Samples, None]]) -> None:
        self._speak = speak
        self._tasks = Tasks()
        self._room = asyncio.Semaphore(PHRASES_AT_ONCE)
        self._phrases: asyncio.Queue[tuple[str, Chunks] | ChatEnd | Exception] = asyncio.Queue()

    async def run(
        self, reply: AsyncGenerator[str | ChatEnd, None]
    ) -> AsyncGenerator[str | Samples | ChatEnd | None, None]:
        """Each phrase, then its audio, then None; and last, the reply's end."""
        self._tasks.start(self._read(reply))
        try:
            while isinstance(entry := await self._phrases.get(), tuple):
                text, chunks = entry
                yield text
                while (chunk := await chunks.get()) is not None:
                    if isinstance(chunk, Exception):
                        raise chunk
                    yield chunk
                self._room.release()
                yield None
            if isinstance(entry, Exception):
                raise entry
            yield entry
        finally:
            await self._tasks.close()

    async def _read(self, reply: AsyncGenerator[str | ChatEnd, None]) -> None:
        cutter, lull = PhraseCutter(), None
        try:
            async with aclosing(reply):
                async for piece in reply:
                    if lull is not None:
                        lull.cancel()
                    if isinstance(piece, ChatEnd):
                        self._start(cutter.flush())
                        self._phrases.put_nowait(piece)
                        return
                    self._start(cutter.push(piece))
                    lull = asyncio.get_running_loop().call_later(
                        LULL_SECONDS, lambda: self._start(cutter.lull())
                    )
        except Exception as error:
            self._phrases.put_nowait(error)
        finally:
            if lull is not None:
                lull.cancel()

    def _start(self, phrases: list[str]) -> None:
        for text in phrases:
            chunks: Chunks = asyncio.Queue()
            self._phrases.put_nowait((text, chunks))
            self._tasks.start(self._generate(without_markdown(text), chunks))

    async def _generate(self, text: str, chunks: Chunks) -> None:
        await self._room.acquire()
        try:
            if is_speakable(text):
                async with aclosing(self._speak(text)) as source:
                    async for chunk in source:
                        chunks.put_nowait(chunk)
            chunks.put_nowait(None)
        except Exception as error:
            chunks.put_nowait(error)
