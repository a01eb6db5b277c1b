"""The one set-up of ONNX Runtime."""

from pathlib import Path
from typing import Any


def open_onnx(model: Path, threads: int = 0) -> Any:
    """Returns an inference session on the CPU. With no `threads`, it has one for each core."""
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # A pool that spins while idle would take the cores that other models need.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
