"""The encoder's states for one window, made once for detecting its language and for writing it."""

from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from speechkit.audio.mel import log_mel
from speechkit.core.speech import Samples
from speechkit.models.whisper.frames import EXCERPT_FRAMES, SampleSpans, excerpts, part_indices
from speechkit.models.whisper.on_ctranslate2.networks import Networks

States: TypeAlias = NDArray[np.float32]


@dataclass(eq=False)
class Encodings:
    """One window's encodings. The methods block, and any thread may call one at a time."""

    networks: Networks
    mel_bins: int
    samples: Samples
    frames: int
    """The fewest frames to which the window may be padded."""
    are_local: bool
    """Whether a state tells the language of its own moment."""
    _made: dict[int, States] = field(default_factory=dict, init=False)

    @property
    def is_made(self) -> bool:
        return bool(self._made)

    def padded_to(self, frames: int) -> States:
        if frames not in self._made:
            self._made[frames] = self._encode(self.samples, frames)
        return self._made[frames]

    def for_detection(self, spans: SampleSpans | None) -> States:
        """Returns a batch with the states of each span of samples, or of the whole window."""
        frames = max(self._made, default=self.frames)
        if spans is None:
            return self.padded_to(frames)[None]
        if self.are_local:
            return self.padded_to(frames)[part_indices(self.samples, frames, spans)]
        own = excerpts(self.samples, spans)
        return np.stack([self._encode(excerpt, EXCERPT_FRAMES) for excerpt in own])

    def _encode(self, samples: Samples, frames: int) -> States:
        return self.networks.encode(log_mel(samples, self.mel_bins, frames))
