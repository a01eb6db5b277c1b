"""Whether two paths, links or open streams are one file."""

import os
import stat
from collections.abc import Hashable
from pathlib import Path
from typing import IO, Any, TypeAlias

File: TypeAlias = Path | IO[Any]


def file_identity(file: File) -> Hashable | None:
    """A value that all ways to one file share, even before it exists. None for a pipe or device."""
    try:
        status = file.stat() if isinstance(file, Path) else os.fstat(file.fileno())
    except (OSError, ValueError, AttributeError):  # A stream may be in memory.
        return os.path.realpath(file) if isinstance(file, Path) else None
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None


def is_same_file(one: File, other: File) -> bool:
    return (identity := file_identity(one)) is not None and identity == file_identity(other)
