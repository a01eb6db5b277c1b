"""Decides whether a recording's channels hold different speech."""

from itertools import permutations

import numpy as np

from speechkit.audio.vad import FRAME_SECONDS
from speechkit.core.speech import Samples
from speechkit.transcribe.channels.bleed import most_bleed, own_speech, speech_in
from speechkit.transcribe.channels.leak import Leak, Spectra, direct_copy, find_leak, spectra

_APART = -9
"""In dB. A sound with a louder copy than this belongs to no one channel."""
_IDENTICAL = 0.98
_LEAST_SECONDS = 0.5
_PLENTY_SECONDS = 20
_MOST_SHARED = 0.5
"""For each second that channels have to themselves. A film has some lines off to one side."""
_SURROUND_CHANNELS, _LEAST_SHARE_IN_SURROUND = 6, 0.25
"""Of the main channel's speech. The others have its echo under their music."""
_SAMPLED_EVERY_BLOCKS = 8
_SURE = 0.6
"""The VAD's threshold here. At that of the windows, much music is speech."""


class _ChannelSeconds:
    """Seconds of speech. Once there are plenty, one block stands for several, to save time."""

    def __init__(self) -> None:
        self.seconds = self._latest = 0.0
        self._blocks = 0

    def extrapolate(self) -> bool:
        self._blocks += 1
        if (
            is_extrapolated := self.seconds >= _PLENTY_SECONDS
            and self._blocks % _SAMPLED_EVERY_BLOCKS > 0
        ):
            self.seconds += self._latest
        return is_extrapolated

    def add(self, frames: int) -> None:
        self._latest = frames * FRAME_SECONDS
        self.seconds += self._latest


class ChannelStats:
    """Counts the speech that each channel has to itself, and the speech that they share."""

    def __init__(self, channels: int) -> None:
        self._own = [_ChannelSeconds() for _ in range(channels)]
        self._shared = _ChannelSeconds()

    @property
    def differ(self) -> bool:
        return self._differ_by(_LEAST_SECONDS)

    @property
    def is_decided(self) -> bool:
        """Only a difference can be sure before the end: a second party may speak at any time."""
        return self._differ_by(_PLENTY_SECONDS)

    def push(self, frames: Samples) -> None:
        """Some seconds of the recording, with a column for each channel."""
        channels = np.ascontiguousarray(frames.T[: len(self._own)])
        distinct = _distinct(channels)
        is_shared = len(distinct) == 1
        power = {} if is_shared else {channel: spectra(channels[channel]) for channel in distinct}
        leaks = _leaks(channels, power)
        sharing = {c for pair, leak in leaks.items() if leak.level > _APART for c in pair}
        if (is_shared or sharing) and not self._shared.extrapolate():
            self._shared.add(speech_in(channels[min(sharing or distinct)]).sum())
        for channel in power.keys() - sharing:
            if not self._own[channel].extrapolate():
                into = [(power[a], leak) for (a, b), leak in leaks.items() if b == channel]
                bleed = most_bleed(into) if into else None
                self._own[channel].add(
                    own_speech(channels[channel], power[channel], bleed, _SURE).sum()
                )

    def _differ_by(self, seconds: float) -> bool:
        own = sorted(each.seconds for each in self._own)
        if len(own) >= _SURROUND_CHANNELS:
            seconds = max(seconds, _LEAST_SHARE_IN_SURROUND * own[-1])
        return own[-2] >= seconds and self._shared.seconds <= _MOST_SHARED * sum(own)


def _leaks(channels: Samples, power: dict[int, Spectra]) -> dict[tuple[int, int], Leak]:
    """By their source, and the channel that they are in."""
    leaks = {}
    for a, b in permutations(power, 2):
        if leak := find_leak(power[a], power[b], [power[c] for c in power.keys() - {a, b}]):
            leaks[a, b] = leak
    if len(power) == 2 and (level := direct_copy(*channels[[*power]])) is not None:
        a, b = sorted(power, reverse=level > 0)
        if (a, b) not in leaks or leaks[a, b].level < -abs(level):
            leaks[a, b] = Leak(-abs(level), lag=0)
    return leaks


def _distinct(channels: Samples) -> list[int]:
    """The channels that are not plain copies of earlier ones, at much the same level."""
    slopes = np.diff(channels[:, ::4]).astype(np.float64)
    products = np.einsum("at,bt->ab", slopes, slopes)
    power = products.diagonal()
    is_copy = (products**2 >= _IDENTICAL * np.outer(power, power)) & (
        np.minimum.outer(power, power) >= 10 ** (_APART / 10) * np.maximum.outer(power, power)
    )
    return [channel for channel in range(len(power)) if not is_copy[channel, :channel].any()]
