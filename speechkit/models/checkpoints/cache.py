"""Folders that are made from a model once, and kept in the user's cache."""

import hashlib
import json
import os
import shutil
from collections.abc import Callable
from pathlib import Path

import platformdirs
from filelock import FileLock

from speechkit.core.errors import SetupError, describe


def cached_folder(kind: str, identity: object, write: Callable[[Path], None]) -> Path:
    """The folder for this identity, which `write` fills unless it is there already."""
    key = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:32]
    target = platformdirs.user_cache_path("speechkit") / kind / key
    if target.is_dir():
        return target
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(target.with_suffix(".lock")):
            if not target.is_dir():  # Else another process made it first.
                _write_whole_or_not_at_all(target, write)
    except OSError as error:
        raise SetupError(
            f"Cannot write to {target.parent}: {describe(error)}. XDG_CACHE_HOME moves that folder."
        ) from error
    return target


def _write_whole_or_not_at_all(target: Path, write: Callable[[Path], None]) -> None:
    staging = target.with_suffix(".partial")
    shutil.rmtree(staging, ignore_errors=True)  # A killed process leaves one.
    staging.mkdir()
    try:
        write(staging)
        for path in staging.iterdir():
            if not path.is_symlink():
                with path.open("r+b") as file:
                    os.fsync(file.fileno())
        staging.rename(target)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
