"""Smart Turn v3 as its makers export it: Whisper's features of 8 s in, one probability out."""

from pathlib import Path

import numpy as np

from speechkit.audio.mel import HOP, log_mel
from speechkit.core.batcher import Batcher
from speechkit.core.errors import SetupError, describe
from speechkit.core.onnx_session import open_onnx
from speechkit.core.protocols import TurnModel
from speechkit.core.speech import Samples
from speechkit.core.thresholds import TurnEndThresholds
from speechkit.models.checkpoints.files import find_folder

HUB_FILE = "smart-turn-v3.2-cpu.onnx"
MEL_BINS, FRAMES = 80, 800
LEAST_VARIANCE = 1e-7
THREADS = 2


class SmartTurn(TurnModel):
    thresholds = TurnEndThresholds()
    context_samples = FRAMES * HOP

    def __init__(self, model: str) -> None:
        """`model` is a file, or a folder or a Hub repository that has HUB_FILE."""
        file = Path(model).expanduser()
        if file.suffix.lower() != ".onnx" and not file.is_file():
            file = find_folder(model, [HUB_FILE]) / HUB_FILE
        if not file.is_file():
            raise SetupError(f"{file} is not a file.")
        try:
            self._session = open_onnx(file, threads=1)
            self._input = self._session.get_inputs()[0].name
            self._predict(np.zeros(HOP, np.float32))
        except Exception as error:
            raise SetupError(f"{file} is not a Smart Turn v3 model: {describe(error)}") from error
        self._jobs: Batcher[Samples, float] = Batcher(
            "turns", lambda jobs: list(map(self._predict, jobs)), threads=THREADS
        )

    async def end_probability(self, samples: Samples) -> float:
        return await self._jobs.submit(samples)

    def close(self) -> None:
        self._jobs.close()

    def _predict(self, samples: Samples) -> float:
        audio = np.pad(samples, (max(0, self.context_samples - len(samples)), 0))
        audio = audio[-self.context_samples :]
        audio = (audio - audio.mean()) / np.sqrt(audio.var() + np.float32(LEAST_VARIANCE))
        features = log_mel(audio, MEL_BINS, FRAMES)[None]
        return float(self._session.run(None, {self._input: features})[0].item())
