"""A Hugging Face checkpoint's tensors, with an adapter merged into them if there is one."""

from pathlib import Path

import numpy as np

from speechkit.core.errors import SetupError
from speechkit.models.checkpoints.tensor_file import Array, index_checkpoint
from speechkit.models.lora.updates import Updates


class TensorReader:
    """Tensors by name. Each read gives a new array, in float16 if so stored, else float32."""

    def __init__(self, folder: Path, updates: Updates) -> None:
        self.folder = folder
        self._updates = {f"{matrix}.weight": update for matrix, update in updates.items()}
        self._tensors = index_checkpoint(folder)

    def __contains__(self, name: str) -> bool:
        return name in self._tensors

    def read(self, name: str) -> Array:
        if name not in self._tensors:
            raise SetupError(f"The checkpoint in {self.folder} has no tensor '{name}'.")
        stored = self._tensors[name].read()
        if name in self._updates:
            down, up = self._updates[name].factors()
            return stored.astype(np.float32) + up @ down
        return stored.astype(np.float32) if stored.dtype.name == "bfloat16" else stored
