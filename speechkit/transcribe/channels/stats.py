"""Decides whether a recording's channels hold different speech."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import permutations

import numpy as np

from speechkit.audio.vad import FRAME_SECONDS
from speechkit.core.speech import Samples
from speechkit.transcribe.channels import crosstalk
from speechkit.transcribe.channels.crosstalk import FrameFlags, Leak, Spectra, find_leak, spectra
from speechkit.transcribe.channels.thresholds import ChannelThresholds

_SURROUND_CHANNELS = 6
_SAMPLED_EVERY_BLOCKS = 8


@dataclass
class _SpeechSeconds:
    """A total of speech. Once it is large enough, one block stands for several, to save time."""

    enough: float
    seconds: float = 0.0
    _latest: float = 0.0
    _blocks: int = 0

    def add(self, find_speech: Callable[[], FrameFlags]) -> None:
        self._blocks += 1
        if self.seconds < self.enough or self._blocks % _SAMPLED_EVERY_BLOCKS == 0:
            self._latest = find_speech().sum() * FRAME_SECONDS
        self.seconds += self._latest


class ChannelStats:
    """Counts the speech that each channel has to itself, and the speech that they share."""

    def __init__(self, channels: int, limits: ChannelThresholds) -> None:
        self._limits = limits
        self._own = [_SpeechSeconds(limits.decisive_seconds) for _ in range(channels)]
        self._shared = _SpeechSeconds(limits.decisive_seconds)

    @property
    def differ(self) -> bool:
        return self._differ_by(self._limits.min_own_seconds)

    @property
    def is_decided(self) -> bool:
        """Only a difference can be sure before the end: a second party may speak at any time."""
        return self._differ_by(self._limits.decisive_seconds)

    def push(self, frames: Samples) -> None:
        """Counts some seconds of the recording, which have a column for each channel."""
        channels, limits = np.ascontiguousarray(frames.T[: len(self._own)]), self._limits
        distinct = _distinct(channels, limits)
        is_shared = len(distinct) == 1
        power = {} if is_shared else {channel: spectra(channels[channel]) for channel in distinct}
        leaks = _leaks(channels, power, limits)
        loud = (pair for pair, leak in leaks.items() if leak.level_db > limits.shared_leak_db)
        sharing = {channel for pair in loud for channel in pair}
        if is_shared or sharing:
            self._shared.add(lambda: crosstalk.speech_in(channels[min(sharing or distinct)]))
        for channel in power.keys() - sharing:
            into = [(power[a], leak) for (a, b), leak in leaks.items() if b == channel]
            self._own[channel].add(partial(self._speech, channels[channel], power[channel], into))

    def _speech(
        self, samples: Samples, power: Spectra, leaks: list[tuple[Spectra, Leak]]
    ) -> FrameFlags:
        limits = self._limits
        most = crosstalk.max_crosstalk(leaks, limits) if leaks else np.zeros_like(power)
        return crosstalk.own_speech(samples, power, most, limits, limits.vad_probability)

    def _differ_by(self, seconds: float) -> bool:
        own = sorted(each.seconds for each in self._own)
        if len(own) >= _SURROUND_CHANNELS:
            seconds = max(seconds, self._limits.min_surround_share * own[-1])
        most_shared = self._limits.max_shared_per_own_second * sum(own)
        return own[-2] >= seconds and self._shared.seconds <= most_shared


def _leaks(
    channels: Samples, power: dict[int, Spectra], limits: ChannelThresholds
) -> dict[tuple[int, int], Leak]:
    """The leaks, keyed by their source and the channel that they are in."""
    leaks = {}
    for a, b in permutations(power, 2):
        if leak := find_leak(power[a], power[b], limits, [power[c] for c in power.keys() - {a, b}]):
            leaks[a, b] = leak
    level = crosstalk.direct_copy(channels[[*power]], limits) if len(power) == 2 else None
    if level is not None:
        a, b = sorted(power, reverse=level > 0)
        if (a, b) not in leaks or leaks[a, b].level_db < -abs(level):
            leaks[a, b] = Leak(-abs(level), lag_frames=0)
    return leaks


def _distinct(channels: Samples, limits: ChannelThresholds) -> list[int]:
    """The channels that are not plain copies of earlier ones, at much the same level."""
    slopes = np.diff(channels[:, ::4]).astype(np.float64)
    products = np.einsum("at,bt->ab", slopes, slopes)
    power = products.diagonal()
    is_copy = products**2 >= limits.identical_correlation_squared * np.outer(power, power)
    least_ratio = 10 ** (limits.shared_leak_db / 10)
    is_copy &= np.minimum.outer(power, power) >= least_ratio * np.maximum.outer(power, power)
    return [channel for channel in range(len(power)) if not is_copy[channel, :channel].any()]
