"""Folders that are made from a model once, and cached. The user's own files never change."""

import hashlib
import json
import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import platformdirs
from filelock import FileLock

from speechkit.core.errors import SetupError, describe
from speechkit.models.checkpoints.files import ADAPTER_FILES, read_config

SAFETENSORS_INDEX = "model.safetensors.index.json"
RECORD_FILE = "record.json"


def cached_folder(
    kind: str, identity: object, write: Callable[[Path], None], source: list[Any] | None = None
) -> Path:
    """The folder for this identity, which `write` fills unless it is there already.

    With a `source`, it replaces the folders that were made from earlier states of that source,
    and is made again if one of its files has gone or been cut short.
    """
    key = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:32]
    target = platformdirs.user_cache_path("speechkit") / kind / key

    def is_whole() -> bool:
        return target.is_dir() and (source is None or _record(target) == _listed(target, source))

    if is_whole():
        return target
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(target.with_suffix(".lock")):
            if not is_whole():  # Else another process made it first.
                shutil.rmtree(target, ignore_errors=True)
                _write_whole_or_not_at_all(target, write, source)
                if source is not None:
                    _delete_earlier(target, source)
    except OSError as error:
        raise SetupError(
            f"Cannot write to {target.parent}: {describe(error)}. XDG_CACHE_HOME moves that folder."
        ) from error
    return target


def _listed(folder: Path, source: list[Any]) -> dict[str, Any]:
    files = (file for file in folder.iterdir() if file.name != RECORD_FILE)
    return {"source": source, "sizes": {file.name: file.stat().st_size for file in files}}


def _record(folder: Path) -> dict[str, Any]:
    with suppress(SetupError, OSError):
        return read_config(folder, RECORD_FILE)
    return {}


def _delete_earlier(target: Path, source: list[Any]) -> None:
    for folder in target.parent.iterdir():
        # A folder with a suffix is still being written.
        if folder != target and not folder.suffix and _record(folder).get("source") == source:
            shutil.rmtree(folder, ignore_errors=True)


def _write_whole_or_not_at_all(
    target: Path, write: Callable[[Path], None], source: list[Any] | None
) -> None:
    staging = target.with_suffix(".partial")
    shutil.rmtree(staging, ignore_errors=True)  # A killed process leaves one.
    staging.mkdir()
    try:
        write(staging)
        if source is not None:
            (staging / RECORD_FILE).write_text(json.dumps(_listed(staging, source)))
        for path in staging.iterdir():
            if not path.is_symlink():
                with path.open("r+b") as file:
                    os.fsync(file.fileno())
        staging.rename(target)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def view_of(folder: Path, weights: list[Path], rewritten: dict[str, Any]) -> Path:
    """The folder with only these `weights`, and with other JSON in the `rewritten` files.

    The same request gives the same path, since vLLM's compile cache is keyed by it.
    """
    hidden = _stray_files(folder, weights)
    if not hidden and not rewritten:
        return folder
    folder = folder.resolve()
    linked = sorted({file.name for file in folder.iterdir()} - hidden - rewritten.keys())

    def write(view: Path) -> None:
        for name in linked:
            (view / name).symlink_to(folder / name)
        for name, content in rewritten.items():
            (view / name).write_text(json.dumps(content, indent=1))

    return cached_folder("views", [str(folder), linked, rewritten], write)


def _stray_files(folder: Path, weights: list[Path]) -> set[str]:
    """What a loader might put on top of these weights, or take in their place."""
    strays = {*folder.glob(ADAPTER_FILES)}
    if weights:
        strays |= {*folder.glob("*.safetensors")} - {*weights}
        named = read_config(folder, SAFETENSORS_INDEX).get("weight_map", {}).values()
        if named and {*named} != {file.name for file in weights}:
            strays.add(folder / SAFETENSORS_INDEX)
    return {file.name for file in strays}
