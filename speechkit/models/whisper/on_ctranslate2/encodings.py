"""The encoder's states for one window, made once for detecting its language and for writing it."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from speechkit.audio.mel import log_mel
from speechkit.core.speech import Samples
from speechkit.models.whisper.frames import EXCERPT_FRAMES, SampleSpans, excerpts, part_indices
from speechkit.models.whisper.on_ctranslate2.networks import Networks

States: TypeAlias = NDArray[np.float32]


class Encodings:
    """One window's encodings. The methods block, and any thread may call one at a time."""

    def __init__(
        self,
        networks: Networks,
        mel_bins: int,
        samples: Samples,
        frames: int,
        are_local: bool,
    ) -> None:
        """`are_local` if a state tells the language of its own moment."""
        self.samples = samples
        self.are_local = are_local
        self.frames = frames
        """The fewest frames to which the window may be padded."""
        self._networks = networks
        self._mel_bins = mel_bins
        self._made: dict[int, States] = {}

    @property
    def is_made(self) -> bool:
        return bool(self._made)

    def padded_to(self, frames: int) -> States:
        if frames not in self._made:
            self._made[frames] = self._encode(self.samples, frames)
        return self._made[frames]

    def whole(self) -> States:
        """Returns the window's states as a batch of one."""
        return self._best()[None]

    def parts(self, spans: SampleSpans) -> States:
        """Returns a batch with the states of each span of samples."""
        if self.are_local:
            return self._best()[part_indices(self.samples, self._most_frames, spans)]
        own = excerpts(self.samples, spans)
        return np.stack([self._encode(excerpt, EXCERPT_FRAMES) for excerpt in own])

    @property
    def _most_frames(self) -> int:
        return max(self._made, default=self.frames)

    def _best(self) -> States:
        return self.padded_to(self._most_frames)

    def _encode(self, samples: Samples, frames: int) -> States:
        return self._networks.encode(log_mel(samples, self._mel_bins, frames))
