"""A recording's sound as a player would give it: on the file's clock, with silence in its gaps."""

from collections.abc import Iterator

import numpy as np

from speechkit.audio.read.blocks import at_rate, gathered
from speechkit.audio.read.decode import AudioReader
from speechkit.audio.read.source import AudioBlock, AudioSource
from speechkit.audio.read.tracks import TrackChoice
from speechkit.core.errors import LimitError
from speechkit.core.settings import variable
from speechkit.core.speech import Samples


class Soundtrack:
    """Reads a file once, in flat memory, with the channels that it starts with."""

    def __init__(self, source: AudioSource, track: TrackChoice, max_seconds: float) -> None:
        self.reader = AudioReader(source, track, max_seconds, follows_clock=True)
        self.position = 0
        """How many frames have been taken."""
        self._max_seconds = max_seconds
        self._ahead = np.zeros((0, self.reader.channels), np.float32)
        self.start(self.reader.sample_rate)
        try:
            check_duration(self.reader.declared_seconds or 0, max_seconds)
        except LimitError:
            self.close()
            raise

    def start(self, rate: int) -> None:
        """Chooses the rate, before any is taken."""
        self._blocks = at_rate(gathered(self._filled(), 1), rate)

    def take(self, count: int) -> Samples:
        """The next frames, with a column for each channel. Fewer come only at the end."""
        pieces, have = [self._ahead], len(self._ahead)
        while have < count and (block := next(self._blocks, None)) is not None:
            pieces.append(block)
            have += len(block)
        joined = np.concatenate(pieces) if len(pieces) > 1 else self._ahead
        taken, self._ahead = joined[:count], joined[count:]
        self.position += len(taken)
        return taken

    def close(self) -> None:
        self.reader.close()

    def _filled(self) -> Iterator[AudioBlock]:
        channels, seconds = self.reader.channels, 0.0
        for gap, (frames, rate, _) in self.reader.timeline():
            check_duration(seconds := seconds + gap + len(frames) / rate, self._max_seconds)
            for left in range(round(gap * rate), 0, -rate):
                yield AudioBlock(np.zeros((min(left, rate), channels), np.float32), rate)
            if frames.shape[1] != channels:
                frames = frames.mean(axis=1, keepdims=True).repeat(channels, axis=1)
            yield AudioBlock(frames, rate)


def check_duration(seconds: float, max_seconds: float, what: str = "The audio") -> None:
    if seconds > max_seconds:
        raise LimitError(
            f"{what} is at least {np.ceil(seconds * 10) / 10:,.1f}s; max is {max_seconds:,g}s "
            f"({variable('max_audio_seconds')})."
        )
