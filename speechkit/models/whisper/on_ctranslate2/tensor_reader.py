"""Reads a Hugging Face checkpoint's tensors with numpy alone, one at a time."""

import json
import math
import pickle
import zipfile
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from ml_dtypes import bfloat16
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from speechkit.core.errors import SetupError, describe

Tensor: TypeAlias = NDArray[np.floating[Any]]
_Readers: TypeAlias = dict[str, Callable[[], Tensor]]

_FILE_NAMES = ("model.safetensors", "pytorch_model.bin")
_TORCH_STORAGES = {
    "FloatStorage": np.float32,
    "HalfStorage": np.float16,
    "BFloat16Storage": bfloat16,
}


class TensorReader:
    """Tensors by name. Each read gives a new array, in float16 if so stored, else float32."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._readers: dict[str, tuple[Path, Callable[[], Tensor]]] = {}
        for path in weight_files(folder):
            index = _index_safetensors if path.suffix == ".safetensors" else _index_torch
            with _reading(path):
                for name, reader in index(path).items():
                    # A model that was saved without its head lacks the prefix.
                    self._readers[name.removeprefix("model.")] = path, reader

    def __contains__(self, name: str) -> bool:
        return name in self._readers

    def read(self, name: str) -> Tensor:
        if name not in self._readers:
            raise SetupError(f"The checkpoint in {self._folder} has no tensor '{name}'.")
        path, reader = self._readers[name]
        with _reading(path):
            stored = reader()
        return stored.astype(np.float32) if stored.dtype == bfloat16 else stored


def weight_files(folder: Path) -> list[Path]:
    """The one file or the shards that hold the weights, safetensors for preference."""
    for name in _FILE_NAMES:
        if (folder / name).is_file():
            return [folder / name]
        if (index := folder / f"{name}.index.json").is_file():
            with _reading(index):
                shards = sorted(set(read_json(index)["weight_map"].values()))
                if missing := [shard for shard in shards if not (folder / shard).is_file()]:
                    raise SetupError(f"The checkpoint in {folder} lacks the shard {missing[0]}.")
                return [folder / shard for shard in shards]
    raise SetupError(f"{folder} has neither {' nor '.join(_FILE_NAMES)}, whole or in shards.")


def read_json(path: Path) -> dict[str, Any]:
    with _reading(path):
        return {**json.loads(path.read_bytes())}


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except SetupError:
        raise
    except Exception as error:  # A damaged pickle can raise nearly anything.
        raise SetupError(f"Cannot read {path}: {describe(error)}") from error


def _index_safetensors(path: Path) -> _Readers:
    def read(name: str) -> Tensor:
        # Opened for each tensor: the pages of a file that stays mapped count as our memory.
        with safe_open(path, "numpy") as file:
            if (dtype := file.get_slice(name).get_dtype()) not in ("F32", "F16", "BF16"):
                raise ValueError(f"it holds {dtype}, not float32, float16 or bfloat16.")
            return np.asarray(file.get_tensor(name))

    with path.open("rb") as start:
        if start.read(9)[8:] != b"{":  # The library has one type of error for every fault.
            raise ValueError("it is not a safetensors file. Is it a Git LFS pointer?")
    try:
        with safe_open(path, "numpy") as file:
            return {name: partial(read, name) for name in file.offset_keys()}
    except SafetensorError as error:
        raise ValueError(f"it is cut short, or damaged ({error}).") from error


class _View(NamedTuple):
    """Where a tensor lies in a torch archive. The offset and strides count elements."""

    dtype: type
    key: str
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


class _TensorUnpickler(pickle.Unpickler):
    """Builds a dict of `_View`. Nothing that the pickle names is imported."""

    def find_class(self, module: str, name: str) -> object:
        match module, name:
            case "collections", "OrderedDict":
                return OrderedDict
            case "torch", _ if name in _TORCH_STORAGES:
                return _TORCH_STORAGES[name]
            case "torch._utils", "_rebuild_tensor_v2":
                return lambda storage, *layout: _View(*storage, *layout[:3])
            case "torch._utils", "_rebuild_parameter":
                return lambda tensor, *_: tensor
        raise pickle.UnpicklingError(
            f"it asks for {module}.{name}, and only float32, float16 and bfloat16 tensors are read."
        )

    def persistent_load(self, pid: Any) -> tuple[type, str]:
        _, dtype, key, *_ = pid
        if dtype not in _TORCH_STORAGES.values():
            raise pickle.UnpicklingError("it has a storage of an unknown type.")
        return dtype, key


def _index_torch(path: Path) -> _Readers:
    if not zipfile.is_zipfile(path):
        raise ValueError("it is cut short, or is not in the zip format of torch 1.6 and later.")
    with zipfile.ZipFile(path) as archive:
        root = archive.namelist()[0].partition("/")[0]
        with archive.open(f"{root}/data.pkl") as stream:
            views = _TensorUnpickler(stream).load()

    def read(view: _View) -> Tensor:
        with zipfile.ZipFile(path) as archive:
            data = archive.read(f"{root}/data/{view.key}")
        size = np.dtype(view.dtype).itemsize
        if math.prod(view.shape) * size > len(data):
            raise ValueError("a tensor is larger than its storage.")
        # Unlike as_strided, this constructor checks that the view stays inside the buffer.
        strides = [stride * size for stride in view.strides]
        return np.ndarray(view.shape, view.dtype, data, view.offset * size, strides).copy()

    return {name: partial(read, view) for name, view in views.items()}
