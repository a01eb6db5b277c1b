"""A script is what gets spoken: an async stream of things to say, pauses and marks."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass, field
from typing import TypeAlias

from speechkit.core.options import SpeechOptions
from speechkit.core.tasks import cancel_and_wait
from speechkit.formats.blocks import Role
from speechkit.speak.phrases import PhraseCutter, without_markdown
from speechkit.text.length import is_speakable
from speechkit.text.spoken.normalizer import Hint

LULL_SECONDS = 0.2


@dataclass(frozen=True)
class Say:
    text: str
    options: SpeechOptions = field(default_factory=SpeechOptions)
    role: Role | None = None
    """What it is in a larger text, which sets the pauses. With none, it may be SSML or Markdown."""
    hints: tuple[Hint, ...] = ()


@dataclass(frozen=True)
class Pause:
    seconds: float


@dataclass(frozen=True)
class Mark:
    """Comes back among the audio, at its place."""

    label: str | None = None


Script: TypeAlias = AsyncGenerator[Say | Pause | Mark, None]


async def from_text(text: str, options: SpeechOptions) -> Script:
    yield Say(text, options)


async def from_deltas(deltas: AsyncGenerator[str, None], options: SpeechOptions) -> Script:
    """Text that is still being written, a phrase at a time.

    Each phrase stands between a mark that holds it as written, and a mark with no label.
    """
    cutter = PhraseCutter()
    ready: asyncio.Queue[list[str] | None] = asyncio.Queue()

    async def read() -> None:
        """Ahead of the speech, so that the writer is never kept waiting."""
        lull, loop = None, asyncio.get_running_loop()
        try:
            async with aclosing(deltas):
                async for delta in deltas:
                    if lull is not None:
                        lull.cancel()
                    ready.put_nowait(cutter.push(delta))
                    lull = loop.call_later(LULL_SECONDS, lambda: ready.put_nowait(cutter.lull()))
            ready.put_nowait(cutter.flush())
        finally:
            if lull is not None:
                lull.cancel()
            ready.put_nowait(None)

    reader = asyncio.create_task(read())
    try:
        while (phrases := await ready.get()) is not None:
            for phrase in phrases:
                yield Mark(phrase)
                if is_speakable(text := without_markdown(phrase) if options.normalize else phrase):
                    yield Say(text, options, "phrase")
                yield Mark()
        await reader
    finally:
        await cancel_and_wait([reader])
