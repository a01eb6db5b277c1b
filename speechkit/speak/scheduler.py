"""Generates the parts of one text side by side, and hands their audio over in order."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field, replace
from itertools import islice

from speechkit.core.priority import LIVE, NEXT, Priority
from speechkit.core.protocols import PartSpeaker
from speechkit.core.speech import PartResult, Samples, SpeechOptions
from speechkit.core.tasks import cancel_and_wait
from speechkit.text.length import is_speakable
from speechkit.text.split import halve


@dataclass(eq=False)
class Part:
    text: str
    may_redo: bool
    chunks: deque[Samples] = field(default_factory=deque)
    has_audio: bool = False
    result: PartResult | None = None
    priority: Priority | None = None
    """None until it is started."""


class PartRunner:
    """Keeps at most `window` parts running or waiting to be read, so memory stays bounded."""

    def __init__(
        self,
        synthesizer: PartSpeaker,
        texts: Sequence[str],
        options: SpeechOptions,
        *,
        window: int,
        live: bool,
        may_redo: bool,
        follow_first_voice: bool,
    ) -> None:
        self._synthesizer = synthesizer
        self._options = options
        self._window = window
        self._live = live
        self._needs_voice = follow_first_voice
        self._parts = deque(Part(text, may_redo) for text in texts)
        self._running: set[asyncio.Task[None]] = set()
        self._failure: Exception | None = None
        self._changed = asyncio.Event()

    @property
    def at_last_part(self) -> bool:
        return len(self._parts) == 1

    async def run(self) -> AsyncGenerator[Samples | tuple[Part, PartResult], None]:
        """Each part's audio, then the part. Unless live, audio waits until its part is whole."""
        try:
            self._start_parts()
            while self._parts:
                head = self._parts[0]
                if self._failure is not None:
                    raise self._failure
                if head.chunks and (self._live or head.result):
                    head.may_redo = False
                    yield head.chunks.popleft()
                elif head.result:
                    self._parts.popleft()
                    self._start_parts()
                    yield head, head.result
                else:
                    self._changed.clear()
                    await self._changed.wait()
        finally:
            self._parts.clear()
            await cancel_and_wait(self._running)

    def _start_parts(self) -> None:
        for place, part in enumerate(islice(self._parts, 1 if self._needs_voice else self._window)):
            # The further a part is from being heard, the longer it can wait.
            rank = place + (LIVE if self._live else NEXT)
            if part.priority is None:
                part.priority = Priority(rank)
                self._running.add(task := asyncio.create_task(self._generate(part, part.priority)))
                task.add_done_callback(self._running.discard)
            else:
                part.priority.set(rank)

    async def _generate(self, part: Part, priority: Priority) -> None:
        try:
            source = self._synthesizer.synthesize(part.text, self._options, priority)
            async with aclosing(source):
                async for item in source:
                    if isinstance(item, PartResult):
                        self._finish(part, item)
                    elif len(item):
                        part.has_audio = True
                        part.chunks.append(item)
                    self._changed.set()
        except Exception as error:
            self._failure = error
            self._changed.set()

    def _finish(self, part: Part, result: PartResult) -> None:
        is_faulty = result.ending != "stop" or (not part.has_audio and is_speakable(part.text))
        if is_faulty and part.may_redo:
            place = self._parts.index(part)
            del self._parts[place]
            for text in reversed(halve(part.text)):
                self._parts.insert(place, Part(text, may_redo=False))
        else:
            part.result = result
            if self._needs_voice and result.voice is not None:
                self._options = replace(self._options, voice=result.voice)
                self._needs_voice = False
        self._start_parts()
