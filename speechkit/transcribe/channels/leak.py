"""How much of one channel's sound is also in another, and how much later."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from speechkit.audio.vad import FRAME
from speechkit.core.speech import Samples
from speechkit.core.transcript import RECOGNITION_RATE
from speechkit.transcribe.channels.thresholds import ChannelThresholds

Spectra = NDArray[np.float32]
"""Power, with a row for each frame and a column for each frequency."""
FrameFlags = NDArray[np.bool_]

MAX_LAG_FRAMES = 20
"""In frames. A telephone line's echo comes back within this."""
BAND = slice(200 * FRAME // RECOGNITION_RATE, 3400 * FRAME // RECOGNITION_RATE)
"""The telephone's, which every recording of speech has."""
TAPER = np.hanning(FRAME + 1)[:-1].astype(np.float32)
_SILENCE = 1e-9


def spectra(samples: Samples) -> Spectra:
    bins = _bins(samples)
    return np.asarray(bins.real**2 + bins.imag**2 + _SILENCE, np.float32)


def _bins(samples: Samples) -> NDArray[np.complex64]:
    frames = np.pad(samples, (0, -len(samples) % FRAME)).reshape(-1, FRAME)
    return np.asarray(np.fft.rfft(frames * TAPER)[:, BAND])


def noise_floor(power: Spectra) -> Spectra:
    """About the mean of the steady noise at each frequency."""
    quietest = np.argsort(power.sum(axis=1))[: len(power) // 10 + 1]
    return np.asarray(power[quietest].mean(axis=0))


@dataclass(frozen=True)
class Leak:
    """A copy of one channel's sound in another, with its level and delay relative to the source."""

    level_db: float
    lag_frames: int


def find_leak(
    source: Spectra, other: Spectra, limits: ChannelThresholds, third: Sequence[Spectra] = ()
) -> Leak | None:
    """The copy of the source that is in the other channel, if there is one.

    It looks at the source's strongest frequency in each frame. Two voices seldom peak at one
    frequency at once, so this sees a copy even while both speak. Both may hold copies of a
    `third` channel, so frames in which one of those is louder do not count.
    """
    recent = sliding_window_view(np.pad(other.sum(axis=1), (MAX_LAG_FRAMES, 1)), MAX_LAG_FRAMES + 2)
    # A faint frame may itself be a copy of the other.
    leads = source.sum(axis=1) > limits.source_to_other_ratio * recent.max(axis=1)
    for each in third:
        leads &= source.sum(axis=1) > each.sum(axis=1)
    is_loud = source.sum(axis=1) > limits.loud_to_noise_ratio * noise_floor(source).sum()
    rows = np.flatnonzero(is_loud & leads)
    if len(rows) < limits.min_leak_frames:
        return None
    peaks = source[rows].argmax(axis=1)
    padded = np.pad(other, ((MAX_LAG_FRAMES, MAX_LAG_FRAMES), (0, 0)), constant_values=_SILENCE)
    around = sliding_window_view(padded, 2 * MAX_LAG_FRAMES + 1, axis=0)[rows, peaks]
    levels = 10 * np.log10(around / source[rows, peaks][:, None])
    # The other's own sound can only raise a level, so the low ones show the copy.
    low = np.quantile(levels, 0.25, axis=0)
    best = int(low.argmax())
    if low[best] - np.median(low) < limits.min_prominence_db:
        return None
    return Leak(float(low[best]), best - MAX_LAG_FRAMES)


def direct_copy(pair: Samples, limits: ChannelThresholds) -> float | None:
    """In dB, the second's level beside the first's, if they have one sound at most frequencies.

    Music on one side can outweigh a voice at its peaks, and so hide it from `find_leak`.
    """
    one, two = map(_bins, pair)
    ones, twos = ((np.abs(each) ** 2).sum(axis=0) + _SILENCE for each in (one, two))
    coherence = np.abs((one * two.conj()).sum(axis=0)) ** 2 / ones / twos
    if np.median(coherence) < limits.min_coherence:
        return None
    return float(10 * np.log10(np.median((twos / ones)[coherence >= np.median(coherence)])))
