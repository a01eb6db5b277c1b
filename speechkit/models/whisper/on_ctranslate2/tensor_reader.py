"""Reads a Hugging Face checkpoint's tensors with numpy alone, one at a time."""

import io
import math
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from ml_dtypes import bfloat16
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from speechkit.core.errors import SetupError, describe
from speechkit.models.files import weight_files
from speechkit.models.torch_archive import Tensor, TensorUnpickler

Array: TypeAlias = NDArray[np.floating[Any]]
_Readers: TypeAlias = dict[str, Callable[[], Array]]

_ONLY_FLOATS = "not float32, float16 or bfloat16."


class TensorReader:
    """Tensors by name. Each read gives a new array, in float16 if so stored, else float32."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._readers: dict[str, tuple[Path, Callable[[], Array]]] = {}
        for path in weight_files(folder):
            index = _index_safetensors if path.suffix == ".safetensors" else _index_torch
            with _reading(path):
                for name, reader in index(path).items():
                    # A model that was saved without its head lacks the prefix.
                    self._readers[name.removeprefix("model.")] = path, reader

    def __contains__(self, name: str) -> bool:
        return name in self._readers

    def read(self, name: str) -> Array:
        if name not in self._readers:
            raise SetupError(f"The checkpoint in {self._folder} has no tensor '{name}'.")
        path, reader = self._readers[name]
        with _reading(path):
            stored = reader()
        return stored.astype(np.float32) if stored.dtype == bfloat16 else stored


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # A damaged file can raise nearly anything.
        raise SetupError(f"Cannot read {path}: {describe(error)}") from error


def _index_safetensors(path: Path) -> _Readers:
    def read(name: str) -> Array:
        # Opened for each tensor: the pages of a file that stays mapped count as our memory.
        with safe_open(path, "numpy") as file:
            if (dtype := file.get_slice(name).get_dtype()) not in ("F32", "F16", "BF16"):
                raise ValueError(f"it holds {dtype}, {_ONLY_FLOATS}")
            return np.asarray(file.get_tensor(name))

    with path.open("rb") as start:
        if start.read(9)[8:] != b"{":  # The library has one type of error for every fault.
            raise ValueError("it is not a safetensors file. Is it a Git LFS pointer?")
    try:
        with safe_open(path, "numpy") as file:
            return {name: partial(read, name) for name in file.offset_keys()}
    except SafetensorError as error:
        raise ValueError(f"it is cut short, or damaged ({error}).") from error


def _index_torch(path: Path) -> _Readers:
    if not zipfile.is_zipfile(path):
        raise ValueError("it is cut short, or is not in the zip format of torch 1.6 and later.")
    with zipfile.ZipFile(path) as archive:
        root = archive.namelist()[0].partition("/")[0]
        tensors: Any = TensorUnpickler().load(io.BytesIO(archive.read(f"{root}/data.pkl")))

    def read(tensor: Tensor) -> Array:
        if (dtype := tensor.storage.dtype) not in (np.float32, np.float16, bfloat16):
            raise ValueError(f"it holds {dtype}, {_ONLY_FLOATS}")
        with zipfile.ZipFile(path) as archive:
            raw = archive.read(f"{root}/data/{tensor.storage.key}")
        if math.prod(tensor.shape) * dtype.itemsize > len(raw):
            raise ValueError("a tensor is larger than its storage.")
        return tensor.read(raw)

    return {name: partial(read, tensor) for name, tensor in tensors.items()}
