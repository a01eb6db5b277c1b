"""Kaldi's log mel filter bank of 16 kHz audio, in numpy."""

from functools import cache
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from speechkit.core.speech import Samples
from speechkit.core.transcript import RECOGNITION_RATE

FRAME_SIZE, HOP, FFT_SIZE = 400, 160, 512
PRE_EMPHASIS = 0.97
LOWEST_HERTZ = 20
FULL_SCALE = 2**15
"""Kaldi reads 16-bit integers."""

HAMMING_WINDOW = np.hamming(FRAME_SIZE)
POVEY_WINDOW = np.hanning(FRAME_SIZE) ** 0.85


def log_fbank(samples: Samples, mel_bins: int, window: NDArray[Any]) -> NDArray[np.float32]:
    """Returns [frames, mel_bins]."""
    frames = sliding_window_view(samples.astype(np.float64) * FULL_SCALE, FRAME_SIZE)[::HOP]
    frames = frames - frames.mean(axis=1, keepdims=True)
    frames -= PRE_EMPHASIS * np.column_stack([frames[:, 0], frames[:, :-1]])
    power = np.abs(np.fft.rfft(frames * window, FFT_SIZE)) ** 2
    energy = np.einsum("tf,mf->tm", power, _filters(mel_bins))
    return np.asarray(np.log(np.maximum(energy, np.finfo(np.float32).eps)), np.float32)


@cache
def _filters(mel_bins: int) -> NDArray[np.float64]:
    """Triangles of equal height, which are straight on the mel scale."""
    mels = np.log1p(np.fft.rfftfreq(FFT_SIZE, 1 / RECOGNITION_RATE) / 700)
    corners = np.linspace(np.log1p(LOWEST_HERTZ / 700), mels[-1], mel_bins + 2)
    return np.array([np.interp(mels, each, [0, 1, 0]) for each in sliding_window_view(corners, 3)])
