"""Which tensors a checkpoint holds, without loading them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import torch
from safetensors import safe_open

from speechkit.core.errors import SetupError, describe
from speechkit.models.checkpoints.files import MERGE_ADVICE, indexed_shards, weight_files

COMPARED_ROWS = 8192
BITSANDBYTES_MARKS = (".quant_state.bitsandbytes__", ".SCB")
ADAPTER_MARKS = (".lora_A.", ".lora_B.", ".base_layer.")


class _Stored(NamedTuple):
    shape: tuple[int, ...]
    rows: Any
    """Slicing it reads only those rows."""


class WeightIndex:
    def __init__(self, folder: Path) -> None:
        self.files = weight_files(folder)
        # Loaders differ in what they prefer, so two sets in one format are refused.
        shards, name = indexed_shards(self.files[0]), self.files[0].name
        if shards and all(shard.is_file() for shard in shards):
            raise SetupError(
                f"{folder} holds two sets of weights: {name}, and the shards in {name}.index.json. "
                "Delete the older."
            )
        self._tensors = {name: t for file in self.files for name, t in _index(file).items()}
        self.shapes = {name: tensor.shape for name, tensor in self._tensors.items()}
        for marks, fault in (
            (BITSANDBYTES_MARKS, "bitsandbytes weights"),
            (ADAPTER_MARKS, "LoRA layers that are not merged"),
        ):
            if any(mark in name for name in self.shapes for mark in marks):
                raise SetupError(f"{folder} holds {fault}, which cannot be served. {MERGE_ADVICE}")

    def differ(self, first: str, second: str) -> bool:
        """Whether both are stored, and are not equal."""
        a, b = self._tensors.get(first), self._tensors.get(second)
        if a is None or b is None:
            return False
        if a.shape != b.shape:
            return True
        starts = range(0, a.shape[0], COMPARED_ROWS)
        spans = (slice(start, min(start + COMPARED_ROWS, a.shape[0])) for start in starts)
        return not all(torch.equal(a.rows[span].float(), b.rows[span].float()) for span in spans)


def _index(file: Path) -> Mapping[str, _Stored]:
    try:
        if file.suffix == ".safetensors":
            opened: Any = safe_open(file, "pt")
            slices = {name: opened.get_slice(name) for name in opened.offset_keys()}
            return {name: _Stored(tuple(s.get_shape()), s) for name, s in slices.items()}
        tensors = torch.load(file, map_location="cpu", mmap=True, weights_only=True)
        return {name: _Stored(tuple(tensor.shape), tensor) for name, tensor in tensors.items()}
    except Exception as error:
        raise SetupError(
            f"Cannot read {file}, which may be cut short or a Git LFS pointer: {describe(error)}"
        ) from error
