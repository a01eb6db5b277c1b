"""Whisper's encoder on ONNX Runtime, which runs it faster than CTranslate2 does."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from speechkit.core.onnx_session import open_onnx
from speechkit.models.int8_probe import safe_weight_bits

ENCODER_FILES = {7: "encoder-7bit.onnx", 8: "encoder-8bit.onnx"}
"""The files by the bits of a weight. Both are kept, as a cache may move to another processor."""


class Encoder:
    def __init__(self, folder: Path, threads: int) -> None:
        """`folder` is a converted checkpoint."""
        self.weight_bits = safe_weight_bits(folder)
        self._session = open_onnx(folder / ENCODER_FILES[self.weight_bits], threads)

    def encode(self, mel: NDArray[np.float32]) -> NDArray[np.float32]:
        """Maps [bins, frames] to [frames / 2, width]. Any thread may call it."""
        (states,) = self._session.run(None, {"mel": mel[None]})
        return np.asarray(states[0])
