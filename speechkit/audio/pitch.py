"""The pitch of a voice."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from speechkit.audio.resample import resample
from speechkit.core.speech import Samples

_RATE = 8000
_FRAME, _STEP = 400, 400
_LOWEST_HZ, _HIGHEST_HZ = 60, 400
_MAX_APERIODICITY = 0.2


def median_pitch(samples: Samples, rate: int) -> float | None:
    """The median pitch in Hz, by de Cheveigné and Kawahara's YIN. None if nothing is voiced."""
    longest = _RATE // _LOWEST_HZ
    if len(audio := resample(samples, rate, _RATE)) < _FRAME + longest:
        return None
    frames = sliding_window_view(audio, _FRAME + longest)[::_STEP]
    levels = frames.std(axis=1)
    frames = frames[levels > levels.max() / 10]
    lags = np.arange(1, longest + 1)
    gaps = np.array([((frames[:, :_FRAME] - frames[:, n : n + _FRAME]) ** 2).sum(1) for n in lags])
    gaps = gaps * lags[:, None] / np.maximum(gaps.cumsum(axis=0), 1e-12)
    is_period = (gaps[:-1] < _MAX_APERIODICITY) & (gaps[:-1] <= gaps[1:])
    is_period[: _RATE // _HIGHEST_HZ] = False
    periods = lags[is_period.argmax(axis=0)][is_period.any(axis=0)]
    return _RATE / float(np.median(periods)) if len(periods) else None
