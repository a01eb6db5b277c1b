"""A WeSpeaker network as its makers export it: filter banks in, one embedding out."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from speechkit.audio.fbank import HAMMING_WINDOW, log_fbank
from speechkit.core.errors import SetupError, describe
from speechkit.core.onnx_session import open_onnx
from speechkit.core.speech import Samples
from speechkit.core.thresholds import SpeakerThresholds
from speechkit.core.transcript import RECOGNITION_RATE
from speechkit.models.speakers.threaded_encoder import ThreadedEncoder

SHORTEST_SAMPLES = RECOGNITION_RATE // 2
"""A shorter clip is repeated. Pooling takes a deviation, which a few frames do not have."""
BATCH_SIZE = 16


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
    logs = log_fbank(samples, mel_bins, HAMMING_WINDOW)
    return np.asarray(logs - logs.mean(axis=0, dtype=np.float64), np.float32)
