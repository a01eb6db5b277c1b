"""Reads what `torch.save` wrote, in its zip format or the older one, without torch."""

import io
import math
import zipfile
import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from speechkit.models.plain_pickle import (
    Budget,
    DamagedError,
    ForeignError,
    Name,
    PlainUnpickler,
    TooLargeError,
)

_ZIP_MAGIC = b"PK\x03\x04"
_LEGACY_MAGIC = (0x1950A86A20F9469CFC6C).to_bytes(10, "little")
_LEGACY_MAGIC_END = 23  # At the latest: its pickle's header depends on the protocol.
_MAX_DIMENSIONS = 8
# Types that are not integers are read too, so that an error can show the value.
_DTYPES = {
    "LongStorage": "i8",
    "IntStorage": "i4",
    "ShortStorage": "i2",
    "CharStorage": "i1",
    "ByteStorage": "u1",
    "DoubleStorage": "f8",
    "FloatStorage": "f4",
    "HalfStorage": "f2",
    "BoolStorage": "b1",
}


@dataclass
class Storage:
    """A flat run of numbers. Its bytes come after the pickle that describes it."""

    dtype: str
    count: int
    values: NDArray[Any] | None = None

    @property
    def size(self) -> int:
        return self.count * np.dtype(self.dtype).itemsize

    def fill(self, raw: bytes, byte_order: str) -> None:
        if len(raw) != self.size:
            raise DamagedError
        self.values = np.frombuffer(raw, byte_order + self.dtype)


@dataclass(frozen=True)
class Tensor:
    """A view of a storage. With a stride of 0 it can be far larger than the storage."""

    storage: Storage
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    def flatten(self, budget: Budget) -> list[object]:
        count = math.prod(self.shape)
        if count == 0:
            return []
        budget.spend(count)
        axes = list(zip(self.shape, self.strides, strict=True))
        last = self.offset + sum((size - 1) * stride for size, stride in axes)
        if self.storage.values is None or last >= self.storage.count:
            raise DamagedError
        positions = [self.offset]
        for size, stride in axes:
            positions = [start + step * stride for start in positions for step in range(size)]
        return list(self.storage.values[positions].tolist())


def read_archive(data: bytes, max_bytes: int) -> object:
    """The saved object, with a `Tensor` for each tensor. Raises `plain_pickle`'s errors."""
    if data.startswith(_ZIP_MAGIC):
        return _Reader(max_bytes).read_zip(_unzip(data, max_bytes))
    if _LEGACY_MAGIC in data[:_LEGACY_MAGIC_END]:
        return _Reader(max_bytes).read_legacy(io.BytesIO(data))
    raise ForeignError


def _unzip(data: bytes, max_bytes: int) -> dict[str, bytes]:
    """Every member, by its name below the archive's one folder."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            members = archive.infolist()
            if not any(member.filename.endswith("/data.pkl") for member in members):
                raise ForeignError
            if sum(member.file_size for member in members) > max_bytes:
                raise TooLargeError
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


class _Reader:
    def __init__(self, max_bytes: int) -> None:
        self._storages: dict[str, Storage] = {}
        self._unpickler = PlainUnpickler(Budget(max_bytes), self._call, self._storage)

    def read_zip(self, members: dict[str, bytes]) -> object:
        saved = self._unpickler.load(io.BytesIO(members.get("data.pkl", b"")))
        byte_order = ">" if members.get("byteorder") == b"big" else "<"
        for key, storage in self._storages.items():
            storage.fill(members.get(f"data/{key}", b""), byte_order)
        return saved

    def read_legacy(self, stream: io.BytesIO) -> object:
        _magic, _version, _system, saved, keys = (self._unpickler.load(stream) for _ in range(5))
        if not isinstance(keys, list):
            raise DamagedError
        for key in keys:
            storage = self._storages.get(key) if isinstance(key, str) else None
            if storage is None or stream.read(8) != storage.count.to_bytes(8, "little"):
                raise DamagedError
            storage.fill(stream.read(storage.size), "<")
        return saved

    def _storage(self, reference: object) -> Storage:
        match reference:
            case ("storage", Name("torch", kind), str(key), _device, int(count), *_):
                if kind not in _DTYPES:
                    raise ForeignError
                if not _are_sizes(count):
                    raise DamagedError
                return self._storages.setdefault(key, Storage(_DTYPES[kind], count))
        raise ForeignError

    @staticmethod
    def _call(function: object, arguments: object) -> object:
        match function, arguments:
            case Name("collections", "OrderedDict"), ():
                return {}
            case (
                Name("torch._utils", "_rebuild_tensor_v2"),
                (Storage() as storage, int(offset), tuple(shape), tuple(strides), *_),
            ) if len(shape) <= _MAX_DIMENSIONS:
                if len(shape) != len(strides) or not _are_sizes(offset, *shape, *strides):
                    raise DamagedError
                return Tensor(storage, offset, shape, strides)
        raise ForeignError
