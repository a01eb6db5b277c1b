"""TitaNet and NeMo's other speaker models."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from speechkit.audio.resample import resample
from speechkit.core.speech import Samples
from speechkit.core.thresholds import SpeakerThresholds
from speechkit.core.transcript import RECOGNITION_RATE
from speechkit.models.nemo.restore import load_errors, restore
from speechkit.models.speakers.threaded_encoder import ThreadedEncoder

KIND = "EncDecSpeakerLabelModel"
BATCH_SIZE = 16


class NemoSpeakerEncoder(ThreadedEncoder):
    thresholds = SpeakerThresholds(clip_seconds=1.5, same_speaker_cosine=0.4)
    """The cosine is NeMo's own 0.7, which is on a scale from 0 to 1."""

    def __init__(self, file: Path) -> None:
        with load_errors(file):
            self._nemo = restore(file, [KIND], "It is not a speaker model like TitaNet.").eval()
        self._rate: int = self._nemo.cfg.preprocessor.get("sample_rate", RECOGNITION_RATE)
        super().__init__()

    @torch.inference_mode()
    def _embed(self, clips: Sequence[Samples]) -> NDArray[np.float32]:
        signals = [torch.tensor(resample(clip, RECOGNITION_RATE, self._rate)) for clip in clips]
        rows = []
        for first in range(0, len(signals), BATCH_SIZE):
            batch = signals[first : first + BATCH_SIZE]
            _, vectors = self._nemo(
                input_signal=torch.nn.utils.rnn.pad_sequence(batch, batch_first=True),
                input_signal_length=torch.tensor([len(signal) for signal in batch]),
            )
            rows.append(vectors)
        return torch.nn.functional.normalize(torch.cat(rows)).numpy()
