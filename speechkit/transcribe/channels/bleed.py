"""Tells a channel's own speech from another channel's crosstalk or echo."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from speechkit.audio.vad import FRAME, VoiceDetector
from speechkit.core.speech import Samples
from speechkit.transcribe.channels.leak import (
    BAND,
    MAX_LAG_FRAMES,
    TAPER,
    FrameFlags,
    Leak,
    Spectra,
    find_leak,
    noise_floor,
    spectra,
)
from speechkit.transcribe.channels.thresholds import ChannelThresholds
from speechkit.transcribe.windows import MAX_GAIN, VAD_PROBABILITY


def without_bleed(frames: Samples, max_leak_db: float, limits: ChannelThresholds) -> Samples:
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
        bleed = most_bleed(leaks, limits)
        kept = _widened(own_speech(frames[:, channel], own, bleed, limits), limits.margin_frames)
        kept |= ~_widened(bleed.sum(axis=1) > noise_floor(own).sum(), 2)
        centres = (np.arange(len(kept)) + 0.5) * FRAME
        cleaned[:, channel] *= np.interp(np.arange(len(frames)), centres, kept)
        power[channel] = np.where(kept[:, None], own, own.min())
    return cleaned


def most_bleed(leaks: list[tuple[Spectra, Leak]], limits: ChannelThresholds) -> Spectra:
    """The most power that these leaks from these sources could account for."""
    return np.asarray(sum(_most_leaked(source, leak, limits) for source, leak in leaks))


def own_speech(
    samples: Samples,
    power: Spectra,
    bleed: Spectra | None,
    limits: ChannelThresholds,
    threshold: float = VAD_PROBABILITY,
) -> FrameFlags:
    """The frames with speech that is louder than the bleed."""
    bleed = np.zeros_like(power) if bleed is None else bleed
    floor = bleed + limits.own_to_noise_ratio * noise_floor(power)
    own = np.where(power > floor, power, 0).sum(axis=1)
    flags = own > limits.own_to_total_ratio * power.sum(axis=1)
    flags &= own > limits.own_to_bleed_ratio * bleed.sum(axis=1)
    flags = _count_around(flags, 2) >= 3
    if not flags.any():
        return flags
    # With the bleed left in, the detector would take a channel's own music for speech.
    cleaned = _above(samples, bleed) if bleed.any() else samples
    return flags & _widened(speech_in(cleaned, threshold), 2)


def speech_in(samples: Samples, threshold: float = VAD_PROBABILITY) -> FrameFlags:
    return VoiceDetector(threshold, MAX_GAIN).push(np.pad(samples, (0, -len(samples) % FRAME)))


def _above(samples: Samples, bleed: Spectra) -> Samples:
    """Only the moments and frequencies at which the samples are louder than the bleed."""
    hop = FRAME // 2
    padded = np.pad(samples, (0, len(bleed) * FRAME + hop - len(samples)))
    bins = np.fft.rfft(sliding_window_view(padded, FRAME)[::hop] * TAPER)
    kept = np.zeros_like(bins)
    kept[:, BAND] = bins[:, BAND] * (np.abs(bins[:, BAND]) ** 2 > bleed.repeat(2, axis=0))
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
