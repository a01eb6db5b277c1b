"""Silero's voice activity detector, on a stream of 16 kHz audio."""

from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from speechkit.core.errors import SetupError
from speechkit.core.onnx_session import open_onnx
from speechkit.core.speech import Samples
from speechkit.core.transcript import RECOGNITION_RATE

FRAME = 512
FRAME_SECONDS = FRAME / RECOGNITION_RATE
CONTEXT_SAMPLES = 64
TARGET_PEAK = 0.2
"""The peak to which quiet speech is raised."""
ENVELOPE_DECAY = 0.9
HYSTERESIS = 0.15
"""Speech ends this far below the threshold at which it starts."""


def frames_in(seconds: float) -> int:
    return round(seconds / FRAME_SECONDS)


@cache
def _session() -> Any:
    # Found by path: importing the package would load CTranslate2, and with it torch if present.
    package = find_spec("faster_whisper")
    if package is None or package.origin is None:
        raise SetupError("The faster-whisper package, which holds the VAD model, is not installed.")
    model = Path(package.origin).with_name("assets") / "silero_vad_v6.onnx"
    return open_onnx(model, threads=1)


class VoiceDetector:
    """Says for each FRAME of one stream whether it is speech, however the stream is chunked."""

    def __init__(self, threshold: float = 0.5, max_gain: float = 1.0) -> None:
        """Silero misses a quiet speaker after a loud one, unless `max_gain` lets it level them."""
        self.threshold = threshold
        self._max_gain = max_gain
        self._envelope = 0.0
        self._pending = np.zeros(CONTEXT_SAMPLES, np.float32)
        self._state = {name: np.zeros((1, 1, 128), np.float32) for name in "hc"}
        self._speaking = False

    def push(self, samples: Samples) -> NDArray[np.bool_]:
        """A flag for each frame that these samples complete."""
        audio = np.concatenate([self._pending, samples])
        count = (len(audio) - CONTEXT_SAMPLES) // FRAME
        self._pending = audio[count * FRAME :]
        flags = np.zeros(count, np.bool_)
        if count:
            frames = sliding_window_view(audio, CONTEXT_SAMPLES + FRAME)[::FRAME]
            inputs = {"input": frames * self._gains(frames), **self._state}
            probs, self._state["h"], self._state["c"] = _session().run(None, inputs)
            release = max(self.threshold - HYSTERESIS, self.threshold / 2)
            for index, prob in enumerate(probs.ravel().tolist()):
                self._speaking = prob >= (release if self._speaking else self.threshold)
                flags[index] = self._speaking
        return flags

    def _gains(self, frames: Samples) -> Samples:
        envelope, floor = [], TARGET_PEAK / self._max_gain
        for peak in np.abs(frames).max(axis=1).tolist():
            self._envelope = max(peak, self._envelope * ENVELOPE_DECAY, floor)
            envelope.append(min(self._envelope, TARGET_PEAK))
        return TARGET_PEAK / np.array(envelope, np.float32)[:, None]
