"""Folders that are made from a model once, and cached. The user's own files never change."""

import hashlib
import json
import os
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import platformdirs
from filelock import FileLock

from speechkit.core.errors import SetupError, describe
from speechkit.models.checkpoints.files import ADAPTER_FILES, read_config

SAFETENSORS_INDEX = "model.safetensors.index.json"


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
