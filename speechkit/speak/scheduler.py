"""Generates a script's parts side by side as they arrive, and hands their audio over in order."""

import time
from collections import deque
from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import aclosing
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import TypeAlias

from speechkit.audio.resample import Resampler
from speechkit.core.option_values import ClonedVoice
from speechkit.core.options import SpeechOptions
from speechkit.core.priority import LIVE, NEXT, PlaybackState, Priority
from speechkit.core.protocols import PartSpeaker
from speechkit.core.speech import OUTPUT_RATE, START_BUFFER_SECONDS, PartResult, Samples
from speechkit.core.tasks import Signal, Tasks
from speechkit.core.tracing import Span, span
from speechkit.speak.script import Mark, Pause
from speechkit.speak.timing import Spelling
from speechkit.text.length import is_speakable
from speechkit.text.spoken.wording import Wording

MARKS_AHEAD = 64
"""How far past its window of parts a script is read, in pauses and marks."""


@dataclass(eq=False)
class VoicePick:
    """The model picks the voice, so the other parts wait to follow the first."""

    voice: ClonedVoice | None = None


@dataclass(eq=False)
class Passage:
    """One thing to say, cut into the texts of its parts."""

    synthesizer: PartSpeaker
    wordings: list[Wording]
    options: SpeechOptions
    may_redo: bool
    pick: VoicePick | None
    parallel_parts: int
    spelling: Spelling | None = None
    is_announced: bool = False
    failure: Exception | None = None


@dataclass(eq=False)
class Part:
    wording: Wording
    passage: Passage
    may_redo: bool
    chunks: deque[Samples] = field(default_factory=deque)
    has_audio: bool = False
    result: PartResult | None = None
    priority: Priority | None = None
    """None until it is started."""


Scheduled: TypeAlias = Passage | Pause | Mark


class Playback:
    """What a live stream's player has left to play, which decides how urgent its parts are."""

    def __init__(self, state: PlaybackState, on_first_underrun: Callable[[], None]) -> None:
        self.state = state
        self._on_underrun: Callable[[], None] | None = on_first_underrun
        self._runs_dry_at = 0.0

    def give(self, seconds: float, is_speech: bool) -> None:
        now = time.monotonic()
        if now > self._runs_dry_at:
            if self.state is PlaybackState.PLAYING and self._on_underrun is not None:
                self._on_underrun()
                self._on_underrun = None
            self._runs_dry_at = now + START_BUFFER_SECONDS
        self._runs_dry_at += seconds
        if is_speech:
            self.state = PlaybackState.PLAYING
        elif self.state is PlaybackState.NEW:  # It is too late to refuse, but it has no slot yet.
            self.state = PlaybackState.WAITING

    def excuse_gap(self) -> None:
        """After a wait for the caller's text or for its reading, silence is not an underrun."""
        if self.state is PlaybackState.PLAYING and time.monotonic() > self._runs_dry_at:
            self.state = PlaybackState.WAITING


class Scheduler:
    """Keeps at most `window` parts running or waiting to be read, so memory stays bounded."""

    def __init__(self, window: int | None, live_parts: int, playback: Playback | None) -> None:
        """`live_parts` of them count as being listened to. With no `window`, it is the model's."""
        self._playback = playback
        self._fixed_window = window
        self._window = window or 1
        self._live_parts = live_parts
        self._queue: deque[Scheduled | Part | Exception] = deque()
        self._is_read = False
        self._tasks = Tasks()
        self._changed = Signal()
        self._advanced = Signal()

    @property
    def at_last_part(self) -> bool:
        return self._is_read and len(self._queue) == 1

    @property
    def current_part(self) -> Part | None:
        """None between passages."""
        return self._queue[0] if self._queue and isinstance(self._queue[0], Part) else None

    async def run(
        self, entries: AsyncGenerator[Scheduled, None]
    ) -> AsyncGenerator[Scheduled | Samples | tuple[Part, PartResult], None]:
        """The entries in order. After a passage comes each part's audio, and then the part.

        Audio is at OUTPUT_RATE. Unless live, it waits until its part is whole.
        """
        self._tasks.start(self._read(entries))
        try:
            while self._queue or not self._is_read:
                head = self._queue[0] if self._queue else None
                if isinstance(head, Part):
                    if head.passage.failure is not None:
                        raise head.passage.failure
                    if head.chunks and (self._live_parts or head.result):
                        head.may_redo = False
                        self._play(len(head.chunks[0]) / OUTPUT_RATE / head.passage.options.speed)
                        yield head.chunks.popleft()
                        self._excuse_gap()
                        continue
                    if head.result:
                        self._advance()
                        yield head, head.result
                        self._excuse_gap()
                        continue
                elif isinstance(head, Exception):
                    raise head
                elif head is not None:
                    if isinstance(head, Pause) and head.seconds:
                        self._play(head.seconds, is_speech=False)
                    self._advance()
                    yield head
                    self._excuse_gap()
                    continue
                await self._changed.wait()
        finally:
            self._queue.clear()
            await self._tasks.close()

    async def _read(self, entries: AsyncGenerator[Scheduled, None]) -> None:
        try:
            async with aclosing(entries):
                async for entry in entries:
                    if isinstance(entry, Passage):
                        self._window = self._fixed_window or entry.parallel_parts
                    while not self._has_room():
                        await self._advanced.wait()
                    if not self._queue:
                        self._excuse_gap()
                    self._queue.append(entry)
                    if isinstance(entry, Passage):
                        self._queue += (Part(w, entry, entry.may_redo) for w in entry.wordings)
                        self._start_parts()
                    self._changed.wake()
        except Exception as error:
            self._queue.append(error)  # What came before it is still spoken.
        self._is_read = True
        self._changed.wake()

    def _play(self, seconds: float, is_speech: bool = True) -> None:
        if (playback := self._playback) is not None:
            before = playback.state
            playback.give(seconds, is_speech)
            if playback.state is not before:
                self._start_parts()

    def _excuse_gap(self) -> None:
        if self._playback is not None:
            self._playback.excuse_gap()

    def _has_room(self) -> bool:
        is_short = len(self._queue) < self._window + MARKS_AHEAD
        return is_short and sum(1 for _ in self._parts_in_window()) < self._window

    def _parts_in_window(self) -> Iterator[Part]:
        return islice((entry for entry in self._queue if isinstance(entry, Part)), self._window)

    def _advance(self) -> None:
        self._queue.popleft()
        self._start_parts()
        self._advanced.wake()

    def _start_parts(self) -> None:
        picking: set[VoicePick | None] = set()
        live_parts = self._live_parts
        state = self._playback.state if self._playback else PlaybackState.WAITING
        for place, part in enumerate(self._parts_in_window()):
            if live_parts and not place and part.result:
                live_parts += 1  # The next part takes over its permit, before a newcomer can.
            # The further a part is from being heard, the longer it can wait.
            rank = LIVE if place < live_parts else NEXT + place - live_parts
            if part.priority is not None:
                part.priority.set(rank, state)
            elif part.passage.pick not in picking:
                part.priority = Priority(rank, state)
                self._tasks.start(self._generate(part, part.priority))
            if (pick := part.passage.pick) and pick.voice is None:
                picking.add(pick)

    async def _generate(self, part: Part, priority: Priority) -> None:
        try:
            with span("part") as traced:
                traced.set(characters=len(part.wording.spoken), priority=priority.value)
                await self._synthesize(part, priority, traced)
        except Exception as error:
            part.passage.failure = error
            self._changed.wake()

    async def _synthesize(self, part: Part, priority: Priority, traced: Span) -> None:
        passage = part.passage
        resampler = Resampler(passage.synthesizer.sample_rate, OUTPUT_RATE)
        options = passage.options
        if passage.pick and passage.pick.voice:
            options = replace(options, voice=passage.pick.voice)
        source = passage.synthesizer.synthesize(part.wording.spoken, options, priority)
        async with aclosing(source):
            async for item in source:
                audio = resampler.flush() if isinstance(item, PartResult) else resampler.push(item)
                if len(audio):
                    if not part.has_audio:
                        traced.event("first_audio")
                    part.has_audio = True
                    part.chunks.append(audio)
                if isinstance(item, PartResult):
                    traced.set(ending=item.ending, tokens=len(item.token_ids))
                    self._finish(part, item)
                self._changed.wake()

    def _finish(self, part: Part, result: PartResult) -> None:
        passage = part.passage
        is_silent = not part.has_audio and is_speakable(part.wording.spoken)
        if (result.ending != "stop" or is_silent) and part.may_redo:
            place = self._queue.index(part)
            del self._queue[place]
            for half in reversed(part.wording.halve()):
                self._queue.insert(place, Part(half, passage, may_redo=False))
        else:
            part.result = result
            if passage.pick and passage.pick.voice is None:
                passage.pick.voice = result.voice
        self._start_parts()
