"""Reads a safetensors or PyTorch file with numpy alone, one tensor at a time."""

import io
import math
import sys
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from speechkit.core.errors import SetupError, describe
from speechkit.models.checkpoints.files import MERGE_ADVICE, indexed_shards, weight_files
from speechkit.models.checkpoints.torch_archive import Tensor, TensorUnpickler, numpy_dtype

Array: TypeAlias = NDArray[np.floating[Any]]

FLOATS = {"F32": "float32", "BF16": "bfloat16", "F16": "float16"}
"""numpy's names, by those of safetensors."""
COMPARED_ROWS = 1024
BITSANDBYTES_MARKS = (".quant_state.bitsandbytes__", ".SCB")
ADAPTER_MARKS = (".lora_A.", ".lora_B.", ".base_layer.")
_ONLY_FLOATS = "not float32, float16 or bfloat16."


@dataclass(frozen=True)
class StoredTensor:
    path: Path
    shape: tuple[int, ...]
    _load: Callable[[Sequence[range]], Iterator[Array]]
    """Reads each of these ranges of rows in turn."""

    def read(self) -> Array:
        """A new array, in the type that is stored."""
        (whole,) = self._blocks(sys.maxsize)
        return whole

    def is_copy_of(self, original: "StoredTensor") -> bool:
        """Whether it equals the original, which training may have loaded in a narrower type."""
        if self.shape != original.shape:
            return False
        return any(
            all(
                np.array_equal(ours, theirs.astype(dtype).astype(ours.dtype))
                for ours, theirs in zip(self._blocks(), original._blocks(), strict=True)
            )
            for dtype in map(numpy_dtype, FLOATS.values())
        )

    def _blocks(self, size: int = COMPARED_ROWS) -> Iterator[Array]:
        with _reading(self.path):
            rows = range(self.shape[0])
            yield from self._load([rows[first : first + size] for first in rows[::size]])


class WeightIndex:
    """The tensors of a checkpoint that an engine will load. It refuses one that none can serve."""

    def __init__(self, folder: Path) -> None:
        self.files = weight_files(folder)
        # Loaders differ in what they prefer, so two sets in one format are refused.
        shards, name = indexed_shards(self.files[0]), self.files[0].name
        if shards and all(shard.is_file() for shard in shards):
            raise SetupError(
                f"{folder} holds two sets of weights: {name}, and the shards in {name}.index.json. "
                "Delete the older."
            )
        self._tensors = {name: t for file in self.files for name, t in index_tensors(file).items()}
        self.shapes = {name: tensor.shape for name, tensor in self._tensors.items()}
        for marks, fault in (
            (BITSANDBYTES_MARKS, "bitsandbytes weights"),
            (ADAPTER_MARKS, "LoRA layers that are not merged"),
        ):
            if any(mark in name for name in self.shapes for mark in marks):
                raise SetupError(f"{folder} holds {fault}, which cannot be served. {MERGE_ADVICE}")

    def differ(self, original: str, other: str) -> bool:
        """Whether both are stored, and the other is not a copy of the original."""
        first, second = self._tensors.get(original), self._tensors.get(other)
        try:
            return bool(first and second and not second.is_copy_of(first))
        except SetupError:  # A head that is quantized cannot be read here, and is no copy.
            return True


def index_tensors(path: Path) -> dict[str, StoredTensor]:
    with _reading(path):
        return _index_safetensors(path) if path.suffix == ".safetensors" else _index_torch(path)


def index_checkpoint(folder: Path) -> dict[str, StoredTensor]:
    """Names lose the prefix `model.`, which a model that was saved without its head lacks."""
    return {
        name.removeprefix("model."): tensor
        for path in weight_files(folder)
        for name, tensor in index_tensors(path).items()
    }


def stamp(path: Path) -> tuple[str, int, int]:
    """Stands for a file in a cache's key. Hashing gigabytes of weights would slow every start."""
    status = path.stat()
    return str(path.resolve()), status.st_size, status.st_mtime_ns


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # A damaged file can raise nearly anything.
        raise SetupError(f"Cannot read {path}: {describe(error)}") from error


def _index_safetensors(path: Path) -> dict[str, StoredTensor]:
    def read(name: str, blocks: Sequence[range]) -> Iterator[Array]:
        for rows in blocks:
            # Opened for each block: the pages of a file that stays mapped count as our memory.
            with safe_open(path, "numpy") as file:
                if (dtype := (tensor := file.get_slice(name)).get_dtype()) not in FLOATS:
                    raise ValueError(f"it holds {dtype}, {_ONLY_FLOATS}")
                stored_as = numpy_dtype(FLOATS[dtype])  # safetensors needs numpy to know it first.
                yield np.asarray(tensor[rows.start : rows.stop], stored_as)

    with path.open("rb") as start:
        if start.read(9)[8:] != b"{":  # The library has one type of error for every fault.
            raise ValueError("it is not a safetensors file. Is it a Git LFS pointer?")
    try:
        with safe_open(path, "numpy") as file:
            shapes = {name: tuple(file.get_slice(name).get_shape()) for name in file.offset_keys()}
    except SafetensorError as error:
        raise ValueError(f"it is cut short, or damaged ({error}).") from error
    return {name: StoredTensor(path, shape, partial(read, name)) for name, shape in shapes.items()}


def _index_torch(path: Path) -> dict[str, StoredTensor]:
    if not zipfile.is_zipfile(path):
        raise ValueError("it is cut short, or is not in the zip format of torch 1.6 and later.")
    with zipfile.ZipFile(path) as archive:
        root = archive.namelist()[0].partition("/")[0]
        tensors: Any = TensorUnpickler().load(io.BytesIO(archive.read(f"{root}/data.pkl")))

    def read(tensor: Tensor, blocks: Sequence[range]) -> Iterator[Array]:
        if (dtype := tensor.storage.dtype).name not in FLOATS.values():
            raise ValueError(f"it holds {dtype}, {_ONLY_FLOATS}")
        member = f"{root}/data/{tensor.storage.key}"
        with zipfile.ZipFile(path) as archive, archive.open(member) as stream:
            if math.prod(tensor.shape) * dtype.itemsize > archive.getinfo(member).file_size:
                raise ValueError("a tensor is larger than its storage.")
            for rows in blocks:
                stream.seek((tensor.offset + rows.start * tensor.strides[0]) * dtype.itemsize)
                block = replace(tensor, offset=0, shape=(len(rows), *tensor.shape[1:]))
                yield block.read(stream.read(block.end_byte))

    return {name: StoredTensor(path, t.shape, partial(read, t)) for name, t in tensors.items()}
