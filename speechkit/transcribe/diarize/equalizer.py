"""Gives a recording the spectrum of close, wide-band speech before its voices are compared.

Resemblyzer hears power, not its logarithm, so through a telephone or a distant microphone it
hears little but the loudest band, in which all voices are alike.
"""

import numpy as np

from speechkit.audio.mel import mel_hertz, mel_power
from speechkit.core.speech import Samples
from speechkit.core.transcript import RECOGNITION_RATE

MEL_BINS = 40
USUAL_DB = {75: -9, 220: 0, 600: -3, 950: -10, 1500: -11, 3200: -19, 5500: -21, 7400: -26}
"""The level at each frequency in hertz, as the mean of ten people in LibriSpeech."""
MAX_GAIN_DB = 15
SMOOTHING_BINS = 3
"""Finer detail belongs to the voices, and not to the line."""
QUIET_SHARE = 0.4
RINGING_SAMPLES = 1024
"""Padding for the filter's response, which would otherwise wrap round to the other end."""
TELEPHONE_HERTZ, TELEPHONE_DB = 4500, -50
"""A call is at least this far below its loudest band, above this frequency."""

_HERTZ = mel_hertz(MEL_BINS)[1:-1]
_BINS = np.arange(MEL_BINS)
_SMOOTHING = np.exp(-((_BINS[:, None] - _BINS) ** 2) / (2 * SMOOTHING_BINS**2))


class Equalizer:
    def __init__(self) -> None:
        self._power = np.full(MEL_BINS, 1e-9)

    def measure(self, samples: Samples) -> None:
        """Adds a piece to the recording's spectrum, before any is equalized, whatever its level."""
        power = mel_power(samples, MEL_BINS)
        levels = power.sum(axis=0)
        loud = power[:, levels >= np.quantile(levels, QUIET_SHARE)]
        self._power += loud.sum(axis=1) / max(float(loud.mean()), 1e-20)

    @property
    def is_by_telephone(self) -> bool:
        highs = self._power[_HERTZ > TELEPHONE_HERTZ].mean()
        return bool(10 * np.log10(highs / self._power.max()) < TELEPHONE_DB)

    def equalized(self, samples: Samples) -> Samples:
        from scipy import fft  # It comes with an extra.

        lacking = np.interp(_HERTZ, [*USUAL_DB], [*USUAL_DB.values()])
        lacking -= 10 * np.log10(self._power)
        lacking -= np.median(lacking[(_HERTZ > 250) & (_HERTZ < 3100)])
        gains = _SMOOTHING @ np.minimum(lacking, MAX_GAIN_DB) / _SMOOTHING.sum(axis=1)
        size = fft.next_fast_len(len(samples) + RINGING_SAMPLES, real=True)
        curve = np.interp(fft.rfftfreq(size, 1 / RECOGNITION_RATE), _HERTZ, 10 ** (gains / 20))
        spectrum = fft.rfft(samples, size) * curve.astype(np.float32)
        return np.asarray(fft.irfft(spectrum, size)[: len(samples)], np.float32)
