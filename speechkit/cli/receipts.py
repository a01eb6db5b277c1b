"""Tells a file that is just as a command wrote it from one that a person made or changed.

A receipt is an empty file in the user's cache, named by a hash. If it is lost, its file is kept.
"""

import hashlib
import io
import os
from contextlib import suppress
from pathlib import Path

import platformdirs


def keep_receipt(path: Path, kind: str, contents: bytes | None = None) -> None:
    """Keep a receipt for what the file holds, or for the `contents` that it is about to get."""
    with suppress(OSError):
        (receipt := _receipt(path, kind, contents)).parent.mkdir(parents=True, exist_ok=True)
        receipt.touch()


def is_as_written(path: Path, kind: str) -> bool:
    with suppress(OSError):
        return path.is_file() and _receipt(path, kind).exists()
    return False


def _receipt(path: Path, kind: str, contents: bytes | None = None) -> Path:
    with path.open("rb") if contents is None else io.BytesIO(contents) as file:
        digest = hashlib.file_digest(file, "sha256")
    digest.update(repr((kind, os.path.realpath(path))).encode())
    return platformdirs.user_cache_path("speechkit") / "receipts" / digest.hexdigest()[:32]
