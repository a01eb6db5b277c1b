"""Whisper's encoder on ONNX Runtime, which runs it faster than CTranslate2 does."""

from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray

ENCODER_FILE = "encoder.onnx"


class Encoder:
    def __init__(self, folder: Path, threads: int) -> None:
        """`folder` is a converted checkpoint."""
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        # A pool that spins while idle would take the decoder's cores.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._session = onnxruntime.InferenceSession(
            folder / ENCODER_FILE, options, providers=["CPUExecutionProvider"]
        )

    def encode(self, mel: NDArray[np.float32]) -> NDArray[np.float32]:
        """[bins, frames] to [frames / 2, width]. Any thread may call it."""
        (states,) = self._session.run(None, {"mel": mel[None]})
        return np.asarray(states[0])
