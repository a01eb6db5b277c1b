"""Finds one channel's crosstalk or echo in another, and tells it from that one's own speech."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from speechkit.audio.vad import FRAME, VoiceDetector
from speechkit.core.speech import Samples
from speechkit.core.transcript import RECOGNITION_RATE
from speechkit.transcribe.channels.thresholds import ChannelThresholds
from speechkit.transcribe.windows import MAX_GAIN, VAD_PROBABILITY

Spectra = NDArray[np.float32]
"""Power, with a row for each frame and a column for each frequency."""
FrameFlags = NDArray[np.bool_]

MAX_LAG_FRAMES = 20
"""A telephone line's echo comes back within this."""
BAND = slice(200 * FRAME // RECOGNITION_RATE, 3400 * FRAME // RECOGNITION_RATE)
"""The telephone's band, which every recording of speech has."""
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
    """The second channel's level over the first's in dB, if most frequencies have one sound.

    Music on one side can outweigh a voice at its peaks, and so hide it from `find_leak`.
    """
    one, two = map(_bins, pair)
    ones, twos = ((np.abs(each) ** 2).sum(axis=0) + _SILENCE for each in (one, two))
    coherence = np.abs((one * two.conj()).sum(axis=0)) ** 2 / ones / twos
    if np.median(coherence) < limits.min_coherence:
        return None
    return float(10 * np.log10(np.median((twos / ones)[coherence >= np.median(coherence)])))


def without_crosstalk(frames: Samples, max_leak_db: float, limits: ChannelThresholds) -> Samples:
    """Silences each channel where it has only copies, unless they are over `max_leak_db` dB."""
    power = [spectra(channel) for channel in frames.T]
    cleaned = frames.copy()
    # The quietest goes first, and what is silenced is no source: no sound can go from them all.
    order = sorted(range(len(power)), key=lambda channel: (power[channel].sum(), -channel))
    for channel in order:
        own = power[channel]
        found = [(each, find_leak(each, own, limits)) for each in power if each is not own]
        leaks = [(each, leak) for each, leak in found if leak and leak.level_db < max_leak_db]
        if not leaks:
            continue
        crosstalk = max_crosstalk(leaks, limits)
        is_own = own_speech(frames[:, channel], own, crosstalk, limits, VAD_PROBABILITY)
        kept = _widened(is_own, limits.margin_frames)
        kept |= ~_widened(crosstalk.sum(axis=1) > noise_floor(own).sum(), 2)
        centres = (np.arange(len(kept)) + 0.5) * FRAME
        cleaned[:, channel] *= np.interp(np.arange(len(frames)), centres, kept)
        power[channel] = np.where(kept[:, None], own, own.min())
    return cleaned


def max_crosstalk(leaks: list[tuple[Spectra, Leak]], limits: ChannelThresholds) -> Spectra:
    """The most power that these leaks from these sources could account for."""
    return np.asarray(sum(_most_leaked(source, leak, limits) for source, leak in leaks))


def own_speech(
    samples: Samples, power: Spectra, crosstalk: Spectra, limits: ChannelThresholds, vad_prob: float
) -> FrameFlags:
    """The frames with speech that is louder than the crosstalk."""
    floor = crosstalk + limits.own_to_noise_ratio * noise_floor(power)
    own = np.where(power > floor, power, 0).sum(axis=1)
    flags = own > limits.own_to_total_ratio * power.sum(axis=1)
    flags &= own > limits.own_to_leak_ratio * crosstalk.sum(axis=1)
    flags = _count_around(flags, 2) >= 3
    if not flags.any():
        return flags
    # With the crosstalk left in, the detector would take a channel's own music for speech.
    cleaned = _above(samples, crosstalk) if crosstalk.any() else samples
    return flags & _widened(speech_in(cleaned, vad_prob), 2)


def speech_in(samples: Samples, threshold: float = VAD_PROBABILITY) -> FrameFlags:
    return VoiceDetector(threshold, MAX_GAIN).push(np.pad(samples, (0, -len(samples) % FRAME)))


def _above(samples: Samples, crosstalk: Spectra) -> Samples:
    """The samples at only those moments and frequencies where they are above the crosstalk."""
    hop = FRAME // 2
    padded = np.pad(samples, (0, len(crosstalk) * FRAME + hop - len(samples)))
    bins = np.fft.rfft(sliding_window_view(padded, FRAME)[::hop] * TAPER)
    kept = np.zeros_like(bins)
    kept[:, BAND] = bins[:, BAND] * (np.abs(bins[:, BAND]) ** 2 > crosstalk.repeat(2, axis=0))
    pieces = np.fft.irfft(kept)
    pieces[1:, :hop] += pieces[:-1, hop:]
    return np.asarray(pieces[:, :hop].ravel()[: len(samples)], np.float32)


def _most_leaked(source: Spectra, leak: Leak, limits: ChannelThresholds) -> Spectra:
    padded = np.pad(source, ((MAX_LAG_FRAMES + 1, MAX_LAG_FRAMES + 1), (1, 1)))
    # A lag falls between frames, and a frequency between columns.
    spread = np.maximum.reduce([padded[:, :-2], padded[:, 1:-1], padded[:, 2:]])
    spread = np.maximum(spread[:-1], spread[1:])
    for row in range(1, len(spread)):
        np.maximum(spread[row], limits.echo_ratio_per_frame * spread[row - 1], out=spread[row])
    first = MAX_LAG_FRAMES + 1 - leak.lag_frames
    gain = 10 ** ((leak.level_db + limits.leak_margin_db) / 10)
    return np.asarray(spread[first : first + len(source)] * gain)


def _widened(flags: FrameFlags, frames: int) -> FrameFlags:
    return _count_around(flags, frames) > 0


def _count_around(flags: FrameFlags, frames: int) -> NDArray[np.int_]:
    return np.asarray(sliding_window_view(np.pad(flags, frames), 2 * frames + 1).sum(axis=1))
