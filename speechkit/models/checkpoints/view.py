"""A checkpoint's folder as an engine should see it. The user's own files are never changed."""

import json
from pathlib import Path
from typing import Any

from speechkit.models.checkpoints.cache import cached_folder
from speechkit.models.checkpoints.files import ADAPTER_FILES, read_config

SAFETENSORS_INDEX = "model.safetensors.index.json"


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
