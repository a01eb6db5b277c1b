"""One run of the language model, read as frames."""

import asyncio
import time
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field
from typing import Literal

from speechkit.core.options import Sampling
from speechkit.core.priority import Priority
from speechkit.core.protocols import TokenEngine
from speechkit.core.tasks import Signal, cancel_and_wait
from speechkit.models.orpheus.admission import AdmissionControl, QueuedPart
from speechkit.models.orpheus.frames import Frame, FrameParser
from speechkit.models.orpheus.sampler import continued
from speechkit.models.orpheus.vocabulary import FRAME_TOKENS, STOP_IDS


@dataclass(eq=False)
class Generation:
    """Reads tokens in a task of its own, so a busy codec gets larger chunks and delays no abort."""

    engine: TokenEngine
    prompt: Sequence[int]
    sampling: Sampling
    priority: Priority
    guard: int
    """The number of tokens past which it has run away."""
    tokens: list[int] = field(default_factory=list, init=False)
    parser: FrameParser = field(default_factory=FrameParser, init=False)
    _frames: list[Frame] = field(default_factory=list, init=False)
    _changed: Signal = field(default_factory=Signal, init=False)
    _last_timed: tuple[float, int] | None = field(default=None, init=False)
    """When frames were last dealt with, and the batch then. None after a wait for a permit."""

    @property
    def ending(self) -> Literal["stop", "cap", "runaway"]:
        if self._has_stopped:
            return "stop"
        if len(self.tokens) > self.guard:
            return "runaway"
        return "cap" if len(self.tokens) >= self.sampling.max_new_tokens else "stop"

    async def frames(
        self, admission: AdmissionControl, job: QueuedPart
    ) -> AsyncGenerator[list[Frame], None]:
        """Yields all the frames that have come since the last yield."""
        reader = asyncio.create_task(admission.run(job, self._read))
        reader.add_done_callback(lambda _: self._changed.wake())
        try:
            while self._frames or not reader.done():
                if self._frames:
                    ready, self._frames = self._frames, []
                    yield ready
                    self._time(admission, len(ready))
                else:
                    await self._changed.wait()
            reader.result()
        finally:
            await cancel_and_wait([reader])

    def _time(self, admission: AdmissionControl, frames: int) -> None:
        """Reports the frames' time once they are decoded, so that a slow codec counts too."""
        now, batch = time.perf_counter(), admission.batch
        if self._last_timed is not None:
            then, batch_then = self._last_timed
            admission.note_steps(now - then, frames * FRAME_TOKENS, (batch + batch_then) / 2)
        self._last_timed = now, batch

    @property
    def _has_stopped(self) -> bool:
        return bool(self.tokens) and self.tokens[-1] in STOP_IDS

    async def _read(self) -> None:
        """Keeps only whole frames until the end, so that after giving way it goes on at slot 0."""
        if self._has_stopped or self.ending != "stop":
            return
        sampling = continued(self.sampling, len(self.tokens)) if self.tokens else self.sampling
        prompt = [*self.prompt, *self.tokens]
        unkept: list[int] = []
        self._last_timed = None
        async with aclosing(self.engine.generate(prompt, sampling, self.priority)) as source:
            async for tokens in source:
                unkept += tokens
                if len(self.tokens) + len(unkept) > self.guard:
                    self._keep(unkept)
                    return
                if whole := len(unkept) - len(unkept) % FRAME_TOKENS:
                    self._keep(unkept[:whole])
                    del unkept[:whole]
        self._keep(unkept)

    def _keep(self, tokens: list[int]) -> None:
        # One token past the guard is kept: it may be the stop id.
        tokens = tokens[: self.guard + 1 - len(self.tokens)]
        self.tokens += tokens
        if frames := self.parser.push(tokens):
            self._frames += frames
            self._changed.wake()
