"""Reads what `torch.save` wrote, in its zip format or the older one, without torch."""

import io
import math
import zipfile
import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from speechkit.models.checkpoints.plain_pickle import (
    Budget,
    BudgetError,
    DamagedError,
    ForeignError,
    GlobalName,
    PlainUnpickler,
)

_ZIP_MAGIC = b"PK\x03\x04"
_LEGACY_MAGIC = (0x1950A86A20F9469CFC6C).to_bytes(10, "little")
_LEGACY_MAGIC_END = 23  # At the latest: its pickle's header depends on the protocol.
_MAX_DIMENSIONS = 8
_DTYPES = {
    "LongStorage": "i8",
    "IntStorage": "i4",
    "ShortStorage": "i2",
    "CharStorage": "i1",
    "ByteStorage": "u1",
    "DoubleStorage": "f8",
    "FloatStorage": "f4",
    "HalfStorage": "f2",
    "BFloat16Storage": "bfloat16",
    "BoolStorage": "b1",
}


def numpy_dtype(name: str) -> np.dtype[Any]:
    """ml_dtypes teaches numpy bfloat16. Importing it is slow, so that waits until one is met."""
    if name == "bfloat16":
        import ml_dtypes  # noqa: F401
    return np.dtype(name)


@dataclass
class Storage:
    """A flat run of numbers. Its bytes come after the pickle that describes it."""

    key: str
    dtype: np.dtype[Any]
    count: int
    raw: bytes = b""

    def fill(self, raw: bytes, is_big_endian: bool = False) -> None:
        if len(raw) != self.count * self.dtype.itemsize:
            raise DamagedError
        self.raw, self.dtype = raw, self.dtype.newbyteorder(">" if is_big_endian else "<")


@dataclass(frozen=True)
class Tensor:
    """A view of a storage. With a stride of 0 it can be far larger than the storage."""

    storage: Storage
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    @property
    def end_byte(self) -> int:
        """Where its last value ends, in the storage."""
        axes = zip(self.shape, self.strides, strict=True)
        last = self.offset + sum((size - 1) * stride for size, stride in axes)
        return (last + 1) * self.storage.dtype.itemsize

    def read(self, raw: bytes) -> NDArray[Any]:
        """Copies the tensor's values from the storage's bytes. Check its size first."""
        if self.end_byte > len(raw):
            raise DamagedError
        dtype, width = self.storage.dtype, self.storage.dtype.itemsize
        strides = [stride * width for stride in self.strides]
        return np.ndarray(self.shape, dtype, raw, self.offset * width, strides).copy()


def read_archive(data: bytes, max_bytes: int) -> object:
    """The saved object, with a `Tensor` for each tensor. Raises `plain_pickle`'s errors."""
    if data.startswith(_ZIP_MAGIC):
        return TensorUnpickler(max_bytes).load_zip(_unzip(data, max_bytes))
    if _LEGACY_MAGIC in data[:_LEGACY_MAGIC_END]:
        return TensorUnpickler(max_bytes).load_legacy(io.BytesIO(data))
    raise ForeignError


def _unzip(data: bytes, max_bytes: int) -> dict[str, bytes]:
    """Every member, by its name below the archive's one folder."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            members = archive.infolist()
            if not any(member.filename.endswith("/data.pkl") for member in members):
                raise ForeignError
            if sum(member.file_size for member in members) > max_bytes:
                raise BudgetError
            if sum(member.compress_size for member in members) > len(data):
                raise DamagedError  # Members that overlap would be inflated again and again.
            return {
                member.filename.partition("/")[2]: _read_member(archive, member)
                for member in members
            }
    except (zipfile.BadZipFile, zlib.error, EOFError, OverflowError, RuntimeError, ValueError) as e:
        raise DamagedError from e


def _read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    # zipfile bounds its output only for these methods, and only when given a size to read.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise DamagedError
    with archive.open(member) as stream:
        return stream.read(member.file_size + 1)  # Reaching the end checks the CRC.


def _are_sizes(*values: object) -> bool:
    return all(type(value) is int and 0 <= value < 2**56 for value in values)


class TensorUnpickler(PlainUnpickler):
    """`load` alone gives each tensor's layout, and leaves its storage empty."""

    def __init__(self, max_bytes: float = math.inf) -> None:
        super().__init__(Budget(max_bytes))
        self._storages: dict[str, Storage] = {}

    def load_zip(self, members: dict[str, bytes]) -> object:
        saved = self.load(io.BytesIO(members.get("data.pkl", b"")))
        for key, storage in self._storages.items():
            storage.fill(members.get(f"data/{key}", b""), members.get("byteorder") == b"big")
        return saved

    def load_legacy(self, stream: io.BytesIO) -> object:
        _magic, _version, _system, saved, keys = (self.load(stream) for _ in range(5))
        if not isinstance(keys, list):
            raise DamagedError
        for key in keys:
            storage = self._storages.get(key) if isinstance(key, str) else None
            if storage is None or stream.read(8) != storage.count.to_bytes(8, "little"):
                raise DamagedError
            storage.fill(stream.read(storage.count * storage.dtype.itemsize))
        return saved

    def _persistent(self, reference: object) -> Storage:
        match reference:
            case ("storage", GlobalName("torch", kind), str(key), _, int(count), *_) if (
                kind in _DTYPES
            ):
                if not _are_sizes(count):
                    raise DamagedError
                storage = Storage(key, numpy_dtype(_DTYPES[kind]), count)
                return self._storages.setdefault(key, storage)
        raise ForeignError("it has a storage of an unknown type.")

    def _call(self, function: object, arguments: object) -> object:
        match function, arguments:
            case GlobalName("collections", "OrderedDict"), ():
                return {}
            case GlobalName("torch._utils", "_rebuild_parameter"), (Tensor() as tensor, *_):
                return tensor
            case (
                GlobalName("torch._utils", "_rebuild_tensor_v2"),
                (Storage() as storage, int(offset), tuple(shape), tuple(strides), *_),
            ) if len(shape) <= _MAX_DIMENSIONS:
                if len(shape) != len(strides) or not _are_sizes(offset, *shape, *strides):
                    raise DamagedError
                return Tensor(storage, offset, shape, strides)
            case GlobalName(module, name), _:
                raise ForeignError(f"it asks for {module}.{name}, and only plain tensors are read.")
        raise ForeignError
