"""The encoder's states for one window, made once for detecting its language and for writing it."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from speechkit.audio.mel import HOP
from speechkit.core.speech import Samples
from speechkit.models.whisper.on_ctranslate2.log_mel import log_mel
from speechkit.models.whisper.on_ctranslate2.networks import Networks

States: TypeAlias = NDArray[np.float32]

FULL_FRAMES = 3000
SHORT_FRAMES = (1500, 2000, 2500)
"""A window need not be padded to 30 s, but under 15 s, or with little padding, Whisper loops."""
LEAST_PADDING_FRAMES = 200
SAMPLES_PER_STATE = 2 * HOP
PART_STATES, PADDING_STATES = 96, 32
"""A part's language is detected from so many states, evenly spaced. Without some of the padding's,
a fifth of the answers are wrong."""
EXCERPT_FRAMES = 1000
"""In less, with its padding, turbo takes other languages for English."""


class Encodings:
    """Its methods block. They may be called from any thread, one at a time."""

    def __init__(
        self,
        networks: Networks,
        mel_bins: int,
        samples: Samples,
        may_be_short: bool,
        are_local: bool,
    ) -> None:
        """`are_local` if a state tells the language of its own moment."""
        self.samples = samples
        self.are_local = are_local
        needed = len(samples) // HOP + LEAST_PADDING_FRAMES
        sizes = (size for size in SHORT_FRAMES if may_be_short and size >= needed)
        self.frames = next(sizes, FULL_FRAMES)
        """The least padding that may serve."""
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
        """A batch of one."""
        return self._best()[None]

    def parts(self, spans: Sequence[tuple[int, int]]) -> States:
        """A batch with one for each span of samples."""
        if self.are_local:
            states = self._best()
            end = min(len(self.samples) // SAMPLES_PER_STATE, len(states) - 1)
            padding = np.linspace(end, len(states), PADDING_STATES, endpoint=False)
            own = (np.linspace(*span, PART_STATES, endpoint=False) for span in spans)
            places = np.array([np.append(each / SAMPLES_PER_STATE, padding) for each in own])
            return states.take(places.astype(int), axis=0, mode="clip")
        longest = (EXCERPT_FRAMES - LEAST_PADDING_FRAMES) * HOP
        excerpts = (self.samples[first:end][:longest] for first, end in spans)
        return np.stack([self._encode(excerpt, EXCERPT_FRAMES) for excerpt in excerpts])

    def _best(self) -> States:
        return self.padded_to(max(self._made, default=self.frames))

    def _encode(self, samples: Samples, frames: int) -> States:
        return self._networks.encode(log_mel(samples, self._mel_bins, frames))
