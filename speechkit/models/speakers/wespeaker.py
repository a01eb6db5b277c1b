"""A WeSpeaker network as its makers export it: filter banks in, one embedding out."""

from collections.abc import Sequence
from functools import cache
from itertools import groupby
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from speechkit.core.errors import SetupError, describe
from speechkit.core.onnx_session import open_onnx
from speechkit.core.speech import Samples
from speechkit.core.thresholds import SpeakerThresholds
from speechkit.core.transcript import RECOGNITION_RATE
from speechkit.models.speakers.threaded_encoder import ThreadedEncoder

SHORTEST_SAMPLES = RECOGNITION_RATE // 2
"""A shorter clip is repeated. Pooling takes a deviation, which a few frames do not have."""
BATCH_SIZE = 16
FRAME_SIZE, HOP, FFT_SIZE = 400, 160, 512
PRE_EMPHASIS = 0.97
LOWEST_HERTZ = 20
FULL_SCALE = 2**15
"""Kaldi reads 16-bit integers."""

_HAMMING = np.hamming(FRAME_SIZE)


class WeSpeaker(ThreadedEncoder):
    thresholds = SpeakerThresholds(clip_seconds=1.5, same_speaker_cosine=0.4)

    def __init__(self, file: Path) -> None:
        try:
            self._session = open_onnx(file)
        except Exception as error:
            raise SetupError(f"Cannot load {file} as an ONNX model: {describe(error)}") from error
        first, *others = inputs = self._session.get_inputs()
        if others or [isinstance(size, int) for size in first.shape][1:] != [False, True]:
            found = " and ".join(f"{each.name} {each.shape}" for each in inputs)
            raise SetupError(
                f"{file} is not a WeSpeaker model, whose one input is [batch, frames, mel bins], "
                f"with any number of frames. It takes {found}."
            )
        self._input, (batch_size, _, self._mel_bins) = first.name, first.shape
        self._batch_size = 1 if isinstance(batch_size, int) else BATCH_SIZE
        super().__init__()

    def _embed(self, clips: Sequence[Samples]) -> NDArray[np.float32]:
        long = (np.resize(clip, max(len(clip), SHORTEST_SAMPLES)) for clip in clips)
        rows = []
        # The network takes no lengths, so padding would count as voice.
        for _, alike in groupby((fbank(clip, self._mel_bins) for clip in long), len):
            features = np.stack([*alike])
            for first in range(0, len(features), self._batch_size):
                batch = {self._input: features[first : first + self._batch_size]}
                rows.append(self._session.run(None, batch)[-1])
        vectors = np.concatenate(rows)
        return np.asarray(
            vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)
        )


def fbank(samples: Samples, mel_bins: int) -> NDArray[np.float32]:
    """Returns Kaldi's log mel filter bank, [frames, mel_bins], less each bin's mean."""
    frames = sliding_window_view(samples.astype(np.float64) * FULL_SCALE, FRAME_SIZE)[::HOP]
    frames = frames - frames.mean(axis=1, keepdims=True)
    frames -= PRE_EMPHASIS * np.column_stack([frames[:, 0], frames[:, :-1]])
    power = np.abs(np.fft.rfft(frames * _HAMMING, FFT_SIZE)) ** 2
    energy = np.einsum("tf,mf->tm", power, _filters(mel_bins))
    logs = np.log(np.maximum(energy, np.finfo(np.float32).eps))
    return np.asarray(logs - logs.mean(axis=0), np.float32)


@cache
def _filters(mel_bins: int) -> NDArray[np.float64]:
    """Triangles of equal height, which are straight on the mel scale."""
    mels = np.log1p(np.fft.rfftfreq(FFT_SIZE, 1 / RECOGNITION_RATE) / 700)
    corners = np.linspace(np.log1p(LOWEST_HERTZ / 700), mels[-1], mel_bins + 2)
    return np.array([np.interp(mels, each, [0, 1, 0]) for each in sliding_window_view(corners, 3)])
