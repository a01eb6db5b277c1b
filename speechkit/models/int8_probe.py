"""How many bits a weight may have in ONNX Runtime's integer products on this processor."""

from pathlib import Path

import numpy as np

from speechkit.core.onnx_session import open_onnx

PROBE_FILE = "probe.onnx"
PROBE_SIZE = 128


def safe_weight_bits(folder: Path) -> int:
    """Returns 8 bits, or 7 on an x86 processor without VNNI, whose 16-bit sums saturate at 8."""
    ones = np.ones((1, PROBE_SIZE, PROBE_SIZE), np.float32)
    (sums,) = open_onnx(folder / PROBE_FILE, threads=1).run(None, {"rows": ones})
    return 8 if np.allclose(sums, PROBE_SIZE) else 7
