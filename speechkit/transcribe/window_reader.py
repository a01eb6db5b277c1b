"""Reads a recording as windows of speech, in flat memory and within its limit."""

import asyncio
import threading
from collections.abc import Generator, Iterator

import numpy as np

from speechkit.audio.read.decode import AudioReader
from speechkit.audio.read.source import AudioSource
from speechkit.audio.resample import Resampler
from speechkit.core.errors import LimitError
from speechkit.core.options import TranscribeOptions
from speechkit.core.settings import Settings, variable
from speechkit.core.speech import Samples
from speechkit.core.transcript import RECOGNITION_RATE
from speechkit.transcribe.windows import Window, Windower, WindowSize

Recording = AudioSource | Samples
"""A file, or samples at RECOGNITION_RATE."""

BLOCK_SAMPLES = 10 * RECOGNITION_RATE


class WindowReader:
    """Decoding and VAD run on a worker thread, one step at a time."""

    def __init__(
        self,
        source: Recording,
        settings: Settings,
        options: TranscribeOptions = TranscribeOptions(),  # noqa: B008
        size: WindowSize = WindowSize(),  # noqa: B008
    ) -> None:
        self.seconds_read = 0.0
        self.declared_seconds: float | None = None
        self.warnings: list[str] = []
        self._max_seconds = settings.max_audio_seconds
        self._size = size
        self._steps = self._windows(source)
        self._busy = threading.Lock()

    async def read(self) -> list[Window] | None:
        """The windows that the next block of audio completes, or None at the end.

        They come in order of their starts, and overlap only if they are of different channels.
        """
        return await asyncio.to_thread(self._step)

    def close(self) -> None:
        # If a step is under way, the file closes when that ends and drops the last reference.
        if self._busy.acquire(blocking=False):
            self._steps.close()
            self._busy.release()

    def _step(self) -> list[Window] | None:
        with self._busy:
            return next(self._steps, None)

    def _windows(self, source: Recording) -> Generator[list[Window], None, None]:
        windower = Windower(self._size)
        waiting: list[Samples] = []
        count = 0
        for block in self._blocks(source):
            waiting.append(block)
            if (count := count + len(block)) >= BLOCK_SAMPLES:
                yield windower.push(np.concatenate(waiting))
                waiting, count = [], 0
        yield windower.push(np.concatenate([np.empty(0, np.float32), *waiting]), final=True)

    def _blocks(self, source: Recording) -> Iterator[Samples]:
        if isinstance(source, np.ndarray):
            self.seconds_read = self.declared_seconds = len(source) / RECOGNITION_RATE
            self._check(self.seconds_read, "is")
            yield from (source[i : i + BLOCK_SAMPLES] for i in range(0, len(source), BLOCK_SAMPLES))
            return
        with AudioReader(source) as reader:
            self.declared_seconds = reader.declared_seconds
            self._check(reader.declared_seconds or 0, "is")
            resampler = Resampler(reader.sample_rate, RECOGNITION_RATE)
            count = 0
            for block in reader.blocks():
                count += len(block)
                self.seconds_read = count / reader.sample_rate
                self._check(self.seconds_read, "is at least")
                yield resampler.push(block)
            yield resampler.flush()
            self.warnings += reader.warnings

    def _check(self, seconds: float, verb: str) -> None:
        if seconds > self._max_seconds:
            raise LimitError(
                f"The audio {verb} {np.ceil(seconds * 10) / 10:,.1f}s; max is "
                f"{self._max_seconds:,g}s ({variable('max_audio_seconds')}).",
                param="file",
            )
