"""Cuts each channel of a stream into windows, and gives them in order of their starts."""

import math

import numpy as np

from speechkit.audio.vad import FRAME
from speechkit.core.speech import Samples
from speechkit.transcribe.channels.crosstalk import MAX_LAG_FRAMES, without_crosstalk
from speechkit.transcribe.channels.thresholds import ChannelThresholds
from speechkit.transcribe.windows import Window, Windower, WindowSize

_CONTEXT_SAMPLES = 2 * MAX_LAG_FRAMES * FRAME
"""An echo's source may be in the block before, and a word's body in the block after."""


class ChannelSplitter:
    """A `Windower` for frames that have a column for each channel."""

    def __init__(
        self, size: WindowSize, first: int, channels: int, forced: bool, limits: ChannelThresholds
    ) -> None:
        """Speech that is as loud in two channels is kept in one, unless the split is `forced`."""
        self._windowers = [Windower(size, first, channel) for channel in range(channels)]
        self._limits = limits
        self._max_leak_db = limits.max_forced_leak_db if forced else math.inf
        self._held = np.empty((0, channels), np.float32)
        self._given = 0
        self._waiting: list[Window] = []

    def push(self, frames: Samples, final: bool = False) -> list[Window]:
        for windower, samples in zip(self._windowers, self._cleaned(frames, final).T, strict=True):
            self._waiting += windower.push(samples, final)
        self._waiting.sort(key=lambda window: (window.first_frame, window.channel))
        limit = math.inf if final else min(each.earliest_frame for each in self._windowers)
        ready = [window for window in self._waiting if window.first_frame < limit]
        del self._waiting[: len(ready)]
        return ready

    def _cleaned(self, frames: Samples, final: bool) -> Samples:
        held = np.concatenate([self._held, frames])
        first, end = self._given, len(held) - (0 if final else _CONTEXT_SAMPLES)
        if end <= first:
            self._held = held
            return np.asarray(held[:0])
        self._held, self._given = held[max(0, end - _CONTEXT_SAMPLES) :], min(end, _CONTEXT_SAMPLES)
        return np.asarray(without_crosstalk(held, self._max_leak_db, self._limits)[first:end])
