"""The mel spectrogram of 16 kHz audio that several models share, in numpy."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from speechkit.core.errors import LimitError
from speechkit.core.speech import Samples
from speechkit.core.transcript import RECOGNITION_RATE

HOP = 160
"""Samples from one frame to the next."""
HOP_SECONDS = HOP / RECOGNITION_RATE
FFT_SIZE = 400

_HANN = np.hanning(FFT_SIZE + 1)[:-1].astype(np.float32)

# Slaney's mel scale is linear up to 1 kHz, which is 15 mels, and logarithmic above.
_KNEE_HERTZ = 1000.0
_KNEE_MELS = 15.0
_LOG_STEP = np.log(6.4) / 27
_LOG_SILENCE = -10.0
_LOG_RANGE = 8.0


def mel_power(samples: Samples, mel_bins: int) -> NDArray[np.float32]:
    """[mel_bins, frames], with a frame centred on every HOP-th sample."""
    centred = np.pad(samples, FFT_SIZE // 2, mode="reflect")
    spectrum = np.fft.rfft(sliding_window_view(centred, FFT_SIZE)[::HOP] * _HANN)
    power = np.ascontiguousarray((spectrum.real**2 + spectrum.imag**2).T)
    energy = np.empty((mel_bins, power.shape[1]), np.float32)
    # A matrix product would wake BLAS threads, which then spin against the model's own.
    for row, (band, weights) in zip(energy, _filters(mel_bins), strict=True):
        np.einsum("f,ft->t", weights, power[band], out=row)
    return energy


def mel_hertz(mel_bins: int) -> NDArray[np.float64]:
    """The lowest bin's start, the centre of each, and the highest's end."""
    top = _KNEE_MELS + np.log(RECOGNITION_RATE / 2 / _KNEE_HERTZ) / _LOG_STEP
    mels = np.linspace(0, top, mel_bins + 2)
    above = np.exp((mels - _KNEE_MELS) * _LOG_STEP)
    return np.asarray(_KNEE_HERTZ * np.where(mels < _KNEE_MELS, mels / _KNEE_MELS, above))


@cache
def _filters(mel_bins: int) -> list[tuple[slice, NDArray[np.float32]]]:
    """Triangles of equal area: for each, the FFT bins under it and their weights."""
    hertz = np.fft.rfftfreq(FFT_SIZE, 1 / RECOGNITION_RATE)
    filters = []
    for low, peak, high in sliding_window_view(mel_hertz(mel_bins), 3):
        band = slice(*np.searchsorted(hertz, [low, high]))
        weights = np.interp(hertz[band], [low, peak, high], [0, 2 / (high - low), 0])
        filters.append((band, weights.astype(np.float32)))
    return filters


def log_mel(samples: Samples, mel_bins: int, frames: int = 3000) -> NDArray[np.float32]:
    """Whisper's features, [mel_bins, frames], padded with silence to fill the frames."""
    if len(samples) > frames * HOP:
        raise LimitError(f"{len(samples)} samples do not fit in {frames} frames of {HOP}.")
    # Frames past these hold only padding, and their value is known.
    sounding = min(frames, (len(samples) + FFT_SIZE // 2) // HOP + 1)
    audio = np.zeros(min(frames * HOP, sounding * HOP + FFT_SIZE), np.float32)
    audio[: len(samples)] = samples
    energy = mel_power(audio, mel_bins)[:, :sounding]

    mel = np.full((mel_bins, frames), _LOG_SILENCE, np.float32)
    mel[:, :sounding] = np.log10(np.maximum(energy, 10**_LOG_SILENCE))
    np.maximum(mel, mel.max() - _LOG_RANGE, out=mel)
    mel += 4
    mel /= 4
    return mel
