"""TitaNet and NeMo's other speaker models."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from speechkit.audio.resample import resample
from speechkit.core.errors import SetupError, describe
from speechkit.core.speech import Samples
from speechkit.core.transcript import RECOGNITION_RATE
from speechkit.models.nemo.recognizer import import_models
from speechkit.models.threaded_encoder import ThreadedEncoder

KIND = "EncDecSpeakerLabelModel"
BATCH_SIZE = 16


class NemoSpeakerEncoder(ThreadedEncoder):
    clip_seconds = 1.5
    same_speaker = 0.4
    """NeMo's own 0.7, which is on a scale from 0 to 1."""

    def __init__(self, file: Path) -> None:
        models = import_models()
        try:
            config = models.ASRModel.restore_from(str(file), return_config=True)
            if (kind := config.get("target", "model of no stated kind").rpartition(".")[2]) != KIND:
                raise SetupError(f"{file} holds a NeMo {kind}, not a speaker model like TitaNet.")
            model = getattr(models, KIND).restore_from(str(file), map_location=torch.device("cpu"))
        except SetupError:
            raise
        except Exception as error:
            raise SetupError(f"Cannot load {file} as a NeMo model: {describe(error)}") from error
        self._nemo = model.eval()
        self._rate: int = config.preprocessor.get("sample_rate", RECOGNITION_RATE)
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
