"""Reads a recording as windows of speech, in flat memory and within its limit."""

import asyncio
import threading
from collections.abc import Generator, Iterable, Iterator
from itertools import groupby

import numpy as np

from speechkit.audio.read.blocks import at_rate, downmix, gathered
from speechkit.audio.read.decode import AudioReader
from speechkit.audio.read.source import AudioBlock, AudioSource
from speechkit.audio.read.tracks import TrackChoice
from speechkit.audio.vad import FRAME_SECONDS
from speechkit.core.errors import LimitError
from speechkit.core.options import TranscribeOptions
from speechkit.core.settings import Settings, variable
from speechkit.core.speech import Samples
from speechkit.core.transcript import RECOGNITION_RATE
from speechkit.transcribe.channels.splitter import ChannelSplitter
from speechkit.transcribe.channels.stats import ChannelStats
from speechkit.transcribe.channels.thresholds import ChannelThresholds
from speechkit.transcribe.track_choice import track_choice
from speechkit.transcribe.windows import Window, Windower, WindowSize

Recording = AudioSource | Samples
"""A file, or samples at RECOGNITION_RATE."""

BLOCK_SAMPLES = 10 * RECOGNITION_RATE
LONG_GAP_SECONDS = 10
"""A shorter gap is filled with silence. A longer one is skipped, and so costs nothing."""
_LEAD_IN_SECONDS = 1
_MAX_AMPLITUDE = 2**15
"""A float file may hold any number, and the squares of larger ones could overflow."""


class WindowReader:
    """Decoding and VAD run on a worker thread, one step at a time."""

    def __init__(
        self,
        source: Recording,
        settings: Settings,
        options: TranscribeOptions = TranscribeOptions(),
        size: WindowSize = WindowSize(),
        thresholds: ChannelThresholds = ChannelThresholds(),
    ) -> None:
        self.seconds_read = 0.0
        self.declared_seconds: float | None = None
        self.warnings: list[str] = []
        self._max_seconds = settings.max_audio_seconds
        self._max_channels = settings.max_split_channels
        self._options = options
        self._size, self._limits = size, thresholds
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
        track = track_choice(self._options)
        if isinstance(source, np.ndarray):
            track.check(1)
            self.seconds_read = self.declared_seconds = len(source) / RECOGNITION_RATE
            self._check(self.seconds_read, "is")
            blocks = (source[i : i + BLOCK_SAMPLES] for i in range(0, len(source), BLOCK_SAMPLES))
            yield from _cut(Windower(self._size), blocks, ())
            return
        with AudioReader(source, track, self._max_seconds, follows_clock=True) as reader:
            self.declared_seconds = reader.declared_seconds
            self._check(reader.declared_seconds or 0, "is")
            is_split, count = (yield from self._splits(reader, track)), reader.channels
            for first, placed in groupby(self._placed(reader), lambda pair: pair[0]):
                native = (block for _, block in placed)
                if is_split:
                    is_forced = self._options.channels == "split"
                    splitter = ChannelSplitter(self._size, first, count, is_forced, self._limits)
                    yield from _cut(splitter, _unmixed(native, count), (count,))
                else:
                    mixed = (frames[:, 0] for frames in _resampled(downmix(native)))
                    yield from _cut(Windower(self._size, first), mixed, ())
            self.warnings += reader.warnings

    def _splits(
        self, reader: AudioReader, track: TrackChoice
    ) -> Generator[list[Window], None, bool]:
        """Whether to split. To find out it may read the file through, in steps with no windows."""
        mode, count = self._options.channels, reader.channels
        if mode == "mix" or count == 1:
            return False
        if count > self._max_channels:
            excess = (
                f"The audio has {count} channels; at most {self._max_channels} can be split "
                f"({variable('max_split_channels')})."
            )
            if mode == "split":
                raise LimitError(excess, param="channels")
            self.warnings.append(f"{excess} They were mixed, so overlapping speech may be lost.")
            return False
        if mode == "split":
            return True
        stats, seconds = ChannelStats(count, self._limits), 0.0
        with AudioReader(reader.file, track, self._max_seconds) as ahead:
            for frames in _unmixed(ahead.frames(), count):
                self._check(seconds := seconds + len(frames) / RECOGNITION_RATE, "is at least")
                stats.push(frames)
                if stats.is_decided:
                    break
                yield []
        return stats.differ

    def _placed(self, reader: AudioReader) -> Iterator[tuple[int, AudioBlock]]:
        """Each block, with the first frame of the stretch between long gaps that it is in."""
        first_frame = rate = count = 0
        base = gaps = 0.0
        for gap, block in reader.timeline():
            if gap or block.rate != rate:
                # Whole samples are counted, as a sum of fractions would drift over a limit.
                base, rate, count = base + gap + count / (rate or 1), block.rate, 0
                gaps += gap
            count += len(block.frames)
            self.seconds_read = base + count / rate
            self._check(self.seconds_read, "is at least", gaps)
            if gap > LONG_GAP_SECONDS:
                first_frame = int((base - _LEAD_IN_SECONDS) / FRAME_SECONDS)
                gap = base - first_frame * FRAME_SECONDS
            if gap:
                silence = np.zeros((round(gap * rate), block.frames.shape[1]), np.float32)
                yield first_frame, AudioBlock(silence, rate)
            yield first_frame, block

    def _check(self, seconds: float, verb: str, gaps: float = 0) -> None:
        if seconds > self._max_seconds:
            cause = f" Gaps in its timestamps make up {gaps:,.1f}s of that." if gaps else ""
            raise LimitError(
                f"The audio {verb} {np.ceil(seconds * 10) / 10:,.1f}s; max is "
                f"{self._max_seconds:,g}s ({variable('max_audio_seconds')}).{cause}",
                param="file",
            )


def _cut(
    cutter: Windower | ChannelSplitter, blocks: Iterable[Samples], shape: tuple[int, ...]
) -> Iterator[list[Window]]:
    """A short block waits for the next, as it may be the last."""
    short = np.empty((0, *shape), np.float32)
    for block in blocks:
        if len(short := np.concatenate([short, block])) >= BLOCK_SAMPLES:
            yield cutter.push(short)
            short = short[:0]
    yield cutter.push(short, final=True)


def _resampled(native: Iterable[AudioBlock]) -> Iterator[Samples]:
    return at_rate(gathered(native, 1), RECOGNITION_RATE)


def _unmixed(native: Iterable[AudioBlock], channels: int) -> Iterator[Samples]:
    fitted = (AudioBlock(_fit(frames, channels), RECOGNITION_RATE) for frames in _resampled(native))
    return (block.frames for block in gathered(fitted, BLOCK_SAMPLES / RECOGNITION_RATE))


def _fit(frames: Samples, channels: int) -> Samples:
    """The layout can change in mid-stream. Extra channels then join the last."""
    frames = frames.clip(-_MAX_AMPLITUDE, _MAX_AMPLITUDE)
    if frames.shape[1] > channels:
        return np.column_stack([frames[:, : channels - 1], frames[:, channels - 1 :].sum(axis=1)])
    return np.pad(frames, ((0, 0), (0, channels - frames.shape[1])))
