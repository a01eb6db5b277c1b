"""Whisper's log-mel spectrogram."""

import numpy as np
from numpy.typing import NDArray

from speechkit.audio.mel import FFT_SIZE, HOP, mel_power
from speechkit.core.errors import LimitError
from speechkit.core.speech import Samples

_LOG_SILENCE = -10.0
_LOG_RANGE = 8.0


def log_mel(samples: Samples, mel_bins: int, frames: int = 3000) -> NDArray[np.float32]:
    """[mel_bins, frames] for 16 kHz audio, padded with silence to fill the frames."""
    if len(samples) > frames * HOP:
        raise LimitError(f"{len(samples)} samples do not fit in {frames} frames of {HOP}.")
    # Frames past these hold only padding, and their value is known.
    heard = min(frames, (len(samples) + FFT_SIZE // 2) // HOP + 1)
    audio = np.zeros(min(frames * HOP, heard * HOP + FFT_SIZE), np.float32)
    audio[: len(samples)] = samples
    energy = mel_power(audio, mel_bins)[:, :heard]

    mel = np.full((mel_bins, frames), _LOG_SILENCE, np.float32)
    mel[:, :heard] = np.log10(np.maximum(energy, 10**_LOG_SILENCE))
    np.maximum(mel, mel.max() - _LOG_RANGE, out=mel)
    mel += 4
    mel /= 4
    return mel
