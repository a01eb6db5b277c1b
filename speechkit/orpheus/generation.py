"""One run of the language model, read as frames."""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from typing import Literal

from speechkit.core.tasks import cancel_and_wait
from speechkit.orpheus.frames import Frame, FrameParser
from speechkit.orpheus.vocabulary import STOP_IDS


class Generation:
    """Reads tokens in a task of its own, so a busy codec gets larger chunks and delays no abort."""

    def __init__(self, source: AsyncGenerator[Sequence[int], None], cap: int, guard: int) -> None:
        self.tokens: list[int] = []
        self.parser = FrameParser()
        self.ending: Literal["stop", "cap", "runaway"] = "stop"
        self._source = source
        self._cap = cap
        self._guard = guard
        self._frames: list[Frame] = []
        self._changed = asyncio.Event()

    async def frames(self) -> AsyncGenerator[list[Frame], None]:
        """Each time, all the frames that have come since the last time."""
        reader = asyncio.create_task(self._read())
        reader.add_done_callback(lambda _: self._changed.set())
        try:
            while self._frames or not reader.done():
                if self._frames:
                    ready, self._frames = self._frames, []
                    yield ready
                else:
                    self._changed.clear()
                    await self._changed.wait()
            reader.result()
        finally:
            await cancel_and_wait([reader])

    async def _read(self) -> None:
        async with aclosing(self._source) as source:
            async for tokens in source:
                # One token past the guard is kept: it may be the stop id.
                tokens = tokens[: self._guard + 1 - len(self.tokens)]
                self.tokens += tokens
                if frames := self.parser.push(tokens):
                    self._frames += frames
                    self._changed.set()
                if len(self.tokens) > self._guard and self.tokens[-1] not in STOP_IDS:
                    self.ending = "runaway"
                    return
        if len(self.tokens) >= self._cap and self.tokens[-1] not in STOP_IDS:
            self.ending = "cap"
