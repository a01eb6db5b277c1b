"""The store's files: tar archives whose first member is a manifest in JSON."""

import io
import json
import logging
import tarfile
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

from speechkit.core.errors import StoreError
from speechkit.voices.filesystem import VoiceFiles

logger = logging.getLogger(__name__)

T = TypeVar("T")

HEAD_BYTES = 16_384
"""This much of a file holds its manifest, unless the transcripts run to many pages."""
READS_AT_ONCE = 32


class UnreadableError(StoreError):
    """The store works, but this file cannot be read."""


class Archives:
    """The archives of one kind, such as `voice`, in one folder."""

    def __init__(self, files: VoiceFiles, kind: str, id_prefix: str, version: int) -> None:
        self.files = files
        self._kind = kind
        self._id_prefix = id_prefix
        self._version = version
        self._manifest = f"{kind}.json"

    def pack(self, fields: Mapping[str, Any], members: Mapping[str, bytes], time: int) -> bytes:
        manifest = json.dumps({"version": self._version, **fields}, ensure_ascii=False, indent=2)
        buffer = io.BytesIO()
        with tarfile.open(fileobj=buffer, mode="w", format=tarfile.USTAR_FORMAT) as archive:
            for name, content in {self._manifest: manifest.encode(), **members}.items():
                member = tarfile.TarInfo(name)
                member.size, member.mtime = len(content), time
                archive.addfile(member, io.BytesIO(content))
        return buffer.getvalue()

    def read_each(self, read: Callable[[str], T | None]) -> list[T]:
        """Reads all at once, as a bucket is slow. An unreadable archive is logged and left out."""

        def attempt(key: str) -> T | None:
            try:
                return read(key)
            except UnreadableError as error:
                logger.warning("%s", error)
                return None

        with ThreadPoolExecutor(READS_AT_ONCE) as pool:
            return list(filter(None, pool.map(attempt, self.files.sizes())))

    def read_manifest(self, key: str) -> Any:
        """The manifest, read without the rest of the file. None if there is no such file."""
        wanted = HEAD_BYTES
        # A longer read starts from the top again, as the file may have been replaced meanwhile.
        while (head := self.files.read(key, wanted)) is not None:
            end = self._manifest_end(key, head)
            if end <= len(head) or len(head) < wanted:
                return self.manifest_in(key, head)
            wanted = min(end, 16 * wanted)  # A damaged header may claim any size.
        return None

    def manifest_in(self, key: str, data: bytes) -> Any:
        try:
            fields = json.loads(data[tarfile.BLOCKSIZE : self._manifest_end(key, data)])
        except ValueError:
            raise self.unreadable(key, f"is damaged: {self._manifest} is not valid JSON") from None
        if (version := self.field(key, fields, "version", int)) > self._version:
            raise self.unreadable(key, f"has format version {version} and needs a newer speechkit")
        return fields

    def member_in(self, key: str, data: bytes, name: str) -> bytes:
        with (
            suppress(tarfile.TarError, KeyError),
            tarfile.open(fileobj=io.BytesIO(data), mode="r:") as archive,
        ):
            if member := archive.extractfile(name):
                return member.read()
        raise self.unreadable(key, "is damaged: a recording is missing or cut short")

    def field(self, key: str, fields: Any, name: str, kind: Any) -> Any:
        if not isinstance(fields, dict) or not isinstance(fields.get(name), kind):
            raise self.unreadable(key, f"is damaged: {self._manifest} has no valid '{name}'")
        return fields.get(name)

    def unreadable(self, key: str, cause: str) -> UnreadableError:
        return UnreadableError(
            f"The stored {self._kind} in {key}.tar {cause}. "
            f"To remove it, delete {self._id_prefix}{key}."
        )

    def _manifest_end(self, key: str, head: bytes) -> int:
        try:
            member = tarfile.TarInfo.frombuf(head[: tarfile.BLOCKSIZE], "utf-8", "replace")
        except tarfile.TarError:
            raise self.unreadable(key, "is damaged: it is not a tar file") from None
        if member.name != self._manifest:
            raise self.unreadable(key, f"is damaged: it does not start with {self._manifest}")
        return tarfile.BLOCKSIZE + member.size
