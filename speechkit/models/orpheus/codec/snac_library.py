"""The snac package, imported so that it needs no TorchScript, which torch 2.16 has dropped."""

from pathlib import Path
from typing import Any

import torch

# snac scripts one function as it is imported, and `stream.py` replaces that function anyway.
if _lacks_script := not hasattr(torch.jit, "script"):
    vars(torch.jit)["script"] = lambda function: function
try:
    from snac import SNAC
    from snac.layers import DecoderBlock, NoiseBlock, ResidualUnit, Snake1d
finally:
    if _lacks_script:
        del vars(torch.jit)["script"]

__all__ = ["SNAC", "DecoderBlock", "NoiseBlock", "ResidualUnit", "Snake1d", "load_snac"]


def load_snac(folder: Path, device: str) -> Any:
    return SNAC.from_pretrained(str(folder)).to(device).requires_grad_(False)
