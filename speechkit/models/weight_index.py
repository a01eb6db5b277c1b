"""Which files hold a checkpoint's weights, and which tensors, without loading them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import torch
from safetensors import safe_open

from speechkit.core.errors import SetupError, describe
from speechkit.models.files import MERGE_ADVICE, read_config

FORMATS = (("model", ".safetensors"), ("pytorch_model", ".bin"))
SAFETENSORS_INDEX = "model.safetensors.index.json"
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
        self._tensors = {name: t for file in self.files for name, t in _index(file).items()}
        self.shapes = {name: tensor.shape for name, tensor in self._tensors.items()}
        for marks, fault in (
            (BITSANDBYTES_MARKS, "bitsandbytes weights"),
            (ADAPTER_MARKS, "LoRA layers that are not merged"),
        ):
            if any(mark in name for name in self.shapes for mark in marks):
                raise SetupError(f"{folder} holds {fault}, which cannot be served. {MERGE_ADVICE}")

    def are_equal(self, first: str, second: str) -> bool:
        a, b = self._tensors[first], self._tensors[second]
        if a.shape != b.shape:
            return False
        starts = range(0, a.shape[0], COMPARED_ROWS)
        spans = (slice(start, min(start + COMPARED_ROWS, a.shape[0])) for start in starts)
        return all(torch.equal(a.rows[span].float(), b.rows[span].float()) for span in spans)


def weight_files(folder: Path) -> list[Path]:
    """Loaders differ in what they prefer, so two sets in one format are refused."""
    fault = "has no model.safetensors or pytorch_model.bin, nor shards"
    for stem, suffix in FORMATS:
        whole, index = folder / f"{stem}{suffix}", f"{stem}{suffix}.index.json"
        names = set(read_config(folder, index).get("weight_map", {}).values()) - {whole.name}
        shards = [folder / name for name in sorted(names)]
        missing = [shard.name for shard in shards if not shard.is_file()]
        if whole.is_file() and shards and not missing:
            raise SetupError(
                f"{folder} holds two sets of weights: {whole.name}, and the shards in {index}. "
                "Delete the older."
            )
        if whole.is_file():
            return [whole]
        if missing:
            fault = f"lacks {missing[0]}, which {index} names"
            if len(missing) < len(shards):  # Else the index may be left from an earlier save.
                raise SetupError(f"{folder} {fault}.")
        elif shards:
            return shards
    # Without an index only vLLM finds these.
    others = [file for file in sorted(folder.glob("*.safetensors")) if not _is_adapter(file)]
    if not others:
        raise SetupError(f"{folder} {fault}.")
    return others


def stray_files(folder: Path, files: list[Path]) -> set[str]:
    """What a loader might put on top of these weights, or take in their place."""
    strays = {file for file in folder.iterdir() if _is_adapter(file)}
    if files:
        strays |= {*folder.glob("*.safetensors")} - {*files}
        named = read_config(folder, SAFETENSORS_INDEX).get("weight_map", {}).values()
        if named and {*named} != {file.name for file in files}:
            strays.add(folder / SAFETENSORS_INDEX)
    return {file.name for file in strays}


def _is_adapter(file: Path) -> bool:
    return file.name.startswith("adapter_")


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
